//! Keeps the bytes of pipes for a job that reads its inputs twice.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use fatbundle_format::{Region, Result};

use super::Context;

/// The pipes that have been read. It is `None` while none are kept.
#[derive(Default)]
pub(super) struct Pipes(Mutex<Option<HashMap<PathBuf, Region>>>);

/// While this lives, a pipe gives the same bytes each time that it is opened.
pub struct KeptPipes(Context);

impl Pipes {
    fn lock(&self) -> MutexGuard<'_, Option<HashMap<PathBuf, Region>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Context {
    /// Keeps what is read from pipes, until the result is dropped.
    pub fn keep_pipes(&self) -> KeptPipes {
        *self.shared.pipes.lock() = Some(HashMap::new());
        KeptPipes(self.clone())
    }

    /// Returns whether what is read from pipes is kept.
    pub fn keeps_pipes(&self) -> bool {
        self.shared.pipes.lock().is_some()
    }

    /// Returns the kept bytes of the pipe at `path`, or else those that `read` gives.
    pub(crate) fn pipe(
        &self,
        path: &Path,
        read: impl FnOnce() -> Result<Region>,
    ) -> Result<Region> {
        let mut pipes = self.shared.pipes.lock();
        let Some(kept) = pipes.as_mut() else {
            drop(pipes);
            return read();
        };
        if !kept.contains_key(path) {
            kept.insert(path.into(), read()?);
        }
        Ok(kept[path].clone())
    }
}

impl Drop for KeptPipes {
    fn drop(&mut self) {
        *self.0.shared.pipes.lock() = None;
    }
}
