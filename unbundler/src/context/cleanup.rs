//! Counts the reasons why the process must not simply be killed.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

type Listener = Box<dyn Fn(bool) + Send + Sync>;

/// The number of living guards, and who wants to hear of it.
#[derive(Default)]
pub(super) struct Guards {
    count: Mutex<usize>,
    listener: OnceLock<Listener>,
}

impl Guards {
    pub(super) fn listen(&self, listener: Listener) {
        self.listener.get_or_init(|| listener);
    }

    /// Returns whether a signal would end the process at once, as there is nothing to clean up.
    pub(super) fn may_be_killed(&self) -> bool {
        let count = self.count.lock().unwrap_or_else(PoisonError::into_inner);
        self.listener.get().is_some() && *count == 0
    }

    fn add(&self, change: isize) {
        let mut count = self.count.lock().unwrap_or_else(PoisonError::into_inner);
        *count = count.saturating_add_signed(change);
        if let Some(listener) = self.listener.get() {
            listener(*count > 0);
        }
    }
}

/// Lives as long as there are temporary files to clean up.
pub struct CleanupGuard(Arc<Guards>);

impl CleanupGuard {
    pub(super) fn new(guards: &Arc<Guards>) -> Self {
        guards.add(1);
        Self(guards.clone())
    }
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        self.0.add(-1);
    }
}
