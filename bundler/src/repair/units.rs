//! Small questions about a file or member, which many steps ask.

use std::collections::BTreeSet;

use fatbundle_format::host::Object;
use fatbundle_format::{Error, Image, Name, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::ties::names;

/// Returns the headers of `unit`, which must be a host.
pub(super) fn object(unit: &Unit) -> Result<Object> {
    let object = unit.object()?;
    object.ok_or_else(|| Error::refused("this is no ELF or COFF object").within(&unit.location))
}

/// Returns the name of a member, or else that of its file.
pub(super) fn name_of(unit: &Unit) -> Name {
    match unit.name() {
        Some(name) => name.clone(),
        None => Name::of_path(unit.location.file.file_name()),
    }
}

/// Lists the names of `units`, for a message.
pub(super) fn list_names(units: &[&Unit]) -> String {
    Name::list(units.iter().map(|unit| name_of(unit)))
}

/// Returns the symbols that its compiler has made `unit` define, and that no other object may.
pub(super) fn own_symbols(unit: &Unit) -> BTreeSet<&Name> {
    let exports = unit.host().strong_exports.iter();
    exports.filter(|symbol| !names::is_tie(symbol)).collect()
}

/// Returns the names under which a SYCL record registers `image`.
pub(super) fn registered_names(image: &Image) -> Vec<&Name> {
    match image.record() {
        Some(record) => record.names().collect(),
        None => Vec::new(),
    }
}
