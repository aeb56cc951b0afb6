//! The context of this process's one job, and the signals that cancel it.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, Once};

use fatbundle_unbundler::{Context, Inventory};
use signal_hook::{consts, flag};

/// What all work of this process runs in.
pub static CONTEXT: LazyLock<Context> = LazyLock::new(Context::default);

/// The number of the signal that has cancelled the job, or zero.
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// The signals that ask a process to end.
const STOP_SIGNALS: &[c_int] = &[
    consts::SIGINT,
    consts::SIGTERM,
    #[cfg(unix)]
    consts::SIGHUP,
];

/// Lets a signal cancel the work while temporary files exist, so that they are removed.
pub fn handle_signals() {
    // With a handler, a write past the file-size limit fails, where it would end the process.
    #[cfg(unix)]
    let _ = flag::register(consts::SIGXFSZ, Arc::<AtomicBool>::default());

    let installation = Once::new();
    let may_be_killed = Arc::new(AtomicBool::new(true));
    CONTEXT.on_guard(move |is_guarded| {
        may_be_killed.store(!is_guarded, SeqCst);
        installation.call_once(|| install_handlers(&may_be_killed));
    });
}

fn install_handlers(may_be_killed: &Arc<AtomicBool>) {
    let ignored = ignored_signals().unwrap_or(0);
    for &signal in STOP_SIGNALS {
        if ignored & (1 << (signal - 1)) != 0 {
            continue;
        }
        let _ = flag::register_conditional_default(signal, may_be_killed.clone());
        let _ = flag::register_usize(signal, CAUGHT.clone(), signal as usize);
        let _ = flag::register(signal, CONTEXT.cancel_flag());
    }
}

/// Returns a bit for each signal that this process was told to ignore, as by `nohup`.
fn ignored_signals() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status
        .lines()
        .find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}

/// Leaves `inventory` to the end of the process, which frees it faster. It owns no named file.
pub fn leave_to_exit(inventory: Inventory) {
    std::mem::forget(inventory);
}

/// Ends the process by the signal that was held back, if any, as its parent expects.
pub fn raise_caught_signal() {
    let signal = CAUGHT.load(SeqCst);
    if signal != 0 {
        let _ = signal_hook::low_level::emulate_default_handler(signal as c_int);
    }
}
