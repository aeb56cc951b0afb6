//! The user's compiler, with the flags for one device link.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::finish::cuda::{COMPILER as NVCC, VARIABLE as NVCC_VARIABLE};
use crate::finish::{self, Recipe};
use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::model::Unit;

use super::job::Job;
use crate::program::{InputFile, Program, ProgramOutput};

/// The program that `--compiler` names, or else the one that a build would use.
pub(super) fn find(job: &Job, recipe: &Recipe) -> Result<Program> {
    let named = job
        .options
        .compiler
        .as_deref()
        .map(|command| Program::parse(command, "--compiler"))
        .transpose()?;
    // A library may hold several models, and nvcc links no other's code, nor these compilers nvcc's.
    let suits = |program: &Program| {
        let name = program
            .path
            .file_name()
            .map(Path::new)
            .and_then(Path::to_str)
            .unwrap_or_default();
        match recipe.compilers == [NVCC] {
            true => !["clang", "amdclang", "icpx", "icx", "dpcpp", "hipcc"]
                .iter()
                .any(|other| name.starts_with(other)),
            false => !name.starts_with(NVCC),
        }
    };
    if let Some(program) = named.filter(suits) {
        return Ok(program);
    }
    let mut found = job.found.borrow_mut();
    if !found.contains_key(&recipe.compilers) {
        let program = Program::find(recipe.variables[0], &recipe.compilers)?.ok_or_else(|| {
            let (names, variables) = (recipe.compilers.join(", "), recipe.variables.join(" or "));
            Error::refused(format!(
                "its device code needs a device link, and no compiler for that ({names}) is on PATH"
            ))
            .hint(format!(
                "name one with --compiler or {variables}, or take finished SYCL code from a good binary with --from"
            ))
        })?;
        found.insert(recipe.compilers.clone(), program);
    }
    Ok(found[&recipe.compilers].clone())
}

/// A program of the CUDA toolkit: the one that `--compiler` names, the one beside the build's nvcc, or any.
pub(super) fn cuda_tool(job: &Job, name: &str) -> Result<Program> {
    let named = job
        .options
        .compiler
        .as_deref()
        .map(|command| Program::parse(command, "--compiler"))
        .transpose()?;
    let known = match named {
        Some(program) if program.path.file_stem().is_some_and(|stem| stem == name) => {
            return Ok(program);
        }
        Some(program) => Some(program),
        None => Program::from_variable(NVCC_VARIABLE)?,
    };
    let beside = known.and_then(|program| {
        let folder = which::which(program.path)
            .ok()?
            .canonicalize()
            .ok()?
            .parent()?
            .to_owned();
        Some(Program {
            path: which::which(folder.join(name)).ok()?,
            flags: Vec::new(),
        })
    });
    beside.or(Program::on_path(&[name])).ok_or_else(|| {
        Error::refused(format!("NVIDIA's {name} is needed, and is not on PATH")).hint(format!(
            "name it or its nvcc with --compiler or {NVCC_VARIABLE}"
        ))
    })
}

/// The command for the device link of `members`, and what it leaves out.
pub(super) fn choose(job: &Job, model: Model, members: &[&Unit]) -> Result<(Program, Vec<String>)> {
    // The user's flags decide what the recipe adds, and the recipe where the user's flags are.
    let given = job
        .options
        .compiler
        .as_deref()
        .and_then(|command| Program::parse(command, "").ok());
    let given = given.map_or(Vec::new(), |program| program.flags);
    let mut recipe = finish::recipe(model, members, &given)?;
    let mut program = find(job, &recipe)?;
    if program.flags != given {
        recipe = finish::recipe(model, members, &program.flags)?;
    }
    program.flags.extend(recipe.flags);
    Ok((program, recipe.warnings))
}

/// Runs long jobs side by side. After one has failed, no further one starts.
pub(super) fn each<T: Sync, R: Send>(
    context: &Context,
    jobs: &[T],
    work: impl Fn(&T) -> Result<R> + Sync + Send,
) -> Result<Vec<R>> {
    let has_failed = AtomicBool::new(false);
    let results = context.map_in_turn(jobs, |job| {
        (!has_failed.load(Relaxed))
            .then(|| work(job).inspect_err(|_| has_failed.store(true, Relaxed)))
    });
    results.into_iter().flatten().collect()
}

/// Makes one object of `objects`.
pub(super) fn run(
    context: &Context,
    program: &Program,
    objects: Vec<Region>,
) -> Result<ProgramOutput> {
    let extension = if objects
        .first()
        .map_or(Ok(true), |first| first.starts_with(b"\x7fELF"))?
    {
        "o"
    } else {
        "obj"
    };
    let inputs = (0..)
        .zip(objects)
        .map(|(number, data): (u32, _)| InputFile {
            name: format!("member{number}.{extension}"),
            data,
        });
    program.run(
        context,
        &Vec::from_iter(inputs),
        &format!("linked.{extension}"),
    )
}
