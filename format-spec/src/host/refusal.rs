//! The refusals that the writers of linked files share.

use super::file::Object;
use crate::{Error, Result};

/// Returns the error for a linked file whose layout allows no safe change. `why` speaks of the file as "it".
pub(super) fn unusual(why: &str) -> Error {
    Error::unsupported(format!("this file cannot be changed safely: {why}"))
        .hint("repair its static libraries instead, and link again")
}

/// Fails if data is appended to the file, which a program may look for by its offset or from the file's end.
pub(super) fn require_no_trailer(object: &Object) -> Result<()> {
    if object.trailer()?.is_some() {
        return Err(unusual("unknown data is appended to it"));
    }
    Ok(())
}
