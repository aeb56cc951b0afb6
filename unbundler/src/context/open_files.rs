//! The budget of open files. An archive may have more members than a process may open.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};

/// How many inputs stay open. Further ones are opened again when they are needed.
const KEPT_OPEN: usize = 24;

/// How many of those further inputs stay open after their last use.
const RECENT: usize = 8;

/// The input files that one job has open.
#[derive(Default)]
pub struct OpenFiles {
    next_number: AtomicU64,
    kept: AtomicUsize,
    recent: Mutex<VecDeque<(u64, Arc<File>)>>,
}

impl OpenFiles {
    /// Returns a number that no other input has.
    pub fn new_number(&self) -> u64 {
        self.next_number.fetch_add(1, Relaxed)
    }

    /// Takes a place among the files that stay open. Returns `false` where none is left.
    pub fn try_keep(&self) -> bool {
        self.kept
            .fetch_update(Relaxed, Relaxed, |kept| {
                Some(kept + 1).filter(|&kept| kept <= KEPT_OPEN)
            })
            .is_ok()
    }

    /// Gives back a place that [`Self::try_keep`] took.
    pub fn release(&self) {
        self.kept.fetch_sub(1, Relaxed);
    }

    /// Returns the input with this number, if it is still open.
    pub fn recall(&self, number: u64) -> Option<Arc<File>> {
        let recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let (_, file) = recent.iter().find(|(own, _)| *own == number)?;
        Some(file.clone())
    }

    /// Keeps `file` open for a while, in place of the one that was opened longest ago.
    pub fn remember(&self, number: u64, file: File) -> Arc<File> {
        let file = Arc::new(file);
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        recent.push_front((number, file.clone()));
        let oldest = recent.remove(RECENT);

        // Closing a file takes time, so the lock is freed first.
        drop(recent);
        drop(oldest);
        file
    }
}
