//! The context of this process's one job, and the signals that cancel it.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, Once};

use fatbundle_unbundler::Context;
use signal_hook::{consts, flag};

pub static CONTEXT: LazyLock<Context> = LazyLock::new(Context::default);
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// A signal that arrives while temporary files exist cancels the work, so that they are removed.
pub fn handle_signals() {
    // With a handler, a write past the file-size limit fails, where it would end the process.
    #[cfg(unix)]
    let _ = flag::register(consts::SIGXFSZ, Arc::<AtomicBool>::default());
    let (installed, nothing_to_clean) = (Once::new(), Arc::new(AtomicBool::new(true)));
    CONTEXT.on_guard(move |is_guarded| {
        nothing_to_clean.store(!is_guarded, SeqCst);
        installed.call_once(|| {
            for signal in stop_signals() {
                let _ = flag::register_conditional_default(signal, nothing_to_clean.clone());
                let _ = flag::register_usize(signal, CAUGHT.clone(), signal as usize);
                let _ = flag::register(signal, CONTEXT.cancel_flag());
            }
        });
    });
}

/// The signals that ask a process to end, without those that it was told to ignore, as by `nohup`.
fn stop_signals() -> impl Iterator<Item = c_int> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let signals = [
        consts::SIGINT,
        consts::SIGTERM,
        #[cfg(unix)]
        consts::SIGHUP,
    ];
    signals
        .into_iter()
        .filter(move |signal| ignored.unwrap_or(0) >> (signal - 1) & 1 == 0)
}

/// Ends the process by the signal that was held back, if any, as its parent expects.
pub fn raise_caught_signal() {
    if let signal @ 1.. = CAUGHT.load(SeqCst) {
        let _ = signal_hook::low_level::emulate_default_handler(signal as c_int);
    }
}
