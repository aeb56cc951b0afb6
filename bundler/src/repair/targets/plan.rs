//! Finds the modules that can get a cubin for a GPU, and the code to make it from.

use fatbundle_format::container::{Container, Format, cuda};
use fatbundle_format::gpu::{Gpu, Nvidia};
use fatbundle_format::{Image, Kind, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::model::{Leaf, Module, Unit};
use fatbundle_unbundler::runtime::{self, Choice, Role};
use fatbundle_unbundler::wording::count;

use super::task::{Purpose, Task};

/// What becomes of the modules of a file on one GPU.
pub(super) struct Plan<'a> {
    /// The GPU.
    pub gpu: Nvidia,
    /// One for each module that may get a cubin.
    pub tasks: Vec<Task<'a>>,
    /// Whether some module runs on the GPU as it is.
    pub runs_already: bool,
    /// How many modules have machine code for it.
    pub native: usize,
    /// How many have no PTX that suits it.
    pub without_ptx: usize,
    /// How many use what only another GPU has.
    pub for_other_gpu: usize,
    hidden: usize,
    undecided_links: usize,
}

impl<'a> Plan<'a> {
    /// Looks at each fatbin of `file`.
    pub fn of(file: &'a Inventory, gpu: Nvidia) -> Result<Self> {
        let mut plan = Self {
            gpu,
            tasks: Vec::new(),
            runs_already: false,
            native: 0,
            without_ptx: 0,
            for_other_gpu: 0,
            hidden: 0,
            undecided_links: 0,
        };
        for unit in file.units() {
            let modules = fatbins(unit);
            for &module in &modules {
                // In a linked file, relocatable modules only feed their link. In a library, the
                // link is made anew from them.
                let is_passed_by = if unit.is_linked() {
                    is_relocatable(module.container())
                } else {
                    module.is_device_link()
                };
                if !is_passed_by {
                    plan.add(module, &modules)?;
                }
            }
        }
        Ok(plan)
    }

    /// `all` are the fatbins of the same unit.
    fn add(&mut self, module: Module<'a>, all: &[Module<'a>]) -> Result<()> {
        let home = module.container();
        let choice = choose(module, self.gpu)?;
        self.runs_already |= choice.is_some();
        match choice {
            Some(image) if !is_ptx(image)? => self.native += 1,
            Some(_) if home.hidden => self.hidden += 1,
            Some(ptx) if module.is_device_link() => {
                self.push(module, vec![ptx], Purpose::DeviceLink)
            }
            Some(ptx) if is_relocatable(home) => self.push(module, vec![ptx], Purpose::Relocatable),
            Some(ptx) => self.push(module, vec![ptx], Purpose::Whole),
            None if module.is_device_link() => self.add_device_link(module, all)?,
            None => self.add_specific(module)?,
        }
        Ok(())
    }

    fn add_device_link(&mut self, link: Module<'a>, all: &[Module<'a>]) -> Result<()> {
        if all.iter().filter(|module| module.is_device_link()).count() > 1 {
            self.undecided_links += 1;
            return Ok(());
        }
        let mut sources = Vec::new();
        for &module in all {
            if is_relocatable(module.container()) && module.has_wrapper() {
                sources.push(choose(module, self.gpu)?);
            }
        }
        match sources.into_iter().collect::<Option<Vec<_>>>() {
            Some(sources) if !sources.is_empty() => {
                self.runs_already = true;
                self.push(link, sources, Purpose::DeviceLink);
            }
            _ => self.without_ptx += 1,
        }
        Ok(())
    }

    /// PTX that is marked for one earlier GPU, as `sm_90a` is, may use nothing that only that has.
    fn add_specific(&mut self, module: Module<'a>) -> Result<()> {
        let leaves = leaves_of(module)?;
        let mut best: Option<(Nvidia, &Leaf)> = None;
        for &leaf in leaves.iter().filter(|leaf| leaf.kind == Some(Kind::Ptx)) {
            if let Some(&Gpu::Nvidia(own)) = leaf.ptx_target()
                && own.suffix.is_some()
                && own.version <= self.gpu.version
                && best.is_none_or(|(so_far, _)| own.version > so_far.version)
            {
                best = Some((own, leaf));
            }
        }

        let home = module.container();
        match best {
            Some(_) if home.hidden => self.hidden += 1,
            Some((marked, ptx)) if !is_relocatable(home) => {
                self.push(module, vec![&ptx.image], Purpose::Unmarked(marked));
            }
            _ if leaves.iter().all(|leaf| is_specific(leaf)) => self.for_other_gpu += 1,
            _ => self.without_ptx += 1,
        }
        Ok(())
    }

    fn push(&mut self, module: Module<'a>, sources: Vec<&'a Image>, purpose: Purpose) {
        self.tasks.push(Task {
            location: module.unit.location.at(&[module.container_position()]),
            home: module.container(),
            gpu: self.gpu,
            sources,
            purpose,
        });
    }

    /// Returns a sentence for each reason why modules get no cubin.
    pub fn omissions(&self) -> Vec<String> {
        let reasons = [
            (self.without_ptx, "no PTX there suits that GPU"),
            (self.for_other_gpu, "the code there needs another GPU"),
            (
                self.hidden,
                "a fatbin among the host's own data cannot grow",
            ),
            (
                self.undecided_links,
                "the file has several device links, and does not show what went into which",
            ),
        ];
        let gpu = Gpu::Nvidia(self.gpu);
        let mut omissions = Vec::new();
        for (number, reason) in reasons {
            if number > 0 {
                let modules = count(number, "module");
                omissions.push(format!("no {gpu} is added to {modules}: {reason}"));
            }
        }
        omissions
    }
}

fn fatbins(unit: &Unit) -> Vec<Module<'_>> {
    let mut modules: Vec<Module> = unit.modules().collect();
    modules.retain(|it| it.container().format == Format::CUDA_FATBIN && !it.is_empty());
    modules
}

fn is_relocatable(container: &Container) -> bool {
    let section = container.section.as_ref();
    section.is_some_and(|name| *name == cuda::RELOCATABLE_SECTION)
}

fn is_ptx(image: &Image) -> Result<bool> {
    match cuda::EntryHeader::of(image) {
        Some(header) => Ok(header.kind() == Kind::Ptx),
        None => Ok(image.kind()? == Kind::Ptx),
    }
}

fn is_specific(leaf: &Leaf) -> bool {
    matches!(leaf.gpu, Some(Gpu::Nvidia(gpu)) if gpu.suffix.is_some())
}

fn leaves_of(module: Module<'_>) -> Result<Vec<&Leaf>> {
    let mut leaves = Vec::new();
    for entry in module.entries() {
        leaves.extend(entry.leaves()?);
    }
    Ok(leaves)
}

/// Returns the image that the driver loads from `module`.
fn choose(module: Module<'_>, gpu: Nvidia) -> Result<Option<&Image>> {
    let rules = runtime::rules_for(&Gpu::Nvidia(gpu));
    match rules.choose(&leaves_of(module)?, Role::Registered) {
        Choice::Native(leaf) | Choice::Jit(leaf) => Ok(Some(&leaf.image)),
        _ => Ok(None),
    }
}
