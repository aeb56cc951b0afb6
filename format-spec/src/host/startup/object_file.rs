//! The relocatable form: position-independent ELF, or COFF.

use object::write::{self, Relocation, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind,
    SectionFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};

use super::tables::{END_BRANCH, LEA_RCX, LEA_RDI, Platform, Startup, Table};
use crate::fields::cannot_lay_out;
use crate::host::Object;
use crate::host::edit::{Edit, NewSymbol, Replacement};
use crate::{Error, Name, Region, Result};

const JUMP: u8 = 0xe9;

impl Platform {
    fn new_object(self) -> write::Object<'static> {
        let format = if self == Self::Windows {
            BinaryFormat::Coff
        } else {
            BinaryFormat::Elf
        };
        let machine = if self == Self::LinuxAarch64 {
            Architecture::Aarch64
        } else {
            Architecture::X86_64
        };
        write::Object::new(format, machine, Endianness::Little)
    }

    /// Code that loads the argument, and leaves the return to the function that it jumps to.
    fn stub(self) -> Vec<u8> {
        match self {
            // bti c; adrp x0, argument; add x0, x0, :lo12:argument; b function
            Self::LinuxAarch64 => [0xd503_245f_u32, 0x9000_0000, 0x9100_0000, 0x1400_0000]
                .map(u32::to_le_bytes)
                .concat(),
            Self::Linux => [END_BRANCH, LEA_RDI, &[0; 4], &[JUMP], &[0; 4]].concat(),
            Self::Windows => [END_BRANCH, LEA_RCX, &[0; 4], &[JUMP], &[0; 4]].concat(),
        }
    }

    /// An object with nothing in it, to add sections to.
    pub fn empty_object(self) -> Result<Region> {
        let mut file = self.new_object();
        if self != Self::Windows {
            file.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
        }
        Ok(file.write().map_err(cannot_lay_out)?.into())
    }
}

impl Startup {
    /// Each of `anchors` becomes a hidden global symbol, through which other objects can pull this one out of an archive.
    pub fn object(&self, platform: Platform, anchors: &[Name]) -> Result<Region> {
        let skeleton = Region::from(self.skeleton(platform).map_err(cannot_lay_out)?);
        let object = Object::parse(&skeleton)?
            .ok_or_else(|| Error::unsupported("cannot lay out the object"))?;
        // The payloads go in afterwards, as ranges, so that they are never held in memory.
        let mut edit = Edit::default();
        for (name, data) in &self.payloads {
            let replace = |index| {
                (
                    index,
                    Replacement {
                        data: data.clone(),
                        moves: None,
                    },
                )
            };
            edit.replace
                .extend(object.sections_where(|found| found == name).map(replace));
        }
        edit.retain = self.tables[1..]
            .iter()
            .filter_map(|table| object.find_section(table.name))
            .collect();
        let section = object.find_section(self.tables[0].name);
        edit.symbols = anchors
            .iter()
            .map(|name| NewSymbol {
                name: name.clone(),
                section,
                size: 0,
            })
            .collect();
        edit.apply(&object)
    }

    fn skeleton(&self, platform: Platform) -> write::Result<Vec<u8>> {
        let is_elf = platform != Platform::Windows;
        let mut file = platform.new_object();
        let mut add = |name: &[u8], kind, bytes: &[u8], alignment| {
            let section = file.add_section(Vec::new(), name.to_vec(), kind);
            file.append_section_data(section, bytes, alignment);
            section
        };
        let stub = platform.stub();
        let text = add(b".text", SectionKind::Text, &stub.repeat(2), 16);
        let add_table = |table: &Table| {
            add(
                table.name.as_bytes(),
                SectionKind::ReadOnlyDataWithRel,
                &table.bytes,
                16,
            )
        };
        let mut sections: Vec<_> = self.tables.iter().map(add_table).collect();
        sections.extend(
            self.payloads
                .iter()
                .map(|(name, _)| add(name, SectionKind::ReadOnlyData, &[0], 16)),
        );
        let hook_names: [&[u8]; 2] = if is_elf {
            [b".init_array.1", b".fini_array.1"]
        } else {
            [b".CRT$XCA00001", b".CRT$XTA00001"]
        };
        let hooks = hook_names.map(|name| add(name, SectionKind::ReadOnlyDataWithRel, &[0; 8], 8));
        if is_elf {
            add(b".note.GNU-stack", SectionKind::Other, &[], 1);
            for (hook, sh_type) in hooks
                .into_iter()
                .zip([elf::SHT_INIT_ARRAY, elf::SHT_FINI_ARRAY])
            {
                file.section_mut(hook).flags = SectionFlags::Elf {
                    sh_type,
                    sh_flags: elf::SHF_ALLOC | elf::SHF_WRITE,
                };
            }
        }

        let symbols: Vec<_> = sections
            .iter()
            .map(|&section| file.section_symbol(section))
            .collect();
        let text_symbol = file.section_symbol(text);
        let relocation = |offset, symbol, addend, kind, size| {
            let is_jump = kind == RelocationKind::PltRelative;
            let encoding = if is_jump {
                RelocationEncoding::X86Branch
            } else {
                RelocationEncoding::Generic
            };
            Relocation {
                offset,
                symbol,
                addend,
                flags: RelocationFlags::Generic {
                    kind,
                    encoding,
                    size,
                },
            }
        };
        for (table, &section) in self.tables.iter().zip(&sections) {
            for &(at, (to, offset)) in &table.pointers {
                file.add_relocation(
                    section,
                    relocation(at, symbols[to], offset as i64, RelocationKind::Absolute, 64),
                )?;
            }
        }
        for (start, hook, name) in [
            (0, hooks[0], self.on_load),
            (stub.len() as u64, hooks[1], self.on_unload),
        ] {
            let function = file.add_symbol(write::Symbol {
                name: name.into(),
                value: 0,
                size: 0,
                kind: SymbolKind::Text,
                scope: SymbolScope::Dynamic,
                weak: false,
                section: SymbolSection::Undefined,
                flags: SymbolFlags::None,
            });
            let (argument, addend) = (symbols[self.argument.0], self.argument.1 as i64);
            if platform == Platform::LinuxAarch64 {
                for (at, symbol, addend, r_type) in [
                    (4, argument, addend, elf::R_AARCH64_ADR_PREL_PG_HI21),
                    (8, argument, addend, elf::R_AARCH64_ADD_ABS_LO12_NC),
                    (12, function, 0, elf::R_AARCH64_JUMP26),
                ] {
                    file.add_relocation(
                        text,
                        Relocation {
                            offset: start + at,
                            symbol,
                            addend,
                            flags: RelocationFlags::Elf { r_type },
                        },
                    )?;
                }
            } else {
                file.add_relocation(
                    text,
                    relocation(
                        start + 7,
                        argument,
                        addend - 4,
                        RelocationKind::Relative,
                        32,
                    ),
                )?;
                file.add_relocation(
                    text,
                    relocation(start + 12, function, -4, RelocationKind::PltRelative, 32),
                )?;
            }
            file.add_relocation(
                hook,
                relocation(0, text_symbol, start as i64, RelocationKind::Absolute, 64),
            )?;
        }
        file.write()
    }
}
