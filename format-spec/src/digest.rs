//! The truncated MD5 of compressed bundles. It is slower than zstd, so long inputs get a thread of their own.

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use md5::Digest;

const INLINE_BYTES: usize = 1 << 20;
const QUEUED_CHUNKS: usize = 16;

type Chunk = Arc<Vec<u8>>;

#[derive(Default)]
pub struct Md5 {
    inline: md5::Md5,
    seen: usize,
    worker: Option<(SyncSender<Chunk>, JoinHandle<md5::Md5>)>,
}

impl Md5 {
    pub fn update(&mut self, chunk: Chunk) {
        if let Some((queue, _)) = &self.worker {
            // The worker receives until the queue is dropped.
            return queue.send(chunk).unwrap_or_default();
        }
        self.inline.update(&*chunk);
        self.seen = self.seen.saturating_add(chunk.len());
        if self.seen >= INLINE_BYTES {
            let (queue, chunks) = sync_channel::<Chunk>(QUEUED_CHUNKS);
            let state = self.inline.clone();
            let work = move || chunks.iter().fold(state, |state, chunk| state.chain_update(&*chunk));
            self.worker = std::thread::Builder::new().spawn(work).ok().map(|thread| (queue, thread));
        }
    }

    pub fn finish(self) -> [u8; 8] {
        let state = match self.worker {
            Some((queue, thread)) => {
                drop(queue);
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }
            None => self.inline,
        };
        let digest = state.finalize();
        std::array::from_fn(|index| digest[index])
    }
}
