//! The YAML in the `.ze_info` section of a zebin, and the kernels of the form before it.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_128;

use super::types::{Argument, Kernel, Wanted, threads};
use crate::fields::until_nul;
use crate::host::Object;
use crate::image::intel_gpu;
use crate::limits::Budget;
use crate::{Name, Region, Result};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    kernels: Vec<Described>,
}

/// The writer leaves out a field that has its default value.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Described {
    name: String,
    execution_env: Environment,
    payload_arguments: Vec<Payload>,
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
struct Payload {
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

fn info(section: &Region) -> Result<Info> {
    let text = section.read_all()?;
    // The default budget is below what a few thousand kernels need.
    let budget = serde_saphyr::budget! { max_nodes: text.len(), max_events: 2 * text.len() + 16, max_aliases: 0 };
    serde_saphyr::from_slice_with_options(
        until_nul(&text),
        serde_saphyr::options! { budget: budget },
    )
    .map_err(|error| {
        let cause = Name::from(error.to_string().lines().next().unwrap_or_default());
        section.damaged(0, format!("the section .ze_info is not valid: {cause}"))
    })
}

impl Described {
    fn fill(&self, kernel: &mut Kernel) {
        let buffers = |usage: &str| {
            let used = self
                .per_thread_memory_buffers
                .iter()
                .filter(|buffer| buffer.usage == usage);
            used.fold(0, |sum, buffer| buffer.size.saturating_add(sum))
        };
        let (environment, figures, both) = (
            &self.execution_env,
            &mut kernel.figures,
            buffers("single_space"),
        );
        (figures.registers, figures.shared) = (environment.grf_count, Some(environment.slm_size));
        figures.spills = environment
            .spill_size
            .or((both == 0).then(|| buffers("spill_fill_space")));
        let private = buffers("private_space")
            .saturating_add(both.saturating_sub(figures.spills.unwrap_or(0)));
        figures.stack = Some(environment.private_size.unwrap_or(private));
        figures.max_threads = threads(environment.required_work_group_size.iter().copied());
        // A structure comes in pieces, and a buffer may be passed through a table, with no bytes here.
        let mut extents = BTreeMap::<u64, Option<(u64, u64)>>::new();
        for payload in self
            .payload_arguments
            .iter()
            .filter(|payload| payload.arg_type.starts_with("arg_by"))
        {
            let Some(extent) = payload
                .arg_index
                .map(|index| extents.entry(index).or_default())
            else {
                continue;
            };
            let piece = (payload.size > 0)
                .then_some((payload.offset, payload.offset.saturating_add(payload.size)));
            *extent = extent
                .iter()
                .copied()
                .chain(piece)
                .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        }
        let argument = |extent: Option<(u64, u64)>| {
            extent.map_or(
                Argument {
                    offset: None,
                    size: None,
                },
                |(start, end)| Argument::at(start, end - start),
            )
        };
        kernel.arguments = Some(extents.into_values().map(argument).collect());
    }
}

fn kernel(name: Name, code: &Region, wanted: Wanted, budget: &Budget) -> Result<Kernel> {
    let digest = wanted
        .digests
        .then(|| budget.spend(code.len()).and_then(|()| code.read_all()))
        .transpose()?;
    Ok(Kernel {
        digest: digest.map(|code| xxh3_128(&code)),
        ..Kernel::new(name, Some(code.len()))
    })
}

pub(super) fn zebin_kernels(object: &Object, wanted: Wanted) -> Result<Vec<Kernel>> {
    let info = object
        .find_section(".ze_info")
        .map(|index| info(&object.section_data(index)))
        .transpose()?;
    let described = info.iter().flat_map(|info| &info.kernels);
    let mut described: HashMap<&[u8], &Described> = described
        .map(|kernel| (kernel.name.as_bytes(), kernel))
        .collect();
    let (mut kernels, budget) = (Vec::new(), Budget::for_size(object.data.len()));
    for (index, name) in intel_gpu::zebin_code(object) {
        let mut kernel = kernel(name, &object.section_data(index), wanted, &budget)?;
        described
            .remove(&*kernel.name)
            .inspect(|described| described.fill(&mut kernel));
        kernels.push(kernel);
    }
    Ok(kernels)
}

pub(super) fn legacy_kernels(object: &Object, wanted: Wanted) -> Result<Vec<Kernel>> {
    let budget = Budget::for_size(object.data.len());
    intel_gpu::legacy_records(object)?
        .into_iter()
        .map(|(name, record)| kernel(name, &record, wanted, &budget))
        .collect()
}
