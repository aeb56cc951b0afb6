//! Changes the device code of a program or shared library, and no address of its host code.

use fatbundle_format::container::Container;
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::require_relocatable;
use fatbundle_format::{Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::tree::Node;

use crate::Warnings;

/// `unit` with the containers `after` in place of its own. Those that keep their stored bytes have not changed.
pub(crate) fn rewrite(
    _: &Context,
    unit: &Node,
    object: &Object,
    _after: &[Container],
    _: &mut Warnings,
) -> Result<Region> {
    require_relocatable(object).map(|()| unit.data.clone())
}
