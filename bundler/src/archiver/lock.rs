//! Archivers that write to one folder take turns, so that none loses another's members.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use fatbundle_unbundler::io::system;

const LONG_WAIT: Duration = Duration::from_secs(1);

/// `None` where the file system has no locks.
pub(super) fn take(folder: &Path, on_long_wait: Option<fn(&Path)>) -> Option<File> {
    let lock = system::lock_handle(folder).ok()?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {}
        other => return other.ok().map(|()| lock),
    }
    std::thread::scope(|scope| {
        let (_waiting, ended) = channel::<()>();
        let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            if let (Some(tell), Err(RecvTimeoutError::Timeout)) =
                (on_long_wait, ended.recv_timeout(LONG_WAIT))
            {
                tell(folder);
            }
        });
        lock.lock().ok().map(|()| lock)
    })
}
