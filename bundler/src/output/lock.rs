//! Runs that write to one folder take turns, so that none loses another's work.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use fatbundle_unbundler::io::system;

const LONG_WAIT: Duration = Duration::from_secs(1);

/// Locks `folder` with all that lies below it, until the returned files are closed.
pub fn take_tree(folder: &Path, on_long_wait: Option<fn(&Path)>) -> Vec<File> {
    let real = folder.canonicalize().unwrap_or_default();
    let above: Vec<&Path> = real.ancestors().skip(1).collect();

    // A run on a folder above has that one's lock to itself.
    let mut locks = Vec::new();
    for outer in above.into_iter().rev() {
        let Ok(lock) = system::lock_handle(outer) else {
            continue;
        };
        if let Err(TryLockError::WouldBlock) = lock.try_lock_shared() {
            let _ = telling_of_wait(outer, on_long_wait, || lock.lock_shared());
        }
        locks.push(lock);
    }
    locks.extend(take(folder, on_long_wait));
    locks
}

/// Locks files that are about to be read and replaced, until the returned files are closed.
///
/// `paths` are real and sorted, so that no two runs wait for each other.
pub fn take_files(paths: &[PathBuf]) -> Vec<File> {
    let mut locks = Vec::new();
    let mut locked = HashSet::new();
    // On Windows, a lock would keep this very run from reading the file.
    if system::WINDOWS {
        return locks;
    }
    for path in paths {
        // The run that had the lock may have replaced the file.
        while let Some(identity) = identity_of(path)
            && !locked.contains(&identity)
            && let Ok(file) = File::open(path)
            && file.lock().is_ok()
        {
            let own = file.metadata().map(|it| system::identity(path, &it));
            if let Ok(own) = own
                && identity_of(path).as_ref() == Some(&own)
            {
                locked.insert(own);
                locks.push(file);
            }
        }
    }
    locks
}

fn identity_of(path: &Path) -> Option<system::Identity> {
    Some(system::identity(path, &path.metadata().ok()?))
}

/// Locks `folder` until the returned file is closed. Returns `None` where the file system has no
/// locks.
pub fn take(folder: &Path, on_long_wait: Option<fn(&Path)>) -> Option<File> {
    let lock = system::lock_handle(folder).ok()?;
    match lock.try_lock() {
        Ok(()) => return Some(lock),
        Err(TryLockError::Error(_)) => return None,
        Err(TryLockError::WouldBlock) => {}
    }

    telling_of_wait(folder, on_long_wait, || lock.lock()).ok()?;
    Some(lock)
}

fn telling_of_wait(
    folder: &Path,
    on_long_wait: Option<fn(&Path)>,
    wait: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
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
        wait()
    })
}
