//! Applies an [`Edit`] to a relocatable ELF file. Untouched sections are copied as ranges.

use std::collections::{BTreeSet, HashMap};

use object::write::elf::{FileHeaderLayout, Rel, SectionHeader, Sym};
use object::{Endianness, U32, bytes_of_slice, elf};

use super::changes::{ANCHOR_SECTION, Edit, Moves, Role, still_referenced, too_large};
use crate::fields::{Put, records, records_mut};
use crate::host::Object;
use crate::host::elf::{Header, global_symbol};
use crate::host::elf_tables::{raw_symbols, relocations, section_of};
use crate::plan::Plan;
use crate::{Error, Region, Result};

const SHT_LLVM_OFFLOADING: elf::SectionType = elf::SectionType(0x6fff_4c0b);
/// File offsets need no more than this, whatever alignment a section asks for in memory.
const LARGEST_FILE_ALIGNMENT: u64 = 4096;

struct Editor<'a> {
    object: &'a Object,
    header: &'a Header,
    edit: Edit,
    /// Both by old index, with added sections at the end.
    sections: Vec<SectionHeader>,
    contents: Vec<Region>,
    numbers: Vec<usize>,
    /// String tables that are being changed.
    strings: HashMap<usize, Vec<u8>>,
}

pub(super) fn apply(object: &Object, header: &Header, mut edit: Edit) -> Result<Region> {
    if header.section_names == 0 || !header.segments.is_empty() {
        return Err(object.data.unsupported(
            0,
            "an object with segments or without section names cannot be edited",
        ));
    }
    let tables = header
        .sections
        .iter()
        .enumerate()
        .filter(|(_, section)| is_relocations(section));
    let orphans = tables.filter(|(_, table)| edit.remove.contains(&(table.sh_info as usize)));
    edit.remove
        .extend(orphans.map(|(index, _)| index).collect::<Vec<_>>());
    let contents = |index| {
        edit.replace
            .get(&index)
            .map_or_else(|| object.section_data(index), |new| new.data.clone())
    };
    let mut editor = Editor {
        object,
        header,
        numbers: edit.renumbering(header.sections.len()),
        sections: header.sections.clone(),
        contents: (0..header.sections.len()).map(contents).collect(),
        strings: HashMap::new(),
        edit,
    };
    editor.update_sections()?;
    editor.update_symbols()?;
    editor.renumber_references()?;
    editor.lay_out()
}

fn is_relocations(section: &SectionHeader) -> bool {
    [elf::SHT_RELA, elf::SHT_REL, elf::SHT_CREL].contains(&section.sh_type)
}

