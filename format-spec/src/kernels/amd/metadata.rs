//! The MessagePack note of an AMD code object.

use std::collections::HashMap;
use std::fmt::Display;

use object::read::elf::NoteIterator;
use object::{Endianness, elf};
use serde::Deserialize;

use crate::host::Object;
use crate::kernels::types::{Argument, Kernel};
use crate::limits::Budget;
use crate::{Error, Name, Region, Result};

const NT_AMDGPU_METADATA: elf::NoteType = elf::NoteType(32);
const NOTE_ALIGNMENT: u64 = 4;
/// The real metadata is nested far less deeply than this.
const DEEPEST_NESTING: usize = 16;

#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(rename = "amdhsa.kernels", default, borrow)]
    kernels: Vec<Description<'a>>,
}

/// What the metadata says about one kernel.
#[derive(Deserialize)]
pub(super) struct Description<'a> {
    #[serde(rename = ".symbol")]
    descriptor: &'a str,
    #[serde(rename = ".vgpr_count")]
    vector_registers: Option<u64>,
    #[serde(rename = ".sgpr_count")]
    scalar_registers: Option<u64>,
    #[serde(rename = ".vgpr_spill_count")]
    vector_spills: Option<u64>,
    #[serde(rename = ".sgpr_spill_count")]
    scalar_spills: Option<u64>,
    #[serde(rename = ".group_segment_fixed_size")]
    shared: Option<u64>,
    #[serde(rename = ".private_segment_fixed_size")]
    stack: Option<u64>,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_threads: Option<u64>,
    #[serde(rename = ".args", default, borrow)]
    parameters: Vec<Parameter<'a>>,
}

#[derive(Deserialize)]
struct Parameter<'a> {
    #[serde(rename = ".offset")]
    offset: Option<u64>,
    #[serde(rename = ".size")]
    size: Option<u64>,
    #[serde(rename = ".value_kind", default)]
    kind: &'a str,
}

impl Description<'_> {
    /// Gives `kernel` its figures, and the arguments that its source declares.
    pub fn fill(&self, kernel: &mut Kernel) {
        let figures = &mut kernel.figures;
        figures.registers = self.vector_registers;
        figures.scalar_registers = self.scalar_registers;
        figures.shared = self.shared;
        figures.stack = self.stack;
        figures.max_threads = self.max_threads;
        figures.spills = match (self.vector_spills, self.scalar_spills) {
            (Some(vector), Some(scalar)) => Some(vector.saturating_add(scalar)),
            (vector, scalar) => vector.or(scalar),
        };

        let mut arguments = Vec::new();
        for &Parameter { offset, size, kind } in &self.parameters {
            if !kind.starts_with("hidden_") {
                arguments.push(Argument { offset, size });
            }
        }
        kernel.arguments = Some(arguments);
    }
}

/// A section of notes, in memory.
pub(super) struct NoteSection {
    origin: Region,
    bytes: Vec<u8>,
}

impl NoteSection {
    fn invalid(&self, cause: impl Display) -> Error {
        let cause = Name::from(cause.to_string());
        self.origin
            .damaged(0, format!("the kernels' note is not valid: {cause}"))
    }

    fn descriptions(&self) -> Result<Vec<Description<'_>>> {
        let endian = Endianness::Little;
        let notes = NoteIterator::<elf::FileHeader64<_>>::new(endian, NOTE_ALIGNMENT, &self.bytes);
        let mut descriptions = Vec::new();
        for note in notes.map_err(|error| self.invalid(error))? {
            let note = note.map_err(|error| self.invalid(error))?;
            if note.name() != b"AMDGPU" || note.n_type(endian) != NT_AMDGPU_METADATA {
                continue;
            }
            let mut decoder = rmp_serde::Deserializer::from_read_ref(note.desc());
            decoder.set_max_depth(DEEPEST_NESTING);
            let metadata =
                Metadata::deserialize(&mut decoder).map_err(|error| self.invalid(error))?;
            descriptions.extend(metadata.kernels);
        }
        Ok(descriptions)
    }
}

/// Reads the sections that hold notes.
pub(super) fn load_notes(object: &Object, budget: &Budget) -> Result<Vec<NoteSection>> {
    let Some(header) = object.elf() else {
        return Ok(Vec::new());
    };
    let mut sections = Vec::new();
    for (index, section) in header.sections.iter().enumerate() {
        if section.sh_type == elf::SHT_NOTE {
            let origin = object.section_data(index);
            budget.spend(origin.len())?;
            let bytes = origin.read_all()?;
            sections.push(NoteSection { origin, bytes });
        }
    }
    Ok(sections)
}

/// Returns the description of each kernel, by the name of its descriptor.
pub(super) fn by_descriptor(notes: &[NoteSection]) -> Result<HashMap<&[u8], Description<'_>>> {
    let mut described = HashMap::new();
    for section in notes {
        for description in section.descriptions()? {
            described.insert(description.descriptor.as_bytes(), description);
        }
    }
    Ok(described)
}
