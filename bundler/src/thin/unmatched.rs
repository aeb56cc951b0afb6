//! Each pattern must match somewhere. A mistyped `--keep` would drop what it should keep.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use fatbundle_format::{Error, ErrorKind, Result};
use fatbundle_unbundler::files::{FileRef, Found, Links, Walk};
use fatbundle_unbundler::{Context, Inventory};

use super::patterns;

/// The patterns that have matched in no file so far.
pub(super) struct Unmatched<'a>(Mutex<Vec<&'a String>>);

impl<'a> Unmatched<'a> {
    /// Starts with all of these `patterns`.
    pub(super) fn new(patterns: Vec<&'a String>) -> Self {
        Self(Mutex::new(patterns))
    }

    fn patterns(&self) -> MutexGuard<'_, Vec<&'a String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Forgets the patterns that match in this file. Several threads may call this.
    pub(super) fn look_at(&self, inventory: &Inventory) {
        let mut left = self.patterns().clone();
        if !left.is_empty() {
            patterns::retain_unmatched(&mut left, inventory);
            self.patterns().retain(|pattern| left.contains(pattern));
        }
    }

    /// Fails unless each pattern matches in some file below `root`, which the user named as `path`.
    pub(super) fn look_through(
        &self,
        context: &Context,
        path: &Path,
        root: &FileRef,
    ) -> Result<()> {
        if self.patterns().is_empty() {
            return Ok(());
        }
        for found in Walk::below(context, path, root, Links::Skip).filter(Found::is_binary) {
            // What is wrong with a file is told when its turn comes.
            if let Ok(inventory) = found.open(context) {
                self.look_at(&inventory);
            }
            if self.patterns().is_empty() {
                return Ok(());
            }
        }
        context.check()?;
        self.require_none(path)
    }

    /// Fails where a pattern has matched in no file of the input at `path`.
    pub(super) fn require_none(&self, path: &Path) -> Result<()> {
        let Some(&pattern) = self.patterns().first() else {
            return Ok(());
        };
        let error = Error::new(ErrorKind::NoMatch, "no image matches");
        let error = error.hint("`fatbundle list` shows the targets");
        Err(patterns::no_match(pattern, error.in_file(path)))
    }
}
