//! What a SPIR-V module states about a kernel: its arguments' types, and the size of its work group.

use std::collections::{BTreeMap, HashMap, HashSet};

use zerocopy::little_endian::U32;

use super::sections::Section;
use super::types::{Argument, Kernel, Reading, Wanted, threads};
use crate::image::spirv::{self, DECORATE, FUNCTION, MEMORY_MODEL, Module, PHYSICAL_32};
use crate::limits::Budget;
use crate::{Region, Result};

const EXTENDED: u16 = 12;
const EXECUTION_MODE: u16 = 16;
const TYPE_INT: u16 = 21;
const TYPE_FLOAT: u16 = 22;
const TYPE_VECTOR: u16 = 23;
const TYPE_ARRAY: u16 = 28;
const TYPE_STRUCT: u16 = 30;
const TYPE_POINTER: u16 = 32;
const TYPE_FORWARD_POINTER: u16 = 39;
const CONSTANT: u16 = 43;
const FUNCTION_PARAMETER: u16 = 55;
const GROUP_DECORATE: u16 = 74;

const LOCAL_SIZE: u32 = 17;
const MAX_WORK_GROUP_SIZE: u32 = 5893;
const PACKED: u32 = 10;
const PARAMETER_ATTRIBUTE: u32 = 38;
const BY_VALUE: u32 = 2;

#[derive(Clone, Copy)]
struct Layout {
    size: u64,
    alignment: u64,
}

impl Layout {
    fn natural(size: u64) -> Self {
        Self {
            size,
            alignment: size.max(1),
        }
    }
}

/// Everything is declared before its use, so one pass is enough.
#[derive(Default)]
struct Declarations {
    pointer_size: u64,
    layouts: HashMap<u32, Layout>,
    pointees: HashMap<u32, u32>,
    constants: HashMap<u32, u64>,
    packed: HashSet<u32>,
    by_value: HashSet<u32>,
    limits: HashMap<u32, Option<u64>>,
    function: Option<u32>,
    parameters: HashMap<u32, Vec<Argument>>,
}

impl Declarations {
    fn read(&mut self, opcode: u16, operands: &[U32]) {
        match (opcode, operands) {
            (MEMORY_MODEL, [addressing, ..]) => {
                self.pointer_size = if *addressing == PHYSICAL_32 { 4 } else { 8 }
            }
            (EXECUTION_MODE, [function, mode, size @ ..])
                if [LOCAL_SIZE, MAX_WORK_GROUP_SIZE].contains(&mode.get()) =>
            {
                self.limits.insert(
                    function.get(),
                    threads(size.iter().map(|&word| word.into())),
                );
            }
            (DECORATE, [target, decoration]) if *decoration == PACKED => {
                _ = self.packed.insert(target.get())
            }
            (DECORATE, [target, decoration, value])
                if *decoration == PARAMETER_ATTRIBUTE && *value == BY_VALUE =>
            {
                self.by_value.insert(target.get());
            }
            (GROUP_DECORATE, [group, targets @ ..]) => {
                for set in [&mut self.packed, &mut self.by_value]
                    .into_iter()
                    .filter(|set| set.contains(&group.get()))
                {
                    set.extend(targets.iter().map(|target| target.get()));
                }
            }
            (CONSTANT, [_type, id, low, ..]) => _ = self.constants.insert(id.get(), (*low).into()),
            (FUNCTION, [_type, id, ..]) => self.function = Some(id.get()),
            (FUNCTION_PARAMETER, [kind, id]) => {
                let pointee = self
                    .pointees
                    .get(&kind.get())
                    .filter(|_| self.by_value.contains(&id.get()));
                let size = self
                    .layouts
                    .get(pointee.unwrap_or(&kind.get()))
                    .map(|layout| layout.size);
                self.parameters
                    .entry(self.function.unwrap_or(0))
                    .or_default()
                    .push(Argument { offset: None, size });
            }
            (TYPE_INT..=TYPE_FORWARD_POINTER, [id, rest @ ..]) => {
                if let (TYPE_POINTER, [_storage, pointee]) = (opcode, rest) {
                    self.pointees.insert(id.get(), pointee.get());
                }
                self.layouts.extend(
                    self.layout(opcode, id.get(), rest)
                        .map(|layout| (id.get(), layout)),
                );
            }
            _ => {}
        }
    }

