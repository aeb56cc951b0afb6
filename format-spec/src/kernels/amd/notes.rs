//! The notes of an AMD code object.

use std::fmt::Display;

use object::read::elf::NoteIterator;
use object::{Endianness, elf};

use crate::host::Object;
use crate::limits::Budget;
use crate::{Error, Name, Region, Result};

const NOTE_ALIGNMENT: u64 = 4;

/// A section of notes, in memory.
pub(super) struct NoteSection {
    origin: Region,
    bytes: Vec<u8>,
}

impl NoteSection {
    /// Reads the sections that hold notes.
    pub fn load_all(object: &Object, budget: &Budget) -> Result<Vec<Self>> {
        let Some(header) = object.elf() else {
            return Ok(Vec::new());
        };
        let mut sections = Vec::new();
        for (index, section) in header.sections.iter().enumerate() {
            if section.sh_type == elf::SHT_NOTE {
                let origin = object.section_data(index);
                budget.spend(origin.len())?;
                let bytes = origin.read_all()?;
                sections.push(Self { origin, bytes });
            }
        }
        Ok(sections)
    }

    /// Returns the error for a note in it that cannot be read.
    pub fn invalid(&self, cause: impl Display) -> Error {
        let cause = Name::from(cause.to_string());
        self.origin
            .damaged(0, format!("the kernels' note is not valid: {cause}"))
    }

    /// Returns the contents of each note that has this owner and type.
    pub fn notes(&self, owner: &[u8], note_type: u32) -> Result<Vec<&[u8]>> {
        let endian = Endianness::Little;
        let notes = NoteIterator::<elf::FileHeader64<_>>::new(endian, NOTE_ALIGNMENT, &self.bytes);
        let mut contents = Vec::new();
        for note in notes.map_err(|error| self.invalid(error))? {
            let note = note.map_err(|error| self.invalid(error))?;
            if note.name() == owner && note.n_type(endian).0 == note_type {
                contents.push(note.desc());
            }
        }
        Ok(contents)
    }
}
