//! Finds the end of a SPIR-V module that other data follows. The format states no size.

use super::instructions::{HEADER_SIZE, WORD, Words, instruction_size};
use super::numbers::{
    KERNEL, OP_CAPABILITY, OP_EXT_INST, OP_FUNCTION, OP_FUNCTION_END, OP_LINE, OP_NO_LINE,
};
use crate::limits::Budget;
use crate::{Region, Result};

/// What the logical layout of a module, in section 2.4 of the specification, allows between functions.
const BEHIND_A_FUNCTION: [u16; 4] = [OP_FUNCTION, OP_LINE, OP_NO_LINE, OP_EXT_INST];

/// Returns the size of the module that `data` starts with, which ends with its last function.
///
/// Returns `None` unless it has a function and the capability `Kernel`. The bytes that were read in
/// vain are taken from `budget`.
pub(crate) fn size_among_data(data: &Region, budget: &Budget) -> Result<Option<u64>> {
    let mut words = Words::of(data)?;
    let mut offset = HEADER_SIZE as u64;
    let mut is_for_kernels = false;
    let mut is_between_functions = false;
    let mut end = None;

    while let Some(word) = words.at(offset)? {
        let opcode = word as u16;
        let size = instruction_size(word) as u64;
        if opcode == OP_CAPABILITY {
            is_for_kernels |= words.at(offset + WORD as u64)? == Some(KERNEL);
        } else if !is_for_kernels {
            break;
        }
        if size == 0 || (is_between_functions && !BEHIND_A_FUNCTION.contains(&opcode)) {
            break;
        }

        offset += size;
        if opcode == OP_FUNCTION {
            is_between_functions = false;
        } else if opcode == OP_FUNCTION_END && offset <= data.len() {
            is_between_functions = true;
            end = Some(offset);
        }
    }

    budget.spend(offset.min(data.len()).saturating_sub(end.unwrap_or(0)))?;
    Ok(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &[u8] = include_bytes!("../../../../testdata/images/add.spv");

    fn size_of(bytes: Vec<u8>) -> Option<u64> {
        size_among_data(&bytes.into(), &Budget::for_size(1 << 20)).unwrap()
    }

    #[test]
    fn a_module_ends_with_its_last_function_whatever_follows() {
        for behind in [
            &b""[..],
            &[0; 8],
            b"some text of the host",
            &[1, 0, 1, 0],
            MODULE,
        ] {
            assert_eq!(
                size_of([MODULE, behind].concat()),
                Some(MODULE.len() as u64)
            );
        }
    }

    #[test]
    fn the_magic_alone_and_a_shader_are_no_kernels() {
        assert_eq!(size_of([&MODULE[..4], &[7; 100]].concat()), None);
        let shader = [0x11, 0, 2, 0, 1, 0, 0, 0];
        let function = [0x36, 0, 1, 0, 0x38, 0, 1, 0];
        assert_eq!(
            size_of([&MODULE[..HEADER_SIZE], &shader, &function].concat()),
            None
        );
    }
}
