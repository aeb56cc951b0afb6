//! What a SPIR-V module states about a kernel: its arguments' types, and the size of its work group.

use std::collections::{BTreeMap, HashMap, HashSet};

use zerocopy::little_endian::U32;

use super::sections::Section;
use super::types::{Argument, Kernel, Reading, Wanted, threads};
use crate::image::spirv::numbers::*;
use crate::image::spirv::{self, SpirvModule};
use crate::limits::Budget;
use crate::{Region, Result};

/// The size and the alignment of a type, by OpenCL's rules.
#[derive(Clone, Copy)]
struct TypeLayout {
    size: u64,
    alignment: u64,
}

impl TypeLayout {
    /// Returns the layout of a type that is aligned to its own size.
    fn natural(size: u64) -> Self {
        Self {
            size,
            alignment: size.max(1),
        }
    }
}

/// What a module declares, by id. Everything is declared before its use, so one pass is enough.
#[derive(Default)]
struct Declarations {
    pointer_size: u64,
    layouts: HashMap<u32, TypeLayout>,
    /// The type that each pointer type points at.
    pointees: HashMap<u32, u32>,
    /// The lowest word of each constant.
    constants: HashMap<u32, u64>,
    /// The structures without padding.
    packed: HashSet<u32>,
    /// The parameters that are declared as pointers, but pass what those point at.
    by_value: HashSet<u32>,
    /// The most threads in a block of each function.
    max_threads: HashMap<u32, Option<u64>>,
    /// The function that was begun last.
    function: Option<u32>,
    /// The parameters of each function.
    parameters: HashMap<u32, Vec<Argument>>,
}

impl Declarations {
    fn read(&mut self, opcode: u16, operands: &[U32]) {
        match (opcode, operands) {
            (OP_MEMORY_MODEL, [addressing, ..]) => {
                self.pointer_size = if *addressing == PHYSICAL_32 { 4 } else { 8 };
            }
            (OP_EXECUTION_MODE, [function, mode, sizes @ ..])
                if *mode == LOCAL_SIZE || *mode == MAX_WORKGROUP_SIZE_INTEL =>
            {
                let limit = threads(sizes.iter().map(|&size| size.into()));
                self.max_threads.insert(function.get(), limit);
            }
            (OP_DECORATE, [target, decoration]) if *decoration == C_PACKED => {
                self.packed.insert(target.get());
            }
            (OP_DECORATE, [target, decoration, value])
                if *decoration == FUNC_PARAM_ATTR && *value == BY_VAL =>
            {
                self.by_value.insert(target.get());
            }
            (OP_GROUP_DECORATE, [group, targets @ ..]) => {
                pass_on(&mut self.packed, group.get(), targets);
                pass_on(&mut self.by_value, group.get(), targets);
            }
            (OP_CONSTANT, [_type, id, lowest_word, ..]) => {
                self.constants.insert(id.get(), lowest_word.get().into());
            }
            (OP_FUNCTION, [_type, id, ..]) => self.function = Some(id.get()),
            (OP_FUNCTION_PARAMETER, [type_id, id]) => self.add_parameter(type_id.get(), id.get()),
            (OP_TYPE_INT..=OP_TYPE_FORWARD_POINTER, [id, rest @ ..]) => {
                self.add_type(opcode, id.get(), rest)
            }
            _ => {}
        }
    }

    fn add_parameter(&mut self, mut type_id: u32, id: u32) {
        if self.by_value.contains(&id)
            && let Some(&pointee) = self.pointees.get(&type_id)
        {
            type_id = pointee;
        }
        let size = self.layouts.get(&type_id).map(|layout| layout.size);
        let function = self.function.unwrap_or(0);
        let parameters = self.parameters.entry(function).or_default();
        parameters.push(Argument { offset: None, size });
    }

    fn add_type(&mut self, opcode: u16, id: u32, operands: &[U32]) {
        if opcode == OP_TYPE_POINTER
            && let [_storage, pointee] = operands
        {
            self.pointees.insert(id, pointee.get());
        }
        if let Some(layout) = self.new_layout(opcode, id, operands) {
            self.layouts.insert(id, layout);
        }
    }

    fn layout_of(&self, type_id: &U32) -> Option<TypeLayout> {
        self.layouts.get(&type_id.get()).copied()
    }

