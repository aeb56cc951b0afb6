//! The settings of the C library's allocator.

/// Lets the allocator keep freed memory, as the next image needs as much as the last.
///
/// Otherwise it hands each large buffer back to the system, and the next one is cleared anew. That
/// was measured to cost `kernels` 7% and `repair` 10%. Other allocators take longer to start.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub fn tune() {
    /// This is the largest threshold that the GNU C library takes.
    const KEPT_BYTES: libc::c_int = 32 << 20;

    for setting in [
        libc::M_MMAP_THRESHOLD,
        libc::M_TOP_PAD,
        libc::M_TRIM_THRESHOLD,
    ] {
        // SAFETY: `mallopt` takes only numbers, and no other thread runs yet.
        unsafe { libc::mallopt(setting, KEPT_BYTES) };
    }
}

/// Does nothing, as only the GNU C library has these settings.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn tune() {}
