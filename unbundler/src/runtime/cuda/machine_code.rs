//! Compares relocatable machine code with what a device link made of it.
//!
//! Before Blackwell, the device link changes only the instructions that relocations name.

use fatbundle_format::host::{Object, Symbol, elf_tables};
use fatbundle_format::{Kind, Name, Region, Result, stream};
use foldhash::{HashMap, HashSet};
use object::elf::{SHT_REL, SHT_RELA};

use crate::model::Entry;

/// A function's code section has this before the function's name.
pub(super) const CODE_PREFIX: &[u8] = b".text.";

/// The size of an instruction, from Volta on.
const INSTRUCTION_BYTES: u64 = 16;

/// The size of an address in a variable.
const ADDRESS_BYTES: u64 = 8;

/// Code is compared in pieces of this size.
const PIECE_BYTES: usize = 256;

/// A relocatable cubin, with the places that a link fills in.
pub(super) struct Relocatable {
    pub(super) cubin: Object,
    /// Sections, each with the offset of an instruction or of an address in it.
    patched: HashSet<(usize, u64)>,
}

pub(super) fn parse(entry: Entry) -> Result<Option<Object>> {
    let data = &entry.image().data;
    let cubin = Object::parse(&stream::seekable(data)?);
    stream::release(data);
    cubin
}

fn is_code(cubin: &Object, section: usize) -> bool {
    let header = cubin.sections.get(section);
    header.is_some_and(|header| header.name.starts_with(CODE_PREFIX))
}

impl Relocatable {
    pub(super) fn read(entry: Entry) -> Result<Option<Self>> {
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
            let section = table.sh_info as usize;
            let alignment = if is_code(&cubin, section) {
                INSTRUCTION_BYTES
            } else {
                1
            };
            let bytes = cubin.section_data(index).read_all()?;
            for row in elf_tables::relocations(header.encoder, &bytes, table.sh_type == SHT_RELA) {
                patched.insert((section, row.r_offset - row.r_offset % alignment));
            }
        }
        Ok(Some(Self { cubin, patched }))
    }

    fn is_patched(&self, section: usize, offset: u64) -> bool {
        if is_code(&self.cubin, section) {
            let instruction = offset - offset % INSTRUCTION_BYTES;
            return self.patched.contains(&(section, instruction));
        }
        let mut starts = offset.saturating_sub(ADDRESS_BYTES - 1)..=offset;
        starts.any(|start| self.patched.contains(&(section, start)))
    }

    /// Returns whether `linked` is what a link makes of `own`, which lies at `offset` in `section`.
    pub(super) fn became(&self, section: usize, offset: u64, own: &[u8], linked: &[u8]) -> bool {
        if own.len() != linked.len() {
            return false;
        }

        // Most pieces are equal, and comparing them whole is much faster.
        let pieces = own.chunks(PIECE_BYTES).zip(linked.chunks(PIECE_BYTES));
        for ((own, linked), start) in pieces.zip((offset..).step_by(PIECE_BYTES)) {
            let mut bytes = (start..).zip(own.iter().zip(linked));
            if own != linked && !bytes.all(|(at, (a, b))| a == b || self.is_patched(section, at)) {
                return false;
            }
        }
        true
    }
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
            let own = data_of(&before.cubin, old).read_all()?;
            let section = old.section.unwrap_or(0);
            let is_same =
                before.became(section, old.value, &own, &data_of(&after, new).read_all()?);
            // Of several definitions of a template, the linker took one.
            *has_match.entry(&new.name).or_default() |= is_same || own.is_empty();
        }
    }
    Ok(has_match.values().any(|is_same| !is_same))
}

pub(super) fn data_of(cubin: &Object, symbol: &Symbol) -> Region {
    let section = cubin.section_data(symbol.section.unwrap_or(0));
    section.skip(symbol.value).take(symbol.size)
}
