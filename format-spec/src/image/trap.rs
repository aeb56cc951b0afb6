//! The instruction that fills a hollow kernel, and by which one is known.

use crate::host::{Object, Symbol};

/// `BPT.TRAP 0x1`, as `ptxas` writes it for `__trap()` from Volta on.
pub(super) const TRAP: [u8; 16] = 0x000f_ea00_0030_0000_0000_0004_0000_795c_u128.to_le_bytes();

/// Returns whether a kernel of a cubin starts with two traps, which no compiler writes.
pub(crate) fn is_hollow(cubin: &Object, kernel: &Symbol) -> bool {
    let Some(section) = kernel.section else {
        return false;
    };
    let code = cubin.section_data(section);
    code.starts_with([TRAP, TRAP].as_flattened())
        .unwrap_or(false)
}
