//! Applies an [`Edit`] to a relocatable ELF file. Untouched sections are copied as ranges.

use std::collections::{BTreeSet, HashMap};

use object::elf;

use super::Object;
use super::edit::{Edit, Moves, Role, still_referenced, too_large};
use super::elf::{Class, Header, RawSection, RawSymbol, raw_symbols};
use crate::fields::Put;
use crate::plan::Plan;
use crate::{Error, Region, Result};

const SHT_LLVM_OFFLOADING: elf::SectionType = elf::SectionType(0x6fff_4c0b);
/// File offsets need no more than this, whatever alignment a section asks for in memory.
const LARGEST_FILE_ALIGNMENT: u64 = 4096;

struct Editor<'a> {
    object: &'a Object,
    header: &'a Header,
    class: Class,
    edit: Edit,
    /// Both by old index, with added sections at the end.
    sections: Vec<RawSection>,
    contents: Vec<Region>,
    numbers: Vec<usize>,
    /// String tables that are being changed.
    strings: HashMap<usize, Vec<u8>>,
}

pub(super) fn apply(object: &Object, header: &Header, mut edit: Edit) -> Result<Region> {
    if header.section_names == 0 || !header.segments.is_empty() {
        return Err(object.data.unsupported(0, "an object with segments or without section names cannot be edited"));
    }
    let relocates_removed =
        |section: &RawSection| is_relocations(section) && edit.remove.contains(&(section.info as usize));
    let orphans: Vec<usize> =
        (0..header.sections.len()).filter(|&index| relocates_removed(&header.sections[index])).collect();
    edit.remove.extend(orphans);
    let mut editor = Editor {
        object,
        header,
        class: header.class,
        numbers: edit.renumbering(header.sections.len()),
        sections: header.sections.clone(),
        contents: (0..header.sections.len()).map(|index| object.section_data(index)).collect(),
        strings: HashMap::new(),
        edit,
    };
    editor.add_and_replace()?;
    editor.update_symbols()?;
    editor.renumber_references()?;
    editor.lay_out()
}

fn is_relocations(section: &RawSection) -> bool {
    section.kind == elf::SHT_RELA || section.kind == elf::SHT_REL
}

