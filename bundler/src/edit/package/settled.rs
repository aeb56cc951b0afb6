//! What is still known about a changed file once its layer is written.

use fatbundle_format::{Error, Result};
use fatbundle_unbundler::records::Algorithm;

use crate::edit::records::Digests;

/// A file that was changed or removed, and whose bytes are no longer at hand.
pub(in crate::edit) struct SettledChange {
    pub old_size: u64,
    /// This is `None` for a file that is removed.
    pub new_size: Option<u64>,
    /// The digests that a record of another layer is likely to state.
    pub(super) known: Vec<Digests>,
}

impl SettledChange {
    /// Returns its digests before and after the edit.
    pub(in crate::edit) fn digests(&self, algorithm: Algorithm) -> Result<Digests> {
        if let Some(known) = self.known.iter().find(|it| it.old.algorithm == algorithm) {
            return Ok(known.clone());
        }
        let name = algorithm.name();
        let cause = format!("a record in another layer lists it by {name}, and cannot be renewed");
        Err(Error::refused(cause).hint("keep it with --exclude"))
    }
}
