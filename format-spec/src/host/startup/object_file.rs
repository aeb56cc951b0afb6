//! The relocatable form: position-independent ELF, or COFF.

use object::write::{self, Relocation, SectionId, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind,
    SectionFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};

use super::platform::Platform;
use super::tables::{ALIGNMENT, Startup};
use super::x86_64::{END_BRANCH, JUMP, LEA_RCX, LEA_RDI};
use crate::fields::{Put, cannot_lay_out};
use crate::host::Object;
use crate::host::edit::{Edit, Replacement};
use crate::{Region, Result};

/// An empty section of this name tells an ELF linker that the stack need not be executable.
const STACK_NOTE: &[u8] = b".note.GNU-stack";
/// The place of a distance in an x86-64 instruction, until the linker fills it.
const DISTANCE: &[u8] = &[0; 4];

const POINTER: RelocationFlags = RelocationFlags::Generic {
    kind: RelocationKind::Absolute,
    encoding: RelocationEncoding::Generic,
    size: 64,
};
const DISTANCE_TO_DATA: RelocationFlags = RelocationFlags::Generic {
    kind: RelocationKind::Relative,
    encoding: RelocationEncoding::Generic,
    size: 32,
};
const DISTANCE_TO_FUNCTION: RelocationFlags = RelocationFlags::Generic {
    kind: RelocationKind::PltRelative,
    encoding: RelocationEncoding::X86Branch,
    size: 32,
};

impl Platform {
    fn new_object(self) -> write::Object<'static> {
        let (format, machine) = match self {
            Self::Linux => (BinaryFormat::Elf, Architecture::X86_64),
            Self::LinuxAarch64 => (BinaryFormat::Elf, Architecture::Aarch64),
            Self::Windows => (BinaryFormat::Coff, Architecture::X86_64),
        };
        write::Object::new(format, machine, Endianness::Little)
    }

    /// Returns code that loads the argument, and leaves the return to the function that it jumps to.
    fn stub(self) -> Vec<u8> {
        match self {
            Self::Linux => [END_BRANCH, LEA_RDI, DISTANCE, JUMP, DISTANCE].concat(),
            Self::Windows => [END_BRANCH, LEA_RCX, DISTANCE, JUMP, DISTANCE].concat(),
            Self::LinuxAarch64 => {
                let mut code = Vec::new();
                code.u32(0xd503_245f); // bti c
                code.u32(0x9000_0000); // adrp x0, argument
                code.u32(0x9100_0000); // add x0, x0, :lo12:argument
                code.u32(0x1400_0000); // b function
                code
            }
        }
    }

    /// Returns an object with nothing in it, to add sections to.
    pub fn empty_object(self) -> Result<Region> {
        let mut file = self.new_object();
        if self != Self::Windows {
            file.add_section(Vec::new(), STACK_NOTE.to_vec(), SectionKind::Other);
        }
        Ok(file.write().map_err(cannot_lay_out)?.into())
    }
}

impl Startup {
    /// Returns an object that registers the tables.
    pub fn object(&self, platform: Platform) -> Result<Region> {
        let skeleton = Skeleton::write(self, platform).map_err(cannot_lay_out)?;
        let object = Object::parse_host(&skeleton.into())?;

        // The payloads go in afterwards, as ranges, so that they are never held in memory.
        let mut edit = Edit::default();
        for payload in &self.payloads {
            for index in object.sections_where(|name| *name == payload.name) {
                let data = payload.data.clone();
                edit.replace
                    .insert(index, Replacement { data, moves: None });
            }
        }
        // The code refers only to the first table, so a linker would drop the others.
        for table in &self.tables[1..] {
            edit.retain.extend(object.find_section(table.name));
        }
        edit.apply(&object)
    }
}

/// The object, with one byte in place of each payload.
struct Skeleton {
    platform: Platform,
    file: write::Object<'static>,
}

/// A symbol, and a distance from it.
#[derive(Clone, Copy)]
struct Reference {
    symbol: SymbolId,
    addend: i64,
}

impl Reference {
    fn new(symbol: SymbolId, offset: u64) -> Self {
        let addend = offset as i64;
        Self { symbol, addend }
    }

    /// An x86-64 distance counts from its own end, and a relocation from its start.
    fn before_distance(self) -> Self {
        let addend = self.addend - DISTANCE.len() as i64;
        Self { addend, ..self }
    }
}