impl Editor<'_> {
    fn string_table(&mut self, index: usize) -> Result<&mut Vec<u8>> {
        if self.header.sections.get(index).is_none_or(|table| table.kind != elf::SHT_STRTAB) {
            return Err(self
                .object
                .data
                .damaged(self.header.section_table, format!("section {index} is no string table")));
        }
        if !self.strings.contains_key(&index) {
            self.strings.insert(index, self.contents[index].read_all()?);
        }
        Ok(self.strings.entry(index).or_default())
    }

    fn push_section(&mut self, name: &[u8], section: RawSection, data: Region) -> Result<usize> {
        let name = self.string_table(self.header.section_names)?.c_string(name) as u32;
        self.sections.push(RawSection { name, offset: u64::MAX, ..section });
        self.contents.push(data);
        Ok(self.sections.len() - 1)
    }

    fn add_and_replace(&mut self) -> Result<()> {
        for new in std::mem::take(&mut self.edit.add) {
            let (kind, flags, alignment) = match new.role {
                Role::Excluded => (elf::SHT_PROGBITS, elf::SHF_EXCLUDE.0, 1),
                Role::Annotation => (elf::SHT_PROGBITS, 0, 1),
                Role::Offloading => (SHT_LLVM_OFFLOADING, elf::SHF_EXCLUDE.0, 8),
                Role::Constant => (elf::SHT_PROGBITS, elf::SHF_ALLOC.0, 16),
            };
            let section = RawSection { kind, flags: elf::SectionFlags(flags), alignment, ..RawSection::default() };
            let index = self.push_section(&new.name, section, new.data)?;
            self.edit.retain.extend((new.role == Role::Constant).then_some(index));
        }
        for (&index, replacement) in &self.edit.replace {
            self.contents[index] = replacement.data.clone();
        }
        self.edit.make_plain.iter().for_each(|&index| self.sections[index].kind = elf::SHT_PROGBITS);
        for &index in &self.edit.retain {
            self.sections[index].flags.0 |= elf::SHF_GNU_RETAIN.0;
        }
        Ok(())
    }

    fn moves(&self, section: Option<usize>) -> Option<&Moves> {
        self.edit.replace.get(&section?)?.moves.as_ref()
    }

    fn is_removed(&self, section: Option<usize>) -> bool {
        section.is_some_and(|section| self.edit.remove.contains(&section))
    }

    fn update_symbols(&mut self) -> Result<()> {
        if self.edit.remove.is_empty() && self.edit.replace.is_empty() && self.edit.symbols.is_empty() {
            return Ok(());
        }
        let Some(table) = self.header.section_of_type(elf::SHT_SYMTAB) else {
            let refusal = Error::refused("the object has no symbol table, so no symbol can be added");
            return if self.edit.symbols.is_empty() { Ok(()) } else { Err(refusal) };
        };
        let names = self.sections[table].link as usize;
        let mut symbols = raw_symbols(self.object, self.header, table)?;
        self.update_relocations(&symbols)?;
        for (symbol, section) in &mut symbols {
            if let Some(removed) = section.filter(|_| self.is_removed(*section)) {
                if symbol.info >> 4 != elf::STB_LOCAL.0 {
                    return Err(still_referenced(self.object, removed));
                }
                (*symbol, *section) = (RawSymbol { section: elf::SHN_ABS.0, ..RawSymbol::default() }, None);
            } else if let Some(moves) = self.moves(*section).filter(|_| symbol.info & 0xf != elf::STT_SECTION.0) {
                let value = self.moved(*section, symbol.value)?;
                if let Some(end) = moves.ends.get(&symbol.value.wrapping_add(symbol.size)).filter(|_| symbol.size > 0) {
                    symbol.size = end.saturating_sub(value);
                }
                symbol.value = value;
            }
        }
        self.erase_removed_names(
            symbols.iter().filter(|_| names == self.header.section_names).map(|(symbol, _)| symbol.name).collect(),
        )?;
        for new in std::mem::take(&mut self.edit.symbols) {
            let name = self.string_table(names)?.c_string(&new.name) as u32;
            let other = if new.section.is_some() { elf::STV_HIDDEN.0 } else { elf::STV_DEFAULT.0 };
            let kind = if new.size > 0 { elf::STT_OBJECT } else { elf::STT_NOTYPE };
            let info = elf::STB_GLOBAL.0 << 4 | kind.0;
            symbols.push((RawSymbol { name, info, other, size: new.size, ..RawSymbol::default() }, new.section));
        }
        self.store_symbols(table, &symbols)
    }

    fn moved(&self, section: Option<usize>, offset: u64) -> Result<u64> {
        let Some(moves) = self.moves(section) else { return Ok(offset) };
        let found = moves.points.get(&offset).or(moves.ends.get(&offset)).copied();
        found
            .or((!moves.shifts_anything()).then_some(offset))
            .ok_or_else(|| still_referenced(self.object, section.unwrap_or(0)))
    }

    fn update_relocations(&mut self, symbols: &[(RawSymbol, Option<usize>)]) -> Result<()> {
        let affected = |section: Option<usize>| {
            self.is_removed(section) || self.moves(section).is_some_and(Moves::shifts_anything)
        };
        if !symbols.iter().any(|(_, section)| affected(*section)) {
            return Ok(());
        }
        let (class, word) = (self.class, self.class.word_size());
        let mut updated = Vec::new();
        for (index, table) in self.header.sections.iter().enumerate() {
            if !is_relocations(table) || self.edit.remove.contains(&index) {
                continue;
            }
            let has_addend = table.kind == elf::SHT_RELA;
            let mut bytes = self.contents[index].read_all()?;
            for entry in bytes.chunks_exact_mut(word * if has_addend { 3 } else { 2 }) {
                let symbol = class.get(&entry[word..2 * word]) >> if class.wide { 32 } else { 8 };
                let Some((symbol, section)) = symbols.get(symbol as usize).filter(|(_, section)| affected(*section))
                else {
                    continue;
                };
                if self.is_removed(*section) || !has_addend {
                    return Err(still_referenced(self.object, section.unwrap_or(0)));
                }
                let base =
                    if symbol.info & 0xf == elf::STT_SECTION.0 { 0 } else { self.moved(*section, symbol.value)? };
                let target = self.moved(*section, symbol.value.wrapping_add(class.get(&entry[2 * word..])))?;
                class.set(&mut entry[2 * word..], target.wrapping_sub(base));
            }
            updated.push((index, bytes));
        }
        updated.into_iter().for_each(|(index, bytes)| self.contents[index] = bytes.into());
        Ok(())
    }

    /// A leftover name would make the object look fat to `strings` and `grep`. Other names may share its tail.
    fn erase_removed_names(&mut self, mut in_use: BTreeSet<u32>) -> Result<()> {
        let (removed, kept): (Vec<usize>, Vec<usize>) =
            (0..self.sections.len()).partition(|index| self.edit.remove.contains(index));
        in_use.extend(kept.iter().map(|&index| self.sections[index].name));
        for index in removed {
            let start = self.sections[index].name;
            let shared_from = in_use.range(start..).next().map_or(usize::MAX, |&offset| (offset - start) as usize);
            let len = self.object.sections[index].name.len().min(shared_from);
            let names = self.string_table(self.header.section_names)?;
            if start > 0 && names[start as usize - 1] == 0 {
                names[start as usize..][..len].fill(0);
            }
        }
        Ok(())
    }

    fn store_symbols(&mut self, table: usize, symbols: &[(RawSymbol, Option<usize>)]) -> Result<()> {
        let (mut bytes, mut extension) = (Vec::new(), Vec::new());
        for (symbol, section) in symbols {
            let number = section.map(|section| self.numbers[section] as u64);
            let extended = number.filter(|&number| number >= elf::SHN_LORESERVE.into());
            let section = if extended.is_some() {
                elf::SHN_XINDEX.0
            } else {
                number.map_or(symbol.section, |number| number as u16)
            };
            bytes.extend(RawSymbol { section, ..*symbol }.encode(self.class));
            extension.extend(self.class.encode(&[(4, extended.unwrap_or(0))]));
        }
        self.contents[table] = bytes.into();
        if let Some(index) = self.header.section_of_type(elf::SHT_SYMTAB_SHNDX) {
            self.contents[index] = extension.into();
        } else if extension.iter().any(|&byte| byte != 0) {
            let section = RawSection {
                kind: elf::SHT_SYMTAB_SHNDX,
                link: table as u32,
                alignment: 4,
                entry_size: 4,
                ..RawSection::default()
            };
            self.push_section(b".symtab_shndx", section, extension.into())?;
            self.numbers.push(self.numbers.iter().max().map_or(0, |last| last + 1));
        }
        Ok(())
    }

    fn renumber_references(&mut self) -> Result<()> {
        if self.edit.remove.is_empty() {
            return Ok(());
        }
        let (class, numbers) = (self.class, &self.numbers);
        let number = |index: u32| numbers.get(index as usize).map_or(index, |&number| number as u32);
        for (section, contents) in self.sections.iter_mut().zip(&mut self.contents).skip(1) {
            section.link = number(section.link);
            if is_relocations(section) || section.has(elf::SHF_INFO_LINK) {
                section.info = number(section.info);
            }
            if section.kind == elf::SHT_GROUP {
                let members = contents.skip(4).read_all()?;
                let kept = members
                    .chunks_exact(4)
                    .map(|member| number(class.get(member) as u32))
                    .filter(|&member| member != 0);
                let members = class.encode(&kept.map(|member| (4, member.into())).collect::<Vec<_>>());
                *contents = [contents.head(4)?, members].concat().into();
            }
        }
        Ok(())
    }

    fn lay_out(mut self) -> Result<Region> {
        for (index, bytes) in self.strings.drain() {
            self.contents[index] = bytes.into();
        }
        let (class, word, data) = (self.class, self.class.word_size(), &self.object.data);
        let header_size = 40 + 3 * word as u64;
        let kept: Vec<usize> = (1..self.sections.len()).filter(|index| !self.edit.remove.contains(index)).collect();
        let mut in_file_order = kept.clone();
        in_file_order.sort_by_key(|&index| self.sections[index].offset);

        // The header comes last in time, so a placeholder keeps the offsets right.
        let mut body = Plan::default();
        body.pad_to(header_size);
        let mut copied_up_to = header_size;
        for index in in_file_order {
            let (section, contents) = (&mut self.sections[index], &self.contents[index]);
            let padding =
                body.offset().next_multiple_of(section.alignment.clamp(1, LARGEST_FILE_ALIGNMENT)) - body.offset();
            if !contents.is_empty() {
                // Copying the old padding along lets runs of sections merge into one range.
                let unchanged =
                    contents.same_source(data) && contents.start().checked_sub(data.start()) == Some(section.offset);
                if unchanged && copied_up_to + padding == section.offset {
                    body.copy(&data.skip(copied_up_to).take(padding));
                } else {
                    body.pad_to(body.offset() + padding);
                }
                copied_up_to = if unchanged { section.offset + contents.len() } else { 0 };
            }
            section.offset = body.offset();
            if section.kind != elf::SHT_NOBITS {
                section.size = contents.len();
            }
            body.copy(contents);
        }

        body.align(word as u64);
        let table = body.offset();
        let (count, names) = (kept.len() as u64 + 1, self.numbers[self.header.section_names] as u64);
        let overflow = |value: u64| Some(value).filter(|&value| value >= elf::SHN_LORESERVE.into());
        let first = RawSection {
            size: overflow(count).unwrap_or(0),
            link: overflow(names).unwrap_or(0) as u32,
            ..RawSection::default()
        };
        body.bytes(&first.encode(class));
        kept.iter().for_each(|&index| body.bytes(&self.sections[index].encode(class)));
        if !class.wide && body.offset() > u32::MAX.into() {
            return Err(too_large("32-bit ELF"));
        }

        let mut header = data.read(0, header_size, "the ELF header")?;
        class.set(&mut header[24 + 2 * word..][..word], table);
        class.set(&mut header[36 + 3 * word..][..2], overflow(count).map_or(count, |_| 0));
        class.set(&mut header[38 + 3 * word..][..2], overflow(names).map_or(names, |_| elf::SHN_XINDEX.0.into()));
        // GNU ld honours the retain flag only under the GNU ABI.
        if !self.edit.retain.is_empty() && header[7] == elf::ELFOSABI_NONE.0 {
            header[7] = elf::ELFOSABI_GNU.0;
        }
        Ok(crate::plan::patch(&body.finish(), 0, &header))
    }
}
