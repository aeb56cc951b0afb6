//! The instruction that fills a hollow kernel, and by which one is known.

use memchr::memmem::Finder;
use object::LittleEndian;
use object::elf::FileHeader64;

use crate::fields::padded;
use crate::host::{Object, Symbol};
use crate::{Region, Result};

/// `BPT.TRAP 0x1`, as `ptxas` writes it for `__trap()` from Volta on.
pub(super) const TRAP: [u8; 16] = 0x000f_ea00_0030_0000_0000_0004_0000_795c_u128.to_le_bytes();

/// A hollow kernel starts with two traps, which no compiler writes.
const HOLLOW_START: &[u8] = [TRAP, TRAP].as_flattened();

/// A stream decompresses so many bytes straight into the buffer that asks for them.
const SEARCH_STEP: usize = 1 << 20;

/// Returns whether a kernel of a cubin is hollow.
pub(crate) fn is_hollow(cubin: &Object, kernel: &Symbol) -> bool {
    let Some(section) = kernel.section else {
        return false;
    };
    let code = cubin.section_data(section);
    code.starts_with(HOLLOW_START).unwrap_or(false)
}

/// Returns an offset before which no hollow kernel starts, in the `cubin` that starts with `head`.
///
/// This reads up to the section table, as a compressed stream must in any case. So the stream need
/// not be read again for the start of each kernel, which only that table tells.
pub(super) fn end_of_whole_code(cubin: &Region, head: &[u8]) -> Result<u64> {
    let header: FileHeader64<LittleEndian> = padded(head);
    let searched = cubin.take(header.e_shoff.get(LittleEndian));
    let finder = Finder::new(HOLLOW_START);

    // Each window starts with the last bytes of the one before, so that nothing is read twice.
    let overlap = HOLLOW_START.len();
    let mut window = vec![0; overlap + SEARCH_STEP];
    for start in (0..searched.len()).step_by(SEARCH_STEP) {
        window.copy_within(SEARCH_STEP.., 0);
        let len = (searched.len() - start).min(SEARCH_STEP as u64) as usize;
        searched.read_into(start, &mut window[overlap..][..len], "the code")?;
        if finder.find(&window[..overlap + len]).is_some() {
            return Ok(start.saturating_sub(overlap as u64));
        }
    }
    Ok(searched.len().saturating_sub(overlap as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_traps_are_found_wherever_a_window_or_the_code_ends() {
        let table = 2 * SEARCH_STEP + 4096;
        let mut head = [0; 64];
        head[40..48].copy_from_slice(&(table as u64).to_le_bytes());
        let end_with_traps_at = |offset: usize| {
            let mut cubin = vec![1; table + 4096];
            cubin[offset..][..HOLLOW_START.len()].copy_from_slice(HOLLOW_START);
            end_of_whole_code(&cubin.into(), &head).unwrap() as usize
        };

        for edge in [SEARCH_STEP, 2 * SEARCH_STEP, table] {
            for offset in edge - 33..edge + 2 {
                assert!(end_with_traps_at(offset) <= offset, "{offset}");
            }
        }
        assert_eq!(end_with_traps_at(table + 64), table - HOLLOW_START.len());
    }
}
