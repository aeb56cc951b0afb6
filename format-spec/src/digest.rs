//! The truncated MD5 of compressed bundles. It is slower than zstd, so long inputs get a thread of their own.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

const INLINE_BYTES: usize = 1 << 20;
const QUEUED_CHUNKS: usize = 16;

type Chunk = Arc<Vec<u8>>;

pub struct Md5 {
    state: Arc<Mutex<fast_md5::Md5>>,
    seen: usize,
    worker: Option<(SyncSender<Chunk>, JoinHandle<()>)>,
}

impl Default for Md5 {
    fn default() -> Self {
        Self {
            state: Arc::new(Mutex::new(fast_md5::Md5::new())),
            seen: 0,
            worker: None,
        }
    }
}

fn absorb(state: &Mutex<fast_md5::Md5>, bytes: &[u8]) {
    state
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .update(bytes);
}

impl Md5 {
    pub fn update(&mut self, chunk: Chunk) {
        if let Some((queue, _)) = &self.worker {
            // The worker receives until the queue is dropped.
            return queue.send(chunk).unwrap_or_default();
        }
        absorb(&self.state, &chunk);
        self.seen = self.seen.saturating_add(chunk.len());
        if self.seen >= INLINE_BYTES {
            let ((queue, chunks), state) =
                (sync_channel::<Chunk>(QUEUED_CHUNKS), self.state.clone());
            let work = move || chunks.iter().for_each(|chunk| absorb(&state, &chunk));
            self.worker = std::thread::Builder::new()
                .spawn(work)
                .ok()
                .map(|thread| (queue, thread));
        }
    }

    pub fn finish(self) -> [u8; 8] {
        if let Some((queue, thread)) = self.worker {
            drop(queue);
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let digest = std::mem::replace(&mut *state, fast_md5::Md5::new()).finalize();
        std::array::from_fn(|index| digest[index])
    }
}
