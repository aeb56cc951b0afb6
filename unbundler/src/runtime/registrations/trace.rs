//! Follows start-up code from where it takes a wrapper's address, and notes the registrations that it makes.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use fatbundle_format::host::memory::Memory;
use fatbundle_format::host::{Layout, Object, coff, elf_tables};
use fatbundle_format::requests::Wrapper;
use fatbundle_format::{Name, Result};
use object::{LittleEndian, elf, pe};

const WINDOW: u64 = 2048;
/// No instruction is longer.
const LONGEST: usize = 16;

/// What an instruction does, as far as it matters here. Registers are numbered as their machine numbers them.
pub(super) enum Step {
    Set(usize, u64),
    /// The upper bits of an address, which another instruction completes.
    Page(usize, u64),
    Copy {
        to: usize,
        from: usize,
        plus: u64,
    },
    Forget(usize),
    /// Windows passes the fifth argument on the stack.
    FifthOnStack(u64),
    Call(Option<u64>),
    Jump(Option<u64>),
    Return,
    Nothing,
}

/// In an object, what the relocation at an address refers to.
pub(super) type References = HashMap<u64, u64>;
/// Addresses that code takes, each with the place behind that.
pub(super) type Uses = Vec<(u64, u64)>;

pub(super) struct Machine {
    /// Gives the step at an address and its length, by the bytes there and what a relocation among them refers to.
    pub decode: fn(&[u8], u64, &References) -> (Step, usize),
    /// Is given code, its address, and the addresses that matter.
    pub find_uses: fn(&[u8], u64, &RangeInclusive<u64>) -> Uses,
    /// The third, fourth and fifth argument.
    pub arguments: [usize; 3],
    /// The registers that a call keeps, as bits.
    pub kept: u32,
}

struct Tracer<'a> {
    object: &'a Object,
    memory: Memory<'a>,
    machine: Machine,
    references: References,
    wrappers: HashSet<u64>,
    /// The runtime's own functions are called for every module, and read once.
    fruitless: HashSet<u64>,
}

pub(super) fn by_wrapper(
    object: &Object,
    wrappers: &[Wrapper],
    machine: Machine,
) -> Result<HashMap<u64, Vec<Name>>> {
    let (memory, wrappers) = (
        Memory::new(object)?,
        wrappers.iter().map(|wrapper| wrapper.address).collect(),
    );
    let references = if object.is_linked() {
        HashMap::new()
    } else {
        references(object, &memory)?
    };
    let mut tracer = Tracer {
        object,
        memory,
        machine,
        references,
        wrappers,
        fruitless: HashSet::new(),
    };
    let mut found: HashMap<u64, Vec<Name>> = HashMap::new();
    for (wrapper, start) in tracer.uses()? {
        let (mut names, callees) = tracer.follow(start, wrapper)?;
        for callee in callees {
            if !tracer.fruitless.contains(&callee) {
                let (more, _) = tracer.follow(callee, wrapper)?;
                tracer.fruitless.extend(more.is_empty().then_some(callee));
                names.extend(more);
            }
        }
        found.entry(wrapper).or_default().extend(names);
    }
    Ok(found)
}

fn references(object: &Object, memory: &Memory) -> Result<HashMap<u64, u64>> {
    let (symbols, mut found) = (object.symbols()?, HashMap::new());
    let address = |symbol: u32| {
        let symbol = symbols.get(symbol as usize)?;
        Some(
            memory
                .address_of(symbol.section?)
                .wrapping_add(symbol.value),
        )
    };
    let is_code = |index: usize| {
        object
            .sections
            .get(index)
            .is_some_and(|section| section.executable)
    };
    match &object.layout {
        Layout::Elf(header) => {
            let tables = header
                .sections
                .iter()
                .enumerate()
                .filter(|(_, table)| table.sh_type == elf::SHT_RELA);
            for (index, table) in tables.filter(|(_, table)| is_code(table.sh_info as usize)) {
                memory.spend(table.sh_size)?;
                for entry in elf_tables::relocations(
                    header.encoder,
                    &object.section_data(index).read_all()?,
                    true,
                ) {
                    // Such an addend counts from the field, and the instruction from the field's end.
                    let is_relative = object.is_x86_64()
                        && [elf::R_X86_64_PC32, elf::R_X86_64_PLT32].contains(&entry.r_type);
                    let addend = entry.r_addend.wrapping_add(if is_relative { 4 } else { 0 });
                    let place = memory
                        .address_of(table.sh_info as usize)
                        .wrapping_add(entry.r_offset);
                    found.insert(
                        place,
                        address(entry.r_sym).map_or(0, |symbol| symbol.wrapping_add_signed(addend)),
                    );
                }
            }
        }
        Layout::Coff(header) => {
            for (index, section) in (1..)
                .zip(&header.sections)
                .filter(|(index, _)| is_code(*index))
            {
                let table = coff::relocations(&object.data, section)?;
                memory.spend(table.len())?;
                for entry in coff::effective(&table.read_all()?)
                    .filter(|entry| entry.typ.get(LittleEndian) == pe::IMAGE_REL_AMD64_REL32)
                {
                    let place = memory.address_of(index)
                        + u64::from(entry.virtual_address.get(LittleEndian));
                    let addend = i32::from_le_bytes(
                        memory
                            .bytes(place, 4, "a relocated field")?
                            .try_into()
                            .unwrap_or_default(),
                    );
                    let symbol = address(entry.symbol_table_index.get(LittleEndian));
                    found.insert(
                        place,
                        symbol.map_or(0, |symbol| symbol.wrapping_add_signed(addend.into())),
                    );
                }
            }
        }
    }
    Ok(found)
}

