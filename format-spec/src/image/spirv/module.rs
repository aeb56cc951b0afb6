//! The functions and the symbols of a SPIR-V module.

use std::collections::{HashMap, HashSet};

use zerocopy::IntoBytes;
use zerocopy::little_endian::U32;

use super::instructions::{decode, load, walk};
use super::numbers::*;
use crate::bytes::strings::until_nul;
use crate::image::{Details, Kernel};
use crate::limits::Budget;
use crate::{Name, Region, Result};

/// What following one call costs.
const CALL_COST: u64 = 16;

struct Function {
    /// The bytes of its instructions.
    size: u64,
    /// The ids of the functions that it calls.
    calls: Vec<u32>,
}

/// A kernel, as the module announces it.
pub(crate) struct EntryPoint {
    /// The id of its function.
    pub function: u32,
    /// Its name.
    pub name: Name,
    /// Where the announcement lies.
    offset: usize,
}

/// The functions of a module, and which of them are kernels.
#[derive(Default)]
pub(crate) struct SpirvModule {
    /// Its kernels, in stored order.
    pub entry_points: Vec<EntryPoint>,
    functions: HashMap<u32, Function>,
    /// Its architecture and its linked symbols.
    details: Details,
}

/// A module while its instructions go by.
#[derive(Default)]
struct Parser {
    module: SpirvModule,
    open_function: Option<OpenFunction>,
    calls: Vec<u32>,
    /// The offset of the first start or end of a function that has no counterpart.
    unbalanced: Option<usize>,
}

struct OpenFunction {
    id: u32,
    offset: usize,
}

fn string_in(words: &[U32]) -> Name {
    until_nul(words.as_bytes()).into()
}

impl Parser {
    fn read(&mut self, offset: usize, instruction: &[u8]) {
        let details = &mut self.module.details;
        match decode(instruction) {
            (OP_MEMORY_MODEL, [addressing, _memory, ..]) => {
                let arch = if *addressing == PHYSICAL_32 {
                    "spir"
                } else {
                    "spir64"
                };
                details.arch = Some(arch.into());
            }
            (OP_ENTRY_POINT, [_model, function, name @ ..]) if !name.is_empty() => {
                self.module.entry_points.push(EntryPoint {
                    function: function.get(),
                    name: string_in(name),
                    offset,
                });
            }
            (OP_DECORATE, [_target, decoration, name @ .., linkage])
                if *decoration == LINKAGE_ATTRIBUTES && !name.is_empty() =>
            {
                if *linkage == IMPORT {
                    details.imports.push(string_in(name));
                } else {
                    details.exports.push(string_in(name));
                }
            }
            (OP_FUNCTION, [_result_type, id, _control, _type, ..]) => {
                self.start_function(id.get(), offset)
            }
            (OP_FUNCTION_CALL, [_result_type, _result, callee, ..]) => {
                self.calls.push(callee.get())
            }
            (OP_FUNCTION_END, _) => self.end_function(offset, instruction.len()),
            _ => {}
        }
    }

    fn start_function(&mut self, id: u32, offset: usize) {
        if self.open_function.is_some() {
            self.unbalanced.get_or_insert(offset);
        }
        self.open_function = Some(OpenFunction { id, offset });
    }

    /// The instruction that ends the function has `len` bytes at `offset`.
    fn end_function(&mut self, offset: usize, len: usize) {
        let Some(open) = self.open_function.take() else {
            self.unbalanced.get_or_insert(offset);
            return;
        };
        let function = Function {
            size: (offset + len - open.offset) as u64,
            calls: std::mem::take(&mut self.calls),
        };
        self.module.functions.insert(open.id, function);
    }
}

impl SpirvModule {
    /// Parses a module, and checks that it is whole. `bytes` is what `load` gave for `data`.
    pub fn parse(data: &Region, bytes: &[u8]) -> Result<Self> {
        let mut parser = Parser::default();
        walk(data, bytes, |offset, instruction| {
            parser.read(offset, instruction)
        })?;

        let unended = parser.open_function.map(|open| open.offset);
        if let Some(offset) = parser.unbalanced.or(unended) {
            let cause = "a SPIR-V function lacks its start or its end";
            return Err(data.damaged(offset as u64, cause));
        }
        parser.module.require_whole(data)?;
        Ok(parser.module)
    }

    fn require_whole(&self, data: &Region) -> Result<()> {
        if self.details.arch.is_none() {
            return Err(data.damaged(0, "the SPIR-V module has no memory model"));
        }
        let mut callees = self.functions.values().flat_map(|function| &function.calls);
        if callees.any(|callee| !self.functions.contains_key(callee)) {
            let cause = "the SPIR-V module calls a function that it does not declare";
            return Err(data.damaged(data.len(), cause));
        }
        for kernel in &self.entry_points {
            if !self.functions.contains_key(&kernel.function) {
                let cause = format!(
                    "the SPIR-V module lacks the code of its kernel {}",
                    kernel.name
                );
                return Err(data.damaged(kernel.offset as u64, cause));
            }
        }
        Ok(())
    }

    /// Returns the ids of the functions that belong to a kernel.
    ///
    /// A kernel's own function is often a stub, so its callees belong to it too, while the budget lasts.
    pub fn reachable(&self, kernel: &EntryPoint, budget: &Budget) -> HashSet<u32> {
        let mut seen = HashSet::from([kernel.function]);
        let mut pending = vec![kernel.function];
        while let Some(id) = pending.pop() {
            let calls = &self.functions[&id].calls;
            if budget.spend(calls.len() as u64 * CALL_COST).is_err() {
                continue;
            }
            for &callee in calls {
                if seen.insert(callee) {
                    pending.push(callee);
                }
            }
        }
        seen
    }

    /// Returns the bytes that these functions have together.
    pub fn size_of<'a>(&self, functions: impl IntoIterator<Item = &'a u32>) -> u64 {
        functions
            .into_iter()
            .map(|id| self.functions[id].size)
            .sum()
    }
}

/// Returns the id of each kernel's function, and the kernel's name.
pub fn entry_points(data: &Region) -> Result<Vec<(u32, Name)>> {
    let kernels = SpirvModule::parse(data, &load(data)?)?
        .entry_points
        .into_iter();
    Ok(kernels
        .map(|kernel| (kernel.function, kernel.name))
        .collect())
}

/// Returns the module's architecture, its kernels and its linked symbols.
pub(in crate::image) fn inspect(data: &Region) -> Result<Details> {
    let mut module = SpirvModule::parse(data, &load(data)?)?;
    let mut details = std::mem::take(&mut module.details);
    let budget = Budget::for_size(data.len());
    for kernel in &module.entry_points {
        let size = module.size_of(&module.reachable(kernel, &budget));
        details.kernels.push(Kernel::new(kernel.name.clone(), size));
        details.exports.push(kernel.name.clone());
    }
    Ok(details)
}
