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
    pub words: Vec<Word>,
    /// The type of relocation that adds the base address. A program at a fixed address needs none.
    relative: Option<RelocationType>,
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
        let (relative, import) = match header.machine {
            EM_AARCH64 => (R_AARCH64_RELATIVE, R_AARCH64_GLOB_DAT),
            _ => (R_X86_64_RELATIVE, R_X86_64_GLOB_DAT),
        };
        let old = dynamic.table(object, DT_RELA, DT_RELASZ).read_all()?;
        let mut pointers = Self {
            relocations: relocations(header.encoder, &old, true),
            words: Vec::new(),
            relative: (header.file_type != ET_EXEC).then_some(relative),
        };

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
        pointers.store(argument_slot, argument);
        pointers.relocate(argument_slot, argument);
        for (table, address) in startup.tables.iter().zip(&places.sections) {
            for pointer in &table.pointers {
                pointers.relocate(
                    address + pointer.offset,
                    pointer.target.resolve(&places.sections),
                );
            }
        }

        for (r_sym, slot) in (places.first_symbol..).zip([Slot::OnLoad, Slot::OnUnload]) {
            pointers.relocations.push(Rel {
                r_offset: slot.address(places.slots),
                r_sym,
                r_type: import,
                r_addend: 0,
            });
        }
        Ok(pointers)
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
    fn take_over(&mut self, old: Word, keeper: u64, hook: u64) {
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
fn first_of_array(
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
