//! The pointers that tie embedded tables and code to an ELF file.
//!
//! The code takes over a slot in each of the arrays of initializers and finalizers. Longer arrays would not do: before
//! glibc 2.34, a program walks its own by addresses that were linked in.

use object::elf::*;
use object::write::elf::Rel;

use super::hooks::{self, Slot};
use crate::Result;
use crate::fields::Fields;
use crate::host::Object;
use crate::host::elf::Header;
use crate::host::elf::tables::{Dynamic, relocations};
use crate::host::refusal::unusual;
use crate::host::splice::Patches;
use crate::host::startup::tables::Startup;

const WORD: u64 = 8;

/// Where the new parts lie.
#[derive(Default)]
pub(super) struct Places {
    /// The addresses of the tables and then of the payloads.
    pub sections: Vec<u64>,
    /// The address of the slots that the code goes through.
    pub slots: u64,
    /// The address of the code.
    pub code: u64,
    /// The address of the new table of relocations.
    pub relocations: u64,
    /// The index of the first of the two functions among the dynamic symbols.
    pub first_symbol: u32,
}

/// A word of the file, and the address that it holds.
#[derive(Clone, Copy)]
pub(super) struct Word {
    /// Where it lies.
    pub address: u64,
    /// What it holds.
    pub value: u64,
}

/// What the new file's pointers are set by.
pub(super) struct NewPointers {
    /// All of its RELA relocations, the old ones included.
    pub relocations: Vec<Rel>,
    /// The words to store outside the tables.
    words: Vec<Word>,
    /// The type of relocation that adds the base address. A program at a fixed address needs none.
    relative: Option<RelocationType>,
    /// The type of relocation that gives a word the address of a symbol.
    import: RelocationType,
}

impl NewPointers {
    /// Works them out for `object`, which is the file before it grew.
    pub fn new(
        startup: &Startup,
        object: &Object,
        header: &Header,
        places: &Places,
    ) -> Result<Self> {
        let dynamic = Dynamic::read(object, header)?;
        let mut pointers = Self::unchanged(object, header, &dynamic)?;

        // Finalizers run from last to first.
        let initializer = first_of_array(object, &dynamic, DT_INIT_ARRAY, DT_INIT_ARRAYSZ)?;
        let finalizer = first_of_array(object, &dynamic, DT_FINI_ARRAY, DT_FINI_ARRAYSZ)?;
        pointers.take_over(
            initializer,
            Slot::OldInitializer.address(places.slots),
            places.code,
        );
        pointers.take_over(
            finalizer,
            Slot::OldFinalizer.address(places.slots),
            places.code + hooks::FINALIZER,
        );

        let argument_slot = Slot::Argument.address(places.slots);
        let argument = startup.argument.resolve(&places.sections);
        pointers.point(argument_slot, argument);
        for (table, address) in startup.tables.iter().zip(&places.sections) {
            for pointer in &table.pointers {
                pointers.relocate(
                    address + pointer.offset,
                    pointer.target.resolve(&places.sections),
                );
            }
        }

        pointers.import(Slot::OnLoad.address(places.slots), places.first_symbol);
        pointers.import(
            Slot::OnUnload.address(places.slots),
            places.first_symbol + 1,
        );
        Ok(pointers)
    }

    /// Starts with the relocations that `object` has.
    pub fn unchanged(object: &Object, header: &Header, dynamic: &Dynamic) -> Result<Self> {
        let (relative, import) = match header.machine {
            EM_AARCH64 => (R_AARCH64_RELATIVE, R_AARCH64_GLOB_DAT),
            _ => (R_X86_64_RELATIVE, R_X86_64_GLOB_DAT),
        };
        let old = dynamic.table(object, DT_RELA, DT_RELASZ).read_all()?;
        Ok(Self {
            relocations: relocations(header.encoder, &old, true),
            words: Vec::new(),
            relative: (header.file_type != ET_EXEC).then_some(relative),
            import,
        })
    }

    /// Makes the word at `address` hold the address of the dynamic symbol with this index.
    pub fn import(&mut self, address: u64, symbol: u32) {
        self.relocations.push(Rel {
            r_offset: address,
            r_sym: symbol,
            r_type: self.import,
            r_addend: 0,
        });
    }

    /// Makes the new word at `address` point at `target` in the same file.
    pub fn point(&mut self, address: u64, target: u64) {
        self.store(address, target);
        self.relocate(address, target);
    }

    /// Returns the patches that write all this into the grown `file`, whose relocations lie at `table`.
    pub fn patches(&self, file: &Object, header: &Header, table: u64) -> Result<Patches> {
        let mut relocations = Vec::new();
        for entry in &self.relocations {
            header.encoder.relocation(&mut relocations, true, entry);
        }

        let mut patches = Patches::default();
        patches.put(file.offset_of(table)?, relocations);
        for word in &self.words {
            let bytes = word.value.to_le_bytes().to_vec();
            patches.put(file.offset_of(word.address)?, bytes);
        }
        Ok(patches)
    }

    fn store(&mut self, address: u64, value: u64) {
        self.words.push(Word { address, value });
    }

    fn relocate(&mut self, address: u64, value: u64) {
        if let Some(r_type) = self.relative {
            self.relocations.push(Rel {
                r_offset: address,
                r_sym: 0,
                r_type,
                r_addend: value as i64,
            });
        }
    }

    /// Points the word `old` at `hook`, and the word at `keeper` at what `old` pointed at.
    pub fn take_over(&mut self, old: Word, keeper: u64, hook: u64) {
        self.store(old.address, hook);
        self.store(keeper, old.value);

        let relocation = self
            .relocations
            .iter_mut()
            .find(|entry| entry.r_offset == old.address);
        match relocation {
            Some(entry) => {
                entry.r_offset = keeper;
                self.relocate(old.address, hook);
            }
            // RELR, if anything, adds the base to what the word stores.
            None => self.relocate(keeper, old.value),
        }
    }
}

/// Returns the first word of the array whose address and size the two tags give.
pub(super) fn first_of_array(
    object: &Object,
    dynamic: &Dynamic,
    array: DynamicTag,
    size: DynamicTag,
) -> Result<Word> {
    let bytes = dynamic.table(object, array, size).head(WORD)?;
    match dynamic.get(array) {
        Some(address) if bytes.len() as u64 == WORD => Ok(Word {
            address,
            value: bytes.u64_at(0),
        }),
        _ => Err(unusual("it has no initializers and finalizers to go with")),
    }
}
