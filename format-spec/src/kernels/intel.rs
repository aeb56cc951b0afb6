//! The YAML in the `.ze_info` section of a zebin, and the kernels of the form before it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_128;

use super::types::{Argument, Figures, Kernel, Wanted, threads};
use super::yaml;
use crate::host::Object;
use crate::image::intel_gpu::{self, KernelCode};
use crate::limits::Budget;
use crate::{Region, Result};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    kernels: Vec<Description>,
}

/// What `.ze_info` says about one kernel. The writer leaves out a field that has its default value.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Description {
    name: String,
    execution_env: Environment,
    payload_arguments: Vec<PayloadArgument>,
    per_thread_memory_buffers: Vec<Buffer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Environment {
    grf_count: Option<u64>,
    slm_size: u64,
    private_size: Option<u64>,
    spill_size: Option<u64>,
    required_work_group_size: Vec<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PayloadArgument {
    arg_type: String,
    arg_index: Option<u64>,
    offset: u64,
    size: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Buffer {
    usage: String,
    size: u64,
}

impl Info {
    fn read(section: &Region) -> Result<Self> {
        yaml::parse(&section.read_all()?).map_err(|cause| {
            section.damaged(0, format!("the section .ze_info is not valid: {cause}"))
        })
    }
}

impl Description {
    /// Returns the size of the buffers that each thread has for one use.
    fn buffer_size(&self, usage: &str) -> u64 {
        let mut total: u64 = 0;
        for buffer in &self.per_thread_memory_buffers {
            if buffer.usage == usage {
                total = total.saturating_add(buffer.size);
            }
        }
        total
    }

    fn fill_figures(&self, figures: &mut Figures) {
        let environment = &self.execution_env;
        figures.registers = environment.grf_count;
        figures.shared = Some(environment.slm_size);
        figures.max_threads = threads(environment.required_work_group_size.iter().copied());

        // Where spills and private memory share one buffer, only the environment can tell them apart.
        let shared_buffer = self.buffer_size("single_space");
        figures.spills = environment.spill_size;
        if figures.spills.is_none() && shared_buffer == 0 {
            figures.spills = Some(self.buffer_size("spill_fill_space"));
        }
        let beside_spills = shared_buffer.saturating_sub(figures.spills.unwrap_or(0));
        let private = self
            .buffer_size("private_space")
            .saturating_add(beside_spills);
        figures.stack = Some(environment.private_size.unwrap_or(private));
    }

    /// A structure comes in pieces, and a buffer may be passed through a table, with no bytes here.
    fn arguments(&self) -> Vec<Argument> {
        let mut extents: BTreeMap<u64, Option<Range<u64>>> = BTreeMap::new();
        for piece in &self.payload_arguments {
            let Some(index) = piece.arg_index else {
                continue;
            };
            if !piece.arg_type.starts_with("arg_by") {
                continue;
            }
            let extent = extents.entry(index).or_default();
            if piece.size > 0 {
                let end = piece.offset.saturating_add(piece.size);
                let extent = extent.get_or_insert(piece.offset..end);
                extent.start = extent.start.min(piece.offset);
                extent.end = extent.end.max(end);
            }
        }

        let mut arguments = Vec::new();
        for extent in extents.into_values() {
            arguments.push(match extent {
                Some(extent) => Argument::at(extent.start, extent.end - extent.start),
                None => Argument {
                    offset: None,
                    size: None,
                },
            });
        }
        arguments
    }
}

/// Returns kernels that have their sizes and, if wanted, their digests.
fn kernels_of(object: &Object, all_code: Vec<KernelCode>, wanted: Wanted) -> Result<Vec<Kernel>> {
    let budget = Budget::for_size(object.data.len());
    let mut kernels = Vec::new();
    for code in all_code {
        let mut kernel = Kernel::new(code.name, Some(code.data.len()));
        if wanted.digests {
            budget.spend(code.data.len())?;
            kernel.digest = Some(xxh3_128(&code.data.read_all()?));
        }
        kernels.push(kernel);
    }
    Ok(kernels)
}

/// Returns the kernels of a zebin, with what `.ze_info` says about them.
pub(super) fn zebin_kernels(object: &Object, wanted: Wanted) -> Result<Vec<Kernel>> {
    let info = match object.find_section_data(".ze_info") {
        Some(section) => Info::read(&section)?,
        None => Info::default(),
    };
    let mut described: HashMap<&[u8], &Description> = info
        .kernels
        .iter()
        .map(|description| (description.name.as_bytes(), description))
        .collect();

    let mut kernels = kernels_of(object, intel_gpu::zebin_code(object), wanted)?;
    for kernel in &mut kernels {
        if let Some(description) = described.remove(kernel.name.as_bytes()) {
            description.fill_figures(&mut kernel.figures);
            kernel.arguments = Some(description.arguments());
        }
    }
    Ok(kernels)
}

/// Returns the kernels of an image in the form before zebin, whose figures are not read.
pub(super) fn legacy_kernels(object: &Object, wanted: Wanted) -> Result<Vec<Kernel>> {
    kernels_of(object, intel_gpu::legacy_code(object)?, wanted)
}
