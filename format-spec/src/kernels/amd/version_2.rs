//! What a code object up to version 2 says about a kernel: a header before its code, and YAML.

use std::collections::HashMap;

use serde::Deserialize;
use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32, U64};

use super::notes::NoteSection;
use crate::Result;
use crate::kernels::types::{Argument, Figures, Kernel};
use crate::kernels::yaml;

const NT_AMD_HSA_METADATA: u32 = 10;
/// The size of all of `amd_kernel_code_t`.
const HEADER_SIZE: u64 = 256;

/// The start of `amd_kernel_code_t`.
#[derive(FromBytes)]
#[repr(C)]
pub(super) struct KernelCodeHeader {
    _versions: [U32; 4],
    kernel_code_entry_byte_offset: U64,
    _prefetch_and_scratch: [U64; 3],
    _resources_and_properties: [U32; 3],
    workitem_private_segment_byte_size: U32,
    workgroup_group_segment_byte_size: U32,
    _gds_kernarg_and_barriers: [U32; 4],
    wavefront_sgpr_count: U16,
    workitem_vgpr_count: U16,
}

impl KernelCodeHeader {
    /// Returns the distance from the header's start to the first instruction.
    pub fn code_offset(&self) -> u64 {
        self.kernel_code_entry_byte_offset.get().max(HEADER_SIZE)
    }

    /// Gives `figures` the registers and the memory that the kernel is started with.
    pub fn fill(&self, figures: &mut Figures) {
        figures.registers = Some(self.workitem_vgpr_count.get().into());
        figures.scalar_registers = Some(self.wavefront_sgpr_count.get().into());
        figures.shared = Some(self.workgroup_group_segment_byte_size.into());
        figures.stack = Some(self.workitem_private_segment_byte_size.into());
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct YamlMetadata {
    kernels: Vec<YamlKernel>,
}

/// What the YAML says about one kernel. The writer leaves out a field that has its default value.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct YamlKernel {
    name: String,
    args: Vec<YamlArgument>,
    code_props: Option<CodeProperties>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct YamlArgument {
    size: u64,
    align: u64,
    value_kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodeProperties {
    #[serde(rename = "MaxFlatWorkGroupSize")]
    max_threads: Option<u64>,
    #[serde(rename = "NumSpilledSGPRs")]
    scalar_spills: u64,
    #[serde(rename = "NumSpilledVGPRs")]
    vector_spills: u64,
}

impl YamlKernel {
    /// Gives `kernel` the figures that its header lacks, and the arguments that its source declares.
    pub fn fill(&self, kernel: &mut Kernel) {
        if let Some(code) = &self.code_props {
            kernel.figures.max_threads = code.max_threads;
            kernel.figures.spills = Some(code.scalar_spills.saturating_add(code.vector_spills));
        }
        kernel.arguments = self.arguments();
    }

    /// Each follows the last at its own alignment.
    fn arguments(&self) -> Option<Vec<Argument>> {
        let mut arguments = Vec::new();
        let mut end: u64 = 0;
        for argument in &self.args {
            let offset = end.checked_next_multiple_of(argument.align)?;
            end = offset.checked_add(argument.size)?;
            if !argument.value_kind.starts_with("Hidden") {
                arguments.push(Argument::at(offset, argument.size));
            }
        }
        Some(arguments)
    }
}

/// Returns the description of each kernel, by its name.
pub(super) fn by_name(notes: &[NoteSection]) -> Result<HashMap<Vec<u8>, YamlKernel>> {
    let mut described = HashMap::new();
    for section in notes {
        for text in section.notes(b"AMD", NT_AMD_HSA_METADATA)? {
            let metadata: YamlMetadata = yaml::parse(text).map_err(|it| section.invalid(it))?;
            for kernel in metadata.kernels {
                described.insert(kernel.name.clone().into_bytes(), kernel);
            }
        }
    }
    Ok(described)
}
