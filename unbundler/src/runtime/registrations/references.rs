//! What the relocations in an object's code refer to, as if its sections were laid out.

use fatbundle_format::Result;
use fatbundle_format::host::memory::Memory;
use fatbundle_format::host::{HostFormat, Object, Symbol, coff, elf, elf_tables};
use object::elf::{R_X86_64_PC32, R_X86_64_PLT32, SHT_RELA};
use object::{LittleEndian, pe};

use super::machine::References;

/// The size of the fields that x86-64 relocates relative to their place.
const FIELD_SIZE: i64 = 4;

struct Reader<'a> {
    object: &'a Object,
    memory: &'a Memory<'a>,
    symbols: Vec<Symbol>,
    references: References,
}

/// Reads the relocations of all code in `object`, which is not linked.
pub(super) fn read(object: &Object, memory: &Memory) -> Result<References> {
    let mut reader = Reader {
        object,
        memory,
        symbols: object.symbols()?,
        references: References::new(),
    };
    match &object.layout {
        HostFormat::Elf(header) => reader.read_elf(header)?,
        HostFormat::Coff(header) => reader.read_coff(header)?,
    }
    Ok(reader.references)
}

impl Reader<'_> {
    fn read_elf(&mut self, header: &elf::Header) -> Result<()> {
        for (index, table) in header.sections.iter().enumerate() {
            let section = table.sh_info as usize;
            if table.sh_type != SHT_RELA || !self.is_code(section) {
                continue;
            }
            self.memory.spend(table.sh_size)?;

            let bytes = self.object.section_data(index).read_all()?;
            for entry in elf_tables::relocations(header.encoder, &bytes, true) {
                // Such an addend counts from the field, and the instruction from the field's end.
                let mut addend = entry.r_addend;
                if self.object.is_x86_64() && matches!(entry.r_type, R_X86_64_PC32 | R_X86_64_PLT32)
                {
                    addend = addend.wrapping_add(FIELD_SIZE);
                }
                let place = self.memory.address_of(section).wrapping_add(entry.r_offset);
                self.insert(place, entry.r_sym, addend);
            }
        }
        Ok(())
    }

    fn read_coff(&mut self, header: &coff::Header) -> Result<()> {
        for (position, section) in header.sections.iter().enumerate() {
            // COFF counts its sections from 1.
            let index = position + 1;
            if !self.is_code(index) {
                continue;
            }
            let table = coff::relocations(&self.object.data, section)?;
            self.memory.spend(table.len())?;

            for entry in coff::effective(&table.read_all()?) {
                if entry.typ.get(LittleEndian) != pe::IMAGE_REL_AMD64_REL32 {
                    continue;
                }
                let offset = entry.virtual_address.get(LittleEndian);
                let place = self.memory.address_of(index) + u64::from(offset);
                let field = self
                    .memory
                    .bytes(place, FIELD_SIZE as u64, "a relocated field")?;
                let addend = i32::from_le_bytes(field.try_into().unwrap_or_default());
                let symbol = entry.symbol_table_index.get(LittleEndian);
                self.insert(place, symbol, addend.into());
            }
        }
        Ok(())
    }

    fn is_code(&self, section: usize) -> bool {
        let section = self.object.sections.get(section);
        section.is_some_and(|section| section.executable)
    }

    /// A reference to a symbol that the object does not define gets the address 0.
    fn insert(&mut self, place: u64, symbol: u32, addend: i64) {
        let mut target = 0;
        if let Some(symbol) = self.symbols.get(symbol as usize)
            && let Some(section) = symbol.section
        {
            let address = self.memory.address_of(section).wrapping_add(symbol.value);
            target = address.wrapping_add_signed(addend);
        }
        self.references.insert(place, target);
    }
}
