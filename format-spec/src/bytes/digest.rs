//! The truncated MD5 of compressed bundles. It is slower than zstd, so long inputs get a thread of their own.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

/// So many bytes are hashed by the caller's thread before another one takes over.
const INLINE_BYTES: usize = 1 << 20;
/// So many chunks may wait for that thread.
const QUEUED_CHUNKS: usize = 16;

type Chunk = Arc<Vec<u8>>;

/// An MD5 hash while it is computed.
pub(crate) struct Md5 {
    state: Arc<Mutex<fast_md5::Md5>>,
    hashed_inline: usize,
    worker: Option<Worker>,
}

/// A thread that hashes the chunks in its queue, until the queue is dropped.
struct Worker {
    queue: SyncSender<Chunk>,
    thread: JoinHandle<()>,
}

impl Worker {
    /// Returns `None` if the system starts no thread.
    fn start(state: Arc<Mutex<fast_md5::Md5>>) -> Option<Self> {
        let (queue, chunks) = sync_channel::<Chunk>(QUEUED_CHUNKS);
        let thread = std::thread::Builder::new().spawn(move || {
            for chunk in chunks {
                lock(&state).update(&chunk);
            }
        });
        Some(Self {
            queue,
            thread: thread.ok()?,
        })
    }
}

fn lock(state: &Mutex<fast_md5::Md5>) -> MutexGuard<'_, fast_md5::Md5> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Default for Md5 {
    fn default() -> Self {
        Self {
            state: Arc::new(Mutex::new(fast_md5::Md5::new())),
            hashed_inline: 0,
            worker: None,
        }
    }
}

impl Md5 {
    /// Adds the next bytes.
    pub fn update(&mut self, chunk: Chunk) {
        if let Some(worker) = &self.worker {
            // This fails only after a panic of the worker, which `finish` passes on.
            let _ = worker.queue.send(chunk);
            return;
        }

        lock(&self.state).update(&chunk);
        self.hashed_inline = self.hashed_inline.saturating_add(chunk.len());
        if self.hashed_inline >= INLINE_BYTES {
            self.worker = Worker::start(self.state.clone());
        }
    }

    /// Returns the first eight bytes of the hash.
    pub fn finish(self) -> [u8; 8] {
        if let Some(Worker { queue, thread }) = self.worker {
            drop(queue);
            if let Err(panic) = thread.join() {
                std::panic::resume_unwind(panic);
            }
        }
        let state = std::mem::replace(&mut *lock(&self.state), fast_md5::Md5::new());
        let digest = state.finalize();
        std::array::from_fn(|index| digest[index])
    }
}
