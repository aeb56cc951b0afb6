//! The device link of relocatable HIP objects.

use fatbundle_format::Result;

use crate::runtime::Recipe;
use crate::survey::Part;

pub(super) fn recipe(_: &[&Part], _: &[String]) -> Option<Result<Recipe>> {
    None
}
