//! Unlinked device code that no vendor's driver sees.
//!
//! A member of a finished library keeps its unlinked code, for the next `repair`. Where that code
//! holds a device variable, a program's own device link must not take it, as the variable would then
//! exist twice. So its sections get other names.

use super::{Container, bundle, offload};
use crate::Name;

/// Takes the place of `__CLANG_OFFLOAD_BUNDLE__` in the names of a bundle's sections.
pub const BUNDLE_PREFIX: &[u8] = b"__FATBUNDLE_WITHHELD__";

impl Container {
    /// Tells whether it lies in a section that the vendors' drivers pass by.
    pub fn is_withheld(&self) -> bool {
        self.section.as_ref().and_then(usual_name).is_some()
    }
}

/// Returns the name under which a section of unlinked code is withheld, if it can be.
pub fn withheld_name(section: &Name) -> Option<Name> {
    if *section == offload::SECTION {
        return Some(offload::WITHHELD_SECTION.into());
    }
    let target = section.strip_prefix(bundle::MAGIC)?;
    Some([BUNDLE_PREFIX, target].concat().into())
}

/// Returns the name that a withheld section had. Any other section gives `None`.
pub fn usual_name(section: &Name) -> Option<Name> {
    if *section == offload::WITHHELD_SECTION {
        return Some(offload::SECTION.into());
    }
    let target = section.strip_prefix(BUNDLE_PREFIX)?;
    Some([bundle::MAGIC, target].concat().into())
}
