//! The threads of one job.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// A list is cut into at least this many runs, so that a slow item holds up few others.
const LEAST_RUNS: usize = 256;

/// A pool of threads that starts when it is first needed.
#[derive(Default)]
pub(super) struct Workers {
    count: Option<NonZeroUsize>,
    /// It holds `None` where the system refuses threads, as under a memory cap.
    pool: OnceLock<Option<ThreadPool>>,
}

impl Workers {
    pub(super) fn new(count: NonZeroUsize) -> Self {
        Self {
            count: Some(count),
            pool: OnceLock::new(),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.count
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
    }

    fn pool(&self) -> Option<&ThreadPool> {
        self.pool
            .get_or_init(|| {
                let threads = self.count.map_or(0, usize::from);
                ThreadPoolBuilder::new().num_threads(threads).build().ok()
            })
            .as_ref()
    }

    pub(super) fn map<'a, T: Sync, R: Send>(
        &self,
        items: &'a [T],
        work: impl Fn(&'a T) -> R + Sync + Send,
    ) -> Vec<R> {
        if items.len() > 1
            && let Some(pool) = self.pool()
        {
            let longest_run = items.len().div_ceil(LEAST_RUNS);
            return pool.install(|| {
                let items = items.par_iter().with_max_len(longest_run);
                items.map(work).collect()
            });
        }
        items.iter().map(work).collect()
    }

    pub(super) fn join<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        match self.pool() {
            Some(pool) => pool.join(first, second),
            None => (first(), second()),
        }
    }

    pub(super) fn map_in_turn<'a, T: Sync, R: Send>(
        &self,
        most_at_once: usize,
        items: &'a [T],
        work: impl Fn(&'a T) -> R + Sync + Send,
    ) -> Vec<R> {
        if items.len() <= 1 {
            return items.iter().map(work).collect();
        }

        let next = AtomicUsize::new(0);
        let threads = vec![(); self.count().min(most_at_once).min(items.len())];
        let by_thread = self.map(&threads, |()| {
            let mut results = Vec::new();
            loop {
                let position = next.fetch_add(1, Relaxed);
                let Some(item) = items.get(position) else {
                    return results;
                };
                results.push((position, work(item)));
            }
        });

        let mut results: Vec<(usize, R)> = by_thread.into_iter().flatten().collect();
        results.sort_by_key(|(position, _)| *position);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
