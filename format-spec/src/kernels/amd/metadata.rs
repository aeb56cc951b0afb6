//! The MessagePack note of an AMD code object, from version 3 on.

use std::collections::HashMap;

use serde::Deserialize;

use super::notes::NoteSection;
use crate::Result;
use crate::kernels::types::{Argument, Kernel};

const NT_AMDGPU_METADATA: u32 = 32;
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

/// Returns the description of each kernel, by the name of its descriptor.
pub(super) fn by_descriptor(notes: &[NoteSection]) -> Result<HashMap<&[u8], Description<'_>>> {
    let mut described = HashMap::new();
    for section in notes {
        for bytes in section.notes(b"AMDGPU", NT_AMDGPU_METADATA)? {
            let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
            decoder.set_max_depth(DEEPEST_NESTING);
            let metadata = Metadata::deserialize(&mut decoder).map_err(|it| section.invalid(it))?;
            for description in metadata.kernels {
                described.insert(description.descriptor.as_bytes(), description);
            }
        }
    }
    Ok(described)
}
