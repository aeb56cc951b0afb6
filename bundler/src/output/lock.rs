//! Runs that write to one folder take turns, so that none loses another's work.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use fatbundle_unbundler::io::system;

const LONG_WAIT: Duration = Duration::from_secs(1);

/// Locks `folder` until the returned file is closed. Returns `None` where the file system has no
/// locks.
pub fn take(folder: &Path, on_long_wait: Option<fn(&Path)>) -> Option<File> {
    let lock = system::lock_handle(folder).ok()?;
    match lock.try_lock() {
        Ok(()) => return Some(lock),
        Err(TryLockError::Error(_)) => return None,
        Err(TryLockError::WouldBlock) => {}
    }

    thread::scope(|scope| {
        // Dropping the sender at the end of the wait wakes the other thread.
        let (_waiting, ended) = channel::<()>();
        if let Some(tell) = on_long_wait {
            // Without that thread, the wait is only silent.
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                if ended.recv_timeout(LONG_WAIT) == Err(RecvTimeoutError::Timeout) {
                    tell(folder);
                }
            });
        }
        lock.lock().ok()?;
        Some(lock)
    })
}