impl Skeleton {
    fn write(startup: &Startup, platform: Platform) -> write::Result<Vec<u8>> {
        let file = platform.new_object();
        let mut skeleton = Self { platform, file };
        let stub = platform.stub();
        let text = skeleton.add_section(b".text", SectionKind::Text, &stub.repeat(2), ALIGNMENT);
        let sections = skeleton.add_data_sections(startup);
        let hooks = skeleton.add_hook_sections();

        let mut symbols = Vec::new();
        for &section in &sections {
            symbols.push(skeleton.file.section_symbol(section));
        }
        let text_symbol = skeleton.file.section_symbol(text);
        for (table, &section) in startup.tables.iter().zip(&sections) {
            for pointer in &table.pointers {
                let target = Reference::new(symbols[pointer.target.section], pointer.target.offset);
                skeleton.relocate(section, pointer.offset, target, POINTER)?;
            }
        }

        let argument = Reference::new(symbols[startup.argument.section], startup.argument.offset);
        for (position, function) in startup.functions().into_iter().enumerate() {
            let start = (position * stub.len()) as u64;
            let function = skeleton.add_undefined_function(function);
            skeleton.relocate_stub(text, start, argument, function)?;
            skeleton.relocate(
                hooks[position],
                0,
                Reference::new(text_symbol, start),
                POINTER,
            )?;
        }
        skeleton.file.write()
    }

    fn add_section(
        &mut self,
        name: &[u8],
        kind: SectionKind,
        bytes: &[u8],
        alignment: u64,
    ) -> SectionId {
        let section = self.file.add_section(Vec::new(), name.to_vec(), kind);
        self.file.append_section_data(section, bytes, alignment);
        section
    }

    /// Adds the tables and then the payloads.
    fn add_data_sections(&mut self, startup: &Startup) -> Vec<SectionId> {
        let mut sections = Vec::new();
        for table in &startup.tables {
            let kind = SectionKind::ReadOnlyDataWithRel;
            sections.push(self.add_section(table.name.as_bytes(), kind, &table.bytes, ALIGNMENT));
        }
        for payload in &startup.payloads {
            let kind = SectionKind::ReadOnlyData;
            sections.push(self.add_section(&payload.name, kind, &[0], ALIGNMENT));
        }
        sections
    }

    /// Adds the sections through which the C runtime finds an initializer and a finalizer.
    fn add_hook_sections(&mut self) -> [SectionId; 2] {
        if self.platform == Platform::Windows {
            return [
                self.add_pointer(b".CRT$XCA00001"),
                self.add_pointer(b".CRT$XTA00001"),
            ];
        }
        let initializers = self.add_elf_array(b".init_array.1", elf::SHT_INIT_ARRAY);
        let finalizers = self.add_elf_array(b".fini_array.1", elf::SHT_FINI_ARRAY);
        self.add_section(STACK_NOTE, SectionKind::Other, &[], 1);
        [initializers, finalizers]
    }

    /// Adds a section that holds one pointer.
    fn add_pointer(&mut self, name: &[u8]) -> SectionId {
        self.add_section(name, SectionKind::ReadOnlyDataWithRel, &[0; 8], 8)
    }

    fn add_elf_array(&mut self, name: &[u8], sh_type: elf::SectionType) -> SectionId {
        let section = self.add_pointer(name);
        let sh_flags = elf::SHF_ALLOC | elf::SHF_WRITE;
        self.file.section_mut(section).flags = SectionFlags::Elf { sh_type, sh_flags };
        section
    }

    fn add_undefined_function(&mut self, name: &str) -> Reference {
        let symbol = self.file.add_symbol(write::Symbol {
            name: name.into(),
            value: 0,
            size: 0,
            kind: SymbolKind::Text,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Undefined,
            flags: SymbolFlags::None,
        });
        Reference::new(symbol, 0)
    }

    fn relocate(
        &mut self,
        section: SectionId,
        offset: u64,
        target: Reference,
        flags: RelocationFlags,
    ) -> write::Result<()> {
        let relocation = Relocation {
            offset,
            symbol: target.symbol,
            addend: target.addend,
            flags,
        };
        self.file.add_relocation(section, relocation)
    }

    /// Fills in the stub that lies at `start` of `text`.
    fn relocate_stub(
        &mut self,
        text: SectionId,
        start: u64,
        argument: Reference,
        function: Reference,
    ) -> write::Result<()> {
        if self.platform == Platform::LinuxAarch64 {
            self.relocate(
                text,
                start + 4,
                argument,
                of_type(elf::R_AARCH64_ADR_PREL_PG_HI21),
            )?;
            self.relocate(
                text,
                start + 8,
                argument,
                of_type(elf::R_AARCH64_ADD_ABS_LO12_NC),
            )?;
            return self.relocate(text, start + 12, function, of_type(elf::R_AARCH64_JUMP26));
        }

        let in_lea = start + (END_BRANCH.len() + LEA_RDI.len()) as u64;
        let in_jump = in_lea + (DISTANCE.len() + JUMP.len()) as u64;
        self.relocate(text, in_lea, argument.before_distance(), DISTANCE_TO_DATA)?;
        self.relocate(
            text,
            in_jump,
            function.before_distance(),
            DISTANCE_TO_FUNCTION,
        )
    }
}

fn of_type(r_type: elf::RelocationType) -> RelocationFlags {
    RelocationFlags::Elf { r_type }
}
