//! SPIR-V, walked word by word so that unknown instructions do no harm.

use std::collections::{HashMap, HashSet};

use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, IntoBytes};

use super::{Details, Kernel};
use crate::fields::{Fields, until_nul};
use crate::limits::Budget;
use crate::{Name, Region, Result};

const MAGIC: u32 = 0x0723_0203;
pub const HEADER_SIZE: usize = 20;

pub(crate) const MEMORY_MODEL: u16 = 14;
const ENTRY_POINT: u16 = 15;
pub(crate) const FUNCTION: u16 = 54;
const FUNCTION_END: u16 = 56;
const FUNCTION_CALL: u16 = 57;
pub(crate) const DECORATE: u16 = 71;
const LINKAGE_ATTRIBUTES: u32 = 41;
const IMPORT: u32 = 1;
pub(crate) const PHYSICAL_32: u32 = 1;

pub fn is_spirv(head: &[u8]) -> bool {
    head.starts_with(&MAGIC.to_le_bytes()) || head.starts_with(&MAGIC.to_be_bytes())
}

/// The module with little-endian words.
pub fn load(data: &Region) -> Result<Vec<u8>> {
    let mut bytes = data.read_all()?;
    if bytes.len() < HEADER_SIZE || bytes.len() % 4 != 0 {
        return Err(data.damaged(data.len(), "the SPIR-V module is cut short"));
    }
    if bytes.u32_at(0) != MAGIC {
        bytes.chunks_exact_mut(4).for_each(<[u8]>::reverse);
    }
    Ok(bytes)
}

/// Calls `visit` with the offset and bytes of each instruction of a loaded module.
pub fn walk(data: &Region, bytes: &[u8], mut visit: impl FnMut(usize, &[u8])) -> Result<()> {
    let mut offset = HEADER_SIZE;
    while let Some(&[_, _, low, high]) = bytes[offset..].first_chunk() {
        let len = usize::from(u16::from_le_bytes([low, high])) * 4;
        match bytes.get(offset..offset + len) {
            Some(instruction) if len > 0 => visit(offset, instruction),
            Some(_) => {
                return Err(
                    data.damaged(offset as u64, "a SPIR-V instruction has a length of zero")
                );
            }
            None => {
                return Err(data.damaged(
                    offset as u64,
                    "a SPIR-V instruction runs past the end of the module",
                ));
            }
        }
        offset += len;
    }
    Ok(())
}

/// Where the next module starts.
pub(super) fn extent(data: &Region) -> Result<u64> {
    let (mut offset, mut window_start, mut window) = (HEADER_SIZE as u64, 0, Vec::new());
    let big_endian = data.starts_with(&MAGIC.to_be_bytes())?;
    while offset + 4 <= data.len() {
        if offset + 4 > window_start + window.len() as u64 {
            (window_start, window) = (offset, data.skip(offset).head(4096)?);
        }
        let word = window.u32_at((offset - window_start) as usize);
        match if big_endian { word.swap_bytes() } else { word } {
            MAGIC | ..=0xffff => break,
            word => offset += u64::from(word >> 16) * 4,
        }
    }
    Ok(offset)
}

/// The opcode and the operands of an instruction that `walk` gave.
pub fn decode(instruction: &[u8]) -> (u16, &[U32]) {
    match <[U32]>::ref_from_bytes(instruction) {
        Ok([first, operands @ ..]) => (first.get() as u16, operands),
        _ => (0, &[]),
    }
}

pub(crate) struct Function {
    pub size: u64,
    calls: Vec<u32>,
}

/// The functions of a module, and which of them are kernels.
#[derive(Default)]
pub(crate) struct Module {
    pub entry_points: Vec<(u32, Name)>,
    pub functions: HashMap<u32, Function>,
    details: Details,
}

