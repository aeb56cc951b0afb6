//! The attributes in the `.nv.info` sections of a cubin.

use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32};

use crate::kernels::types::{Argument, Kernel, threads};
use crate::limits::Budget;
use crate::{Region, Result};

/// The format of an attribute that is followed by its value.
const EIFMT_SVAL: u8 = 4;

const EIATTR_MAX_THREADS: u8 = 0x05;
const EIATTR_REQNTID: u8 = 0x10;
const EIATTR_MIN_STACK_SIZE: u8 = 0x12;
const EIATTR_KPARAM_INFO: u8 = 0x17;
const EIATTR_REGCOUNT: u8 = 0x2f;
/// A kernel with large parameters has these in place of `EIATTR_KPARAM_INFO`.
const EIATTR_KPARAM_INFO_V2: u8 = 0x45;
const EIATTR_ANNOTATIONS: u8 = 0x55;

/// The kind of annotation that marks an instruction as a spill or a refill.
const SPILL_OR_REFILL: u32 = 1;
/// The size of a stack that recursion leaves unknown.
const UNKNOWN_STACK: u32 = u32::MAX;

#[derive(FromBytes)]
#[repr(C)]
struct AttributeHeader {
    format: u8,
    attribute: u8,
    /// The size of what follows, or in the other formats the value itself.
    size: U16,
}

/// Calls `visit` with each attribute, and the words that follow it.
fn visit_attributes(
    section: &Region,
    budget: &Budget,
    mut visit: impl FnMut(u8, &[U32]),
) -> Result<()> {
    budget.spend(section.len())?;
    let bytes = section.bytes()?;
    let mut rest = &bytes[..];
    while let Ok((header, after_header)) = AttributeHeader::read_from_prefix(rest) {
        let size = if header.format == EIFMT_SVAL {
            header.size.get().into()
        } else {
            0
        };
        let Some((value, after_value)) = after_header.split_at_checked(size) else {
            let offset = (bytes.len() - rest.len()) as u64;
            return Err(section.damaged(offset, "an attribute runs past its section"));
        };
        if let Ok((words, _)) = <[U32]>::ref_from_prefix(value) {
            visit(header.attribute, words);
        }
        rest = after_value;
    }
    Ok(())
}

/// Reads the section for all functions. `by_symbol` has the position among `kernels` for each symbol that is one.
pub(super) fn read_shared(
    section: &Region,
    budget: &Budget,
    by_symbol: &[Option<usize>],
    kernels: &mut [Kernel],
) -> Result<()> {
    visit_attributes(section, budget, |attribute, words| {
        let [symbol, value] = words else {
            return;
        };
        let Some(&Some(position)) = by_symbol.get(symbol.get() as usize) else {
            return;
        };
        let figures = &mut kernels[position].figures;
        match attribute {
            EIATTR_REGCOUNT => figures.registers = Some(value.get().into()),
            EIATTR_MIN_STACK_SIZE if *value == UNKNOWN_STACK => figures.stack = None,
            EIATTR_MIN_STACK_SIZE => figures.stack = Some(value.get().into()),
            _ => {}
        }
    })
}

/// Reads the section that `kernel` has to itself.
pub(super) fn read_own(section: &Region, budget: &Budget, kernel: &mut Kernel) -> Result<()> {
    let figures = &mut kernel.figures;
    let mut parameters = Vec::new();
    visit_attributes(section, budget, |attribute, words| match attribute {
        EIATTR_MAX_THREADS | EIATTR_REQNTID => {
            figures.max_threads = threads(words.iter().map(|&word| word.into()));
        }
        EIATTR_KPARAM_INFO | EIATTR_KPARAM_INFO_V2 => {
            parameters.extend(Parameter::of(attribute, words));
        }
        EIATTR_ANNOTATIONS => {
            let spills = figures.spills.unwrap_or(0) + count_spills(words);
            figures.spills = (spills > 0).then_some(spills);
        }
        _ => {}
    })?;

    parameters.sort_unstable();
    let arguments = parameters.into_iter().map(|parameter| parameter.place);
    kernel.arguments = Some(arguments.collect());
    Ok(())
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Parameter {
    ordinal: u32,
    place: Argument,
}

impl Parameter {
    fn of(attribute: u8, words: &[U32]) -> Option<Self> {
        let [_index, ordinal_and_offset, size_and_flags] = words else {
            return None;
        };
        let offset = ordinal_and_offset.get() >> 16;
        let size = if attribute == EIATTR_KPARAM_INFO {
            size_and_flags.get() >> 18
        } else {
            size_and_flags.get() & 0xffff
        };
        Some(Self {
            ordinal: ordinal_and_offset.get() & 0xffff,
            place: Argument::at(offset.into(), size.into()),
        })
    }
}

/// An annotation of this kind is two words long. One of another kind ends the count.
fn count_spills(annotations: &[U32]) -> u64 {
    let spills = annotations
        .chunks_exact(2)
        .take_while(|annotation| annotation[0] == SPILL_OR_REFILL);
    spills.count() as u64
}
