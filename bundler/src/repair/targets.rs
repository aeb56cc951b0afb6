//! `--add-target`: compiles each CUDA module's own PTX ahead of time, as the driver would when it meets that GPU.

use fatbundle_unbundler::gpus::GpuList;
use std::collections::BTreeSet;

use crate::finish::cuda::assembly::{self, ASSEMBLER, LINKER};
use fatbundle_format::container::{Container, Format, cuda};
use fatbundle_format::gpu::{Gpu, Nvidia, Target};
use fatbundle_format::{Error, Image, Location, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::model::{Inventory, Module, Unit};
use fatbundle_unbundler::runtime::cuda::gpus::NvidiaGpu;
use fatbundle_unbundler::runtime::{Choice, GpuRules, Role};
use fatbundle_unbundler::wording::count;

use super::compiler;
use super::job::Job;
use super::workpiece::apply;
use crate::edit::{Change, Changes};
use crate::program::Program;

/// One cubin to make.
struct Task<'a> {
    location: Location,
    home: &'a Container,
    gpu: Nvidia,
    /// One image of PTX; for a device link, PTX or a cubin from each module that went into it.
    sources: Vec<&'a Image>,
    is_device_link: bool,
}

/// What becomes of the modules of a file on one GPU.
#[derive(Default)]
struct Tally {
    native: usize,
    without_ptx: usize,
    hidden: usize,
    undecided_links: usize,
}

pub(super) fn parse(context: &Context, names: &[String]) -> Result<Vec<Nvidia>> {
    let nvidia = |gpu| match gpu {
        Gpu::Nvidia(gpu) => Ok(gpu),
        other => Err(Error::refused(format!(
            "only NVIDIA's PTX can be compiled here, so {other} cannot be added"
        ))
        .hint("build for it again, or take its images from such a build with --from")),
    };
    GpuList::parse(context, names)?
        .gpus
        .into_iter()
        .map(nvidia)
        .collect()
}

fn is_relocatable(container: &Container) -> bool {
    container
        .section
        .as_ref()
        .is_some_and(|name| *name == cuda::RELOCATABLE_SECTION)
}

/// Returns the image that the driver loads, and whether it must compile that.
fn chosen(module: Module<'_>, gpu: Nvidia) -> Result<Option<(&Image, bool)>> {
    let mut leaves = Vec::new();
    for entry in module.entries() {
        leaves.extend(entry.leaves()?);
    }
    let rules = NvidiaGpu(gpu);
    Ok(match rules.choose(&leaves, Role::Registered) {
        Choice::Native(leaf) => Some((&leaf.image, false)),
        Choice::Jit(leaf) => Some((&leaf.image, true)),
        _ => None,
    })
}

fn plan<'a>(
    unit: &'a Unit,
    gpu: Nvidia,
    tally: &mut Tally,
    tasks: &mut Vec<Task<'a>>,
) -> Result<()> {
    let fatbins = || {
        let all = unit.modules().map(|module| (module, module.container()));
        all.filter(|(_, container)| {
            container.format == Format::CUDA_FATBIN && !container.images.is_empty()
        })
    };
    let is_link = |module: Module| module.is_device_link();
    let links = fatbins().filter(|&(module, _)| is_link(module)).count();
    for (module, home) in fatbins() {
        // In a library the link is made anew from its modules; in a linked file these only feed it.
        if if unit.is_linked() {
            is_relocatable(home)
        } else {
            is_link(module)
        } {
            continue;
        }
        let sources = match chosen(module, gpu)? {
            Some((_, false)) => Err(&mut tally.native),
            Some(_) if home.hidden => Err(&mut tally.hidden),
            Some((ptx, true)) => Ok(vec![ptx]),
            None if is_link(module) && links > 1 => Err(&mut tally.undecided_links),
            None if is_link(module) => {
                let inputs =
                    fatbins().filter(|(input, own)| is_relocatable(own) && input.has_wrapper());
                let inputs =
                    inputs.map(|(input, _)| Ok(chosen(input, gpu)?.map(|(image, _)| image)));
                let inputs: Option<Vec<_>> = inputs.collect::<Result<_>>()?;
                inputs
                    .filter(|inputs| !inputs.is_empty())
                    .ok_or(&mut tally.without_ptx)
            }
            None => Err(&mut tally.without_ptx),
        };
        match sources {
            Ok(sources) => {
                let location = unit.location.at(&[module.container_position()]);
                tasks.push(Task {
                    location,
                    home,
                    gpu,
                    sources,
                    is_device_link: is_link(module),
                });
            }
            Err(number) => *number += 1,
        }
    }
    Ok(())
}

/// Says what stays without a cubin, and refuses a GPU that would gain nothing.
fn judge(job: &Job, gpu: Nvidia, tally: &Tally, compiled: usize) -> Result<()> {
    let gpu = Gpu::Nvidia(gpu);
    let reasons = [
        (tally.without_ptx, "no PTX there suits that GPU"),
        (
            tally.hidden,
            "a fatbin among the host's own data cannot grow, so the driver still compiles its PTX",
        ),
        (
            tally.undecided_links,
            "the file has several device links, and does not show what went into which",
        ),
    ];
    let left = reasons.into_iter().filter(|(number, _)| *number > 0);
    let left =
        Vec::from_iter(left.map(|(number, why)| {
            format!("no {gpu} is added to {}: {why}", count(number, "module"))
        }));
    match (compiled + tally.native, left.is_empty()) {
        (0, true) => Err(Error::refused(format!(
            "it has no CUDA fatbin to add {gpu} to"
        ))),
        (0, false) => Err(Error::refused(left.join("; ")).hint("build it again for that GPU")),
        _ => {
            left.into_iter().for_each(|warning| job.warn(warning));
            Ok(())
        }
    }
}

