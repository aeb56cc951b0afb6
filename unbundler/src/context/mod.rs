//! What the parts of one job share: threads, progress, the wish to stop, and the open files.

mod cleanup;
mod open_files;
mod pipes;
mod workers;

use std::fmt;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use fatbundle_format::{Error, ErrorKind, Region, Result};

pub use self::cleanup::CleanupGuard;
use self::cleanup::Guards;
pub(crate) use self::open_files::OpenFiles;
pub use self::pipes::KeptPipes;
use self::pipes::Pipes;
use self::workers::Workers;

/// How often a wait looks whether the job was cancelled.
const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Steers the work that it is given to.
///
/// Clones steer the same work, so another thread can watch or cancel it.
#[derive(Clone, Default)]
pub struct Context {
    shared: Arc<Shared>,
    /// What one byte counts for in the progress, where the caller has announced the whole work.
    weight: Option<f64>,
}

#[derive(Default)]
struct Shared {
    workers: Workers,
    done: AtomicU64,
    expected: AtomicU64,
    cancelled: Arc<AtomicBool>,
    never_syncs: AtomicBool,
    guards: Arc<Guards>,
    open_files: OpenFiles,
    pipes: Arc<Pipes>,
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("progress", &self.progress())
            .finish_non_exhaustive()
    }
}

impl Context {
    /// Returns a context that uses this many threads. The default is one for each core.
    pub fn with_threads(threads: NonZeroUsize) -> Self {
        let shared = Shared {
            workers: Workers::new(threads),
            ..Shared::default()
        };
        Self {
            shared: Arc::new(shared),
            weight: None,
        }
    }

    /// Returns a context for a part of the work that the caller has announced already.
    ///
    /// There, nothing more is expected, and each byte that is done counts for `weight`.
    pub fn with_weight(&self, weight: f64) -> Self {
        Self {
            shared: self.shared.clone(),
            weight: Some(weight * self.weight.unwrap_or(1.0)),
        }
    }

    /// Returns how many threads work at once.
    pub fn threads(&self) -> usize {
        self.shared.workers.count()
    }

    /// Works on the items at once, and returns the results in order.
    pub fn map<'a, T: Sync, R: Send>(
        &self,
        items: &'a [T],
        work: impl Fn(&'a T) -> R + Sync + Send,
    ) -> Vec<R> {
        self.shared.workers.map(items, work)
    }

    /// Works as [`Self::map`] does, for long jobs: they start in order, one for each thread.
    pub fn map_in_turn<'a, T: Sync, R: Send>(
        &self,
        items: &'a [T],
        work: impl Fn(&'a T) -> R + Sync + Send,
    ) -> Vec<R> {
        self.map_few_at_once(usize::MAX, items, work)
    }

    /// Works as [`Self::map_in_turn`] does, but on at most so many items at once.
    pub fn map_few_at_once<'a, T: Sync, R: Send>(
        &self,
        most_at_once: usize,
        items: &'a [T],
        work: impl Fn(&'a T) -> R + Sync + Send,
    ) -> Vec<R> {
        self.shared.workers.map_in_turn(most_at_once, items, work)
    }

    /// Does two jobs at once, and returns both results.
    pub fn join<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        self.shared.workers.join(first, second)
    }

    /// Returns the bytes that are done, and those that are expected so far.
    pub fn progress(&self) -> (u64, u64) {
        (
            self.shared.done.load(Relaxed),
            self.shared.expected.load(Relaxed),
        )
    }

    /// Announces that `bytes` more will be worked on.
    pub fn expect(&self, bytes: u64) {
        if self.weight.is_none() {
            self.shared.expected.fetch_add(bytes, Relaxed);
        }
    }

    /// Counts `bytes` as done. Fails once the job is cancelled.
    pub fn advance(&self, bytes: u64) -> Result<()> {
        let counted = self
            .weight
            .map_or(bytes, |weight| (bytes as f64 * weight) as u64);
        self.shared.done.fetch_add(counted, Relaxed);
        self.check()
    }

    /// Makes the work end soon with [`ErrorKind::Interrupted`], and leave its outputs as they were.
    pub fn cancel(&self) {
        self.shared.cancelled.store(true, Relaxed);
    }

    /// Returns the flag that cancels the job, for a signal handler to set.
    pub fn cancel_flag(&self) -> Arc<AtomicBool> {
        self.shared.cancelled.clone()
    }

    /// Fails once the job is cancelled.
    pub fn check(&self) -> Result<()> {
        if self.shared.cancelled.load(Relaxed) {
            let cause = "interrupted; no output was changed";
            return Err(Error::new(ErrorKind::Interrupted, cause));
        }
        Ok(())
    }

    /// Leaves it to the system when a replaced file reaches the disk.
    pub fn never_sync(&self) {
        self.shared.never_syncs.store(true, Relaxed);
    }

    /// Returns whether a new file must be on the disk before it replaces an old one.
    pub fn syncs(&self) -> bool {
        !self.shared.never_syncs.load(Relaxed)
    }

    /// Returns a guard to hold for as long as there are temporary files to clean up.
    pub fn guard(&self) -> CleanupGuard {
        CleanupGuard::new(&self.shared.guards)
    }

    /// Tells `listener` whether there is something to clean up, whenever that may have changed.
    ///
    /// While there is, a signal must cancel the job, and not kill the process.
    pub fn on_guard(&self, listener: impl Fn(bool) + Send + Sync + 'static) {
        self.shared.guards.listen(Box::new(listener));
    }

    /// Keeps what is read from pipes, until the result is dropped.
    pub fn keep_pipes(&self) -> KeptPipes {
        self.shared.pipes.keep()
    }

    /// Returns whether what is read from pipes is kept.
    pub fn keeps_pipes(&self) -> bool {
        self.shared.pipes.are_kept()
    }

    /// Returns the kept bytes of the pipe at `path`, or else those that `read` gives.
    pub(crate) fn pipe(
        &self,
        path: &Path,
        read: impl FnOnce() -> Result<Region>,
    ) -> Result<Region> {
        self.shared.pipes.get(path, read)
    }

    /// Does work that another process can hold up for ever, as at a pipe or a lock.
    ///
    /// Cancelling the job leaves that work behind.
    pub fn wait_for<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.shared.guards.may_be_killed() {
            return work();
        }

        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new()
            .spawn(move || sender.send(work()).unwrap_or_default())
            .map_err(|error| Error::io("start a thread", &error))?;
        self.receive(&receiver)?
    }

    /// Waits for what another thread sends. Cancelling the job ends the wait.
    pub fn receive<T>(&self, receiver: &Receiver<T>) -> Result<T> {
        loop {
            match receiver.recv_timeout(CANCEL_CHECK_INTERVAL) {
                Ok(message) => return Ok(message),
                Err(RecvTimeoutError::Timeout) => self.check()?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::new(ErrorKind::Io, "a thread has failed"));
                }
            }
        }
    }

    pub(crate) fn open_files(&self) -> &OpenFiles {
        &self.shared.open_files
    }
}