    /// By OpenCL's rules.
    fn layout(&self, opcode: u16, id: u32, operands: &[U32]) -> Option<Layout> {
        let of = |kind: &U32| self.layouts.get(&kind.get()).copied();
        match (opcode, operands) {
            (TYPE_INT | TYPE_FLOAT, [bits, ..]) => Some(Layout::natural(u64::from(*bits) / 8)),
            (TYPE_POINTER | TYPE_FORWARD_POINTER, _) => Some(Layout::natural(self.pointer_size)),
            (TYPE_VECTOR, [element, count]) => of(element)?
                .size
                .checked_mul(u64::from(*count).next_power_of_two())
                .map(Layout::natural),
            (TYPE_ARRAY, [element, count]) => {
                let element = of(element)?;
                Some(Layout {
                    size: element
                        .size
                        .checked_mul(*self.constants.get(&count.get())?)?,
                    ..element
                })
            }
            (TYPE_STRUCT, members) => {
                let Layout {
                    mut size,
                    mut alignment,
                } = Layout::natural(0);
                for member in members.iter().map(of) {
                    let aligned_to = if self.packed.contains(&id) {
                        1
                    } else {
                        member?.alignment
                    };
                    size = size
                        .checked_next_multiple_of(aligned_to)?
                        .checked_add(member?.size)?;
                    alignment = alignment.max(aligned_to);
                }
                Some(Layout {
                    size: size.checked_next_multiple_of(alignment)?,
                    alignment,
                })
            }
            _ => None,
        }
    }

    fn part(&self, opcode: u16) -> &'static str {
        match opcode {
            // The source text, the names of values, and lines.
            2..=8 | 317 | 330 => "SPIR-V debug data",
            _ if self.function.is_some() => "SPIR-V functions",
            EXTENDED => "SPIR-V debug data",
            DECORATE..=75 | 332 | 5632 | 5633 => "SPIR-V decorations",
            ..=17 => "SPIR-V entry points and capabilities",
            _ => "SPIR-V types and constants",
        }
    }
}

pub(super) fn read(data: &Region, wanted: Wanted) -> Result<Reading> {
    let bytes = spirv::load(data)?;
    let (module, budget) = (Module::parse(data, &bytes)?, Budget::for_size(data.len()));
    let (mut declarations, mut parts) = (Declarations::default(), BTreeMap::<&str, u64>::new());
    spirv::walk(data, &bytes, |_, instruction| {
        let (opcode, operands) = spirv::decode(instruction);
        declarations.read(opcode, operands);
        if wanted.sections {
            *parts.entry(declarations.part(opcode)).or_default() += instruction.len() as u64;
        }
    })?;
    // The kernel that alone calls each function.
    let (mut kernels, mut owners) = (Vec::new(), HashMap::<u32, Option<usize>>::new());
    for (id, name) in &module.entry_points {
        let functions = module.reachable(*id, &budget);
        for &function in &functions {
            owners
                .entry(function)
                .and_modify(|owner| *owner = None)
                .or_insert(Some(kernels.len()));
        }
        let mut kernel = Kernel {
            own_bytes: 0,
            ..Kernel::new(name.clone(), Some(module.size_of(&functions)))
        };
        kernel.figures.max_threads = declarations.limits.get(id).copied().flatten();
        let parameters = declarations
            .parameters
            .get(id)
            .map_or(&[][..], Vec::as_slice);
        budget.spend(size_of_val(parameters) as u64)?;
        kernels.push(Kernel {
            arguments: Some(parameters.to_vec()),
            ..kernel
        });
    }
    for (function, owner) in owners
        .iter()
        .filter_map(|(function, owner)| Some((function, (*owner)?)))
    {
        kernels[owner].own_bytes += module.size_of([function]);
    }
    Ok(Reading {
        kernels,
        sections: parts
            .into_iter()
            .map(|(name, size)| Section::new(name, size))
            .collect(),
    })
}
