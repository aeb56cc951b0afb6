//! Keeps the bytes of pipes for a job that reads its inputs twice.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fatbundle_format::{Region, Result};

/// The pipes that have been read. It is `None` while none are kept.
#[derive(Default)]
pub(super) struct Pipes(Mutex<Option<HashMap<PathBuf, Region>>>);

/// While this lives, a pipe gives the same bytes each time that it is opened.
pub struct KeptPipes(Arc<Pipes>);

impl Pipes {
    fn lock(&self) -> MutexGuard<'_, Option<HashMap<PathBuf, Region>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn keep(self: &Arc<Self>) -> KeptPipes {
        *self.lock() = Some(HashMap::new());
        KeptPipes(self.clone())
    }

    pub(super) fn are_kept(&self) -> bool {
        self.lock().is_some()
    }

    pub(super) fn get(&self, path: &Path, read: impl FnOnce() -> Result<Region>) -> Result<Region> {
        let mut pipes = self.lock();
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
        *self.0.lock() = None;
    }
}
