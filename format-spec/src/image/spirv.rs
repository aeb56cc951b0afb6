//! SPIR-V, walked word by word so that unknown instructions do no harm.

use std::collections::{HashMap, HashSet};

use super::{Details, Kernel};
use crate::fields::{Fields, until_nul};
use crate::limits::Budget;
use crate::{Name, Region, Result};

const MAGIC: u32 = 0x0723_0203;
pub const HEADER_SIZE: usize = 20;

const MEMORY_MODEL: u16 = 14;
const ENTRY_POINT: u16 = 15;
const FUNCTION: u16 = 54;
const FUNCTION_END: u16 = 56;
const FUNCTION_CALL: u16 = 57;
const DECORATE: u16 = 71;
const LINKAGE_ATTRIBUTES: u32 = 41;
const IMPORT: u32 = 1;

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
            Some(_) => return Err(data.damaged(offset as u64, "a SPIR-V instruction has a length of zero")),
            None => return Err(data.damaged(offset as u64, "a SPIR-V instruction runs past the end of the module")),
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

#[derive(Default)]
struct Function {
    size: u64,
    calls: Vec<u32>,
}

pub(super) fn inspect(data: &Region) -> Result<Details> {
    let bytes = load(data)?;
    let mut details = Details::default();
    let (mut entry_points, mut functions) = (Vec::new(), HashMap::new());
    let (mut open, mut calls, mut unbalanced) = (None, Vec::new(), None);
    walk(data, &bytes, |offset, instruction| match (instruction.u16_at(0), instruction.len()) {
        (MEMORY_MODEL, 12..) => details.arch = Some(if instruction.u32_at(4) == 1 { "spir" } else { "spir64" }.into()),
        (ENTRY_POINT, 16..) => {
            entry_points.push((offset, instruction.u32_at(8), Name::from(until_nul(&instruction[12..]))))
        }
        (DECORATE, len @ 20..) if instruction.u32_at(8) == LINKAGE_ATTRIBUTES => {
            let names = if instruction.u32_at(len - 4) == IMPORT { &mut details.imports } else { &mut details.exports };
            names.push(until_nul(&instruction[12..]).into());
        }
        (FUNCTION, 20..) => unbalanced = unbalanced.or(open.replace((offset, instruction.u32_at(8))).map(|_| offset)),
        (FUNCTION_CALL, 16..) => calls.push(instruction.u32_at(12)),
        (FUNCTION_END, len) => match open.take() {
            Some((start, id)) => {
                _ = functions
                    .insert(id, Function { size: (offset + len - start) as u64, calls: std::mem::take(&mut calls) })
            }
            None => unbalanced = unbalanced.or(Some(offset)),
        },
        _ => {}
    })?;
    if let Some(offset) = unbalanced.or(open.map(|(start, _)| start)) {
        return Err(data.damaged(offset as u64, "a SPIR-V function lacks its start or its end"));
    }
    if details.arch.is_none() {
        return Err(data.damaged(0, "the SPIR-V module has no memory model"));
    }
    if functions.values().flat_map(|function| &function.calls).any(|callee| !functions.contains_key(callee)) {
        return Err(data.damaged(data.len(), "the SPIR-V module calls a function that it does not declare"));
    }
    let budget = Budget::for_size(data.len());
    for (offset, id, name) in entry_points {
        if !functions.contains_key(&id) {
            return Err(data.damaged(offset as u64, format!("the SPIR-V module lacks the code of its kernel {name}")));
        }
        details.exports.push(name.clone());
        details.kernels.push(Kernel { name, size: reachable_size(&functions, id, &budget) });
    }
    Ok(details)
}

/// A kernel's own function is often a stub, so its callees count too, while the budget lasts.
fn reachable_size(functions: &HashMap<u32, Function>, kernel: u32, budget: &Budget) -> u64 {
    let (mut seen, mut pending, mut size) = (HashSet::from([kernel]), vec![kernel], 0);
    while let Some(function) = pending.pop().and_then(|id| functions.get(&id)) {
        size += function.size;
        if budget.spend(function.calls.len() as u64 * 16).is_ok() {
            pending.extend(function.calls.iter().filter(|&&callee| seen.insert(callee)));
        }
    }
    size
}
