//! Work on many items at once, with the results in order.

use std::sync::LazyLock;

use rayon::prelude::*;

/// `None` where the system refuses threads, as under a memory cap.
static POOL: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| rayon::ThreadPoolBuilder::new().build().ok());

pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync + Send) -> Vec<R> {
    match (items.len() > 1).then(|| POOL.as_ref()).flatten() {
        Some(pool) => pool.install(|| items.par_iter().with_max_len(items.len().div_ceil(256)).map(work).collect()),
        None => items.iter().map(work).collect(),
    }
}
