//! Where the code of each kernel of an AMD code object lies.

use std::collections::{HashMap, HashSet};

use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use super::version_2::KernelCodeHeader;
use crate::host::{Object, Symbol};
use crate::image::elf::{AMD_DESCRIPTOR_SUFFIX, early_amd_kernels};
use crate::{Name, Region, Result};

/// An assembler fills the room between kernels with these words: zeros, `s_nop 0` and `s_code_end`.
const PADDING: [u32; 3] = [0, 0xbf80_0000, 0xbf9f_0000];
/// Padding is sought among so many bytes at the end of a kernel.
const LONGEST_PADDING: u64 = 4096;
const WORD: u64 = 4;

/// One kernel of a code object.
pub(super) struct AmdKernel<'a> {
    /// The symbol that names it.
    pub symbol: &'a Symbol,
    /// The index of the section that holds it.
    pub section: usize,
    /// All of its bytes, from its symbol on.
    pub data: Region,
    /// What tells the hardware how to start it.
    pub settings: KernelSettings<'a>,
}

/// What tells the hardware how to start a kernel.
pub(super) enum KernelSettings<'a> {
    /// From version 3 on, this is a variable of its own.
    Descriptor(&'a Symbol),
    /// Up to version 2, this is a header before the code.
    Header(KernelCodeHeader),
}

impl AmdKernel<'_> {
    /// Returns how many of its bytes precede its first instruction.
    pub fn header_size(&self) -> u64 {
        match &self.settings {
            KernelSettings::Descriptor(_) => 0,
            KernelSettings::Header(header) => header.code_offset().min(self.data.len()),
        }
    }
}

/// Returns the kernels among `symbols`, in their order. A function that they call is none.
pub(super) fn kernels<'a>(object: &Object, symbols: &'a [Symbol]) -> Result<Vec<AmdKernel<'a>>> {
    let mut descriptors: HashMap<&[u8], &Symbol> = HashMap::new();
    for symbol in symbols {
        if let Some(kernel) = symbol.name.strip_suffix(AMD_DESCRIPTOR_SUFFIX) {
            descriptors.insert(kernel, symbol);
        }
    }
    let early = early_amd_kernels(object, symbols)?;
    let early: HashSet<Name> = early.into_iter().map(|kernel| kernel.name).collect();

    let mut kernel_symbols = Vec::new();
    let mut starts = Vec::new();
    for symbol in symbols {
        let Some(section) = symbol.section else {
            continue;
        };
        let has_descriptor = symbol.function && descriptors.contains_key(symbol.name.as_bytes());
        let is_kernel = has_descriptor || early.contains(&symbol.name);
        if is_kernel {
            kernel_symbols.push((section, symbol));
        }
        // A function without a size may be a mere label inside a kernel.
        if is_kernel || (symbol.function && symbol.size > 0) {
            starts.push((section, symbol.value));
        }
    }
    starts.sort_unstable();

    let mut kernels = Vec::new();
    for (section, symbol) in kernel_symbols {
        let data = match symbol.size {
            0 => up_to_next_function(object, section, symbol, &starts)?,
            _ => bytes_of(object, symbol)?,
        };
        let settings = match descriptors.get(symbol.name.as_bytes()) {
            Some(descriptor) => KernelSettings::Descriptor(descriptor),
            None => KernelSettings::Header(data.record(0, "a kernel's header")?),
        };
        kernels.push(AmdKernel {
            symbol,
            section,
            data,
            settings,
        });
    }
    Ok(kernels)
}

/// Returns the bytes that `symbol` names.
pub(super) fn bytes_of(object: &Object, symbol: &Symbol) -> Result<Region> {
    let Some(section) = symbol.section else {
        return Ok(Region::default());
    };
    let start = symbol.value.wrapping_sub(object.sections[section].address);
    let data = object.section_data(section);
    data.slice(start, symbol.size, "a kernel")
}

/// A kernel that was written in assembly may state no size. `starts` are those of all functions.
fn up_to_next_function(
    object: &Object,
    section: usize,
    symbol: &Symbol,
    starts: &[(usize, u64)],
) -> Result<Region> {
    let start = symbol.value.wrapping_sub(object.sections[section].address);
    let mut data = object.section_data(section).skip(start);

    let next = starts.partition_point(|&other| other <= (section, symbol.value));
    if let Some(&(next_section, address)) = starts.get(next)
        && next_section == section
    {
        data = data.take(address - symbol.value);
    }
    without_padding(&data)
}

/// How much padding follows a kernel depends on its neighbours.
fn without_padding(code: &Region) -> Result<Region> {
    let words = code.len() / WORD;
    let tail_start = (words * WORD).saturating_sub(LONGEST_PADDING);
    let tail = code.skip(tail_start).read_all()?;
    let Ok((tail, [])) = <[U32]>::ref_from_prefix(&tail) else {
        return Ok(code.clone());
    };

    let backwards = tail.iter().rev();
    let padding = backwards.take_while(|word| PADDING.contains(&word.get()));
    Ok(code.take((words - padding.count() as u64) * WORD))
}