    /// Returns `None` for a type without a size.
    fn new_layout(&self, opcode: u16, id: u32, operands: &[U32]) -> Option<TypeLayout> {
        match (opcode, operands) {
            (OP_TYPE_INT | OP_TYPE_FLOAT, [bits, ..]) => {
                Some(TypeLayout::natural(u64::from(*bits) / 8))
            }
            (OP_TYPE_POINTER | OP_TYPE_FORWARD_POINTER, _) => {
                Some(TypeLayout::natural(self.pointer_size))
            }
            (OP_TYPE_VECTOR, [element, count]) => {
                // A vector of three takes the room of four.
                let count = u64::from(*count).next_power_of_two();
                let size = self.layout_of(element)?.size.checked_mul(count)?;
                Some(TypeLayout::natural(size))
            }
            (OP_TYPE_ARRAY, [element, count]) => {
                let element = self.layout_of(element)?;
                let size = element
                    .size
                    .checked_mul(*self.constants.get(&count.get())?)?;
                Some(TypeLayout { size, ..element })
            }
            (OP_TYPE_STRUCT, members) => self.structure_layout(members, self.packed.contains(&id)),
            _ => None,
        }
    }

    fn structure_layout(&self, members: &[U32], is_packed: bool) -> Option<TypeLayout> {
        let mut size: u64 = 0;
        let mut alignment = 1;
        for member in members {
            let member = self.layout_of(member)?;
            if !is_packed {
                size = size.checked_next_multiple_of(member.alignment)?;
                alignment = alignment.max(member.alignment);
            }
            size = size.checked_add(member.size)?;
        }
        let size = size.checked_next_multiple_of(alignment)?;
        Some(TypeLayout { size, alignment })
    }

    /// Returns what the instruction that was read last is for.
    fn purpose(&self, opcode: u16) -> &'static str {
        match opcode {
            OP_SOURCE_CONTINUED..=OP_LINE | OP_NO_LINE | OP_MODULE_PROCESSED => "SPIR-V debug data",
            _ if self.function.is_some() => "SPIR-V functions",
            OP_EXT_INST => "SPIR-V debug data",
            OP_DECORATE..=OP_GROUP_MEMBER_DECORATE
            | OP_DECORATE_ID
            | OP_DECORATE_STRING
            | OP_MEMBER_DECORATE_STRING => "SPIR-V decorations",
            ..=OP_CAPABILITY => "SPIR-V entry points and capabilities",
            _ => "SPIR-V types and constants",
        }
    }
}

/// Adds `targets` to the ids that have some decoration, if their `group` has it.
fn pass_on(decorated: &mut HashSet<u32>, group: u32, targets: &[U32]) {
    if decorated.contains(&group) {
        decorated.extend(targets.iter().map(|target| target.get()));
    }
}

/// Reads the kernels of a SPIR-V module.
pub(super) fn read(data: &Region, wanted: Wanted) -> Result<Reading> {
    let bytes = spirv::load(data)?;
    let module = SpirvModule::parse(data, &bytes)?;

    let mut declarations = Declarations::default();
    let mut sizes: BTreeMap<&str, u64> = BTreeMap::new();
    spirv::walk(data, &bytes, |_, instruction| {
        let (opcode, operands) = spirv::decode(instruction);
        declarations.read(opcode, operands);
        if wanted.sections {
            *sizes.entry(declarations.purpose(opcode)).or_default() += instruction.len() as u64;
        }
    })?;

    let sections = sizes
        .into_iter()
        .map(|(name, size)| Section::new(name, size));
    Ok(Reading {
        kernels: kernels(&module, &declarations, &Budget::for_size(data.len()))?,
        sections: sections.collect(),
    })
}

fn kernels(
    module: &SpirvModule,
    declarations: &Declarations,
    budget: &Budget,
) -> Result<Vec<Kernel>> {
    let mut kernels = Vec::new();
    // The position of the kernel that alone calls each function, or `None` where several do.
    let mut owners: HashMap<u32, Option<usize>> = HashMap::new();
    for (position, entry_point) in module.entry_points.iter().enumerate() {
        let functions = module.reachable(entry_point, budget);
        for &function in &functions {
            owners
                .entry(function)
                .and_modify(|owner| *owner = None)
                .or_insert(Some(position));
        }

        let id = entry_point.function;
        let arguments = declarations
            .parameters
            .get(&id)
            .cloned()
            .unwrap_or_default();
        budget.spend(size_of_val(arguments.as_slice()) as u64)?;
        let mut kernel = Kernel::new(entry_point.name.clone(), Some(module.size_of(&functions)));
        kernel.own_bytes = 0;
        kernel.figures.max_threads = declarations.max_threads.get(&id).copied().flatten();
        kernel.arguments = Some(arguments);
        kernels.push(kernel);
    }

    for (function, owner) in owners {
        if let Some(owner) = owner {
            kernels[owner].own_bytes += module.size_of([&function]);
        }
    }
    Ok(kernels)
}
