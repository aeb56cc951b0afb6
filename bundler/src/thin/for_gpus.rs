//! `--for`: what the named GPUs do not need, and the proof that they do not.

use std::collections::HashSet;

use fatbundle_format::container::cuda::EntryHeader;
use fatbundle_format::target::Gpu;
use fatbundle_format::{Image, Kind, Location, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::gpus::{Answer, Support};
use fatbundle_unbundler::tree::Node;

use super::options::Thin;

/// What the names of NVIDIA's run-time linkers hold: those of their libraries, and of their functions.
const LINKERS: [&str; 3] = ["nvJitLink", "cuLinkAdd", "nvvmAddModule"];

/// For each GPU; `None` where the file has no code for its vendor.
pub(super) type Answers = Vec<Option<Answer>>;

pub(super) fn answers(support: &Support, gpus: &[Gpu]) -> Answers {
    gpus.iter()
        .map(|gpu| Some(support.verdict(gpu)?.answer()))
        .collect()
}

#[derive(Default)]
pub(super) struct ForGpus {
    pub answers: Answers,
    pub unneeded: HashSet<Location>,
}

impl ForGpus {
    pub fn of(options: &Thin, inventory: &Inventory) -> Result<Self> {
        if options.gpus.is_empty() || inventory.entries().next().is_none() {
            return Ok(Self::default());
        }
        let support = Support::of(inventory)?;
        Ok(Self {
            answers: answers(&support, &options.gpus),
            unneeded: unneeded(options, inventory, &support)?,
        })
    }

    /// The positions of the GPUs for whose vendors the file has code, each with whether any of that may run there.
    pub fn may_run(&self) -> impl Iterator<Item = (usize, bool)> {
        self.answers
            .iter()
            .enumerate()
            .filter_map(|(position, answer)| Some((position, (*answer)? != Answer::No)))
    }
}

fn unneeded(options: &Thin, inventory: &Inventory, support: &Support) -> Result<HashSet<Location>> {
    let mut unneeded: HashSet<_> = support
        .unneeded(&options.gpus, options.keep_portable)
        .into_iter()
        .collect();
    let is_input = |image: &Image| options.gpus.iter().any(|gpu| is_linker_input(image, gpu));
    for unit in inventory
        .units()
        .into_iter()
        .filter(|unit| unit.images().any(is_input))
    {
        if links_at_run_time(unit)? {
            for (c, container) in unit.containers.iter().enumerate() {
                let inputs = container
                    .images
                    .iter()
                    .enumerate()
                    .filter(|(_, image)| is_input(image));
                inputs.for_each(|(i, _)| _ = unneeded.remove(&unit.location.at(&[c, i])));
            }
        }
    }
    Ok(unneeded)
}

fn kind(image: &Image) -> Option<Kind> {
    EntryHeader::of(image).map(|entry| entry.kind())
}

/// A linker may prefer PTX to the cubin that the driver would load.
fn is_linker_input(image: &Image, gpu: &Gpu) -> bool {
    let (Some(Kind::Ptx), Some(Gpu::Nvidia(code)), Gpu::Nvidia(gpu)) =
        (kind(image), &image.target.gpu, gpu)
    else {
        return false;
    };
    code.version == gpu.version || (code.version < gpu.version && code.suffix != Some('a'))
}

/// LTO IR in a linked file has no other use, and gives away a linker that is loaded by name.
fn links_at_run_time(unit: &Node) -> Result<bool> {
    let Some(object) = unit.object()?.filter(|object| object.is_linked()) else {
        return Ok(false);
    };
    if unit
        .images()
        .any(|image| kind(image) == Some(Kind::CudaLto))
    {
        return Ok(true);
    }
    let imports = object.imports()?;
    Ok(imports
        .libraries
        .iter()
        .chain(&imports.symbols)
        .any(|name| LINKERS.iter().any(|linker| name.contains(linker))))
}
