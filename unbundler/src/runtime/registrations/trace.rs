//! Follows start-up code from where it takes a wrapper's address, and notes the registrations that
//! it makes.

use std::collections::{HashMap, HashSet};

use fatbundle_format::host::Object;
use fatbundle_format::host::memory::Memory;
use fatbundle_format::requests::Wrapper;
use fatbundle_format::{Name, Region, Result};

use super::machine::{Machine, REGISTER_COUNT, References, Step, Use};
use super::references;

/// While a function is followed, its code is read in pieces of this size.
const WINDOW: u64 = 2048;

/// No instruction is longer.
const LONGEST_INSTRUCTION: usize = 16;

/// All code is searched in pieces of this size.
const CHUNK: u64 = 256 << 10;

/// The pieces overlap by this much, as an address may be taken by two instructions.
const CHUNK_OVERLAP: u64 = 64;

/// On both machines, the next instruction starts this far behind a relocated place.
const RELOCATION_TO_NEXT: u64 = 4;

/// A smaller constant is a number, even where code happens to lie at that address.
const LOWEST_FUNCTION: u64 = 0x1000;

/// The value of each register, where it is known.
type Registers = [Option<u64>; REGISTER_COUNT];

struct Tracer<'a> {
    object: &'a Object,
    memory: Memory<'a>,
    machine: Machine,
    references: References,
    /// The addresses of all wrappers.
    wrappers: HashSet<u64>,
}

/// What one function was seen to do.
#[derive(Default)]
struct Trace {
    /// The kernels that it registers.
    kernels: Vec<Name>,
    /// The functions that it names before the first of them.
    callees: Vec<u64>,
}

/// The place of the next instruction, and the code that was read ahead.
struct Cursor {
    address: u64,
    window: Vec<u8>,
    /// Where `address` is in the window.
    offset: usize,
}

impl Cursor {
    fn at(address: u64) -> Self {
        Self {
            address,
            window: Vec::new(),
            offset: 0,
        }
    }
}

/// Returns the kernels that the code of `object` registers, by the address of their wrapper.
pub(super) fn by_wrapper(
    object: &Object,
    wrappers: &[Wrapper],
    machine: Machine,
) -> Result<HashMap<u64, Vec<Name>>> {
    let memory = Memory::new(object)?;
    let mut references = References::new();
    if !object.is_linked() {
        references = references::read(object, &memory)?;
    }
    let tracer = Tracer {
        object,
        memory,
        machine,
        references,
        wrappers: wrappers.iter().map(|wrapper| wrapper.address).collect(),
    };

    // The runtime's own functions are called for every module, and are read only once.
    let mut fruitless = HashSet::new();
    let mut registered: HashMap<u64, Vec<Name>> = HashMap::new();
    for Use { target, next } in tracer.wrapper_uses()? {
        let kernels = registered.entry(target).or_default();
        let trace = tracer.follow(next, target)?;
        kernels.extend(trace.kernels);
        for callee in trace.callees {
            if fruitless.contains(&callee) {
                continue;
            }
            let more = tracer.follow(callee, target)?.kernels;
            if more.is_empty() {
                fruitless.insert(callee);
            }
            kernels.extend(more);
        }
    }
    Ok(registered)
}