impl Editor<'_> {
    fn string_table(&mut self, index: usize) -> Result<&mut Vec<u8>> {
        if self
            .header
            .sections
            .get(index)
            .is_none_or(|table| table.sh_type != elf::SHT_STRTAB)
        {
            let cause = format!("section {index} is no string table");
            return Err(self.object.data.damaged(self.header.section_table, cause));
        }
        if !self.strings.contains_key(&index) {
            self.strings.insert(index, self.contents[index].read_all()?);
        }
        Ok(self.strings.entry(index).or_default())
    }

    fn push_section(&mut self, name: &[u8], section: SectionHeader, data: Region) -> Result<usize> {
        let sh_name = self.string_table(self.header.section_names)?.c_string(name) as u32;
        self.sections.push(SectionHeader {
            sh_name,
            sh_offset: u64::MAX,
            ..section
        });
        self.contents.push(data);
        Ok(self.sections.len() - 1)
    }

    fn update_sections(&mut self) -> Result<()> {
        for new in std::mem::take(&mut self.edit.add) {
            let (sh_type, sh_flags, sh_addralign) = match new.role {
                Role::Excluded => (elf::SHT_PROGBITS, elf::SHF_EXCLUDE, 1),
                Role::Annotation => (elf::SHT_PROGBITS, elf::SectionFlags(0), 1),
                Role::Offloading => (SHT_LLVM_OFFLOADING, elf::SHF_EXCLUDE, 8),
                Role::Constant => (elf::SHT_PROGBITS, elf::SHF_ALLOC, 16),
                Role::Variable => (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_WRITE, 16),
            };
            let section = SectionHeader {
                sh_type,
                sh_flags,
                sh_addralign,
                ..SectionHeader::default()
            };
            let index = self.push_section(&new.name, section, new.data)?;
            self.edit
                .retain
                .extend((new.role == Role::Constant).then_some(index));
        }
        for (index, name) in std::mem::take(&mut self.edit.rename_sections) {
            self.sections[index].sh_name = self
                .string_table(self.header.section_names)?
                .c_string(&name) as u32;
        }
        self.edit
            .make_plain
            .iter()
            .for_each(|&index| self.sections[index].sh_type = elf::SHT_PROGBITS);
        for &index in &self.edit.retain {
            self.sections[index].sh_flags |= elf::SHF_GNU_RETAIN;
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
        let renamed = self.edit.renamed(self.object)?;
        if self.edit.remove.len()
            + self.edit.replace.len()
            + self.edit.symbols.len()
            + renamed.len()
            == 0
        {
            return Ok(());
        }
        let Some(table) = self.header.section_of_type(elf::SHT_SYMTAB) else {
            let refusal =
                Error::refused("the object has no symbol table, so no symbol can be added");
            return if self.edit.symbols.is_empty() {
                Ok(())
            } else {
                Err(refusal)
            };
        };
        let names = self.sections[table].sh_link as usize;
        let mut symbols = raw_symbols(self.object, self.header, table)?;
        self.update_relocations(&symbols)?;
        symbols
            .iter_mut()
            .try_for_each(|symbol| self.update_symbol(symbol))?;
        let sharing_names = symbols
            .iter()
            .filter(|_| names == self.header.section_names);
        self.erase_removed_names(sharing_names.map(|symbol| symbol.st_name).collect())?;
        for (index, name) in renamed {
            symbols[index].st_name = self.string_table(names)?.c_string(&name) as u32;
        }
        self.refer_to(table, self.edit.references(symbols.len()))?;
        for new in std::mem::take(&mut self.edit.symbols) {
            let name = self.string_table(names)?.c_string(&new.name) as u32;
            let visibility = if new.section.is_some() {
                elf::STV_HIDDEN
            } else {
                elf::STV_DEFAULT
            };
            let (section, st_other) = (
                new.section.map(|section| section as u32),
                elf::SymbolOther(visibility.0),
            );
            let kind = if new.size > 0 {
                elf::STT_OBJECT
            } else {
                elf::STT_NOTYPE
            };
            symbols.push(Sym {
                section,
                st_other,
                st_size: new.size,
                ..global_symbol(name, kind)
            });
        }
        self.store_symbols(table, symbols)
    }

    /// Relocations that do nothing, which is type 0 on every machine.
    fn refer_to(&mut self, table: usize, symbols: Vec<u32>) -> Result<()> {
        if symbols.is_empty() {
            return Ok(());
        }
        let (encoder, mut bytes) = (self.header.encoder, Vec::new());
        let has_addend = self.header.section_of_type(elf::SHT_REL).is_none();
        for &r_sym in &symbols {
            encoder.relocation(
                &mut bytes,
                has_addend,
                &Rel {
                    r_offset: 0,
                    r_sym,
                    r_type: elf::R_X86_64_NONE,
                    r_addend: 0,
                },
            );
        }
        let blank = SectionHeader {
            sh_addralign: encoder.address_size(),
            ..SectionHeader::default()
        };
        let place = SectionHeader {
            sh_type: elf::SHT_PROGBITS,
            sh_flags: elf::SHF_ALLOC | elf::SHF_GNU_RETAIN,
            ..blank
        };
        let place = self.push_section(ANCHOR_SECTION, place, vec![0; 8].into())?;
        let (sh_type, prefix) = if has_addend {
            (elf::SHT_RELA, &b".rela"[..])
        } else {
            (elf::SHT_REL, &b".rel"[..])
        };
        let (sh_link, sh_info, sh_entsize) = (
            table as u32,
            place as u32,
            (bytes.len() / symbols.len()) as u64,
        );
        let relocations = SectionHeader {
            sh_type,
            sh_flags: elf::SHF_INFO_LINK,
            sh_link,
            sh_info,
            sh_entsize,
            ..blank
        };
        self.push_section(
            &[prefix, ANCHOR_SECTION].concat(),
            relocations,
            bytes.into(),
        )?;
        self.edit.retain.push(place);
        let last = self.numbers.iter().max().copied().unwrap_or(0);
        self.numbers.extend([last + 1, last + 2]);
        Ok(())
    }

    fn update_symbol(&self, symbol: &mut Sym) -> Result<()> {
        let section = section_of(symbol);
        if self.is_removed(section) {
            if symbol.st_info.st_bind() != elf::STB_LOCAL {
                return Err(still_referenced(self.object, section.unwrap_or(0)));
            }
            let st_info = elf::STB_LOCAL | elf::STT_NOTYPE;
            *symbol = Sym {
                st_info,
                st_shndx: elf::SHN_ABS,
                ..global_symbol(0, elf::STT_NOTYPE)
            };
        } else if let Some(moves) = self
            .moves(section)
            .filter(|_| symbol.st_info.st_type() != elf::STT_SECTION)
        {
            let end = moves
                .ends
                .get(&symbol.st_value.wrapping_add(symbol.st_size))
                .filter(|_| symbol.st_size > 0);
            symbol.st_value = self.moved(section, symbol.st_value)?;
            symbol.st_size = end.map_or(symbol.st_size, |end| end.saturating_sub(symbol.st_value));
        }
        Ok(())
    }

    fn moved(&self, section: Option<usize>, offset: u64) -> Result<u64> {
        let Some(moves) = self.moves(section) else {
            return Ok(offset);
        };
        let found = moves
            .points
            .get(&offset)
            .or(moves.ends.get(&offset))
            .copied();
        found
            .or((!moves.shifts_anything()).then_some(offset))
            .ok_or_else(|| still_referenced(self.object, section.unwrap_or(0)))
    }

    fn is_affected(&self, symbol: &Sym) -> bool {
        self.is_removed(section_of(symbol))
            || self
                .moves(section_of(symbol))
                .is_some_and(Moves::shifts_anything)
    }

    fn update_relocations(&mut self, symbols: &[Sym]) -> Result<()> {
        if !symbols.iter().any(|symbol| self.is_affected(symbol)) {
            return Ok(());
        }
        for (index, table) in self.header.sections.iter().enumerate() {
            if !is_relocations(table) || self.edit.remove.contains(&index) {
                continue;
            }
            if table.sh_type == elf::SHT_CREL {
                let data = &self.contents[index];
                let invalid = |_| data.damaged(0, "a table of compact relocations is invalid");
                for entry in
                    object::read::elf::CrelIterator::new(&data.read_all()?).map_err(invalid)?
                {
                    let symbol = symbols.get(entry.map_err(invalid)?.r_sym as usize);
                    if let Some(symbol) = symbol.filter(|symbol| self.is_affected(symbol)) {
                        return Err(still_referenced(
                            self.object,
                            section_of(symbol).unwrap_or(0),
                        ));
                    }
                }
                continue;
            }
            let (has_addend, mut updated) = (table.sh_type == elf::SHT_RELA, Vec::new());
            let old = self.contents[index].read_all()?;
            for mut entry in relocations(self.header.encoder, &old, has_addend) {
                if let Some(symbol) = symbols
                    .get(entry.r_sym as usize)
                    .filter(|symbol| self.is_affected(symbol))
                {
                    let (section, value) = (section_of(symbol), symbol.st_value);
                    if self.is_removed(section) || !has_addend {
                        return Err(still_referenced(self.object, section.unwrap_or(0)));
                    }
                    let base = if symbol.st_info.st_type() == elf::STT_SECTION {
                        0
                    } else {
                        self.moved(section, value)?
                    };
                    let target = self.moved(section, value.wrapping_add_signed(entry.r_addend))?;
                    entry.r_addend = target.wrapping_sub(base) as i64;
                }
                self.header
                    .encoder
                    .relocation(&mut updated, has_addend, &entry);
            }
            self.contents[index] = [&updated, &old[updated.len()..]].concat().into();
        }
        Ok(())
    }

    /// A leftover name would make the object look fat to `strings` and `grep`. Other names may share its tail.
    fn erase_removed_names(&mut self, mut in_use: BTreeSet<u32>) -> Result<()> {
        let (removed, kept): (Vec<usize>, Vec<usize>) =
            (0..self.sections.len()).partition(|index| self.edit.remove.contains(index));
        in_use.extend(kept.iter().map(|&index| self.sections[index].sh_name));
        for index in removed {
            let start = self.sections[index].sh_name;
            let shared_from = in_use
                .range(start..)
                .next()
                .map_or(usize::MAX, |&offset| (offset - start) as usize);
            let len = self.object.sections[index].name.len().min(shared_from);
            let names = self.string_table(self.header.section_names)?;
            if start > 0 && names[start as usize - 1] == 0 {
                names[start as usize..][..len].fill(0);
            }
        }
        Ok(())
    }

    fn store_symbols(&mut self, table: usize, symbols: Vec<Sym>) -> Result<()> {
        let (encoder, mut bytes, mut extension) = (self.header.encoder, Vec::new(), Vec::new());
        for symbol in symbols {
            let section = section_of(&symbol).map(|section| self.numbers[section] as u32);
            let extended = encoder.symbol(&mut bytes, &Sym { section, ..symbol });
            extension.raw(object::bytes_of(&U32::new(
                encoder.endian(),
                extended.unwrap_or(0),
            )));
        }
        self.contents[table] = bytes.into();
        if let Some(index) = self.header.section_of_type(elf::SHT_SYMTAB_SHNDX) {
            self.contents[index] = extension.into();
        } else if extension.iter().any(|&byte| byte != 0) {
            let section = encoder.symtab_shndx_section_header(table as u32);
            self.push_section(b".symtab_shndx", section, extension.into())?;
            self.numbers
                .push(self.numbers.iter().max().map_or(0, |last| last + 1));
        }
        Ok(())
    }

    fn renumber_references(&mut self) -> Result<()> {
        if self.edit.remove.is_empty() {
            return Ok(());
        }
        let (endian, numbers) = (self.header.encoder.endian(), &self.numbers);
        let number = |index: u32| {
            numbers
                .get(index as usize)
                .map_or(index, |&number| number as u32)
        };
        for (section, contents) in self.sections.iter_mut().zip(&mut self.contents).skip(1) {
            section.sh_link = number(section.sh_link);
            if is_relocations(section) || section.sh_flags.contains(elf::SHF_INFO_LINK) {
                section.sh_info = number(section.sh_info);
            }
            if section.sh_type == elf::SHT_GROUP {
                let members = contents.skip(4).read_all()?;
                let members = records::<U32<Endianness>>(&members)
                    .iter()
                    .map(|member| number(member.get(endian)));
                let kept: Vec<_> = members
                    .filter(|&member| member != 0)
                    .map(|kept| U32::new(endian, kept))
                    .collect();
                *contents = [&contents.head(4)?, bytes_of_slice(&kept)].concat().into();
            }
        }
        Ok(())
    }

    fn lay_out(mut self) -> Result<Region> {
        for (index, bytes) in self.strings.drain() {
            self.contents[index] = bytes.into();
        }
        let (encoder, data) = (self.header.encoder, &self.object.data);
        let kept: Vec<usize> = (1..self.sections.len())
            .filter(|index| !self.edit.remove.contains(index))
            .collect();
        let mut in_file_order = kept.clone();
        in_file_order.sort_by_key(|&index| self.sections[index].sh_offset);

        // The header comes last in time, so a placeholder keeps the offsets right.
        let mut body = Plan::default();
        body.pad_to(encoder.file_header_size());
        let mut copied_up_to = body.offset();
        for index in in_file_order {
            let (section, contents) = (&mut self.sections[index], &self.contents[index]);
            let padding = body
                .offset()
                .next_multiple_of(section.sh_addralign.clamp(1, LARGEST_FILE_ALIGNMENT))
                - body.offset();
            if !contents.is_empty() {
                // Copying the old padding along lets runs of sections merge into one range.
                let unchanged = contents.same_source(data)
                    && contents.start().checked_sub(data.start()) == Some(section.sh_offset);
                if unchanged && copied_up_to + padding == section.sh_offset {
                    body.copy(&data.skip(copied_up_to).take(padding));
                } else {
                    body.pad_to(body.offset() + padding);
                }
                copied_up_to = if unchanged {
                    section.sh_offset + contents.len()
                } else {
                    0
                };
            }
            section.sh_offset = body.offset();
            if section.sh_type != elf::SHT_NOBITS {
                section.sh_size = contents.len();
            }
            body.copy(contents);
        }

        body.align(encoder.address_size());
        let (section_num, shstrtab_index) = (
            kept.len() as u32 + 1,
            self.numbers[self.header.section_names] as u32,
        );
        let layout = FileHeaderLayout {
            e_shoff: body.offset(),
            section_num,
            shstrtab_index,
            ..Default::default()
        };
        let mut table = Vec::new();
        encoder.null_section_header(&mut table, &layout);
        kept.iter()
            .for_each(|&index| encoder.section_header(&mut table, &self.sections[index]));
        body.bytes(&table);
        if !encoder.is_64() && body.offset() > u32::MAX.into() {
            return Err(too_large("32-bit ELF"));
        }

        let mut header = self.header.updated(data, &layout)?;
        // GNU ld honours the retain flag only under the GNU ABI.
        let ident = &mut records_mut::<elf::FileHeader32<Endianness>>(&mut header)[0].e_ident;
        if !self.edit.retain.is_empty() && ident.os_abi == elf::ELFOSABI_NONE {
            ident.os_abi = elf::ELFOSABI_GNU;
        }
        Ok(crate::plan::patch(&body.finish(), 0, &header))
    }
}
