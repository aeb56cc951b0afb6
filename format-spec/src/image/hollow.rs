//! Turns the code of a cubin's kernels into traps, and keeps all else. `spec/hollow.md` has the facts.

use std::collections::{BTreeMap, HashSet};
use std::mem::offset_of;
use std::ops::{Range, RangeInclusive};

use object::LittleEndian;
use object::elf::{self, SectionHeader64};

use super::elf::{is_cuda_kernel, parse};
use super::processor;
use super::trap::{TRAP, is_hollow};
use crate::gpu::Gpu;
use crate::host::elf::Header;
use crate::host::elf::tables::relocations;
use crate::host::{Object, Symbol};
use crate::limits::Budget;
use crate::{Name, Region, Result};

/// The compute capabilities, times ten, in whose instruction sets [`TRAP`] was seen.
const KNOWN_VERSIONS: RangeInclusive<u32> = 70..=129;

/// The section types of a kernel's second form, which a driver may adapt to another Blackwell GPU.
const SHT_CUDA_CAPSULE: elf::SectionType = elf::SectionType(0x7000_0016);
const SHT_CUDA_CAPSULE_RELA: elf::SectionType = elf::SectionType(0x7000_0082);

/// The names of debug sections start so. They refer to every kernel, and launch none.
const DEBUG_SECTIONS: [&str; 4] = [
    ".debug_",
    ".nv_debug",
    ".nv.merc.debug_",
    ".nv.merc.nv_debug",
];

/// A capsule starts with the index of its code section, its flags and its number of instructions.
const CAPSULE_HEADER_SIZE: usize = 12;
const CAPSULE_COUNT_OFFSET: usize = 8;

/// What [`hollow`] has made of a cubin.
pub enum Hollowed {
    /// It is relocatable, so a linker may still join its kernels with others.
    Relocatable,
    /// It is for a GPU whose instructions are not known.
    UnknownInstructions,
    /// Its kernels were looked at.
    Done {
        /// Its new bytes, or `None` where no kernel has changed.
        cubin: Option<Region>,
        /// How each of them has fared.
        kernels: Kernels,
    },
}

/// The kernels of a cubin, after [`hollow`].
pub struct Kernels {
    /// Those that are hollow now.
    pub hollow: Vec<Name>,
    /// Those that keep their code.
    pub whole: Vec<Name>,
}

/// Makes a trap of each kernel for which `stays` does not hold, unless other code refers to it.
pub fn hollow(cubin: &Region, stays: impl Fn(&Name) -> bool) -> Result<Hollowed> {
    let mut bytes = cubin.to_vec()?;
    let object = parse(&Region::from(bytes.clone()))?;
    let Some(header) = object
        .elf()
        .filter(|header| has_known_instructions(&object, header))
    else {
        return Ok(Hollowed::UnknownInstructions);
    };
    if header.file_type == elf::ET_REL {
        return Ok(Hollowed::Relocatable);
    }

    let symbols = object.symbols()?;
    let layout = KernelSections::of(&object, header, &symbols)?;
    let kernels: Vec<&Symbol> = symbols.iter().filter(|it| is_cuda_kernel(it)).collect();
    let needed = kernels.iter().filter(|kernel| stays(&kernel.name));
    let needed: HashSet<usize> = needed.filter_map(|kernel| kernel.section).collect();

    let mut hollow = Vec::new();
    let mut whole = Vec::new();
    let mut is_changed = false;
    for kernel in kernels {
        if is_hollow(&object, kernel) {
            hollow.push(kernel.name.clone());
        } else if let Some(code) = kernel.section
            && !needed.contains(&code)
            && layout.can_hollow(code, &bytes)
        {
            layout.hollow(code, &mut bytes);
            hollow.push(kernel.name.clone());
            is_changed = true;
        } else {
            whole.push(kernel.name.clone());
        }
    }
    Ok(Hollowed::Done {
        cubin: is_changed.then(|| bytes.into()),
        kernels: Kernels { hollow, whole },
    })
}

fn has_known_instructions(object: &Object, header: &Header) -> bool {
    let gpu = processor::of_elf(object);
    header.is_64_little_endian()
        && matches!(gpu, Ok(Some(Gpu::Nvidia(gpu))) if KNOWN_VERSIONS.contains(&gpu.version))
}

/// How the sections of a cubin belong to its kernels' code sections.
struct KernelSections<'a> {
    object: &'a Object,
    header: &'a Header,
    /// The code sections that other code or data refers to, as a kernel does to one that it launches.
    referenced: HashSet<usize>,
    /// The tables of relocations, by the section that they apply to.
    relocations: BTreeMap<usize, Vec<usize>>,
    /// The capsules, by their code sections.
    capsules: BTreeMap<usize, usize>,
    /// Whether some capsule names no code section, so that its kernel is not known.
    has_stray_capsule: bool,
}

impl<'a> KernelSections<'a> {
    fn of(object: &'a Object, header: &'a Header, symbols: &[Symbol]) -> Result<Self> {
        let mut layout = Self {
            object,
            header,
            referenced: HashSet::new(),
            relocations: BTreeMap::new(),
            capsules: BTreeMap::new(),
            has_stray_capsule: false,
        };
        let budget = Budget::for_size(object.data.len());
        for (index, section) in header.sections.iter().enumerate() {
            budget.spend(object.sections[index].size)?;
            match section.sh_type {
                elf::SHT_REL | elf::SHT_RELA => {
                    layout.add_relocations(index);
                    layout.add_references(index, symbols)?;
                }
                SHT_CUDA_CAPSULE_RELA => layout.add_relocations(index),
                SHT_CUDA_CAPSULE => layout.add_capsule(index)?,
                _ => {}
            }
        }
        Ok(layout)
    }