impl Tracer<'_> {
    /// Returns each place where code takes the address of a wrapper.
    fn wrapper_uses(&self) -> Result<Vec<Use>> {
        let mut uses = Vec::new();
        if self.object.is_linked() {
            uses = self.search_code()?;
        }
        for (&place, &target) in &self.references {
            let next = place.wrapping_add(RELOCATION_TO_NEXT);
            uses.push(Use { target, next });
        }

        uses.retain(|found| self.wrappers.contains(&found.target));
        uses.sort_unstable();
        uses.dedup();
        Ok(uses)
    }

    /// Returns where linked code takes an address between the first wrapper and the last.
    fn search_code(&self) -> Result<Vec<Use>> {
        let (Some(&lowest), Some(&highest)) =
            (self.wrappers.iter().min(), self.wrappers.iter().max())
        else {
            return Ok(Vec::new());
        };
        let wanted = lowest..=highest;

        let mut uses = Vec::new();
        let mut code = Vec::new();
        for (index, section) in self.object.sections.iter().enumerate() {
            if !section.executable {
                continue;
            }
            self.memory.spend(section.size)?;
            let data = self.object.section_data(index);
            for offset in (0..section.size).step_by(CHUNK as usize) {
                let len = (section.size - offset).min(CHUNK + CHUNK_OVERLAP);
                code.resize(len as usize, 0);
                data.read_into(offset, &mut code, "the code")?;
                let address = section.address.wrapping_add(offset);
                uses.extend((self.machine.find_uses)(&code, address, &wanted));
            }
        }
        Ok(uses)
    }

    /// Follows the code from `start` until it returns, or turns to another wrapper than `wrapper`.
    fn follow(&self, start: u64, wrapper: u64) -> Result<Trace> {
        let mut trace = Trace::default();
        let mut cursor = Cursor::at(start);
        let mut registers: Registers = [None; REGISTER_COUNT];
        let mut jump_targets = HashSet::new();
        loop {
            let (register, value) = match self.next_step(&mut cursor)? {
                Step::Set { register, value } => (register, Some(value)),
                Step::Copy { to, from, plus } => {
                    (to, registers[from].map(|value| value.wrapping_add(plus)))
                }
                Step::Forget(register) => (register, None),
                Step::Page { register, page } => {
                    registers[register] = Some(page);
                    continue;
                }
                Step::Call(target) => {
                    self.note_call(target, &mut registers, &mut trace);
                    continue;
                }
                Step::Jump(target) => {
                    // The last registration may be a tail call.
                    if let Some(kernel) = self.registered_kernel(&registers) {
                        trace.kernels.push(kernel);
                        break;
                    }
                    match target {
                        Some(target) if jump_targets.insert(target) => cursor = Cursor::at(target),
                        _ => break,
                    }
                    continue;
                }
                Step::Return => break,
                Step::Nothing => continue,
            };

            registers[register] = value;
            let Some(value) = value else {
                continue;
            };
            if value != wrapper && self.wrappers.contains(&value) {
                break;
            }
            // The function that registers may be handed to the runtime, which calls it.
            if trace.kernels.is_empty() && value >= LOWEST_FUNCTION && self.code_at(value).is_some()
            {
                trace.callees.push(value);
            }
        }
        Ok(trace)
    }

    fn next_step(&self, cursor: &mut Cursor) -> Result<Step> {
        if cursor.offset + LONGEST_INSTRUCTION > cursor.window.len() {
            let left = self.code_at(cursor.address).map_or(0, |code| code.len());
            cursor.window = self
                .memory
                .bytes(cursor.address, left.min(WINDOW), "the code")?;
            cursor.offset = 0;
        }

        let code = &cursor.window[cursor.offset..];
        let decoded = (self.machine.decode)(code, cursor.address, &self.references);
        cursor.address = cursor.address.wrapping_add(decoded.len as u64);
        cursor.offset += decoded.len;
        Ok(decoded.step)
    }

    fn note_call(&self, target: Option<u64>, registers: &mut Registers, trace: &mut Trace) {
        if let Some(kernel) = self.registered_kernel(registers) {
            trace.kernels.push(kernel);
        } else if trace.kernels.is_empty() {
            trace.callees.extend(target);
        }

        for (register, value) in registers.iter_mut().enumerate() {
            if !self.machine.callee_saved.contains(&register) {
                *value = None;
            }
        }
    }

    /// Returns the kernel's name, if a call with these `registers` is a registration.
    fn registered_kernel(&self, registers: &Registers) -> Option<Name> {
        let third = registers[self.machine.third_argument]?;
        let fourth = registers[self.machine.fourth_argument]?;
        let fifth = registers[self.machine.fifth_argument]?;
        if fifth as i32 != -1 {
            return None;
        }

        let name = self.string_at(fourth)?;
        if name.is_empty() || (third != fourth && self.string_at(third)? != name) {
            return None;
        }
        Some(name)
    }

    fn string_at(&self, address: u64) -> Option<Name> {
        self.memory.string(address, "a kernel's name").ok()
    }

    /// Returns the code from `address` to the end of its section, if code lies there.
    fn code_at(&self, address: u64) -> Option<Region> {
        let (section, offset) = self.memory.section_at(address)?;
        if !self.object.sections[section].executable {
            return None;
        }
        Some(self.object.section_data(section).skip(offset))
    }
}