impl Module {
    pub fn parse(data: &Region, bytes: &[u8]) -> Result<Self> {
        let Self {
            mut entry_points,
            mut functions,
            mut details,
        } = Self::default();
        let (mut open, mut calls, mut unbalanced, mut entry_offsets) =
            (None, Vec::new(), None, Vec::new());
        walk(data, bytes, |offset, instruction| {
            match decode(instruction) {
                (MEMORY_MODEL, [addressing, _, ..]) => {
                    details.arch = Some(
                        if *addressing == PHYSICAL_32 {
                            "spir"
                        } else {
                            "spir64"
                        }
                        .into(),
                    );
                }
                (ENTRY_POINT, [_model, function, name @ ..]) if !name.is_empty() => {
                    entry_offsets.push(offset as u64);
                    entry_points.push((function.get(), Name::from(until_nul(name.as_bytes()))));
                }
                (DECORATE, [_target, decoration, name @ .., linkage])
                    if *decoration == LINKAGE_ATTRIBUTES && !name.is_empty() =>
                {
                    let names = if *linkage == IMPORT {
                        &mut details.imports
                    } else {
                        &mut details.exports
                    };
                    names.push(until_nul(name.as_bytes()).into());
                }
                (FUNCTION, [_result_type, id, _control, _type, ..]) => {
                    unbalanced = unbalanced.or(open.replace((offset, id.get())).map(|_| offset));
                }
                (FUNCTION_CALL, [_result_type, _result, callee, ..]) => calls.push(callee.get()),
                (FUNCTION_END, _) => match open.take() {
                    Some((start, id)) => {
                        let size = (offset + instruction.len() - start) as u64;
                        functions.insert(
                            id,
                            Function {
                                size,
                                calls: std::mem::take(&mut calls),
                            },
                        );
                    }
                    None => unbalanced = unbalanced.or(Some(offset)),
                },
                _ => {}
            }
        })?;
        if let Some(offset) = unbalanced.or(open.map(|(start, _)| start)) {
            return Err(data.damaged(
                offset as u64,
                "a SPIR-V function lacks its start or its end",
            ));
        }
        if details.arch.is_none() {
            return Err(data.damaged(0, "the SPIR-V module has no memory model"));
        }
        if functions
            .values()
            .flat_map(|function| &function.calls)
            .any(|callee| !functions.contains_key(callee))
        {
            return Err(data.damaged(
                data.len(),
                "the SPIR-V module calls a function that it does not declare",
            ));
        }
        let lost = entry_points
            .iter()
            .zip(entry_offsets)
            .find(|((id, _), _)| !functions.contains_key(id));
        if let Some(((_, name), offset)) = lost {
            return Err(data.damaged(
                offset,
                format!("the SPIR-V module lacks the code of its kernel {name}"),
            ));
        }
        Ok(Self {
            entry_points,
            functions,
            details,
        })
    }

    /// A kernel's own function is often a stub, so its callees belong to it too, while the budget lasts.
    pub fn reachable(&self, kernel: u32, budget: &Budget) -> HashSet<u32> {
        let (mut seen, mut pending) = (HashSet::from([kernel]), vec![kernel]);
        while let Some(function) = pending.pop().map(|id| &self.functions[&id]) {
            if budget.spend(function.calls.len() as u64 * 16).is_ok() {
                pending.extend(function.calls.iter().filter(|&&callee| seen.insert(callee)));
            }
        }
        seen
    }

    pub fn size_of<'a>(&self, functions: impl IntoIterator<Item = &'a u32>) -> u64 {
        functions
            .into_iter()
            .map(|id| self.functions[id].size)
            .sum()
    }
}

/// The id of each kernel's function, and the kernel's name.
pub fn entry_points(data: &Region) -> Result<Vec<(u32, Name)>> {
    Ok(Module::parse(data, &load(data)?)?.entry_points)
}

pub(super) fn inspect(data: &Region) -> Result<Details> {
    let (module, budget) = (
        Module::parse(data, &load(data)?)?,
        Budget::for_size(data.len()),
    );
    let kernel = |(id, name): &(u32, Name)| Kernel {
        name: name.clone(),
        size: module.size_of(&module.reachable(*id, &budget)),
    };
    let kernels: Vec<Kernel> = module.entry_points.iter().map(kernel).collect();
    let mut details = module.details;
    details
        .exports
        .extend(kernels.iter().map(|kernel| kernel.name.clone()));
    Ok(Details { kernels, ..details })
}
