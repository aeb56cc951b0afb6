//! How far the work is, and whether a signal has asked it to stop.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, Once, PoisonError};

use fatbundle_format::{Error, ErrorKind, Result};

use crate::system;

static EXPECTED: AtomicU64 = AtomicU64::new(0);
static DONE: AtomicU64 = AtomicU64::new(0);

static HANDLES_SIGNALS: AtomicBool = AtomicBool::new(false);
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static NOTHING_TO_CLEAN: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static GUARDS: Mutex<usize> = Mutex::new(0);

pub fn expect(bytes: u64) {
    EXPECTED.fetch_add(bytes, Relaxed);
}

pub fn advance(bytes: u64) -> Result<()> {
    DONE.fetch_add(bytes, Relaxed);
    match CAUGHT.load(Relaxed) {
        0 => Ok(()),
        _ => Err(Error::new(ErrorKind::Interrupted, "interrupted; no output was changed")),
    }
}

/// The bytes done, and those expected so far.
pub fn snapshot() -> (u64, u64) {
    (DONE.load(Relaxed), EXPECTED.load(Relaxed))
}

/// From now on, a signal that arrives while temporary files exist becomes an error, so that they are removed.
pub fn handle_signals() {
    HANDLES_SIGNALS.store(true, Relaxed);
}

/// Ends the process by the signal that was held back, if any, as its parent expects.
pub fn raise_caught_signal() {
    if let signal @ 1.. = CAUGHT.load(Relaxed) {
        let _ = signal_hook::low_level::emulate_default_handler(signal as i32);
    }
}

/// Holds signals back while it lives.
pub struct CleanupGuard(());

fn count_guards(change: isize) {
    let mut guards = GUARDS.lock().unwrap_or_else(PoisonError::into_inner);
    *guards = guards.saturating_add_signed(change);
    NOTHING_TO_CLEAN.store(*guards == 0, SeqCst);
}

impl Default for CleanupGuard {
    fn default() -> Self {
        static INSTALL: Once = Once::new();
        count_guards(1);
        if HANDLES_SIGNALS.load(Relaxed) {
            INSTALL.call_once(|| {
                system::survive_file_size_limit();
                for signal in system::stop_signals() {
                    let _ = signal_hook::flag::register_conditional_default(signal, NOTHING_TO_CLEAN.clone());
                    let _ = signal_hook::flag::register_usize(signal, CAUGHT.clone(), signal as usize);
                }
            });
        }
        Self(())
    }
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        count_guards(-1);
    }
}