impl Tracer<'_> {
    /// Each wrapper, with a place in the code behind the taking of its address.
    fn uses(&self) -> Result<Vec<(u64, u64)>> {
        // On both machines the next instruction starts four bytes behind the relocation.
        let mut uses: Vec<_> = self
            .references
            .iter()
            .map(|(place, target)| (*target, place.wrapping_add(4)))
            .collect();
        let range = self.wrappers.iter().copied().min().unwrap_or(1)
            ..=self.wrappers.iter().copied().max().unwrap_or(0);
        let code = self
            .object
            .sections
            .iter()
            .enumerate()
            .filter(|(_, section)| section.executable && self.object.is_linked());
        let mut buffer = Vec::new();
        for (index, section) in code {
            self.memory.spend(section.size)?;
            let data = self.object.section_data(index);
            for offset in (0..section.size).step_by(256 << 10) {
                buffer.resize((section.size - offset).min((256 << 10) + 64) as usize, 0);
                data.read_into(offset, &mut buffer, "the code")?;
                uses.extend((self.machine.find_uses)(
                    &buffer,
                    section.address.wrapping_add(offset),
                    &range,
                ));
            }
        }
        uses.retain(|(target, _)| self.wrappers.contains(target));
        uses.sort_unstable();
        uses.dedup();
        Ok(uses)
    }

    fn code_at(&self, address: u64) -> Option<fatbundle_format::Region> {
        let (section, offset) = self.memory.section_at(address)?;
        self.object.sections[section]
            .executable
            .then(|| self.object.section_data(section).skip(offset))
    }

    /// The kernels that one function registers, and the functions that it names before the first of them.
    fn follow(&self, mut address: u64, wrapper: u64) -> Result<(Vec<Name>, Vec<u64>)> {
        let (mut names, mut callees, mut visited) = (Vec::new(), Vec::new(), HashSet::new());
        let (mut registers, mut window, mut at) = ([None::<u64>; 33], Vec::new(), 0);
        loop {
            if at + LONGEST > window.len() {
                let len = self
                    .code_at(address)
                    .map_or(0, |code| code.len().min(WINDOW));
                (window, at) = (self.memory.bytes(address, len, "the code")?, 0);
            }
            let (step, len) = (self.machine.decode)(&window[at..], address, &self.references);
            (address, at) = (address.wrapping_add(len as u64), at + len);
            let (register, value) = match step {
                Step::Set(register, value) | Step::Page(register, value) => (register, Some(value)),
                Step::Copy { to, from, plus } => {
                    (to, registers[from].map(|value| value.wrapping_add(plus)))
                }
                Step::Forget(register) => (register, None),
                Step::FifthOnStack(value) => (32, Some(value)),
                Step::Call(target) | Step::Jump(target) => {
                    let kernel =
                        self.kernel(self.machine.arguments.map(|register| registers[register]));
                    let (is_call, is_registration) =
                        (matches!(step, Step::Call(_)), kernel.is_some());
                    names.extend(kernel);
                    match target.filter(|_| !is_registration) {
                        Some(target) if !is_call && visited.insert(target) => {
                            (address, window, at) = (target, Vec::new(), 0)
                        }
                        _ if !is_call => break,
                        target => {
                            callees.extend(target.filter(|_| names.is_empty()));
                            let lost = (0..33).filter(|register| {
                                u64::from(self.machine.kept) >> register & 1 == 0
                            });
                            lost.for_each(|register| registers[register] = None);
                        }
                    }
                    continue;
                }
                Step::Return => break,
                Step::Nothing => continue,
            };
            if let Some(value) = value.filter(|_| !matches!(step, Step::Page(..))) {
                if value != wrapper && self.wrappers.contains(&value) {
                    break;
                }
                callees.extend(
                    self.code_at(value)
                        .filter(|_| names.is_empty() && value >> 12 != 0)
                        .map(|_| value),
                );
            }
            registers[register] = value;
        }
        Ok((names, callees))
    }

    fn kernel(&self, [third, fourth, fifth]: [Option<u64>; 3]) -> Option<Name> {
        let text = |address| {
            self.memory
                .string(address, "a kernel's name")
                .ok()
                .filter(|name| !name.is_empty())
        };
        let name = text(fourth.filter(|_| fifth.is_some_and(|fifth| fifth as u32 == u32::MAX))?)?;
        (third == fourth || text(third?)? == name).then_some(name)
    }
}
