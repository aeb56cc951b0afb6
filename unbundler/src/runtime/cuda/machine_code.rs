//! Compares relocatable machine code with what a device link made of it.
//!
//! Before Blackwell, the device link changes only the instructions that relocations name.

use fatbundle_format::gpu::Gpu;
use fatbundle_format::host::{Object, Symbol, elf_tables};
use fatbundle_format::{Kind, Name, Region, Result, stream};
use foldhash::{HashMap, HashSet};
use object::elf::{SHT_REL, SHT_RELA};

use crate::model::Entry;

/// A function's code section has this before the function's name.
const CODE_PREFIX: &[u8] = b".text.";

/// The size of an instruction, from Volta on.
const INSTRUCTION_BYTES: u64 = 16;

/// A relocatable cubin, with the places that a link fills in.
struct Relocatable {
    cubin: Object,
    /// Sections, each with the number of an instruction in it.
    patched: HashSet<(usize, u64)>,
}

fn parse(entry: Entry) -> Result<Option<Object>> {
    let data = &entry.image().data;
    let cubin = Object::parse(&stream::seekable(data)?);
    stream::release(data);
    cubin
}

impl Relocatable {
    fn read(entry: Entry) -> Result<Option<Self>> {
        let Some(cubin) = parse(entry)? else {
            return Ok(None);
        };
        let Some(header) = cubin.elf() else {
            return Ok(None);
        };

        let mut patched = HashSet::default();
        for (index, table) in header.sections.iter().enumerate() {
            if table.sh_type != SHT_REL && table.sh_type != SHT_RELA {
                continue;
            }
            let bytes = cubin.section_data(index).read_all()?;
            for row in elf_tables::relocations(header.encoder, &bytes, table.sh_type == SHT_RELA) {
                patched.insert((table.sh_info as usize, row.r_offset / INSTRUCTION_BYTES));
            }
        }
        Ok(Some(Self { cubin, patched }))
    }

    /// Returns whether `linked` is what a link makes of `own`, which lies at `offset` in `section`.
    fn became(&self, section: usize, offset: u64, own: &[u8], linked: &[u8]) -> bool {
        if own.len() != linked.len() {
            return false;
        }
        (offset..)
            .zip(own.iter().zip(linked))
            .all(|(at, (a, b))| a == b || self.patched.contains(&(section, at / INSTRUCTION_BYTES)))
    }
}

/// The linked kernels for one target.
pub(super) struct LinkedKernels<'a> {
    target: Option<&'a Name>,
    /// The code of each kernel by the name of its section, once for each link that has it.
    bodies: HashMap<Name, Vec<Region>>,
}

impl<'a> LinkedKernels<'a> {
    /// Reads the first target among the images of device links whose code can be compared.
    pub(super) fn read(linked: &[Entry<'a>]) -> Result<Self> {
        let comparable = linked.iter().find(|entry| is_comparable(**entry));
        let target = comparable.map(|entry| &entry.target().id);

        let mut bodies: HashMap<Name, Vec<Region>> = HashMap::default();
        for &entry in linked.iter().filter(|it| Some(&it.target().id) == target) {
            let Some(cubin) = parse(entry)? else { continue };
            let hollow: HashSet<&[u8]> =
                entry.hollow_kernels().iter().map(Name::as_bytes).collect();
            for index in cubin.sections_where(|name| name.starts_with(CODE_PREFIX)) {
                let name = cubin.sections[index].name.clone();
                // A hollow kernel no longer shows what it was linked from.
                if hollow.contains(&name[CODE_PREFIX.len()..]) {
                    continue;
                }
                bodies
                    .entry(name)
                    .or_default()
                    .push(cubin.section_data(index));
            }
        }
        Ok(Self { target, bodies })
    }

    /// Returns the kernels of `source` that the links hold with other code.
    pub(super) fn changed_in(&self, source: Entry) -> Result<Vec<Name>> {
        let kernels: HashSet<&Name> = source.kernels().collect();
        if Some(&source.target().id) != self.target || kernels.is_empty() {
            return Ok(Vec::new());
        }
        let Some(own) = Relocatable::read(source)? else {
            return Ok(Vec::new());
        };

        let mut changed = Vec::new();
        for symbol in own.cubin.symbols()? {
            // Of a weak kernel, the link may have taken another object's.
            if symbol.global
                && !symbol.weak
                && kernels.contains(&symbol.name)
                && let Some(section) = symbol.section
                && self.has_other_code(&own, section)?
            {
                changed.push(symbol.name);
            }
        }
        Ok(changed)
    }

    fn has_other_code(&self, own: &Relocatable, section: usize) -> Result<bool> {
        let Some(bodies) = self.bodies.get(&own.cubin.sections[section].name) else {
            return Ok(false);
        };
        let code = own.cubin.section_data(section).read_all()?;
        for body in bodies {
            if own.became(section, 0, &code, &body.read_all()?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn is_comparable(entry: Entry) -> bool {
    let is_volta_to_hopper =
        matches!(entry.target().gpu, Some(Gpu::Nvidia(gpu)) if (70..100).contains(&gpu.version));
    entry.kind() == Some(Kind::Cubin) && is_volta_to_hopper
}

/// Returns whether a function or variable of `inputs` has other bytes in `linked`, or a kernel of
/// them is not there.
pub(super) fn differs(linked: Entry, inputs: &[Entry]) -> Result<bool> {
    let Some(after) = parse(linked)? else {
        return Ok(false);
    };
    let symbols = after.symbols()?;
    let kept: HashMap<&Name, &Symbol> = symbols.iter().map(|it| (&it.name, it)).collect();

    let mut has_match: HashMap<&Name, bool> = HashMap::default();
    for &input in inputs {
        if input.kind() != Some(Kind::Cubin) || input.target().gpu != linked.target().gpu {
            continue;
        }
        let Some(before) = Relocatable::read(input)? else {
            continue;
        };
        for old in before.cubin.symbols()?.iter().filter(|it| it.is_exported()) {
            let Some(new) = kept.get(&old.name) else {
                if !old.weak && input.kernels().any(|name| *name == old.name) {
                    return Ok(true);
                }
                continue;
            };
            let own = bytes_of(&before.cubin, old)?;
            let section = old.section.unwrap_or(0);
            let is_same = before.became(section, old.value, &own, &bytes_of(&after, new)?);
            // Of several definitions of a template, the linker took one.
            *has_match.entry(&new.name).or_default() |= is_same || own.is_empty();
        }
    }
    Ok(has_match.values().any(|is_same| !is_same))
}

fn bytes_of(cubin: &Object, symbol: &Symbol) -> Result<Vec<u8>> {
    let section = cubin.section_data(symbol.section.unwrap_or(0));
    section.skip(symbol.value).take(symbol.size).read_all()
}
