//! What the parts of one job share: threads, progress, the wish to stop, and the budget of open files.

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::fs::File;
use std::num::NonZeroUsize;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::time::Duration;

use fatbundle_format::{Error, ErrorKind, Result};
use rayon::prelude::*;

/// Steers the work that it is given to. Clones steer the same work, so another thread can watch or cancel it.
#[derive(Clone, Default)]
pub struct Context(Arc<Shared>);

#[derive(Default)]
struct Shared {
    threads: Option<NonZeroUsize>,
    /// `None` where the system refuses threads, as under a memory cap.
    pool: OnceLock<Option<rayon::ThreadPool>>,
    done: AtomicU64,
    expected: AtomicU64,
    cancelled: Arc<AtomicBool>,
    never_syncs: AtomicBool,
    guards: Mutex<usize>,
    on_guard: OnceLock<Box<dyn Fn(bool) + Send + Sync>>,
    files: OpenFiles,
    /// The packages that are open, so that a path into one does not unpack it again.
    packages: Mutex<HashMap<PathBuf, Weak<dyn Any + Send + Sync>>>,
}

/// An archive may have more members than a process may open.
#[derive(Default)]
pub(super) struct OpenFiles {
    pub opened: AtomicU64,
    pub kept: AtomicUsize,
    /// Of the files that are opened again when needed, the last few, by the order in which they were first opened.
    pub recent: Mutex<VecDeque<(u64, Arc<File>)>>,
}

// It holds only counters and caches, which a panic leaves usable.
impl UnwindSafe for Context {}
impl RefUnwindSafe for Context {}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("progress", &self.progress())
            .finish_non_exhaustive()
    }
}

impl Context {
    /// Uses this many threads. The default is one for each core.
    pub fn with_threads(threads: NonZeroUsize) -> Self {
        Self(Arc::new(Shared {
            threads: Some(threads),
            ..Shared::default()
        }))
    }

    /// Makes the work end soon with [`ErrorKind::Interrupted`], and leave its outputs as they were.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
    }

    /// The bytes done, and those expected so far.
    pub fn progress(&self) -> (u64, u64) {
        (self.0.done.load(Relaxed), self.0.expected.load(Relaxed))
    }
}

#[doc(hidden)]
impl Context {
    pub fn expect(&self, bytes: u64) {
        self.0.expected.fetch_add(bytes, Relaxed);
    }

    pub fn advance(&self, bytes: u64) -> Result<()> {
        self.0.done.fetch_add(bytes, Relaxed);
        self.check()
    }

    pub fn check(&self) -> Result<()> {
        match self.0.cancelled.load(Relaxed) {
            true => Err(Error::new(
                ErrorKind::Interrupted,
                "interrupted; no output was changed",
            )),
            false => Ok(()),
        }
    }

    /// For a signal handler to set.
    pub fn cancel_flag(&self) -> Arc<AtomicBool> {
        self.0.cancelled.clone()
    }

    /// Leaves it to the system when a replaced file reaches the disk.
    pub fn never_sync(&self) {
        self.0.never_syncs.store(true, Relaxed);
    }

    pub(super) fn syncs(&self) -> bool {
        !self.0.never_syncs.load(Relaxed)
    }

    /// For work that another process can hold up for ever, as at a pipe. Cancelling leaves it behind.
    pub fn wait_for<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        // With nothing to clean up, a signal ends the process anyway.
        if self.0.on_guard.get().is_some()
            && *self.0.guards.lock().unwrap_or_else(PoisonError::into_inner) == 0
        {
            return work();
        }
        let (done, result) = mpsc::channel();
        let started = std::thread::Builder::new().spawn(move || _ = done.send(work()));
        started.map_err(|error| Error::io("start a thread", &error))?;
        loop {
            match result.recv_timeout(Duration::from_millis(20)) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => self.check()?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::new(ErrorKind::Io, "a thread has failed"));
                }
            }
        }
    }

    pub fn threads(&self) -> usize {
        self.0
            .threads
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
    }

    /// Works on the items at once, and gives the results in order.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> R + Sync + Send,
    ) -> Vec<R> {
        let start = || {
            rayon::ThreadPoolBuilder::new()
                .num_threads(self.0.threads.map_or(0, usize::from))
                .build()
                .ok()
        };
        match (items.len() > 1)
            .then(|| self.0.pool.get_or_init(start).as_ref())
            .flatten()
        {
            Some(pool) => pool.install(|| {
                items
                    .par_iter()
                    .with_max_len(items.len().div_ceil(256))
                    .map(work)
                    .collect()
            }),
            None => items.iter().map(work).collect(),
        }
    }

    /// As `map` for long jobs: they start in order, and no more are under way than there are threads.
    pub fn map_in_turn<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> R + Sync + Send,
    ) -> Vec<R> {
        let next = AtomicUsize::new(0);
        let take = || {
            Some(next.fetch_add(1, Relaxed))
                .and_then(|position| Some((position, work(items.get(position)?))))
        };
        let workers = vec![(); self.threads().min(items.len())];
        let mut results = Vec::from_iter(
            self.map(&workers, |()| Vec::from_iter(std::iter::from_fn(take)))
                .into_iter()
                .flatten(),
        );
        results.sort_by_key(|(position, _)| *position);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// `listener` hears whether there is something to clean up, in which case a signal must cancel and not kill.
    pub fn on_guard(&self, listener: impl Fn(bool) + Send + Sync + 'static) {
        self.0.on_guard.get_or_init(|| Box::new(listener));
    }

    pub fn guard(&self) -> CleanupGuard {
        self.count_guards(1);
        CleanupGuard(self.clone())
    }

    fn count_guards(&self, change: isize) {
        let mut guards = self.0.guards.lock().unwrap_or_else(PoisonError::into_inner);
        *guards = guards.saturating_add_signed(change);
        self.0
            .on_guard
            .get()
            .inspect(|listener| listener(*guards > 0));
    }

    pub(crate) fn remember<T: Any + Send + Sync>(&self, path: &Path, package: &Arc<T>) {
        let mut packages = self
            .0
            .packages
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if packages.len() == packages.capacity() {
            packages.retain(|_, package| package.strong_count() > 0);
        }
        packages.insert(path.into(), Arc::<T>::downgrade(package));
    }

    pub(crate) fn recall<T: Any + Send + Sync>(&self, path: &Path) -> Option<Arc<T>> {
        self.0
            .packages
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(path)?
            .upgrade()?
            .downcast()
            .ok()
    }

    pub(super) fn files(&self) -> &OpenFiles {
        &self.0.files
    }
}

/// Lives as long as there are temporary files.
pub struct CleanupGuard(Context);

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        self.0.count_guards(-1);
    }
}