    /// Returns the section that the one at `index` is about.
    fn subject_of(&self, index: usize) -> usize {
        self.header.sections[index].sh_info as usize
    }

    fn add_relocations(&mut self, table: usize) {
        let subject = self.subject_of(table);
        self.relocations.entry(subject).or_default().push(table);
    }

    fn add_references(&mut self, table: usize, symbols: &[Symbol]) -> Result<()> {
        let patched = self.subject_of(table);
        let section = self.object.sections.get(patched);
        if section.is_some_and(|it| it.name.starts_with_any(&DEBUG_SECTIONS)) {
            return Ok(());
        }
        // A kernel's own constants, such as its jump tables, refer to it too.
        let owner = match section {
            Some(data) if !data.executable => self.subject_of(patched),
            _ => patched,
        };

        let has_addend = self.header.sections[table].sh_type == elf::SHT_RELA;
        let bytes = self.object.section_data(table).read_all()?;
        for relocation in relocations(self.header.encoder, &bytes, has_addend) {
            let symbol = symbols.get(relocation.r_sym as usize);
            let target = symbol.and_then(|symbol| symbol.section);
            if let Some(target) = target
                && target != owner
            {
                self.referenced.insert(target);
            }
        }
        Ok(())
    }

    fn add_capsule(&mut self, capsule: usize) -> Result<()> {
        let head = self
            .object
            .section_data(capsule)
            .head(CAPSULE_HEADER_SIZE as u64)?;
        let code = word_at(&head, 0).filter(|&code| self.is_code(code));
        if code.is_none_or(|code| self.capsules.insert(code, capsule).is_some()) {
            self.has_stray_capsule = true;
        }
        Ok(())
    }

    fn is_code(&self, section: usize) -> bool {
        self.object
            .sections
            .get(section)
            .is_some_and(|it| it.executable)
    }

    fn range_of(&self, section: usize) -> Range<usize> {
        let section = &self.object.sections[section];
        section.offset as usize..(section.offset + section.size) as usize
    }

    /// Returns how many instructions a capsule has, if a bit for each fits into it.
    fn instructions_of(&self, capsule: usize, bytes: &[u8]) -> Option<usize> {
        let capsule = bytes.get(self.range_of(capsule))?;
        let count = word_at(capsule, CAPSULE_COUNT_OFFSET)?;
        Some(count).filter(|&count| count > 0 && capsule_size(count) <= capsule.len())
    }

    fn can_hollow(&self, code: usize, bytes: &[u8]) -> bool {
        let size = bytes.get(self.range_of(code)).map_or(0, <[u8]>::len);
        let capsule = self.capsules.get(&code);
        self.is_code(code)
            && size >= 2 * TRAP.len()
            && size.is_multiple_of(TRAP.len())
            && !self.referenced.contains(&code)
            && !self.has_stray_capsule
            && capsule.is_none_or(|&capsule| self.instructions_of(capsule, bytes).is_some())
    }

    fn hollow(&self, code: usize, bytes: &mut [u8]) {
        for instruction in bytes[self.range_of(code)].chunks_exact_mut(TRAP.len()) {
            instruction.copy_from_slice(&TRAP);
        }
        self.drop_relocations(code, bytes);
        if let Some(&capsule) = self.capsules.get(&code) {
            self.hollow_capsule(capsule, bytes);
            self.drop_relocations(capsule, bytes);
        }
    }

    /// A set bit says that an instruction is taken from the code section, which now has only traps.
    fn hollow_capsule(&self, capsule: usize, bytes: &mut [u8]) {
        let Some(count) = self.instructions_of(capsule, bytes) else {
            return;
        };
        let rest = &mut bytes[self.range_of(capsule)][CAPSULE_HEADER_SIZE..];
        rest.fill(0);
        for instruction in 0..count {
            rest[instruction / 8] |= 1 << (instruction % 8);
        }
        self.set_size(capsule, capsule_size(count), bytes);
    }

    /// A relocation would make another instruction of a trap.
    fn drop_relocations(&self, section: usize, bytes: &mut [u8]) {
        let Some(tables) = self.relocations.get(&section) else {
            return;
        };
        for &table in tables {
            if let Some(rows) = bytes.get_mut(self.range_of(table)) {
                rows.fill(0);
            }
            self.set_size(table, 0, bytes);
        }
    }

    fn set_size(&self, section: usize, size: usize, bytes: &mut [u8]) {
        type Row = SectionHeader64<LittleEndian>;
        let row = self.header.section_table as usize + section * size_of::<Row>();
        let size = (size as u64).to_le_bytes();
        bytes[row + offset_of!(Row, sh_size)..][..size.len()].copy_from_slice(&size);
    }
}

fn word_at(bytes: &[u8], offset: usize) -> Option<usize> {
    let word = bytes.get(offset..)?.first_chunk()?;
    Some(u32::from_le_bytes(*word) as usize)
}

/// Returns the size of a capsule's header with its bits, which fill whole words.
fn capsule_size(instructions: usize) -> usize {
    CAPSULE_HEADER_SIZE + instructions.div_ceil(u32::BITS as usize) * size_of::<u32>()
}