/// Says whether relocatable code has changed, so that its device link is out of date.
pub(super) fn add(job: &Job, piece: &mut Inventory) -> Result<bool> {
    let mut tasks = Vec::new();
    for &gpu in &job.added_gpus {
        let (mut tally, before) = (Tally::default(), tasks.len());
        piece
            .units()
            .into_iter()
            .try_for_each(|unit| plan(unit, gpu, &mut tally, &mut tasks))?;
        judge(job, gpu, &tally, tasks.len() - before)?;
    }
    if tasks.is_empty() {
        return Ok(false);
    }
    let assembler = compiler::cuda_tool(job, ASSEMBLER)?;
    let linker = tasks
        .iter()
        .any(|task| task.is_device_link)
        .then(|| compiler::cuda_tool(job, LINKER))
        .transpose()?;
    for group in tasks.chunk_by(|a, b| a.gpu == b.gpu) {
        let (modules, gpu) = (count(group.len(), "module"), Gpu::Nvidia(group[0].gpu));
        job.step(format!(
            "compile the PTX of {modules} for {gpu} with `{assembler}`, and add the cubins"
        ));
    }
    let left_out = tasks
        .iter()
        .flat_map(|task| &task.sources)
        .flat_map(|ptx| assembly::stored_options(ptx).1);
    let left_out = BTreeSet::from_iter(left_out);
    if !left_out.is_empty() {
        job.warn(format!(
            "these options that the file gives for its PTX are not passed on: {}",
            Name::list(left_out)
        ));
    }
    if job.options.dry_run {
        return Ok(false);
    }
    let (context, mut changes) = (job.context, Changes::default());
    let size = |task: &Task| {
        task.sources
            .iter()
            .map(|source| source.data.len())
            .sum::<u64>()
    };
    tasks.sort_by_key(|task| std::cmp::Reverse(size(task)));
    context.expect(tasks.iter().map(size).sum());
    let cubins = compiler::each(context, &tasks, |task| {
        let cubin = task
            .run(context, &assembler, linker.as_ref())
            .map_err(|error| error.within(&task.location))?;
        context.advance(size(task)).map(|()| cubin)
    })?;
    tasks
        .iter()
        .zip(cubins)
        .for_each(|(task, cubin)| changes.at(&task.location, Change::AddImage(cubin)));
    let is_link_outdated = tasks.iter().any(|task| is_relocatable(task.home));
    apply(job, piece, changes).map(|()| is_link_outdated)
}

impl Task<'_> {
    fn run(
        &self,
        context: &Context,
        assembler: &Program,
        linker: Option<&Program>,
    ) -> Result<Image> {
        // Entry that uses what only one GPU or family has must be compiled as such.
        let suffix = |source: &&Image| {
            if let Some(Gpu::Nvidia(code)) = source.target.gpu {
                code.suffix
            } else {
                None
            }
        };
        let target = Gpu::Nvidia(Nvidia {
            suffix: self.sources.iter().filter_map(suffix).min(),
            ..self.gpu
        })
        .to_string();
        let run = |program: &Program, flags: Vec<String>, inputs: &[(String, Region)]| {
            let mut program = program.clone();
            program
                .flags
                .extend(flags.into_iter().chain([format!("-arch={target}")]));
            let inputs = Vec::from_iter(
                inputs
                    .iter()
                    .cloned()
                    .map(|(name, data)| crate::program::InputFile { name, data }),
            );
            program
                .run(context, &inputs, "added.cubin")
                .map(|ran| ran.data)
        };
        let compile = |source: &Image| {
            let Some(flags) =
                assembly::flags(source, self.is_device_link || is_relocatable(self.home))
            else {
                return Ok(source.data.clone());
            };
            let cubin = run(
                assembler,
                flags,
                &[("module.ptx".into(), source.data.clone())],
            );
            fatbundle_format::stream::release(&source.data);
            cubin.map_err(|error| {
                error.hint(
                    "use the ptxas of a CUDA that knows this GPU and is no older than the file",
                )
            })
        };
        let mut cubins = self
            .sources
            .iter()
            .map(|source| compile(source))
            .collect::<Result<Vec<_>>>()?;
        if let Some(linker) = linker.filter(|_| self.is_device_link) {
            let inputs = (0..)
                .zip(cubins)
                .map(|(number, cubin): (u32, _)| (format!("module{number}.cubin"), cubin));
            cubins = vec![run(linker, Vec::new(), &Vec::from_iter(inputs))?];
        }
        let cubin = cuda::entry(&Target::new(target.as_str()), cubins.swap_remove(0))?;
        cuda::beside(&cubin, &self.home.images)
    }
}
