//! `--add-target`: compiles each CUDA module's own PTX ahead of time, as the driver would when it
//! meets that GPU.
//!
//! `plan` finds the modules and their PTX, and `task` makes one cubin.

mod plan;
mod task;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::wording::count;

use self::plan::Plan;
use self::task::{Purpose, Task, Tools};
use super::compiler;
use super::job::{Job, Request};
use crate::edit::{Change, Changes};
use crate::finish::cuda::assembly::{ASSEMBLER, LINKER, StoredOptions};

/// Adds a cubin for each GPU that was asked for, to each module of `file` that can have one.
///
/// Returns whether relocatable code has changed, so that its device link is out of date.
pub(super) fn add(job: &Job, file: &mut Inventory) -> Result<bool> {
    let mut plans = Vec::new();
    for &gpu in &job.means.added_gpus {
        let plan = Plan::of(file, gpu)?;
        // With nothing to compile, this is all that there will be to say.
        if plan.tasks.is_empty() || job.options.dry_run {
            judge(job, file, &plan, plan.tasks.len())?;
        }
        if !plan.tasks.is_empty() {
            require_no_new_gap(job, &plan)?;
            plans.push(plan);
        }
    }
    if plans.is_empty() {
        return Ok(false);
    }

    let tasks: Vec<&Task> = plans.iter().flat_map(|plan| &plan.tasks).collect();
    require_known_options(job, &tasks)?;
    let tools = find_tools(job, &tasks)?;
    let has_relocatable = tasks.iter().any(|it| it.purpose == Purpose::Relocatable);
    for plan in &plans {
        job.step(format!(
            "compile the PTX of {} for {} with `{}`, and add the cubins",
            count(plan.tasks.len(), "module"),
            Gpu::Nvidia(plan.gpu),
            tools.assembler
        ));
    }
    if job.options.dry_run {
        return Ok(false);
    }

    let mut changes = Changes::default();
    for mut plan in plans {
        let added = compile(job, &mut plan, &tools, &mut changes)?;
        judge(job, file, &plan, added)?;
    }
    job.apply(file, changes)?;
    Ok(has_relocatable)
}

fn find_tools(job: &Job, tasks: &[&Task]) -> Result<Tools> {
    let mut tools = Tools {
        assembler: compiler::cuda_tool(job, ASSEMBLER)?,
        linker: None,
    };
    if tasks.iter().any(|it| it.purpose == Purpose::DeviceLink) {
        tools.linker = Some(compiler::cuda_tool(job, LINKER)?);
    }
    Ok(tools)
}

/// Runs the tasks of `plan`, and returns how many cubins they add to `changes`.
fn compile(job: &Job, plan: &mut Plan, tools: &Tools, changes: &mut Changes) -> Result<usize> {
    let context = job.context;
    plan.tasks.sort_by_key(|task| Reverse(task.size()));
    context.expect(plan.tasks.iter().map(Task::size).sum());
    let cubins = compiler::run_all(job, &plan.tasks, |task| {
        let cubin = task.run(context, tools);
        context.advance(task.size())?;
        cubin.map_err(|error| error.within(&task.location))
    })?;

    let mut added = 0;
    for (task, cubin) in plan.tasks.iter().zip(cubins) {
        match cubin {
            Some(cubin) => {
                changes.at(&task.location, Change::AddImage(cubin));
                added += 1;
            }
            None => plan.for_other_gpu += 1,
        }
    }
    Ok(added)
}

/// An option that is left out could make the cubin compute something else than the driver's would.
fn require_known_options(job: &Job, tasks: &[&Task]) -> Result<()> {
    let mut left_out = BTreeSet::new();
    for ptx in tasks.iter().flat_map(|task| &task.sources) {
        left_out.extend(StoredOptions::of(ptx).left_out);
    }
    if left_out.is_empty() {
        return Ok(());
    }
    let options = Name::list(left_out);
    let loss = format!("the file gives options for its PTX that are not passed on: {options}");
    job.allow(loss, "build it again for that GPU")
}

/// A library of which only some modules load may compute wrong numbers without any error.
fn require_no_new_gap(job: &Job, plan: &Plan) -> Result<()> {
    if plan.runs_already || plan.without_ptx == 0 {
        return Ok(());
    }
    let loss = format!(
        "nothing of it runs on {} now, and afterwards all but {} would, for lack of PTX",
        Gpu::Nvidia(plan.gpu),
        count(plan.without_ptx, "module")
    );
    job.allow(loss, "build it again for that GPU")
}

/// Says what stays without a cubin, and refuses a GPU that has gained nothing.
fn judge(job: &Job, file: &Inventory, plan: &Plan, added: usize) -> Result<()> {
    let request = Request::Target(plan.gpu);
    let omissions = plan.omissions();
    let mut result = Ok(());
    if added + plan.native == 0 {
        let mut refusal = Error::refused(omissions.join("; ")).hint("build it again for that GPU");
        if omissions.is_empty() {
            let gpu = Gpu::Nvidia(plan.gpu);
            refusal = Error::refused(format!("it has no CUDA fatbin to add {gpu} to"));
        }
        result = Err(refusal.in_file(file.path()));
    }
    job.means.note(request, result)?;

    for omission in omissions {
        job.warn(omission);
    }
    Ok(())
}

/// Returns whether [`add`] would compile anything for `file`.
pub(super) fn has_work(job: &Job, file: &Inventory) -> Result<bool> {
    for &gpu in &job.means.added_gpus {
        if !Plan::of(file, gpu)?.tasks.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
