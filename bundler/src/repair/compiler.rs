//! Finds the user's compiler, and runs it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::{Context, Inventory};

use super::job::Job;
use crate::finish::{self, Recipe, cuda};
use crate::program::{InputFile, Program, ProgramOutput};

/// These start the names of the compilers that cannot link nvcc's code.
const CLANG_NAMES: [&str; 6] = ["clang", "amdclang", "icpx", "icx", "dpcpp", "hipcc"];

/// The command for one device link.
pub(super) struct LinkCommand {
    /// The compiler, with all of its flags.
    pub program: Program,
    /// What the link leaves out.
    pub warnings: Vec<String>,
}

/// Returns the command for the device link of `members`.
pub(super) fn for_link(job: &Job, model: Model, members: &[&Unit]) -> Result<LinkCommand> {
    // The recipe says which compiler to look for, and that one's flags what the recipe adds.
    let named = job.means.compiler.as_ref();
    let mut program = find(job, &finish::recipe(model, members, named)?)?;
    let recipe = finish::recipe(model, members, Some(&program))?;
    program.flags.extend(recipe.flags);
    Ok(LinkCommand {
        program,
        warnings: recipe.warnings,
    })
}

/// Returns the program that `--compiler` names, or else the one that a build would use.
pub(super) fn find(job: &Job, recipe: &Recipe) -> Result<Program> {
    if let Some(named) = &job.means.compiler
        && suits(named, recipe)
    {
        return Ok(named.clone());
    }
    if let Some(found) = job.found_compilers.borrow().get(&recipe.compilers) {
        return Ok(found.clone());
    }

    let Some(program) = Program::find(recipe.variable, &recipe.compilers)? else {
        let names = recipe.compilers.join(", ");
        let cause = format!(
            "its device code needs a device link, and no compiler for that ({names}) is on PATH"
        );
        let hint = format!(
            "name one with --compiler or {}, or take finished SYCL code from a good binary with \
             --from",
            recipe.variable
        );
        return Err(Error::refused(cause).hint(hint));
    };
    let mut found = job.found_compilers.borrow_mut();
    found.insert(recipe.compilers.clone(), program.clone());
    Ok(program)
}

/// A library may hold several models. nvcc links no other's code, and no other links nvcc's.
fn suits(program: &Program, recipe: &Recipe) -> bool {
    let name = program.path.file_name().unwrap_or_default();
    let name = name.to_string_lossy();
    if recipe.compilers == [cuda::COMPILER] {
        return !CLANG_NAMES.iter().any(|clang| name.starts_with(clang));
    }
    !name.starts_with(cuda::COMPILER)
}

/// Returns a program of the CUDA toolkit: the one that `--compiler` names, the one beside the
/// build's nvcc, or any.
pub(super) fn cuda_tool(job: &Job, name: &str) -> Result<Program> {
    let known = match &job.means.compiler {
        Some(named) if named.path.file_stem().is_some_and(|stem| stem == name) => {
            return Ok(named.clone());
        }
        Some(named) => Some(named.clone()),
        None => Program::from_variable(cuda::VARIABLE)?,
    };
    if let Some(folder) = known.and_then(|program| program.real_folder())
        && let Ok(path) = which::which(folder.join(name))
    {
        return Ok(Program::at(path));
    }

    Program::on_path(&[name]).ok_or_else(|| {
        let hint = format!(
            "name it or its nvcc with --compiler or {}; `pip install nvidia-cuda-nvcc` puts both \
             into site-packages/nvidia/cu13/bin",
            cuda::VARIABLE
        );
        Error::refused(format!("NVIDIA's {name} is needed, and is not on PATH")).hint(hint)
    })
}

/// Announces the steps so far, and does long `work` on all tasks side by side.
///
/// After one has failed, no further one starts.
pub(super) fn run_all<T: Sync, R: Send>(
    job: &Job,
    tasks: &[T],
    work: impl Fn(&T) -> Result<R> + Sync + Send,
) -> Result<Vec<R>> {
    if !tasks.is_empty() {
        job.announce_steps();
    }
    let has_failed = AtomicBool::new(false);
    let results = job.context.map_in_turn(tasks, |task| {
        if has_failed.load(Relaxed) {
            return None;
        }
        let result = work(task);
        has_failed.fetch_or(result.is_err(), Relaxed);
        Some(result)
    });
    results.into_iter().flatten().collect()
}

/// Has `program` make one object of `objects`, which it knows as `member0.o` and so on.
pub(super) fn link_objects(
    context: &Context,
    program: &Program,
    objects: Vec<Region>,
) -> Result<ProgramOutput> {
    let extension = match objects.first() {
        Some(first) if !first.starts_with(b"\x7fELF")? => "obj",
        _ => "o",
    };
    let mut inputs = Vec::new();
    for (number, data) in objects.into_iter().enumerate() {
        let name = format!("member{number}.{extension}");
        inputs.push(InputFile { name, data });
    }
    program.run(context, &inputs, &format!("linked.{extension}"))
}

/// Reads what a compiler has written, which must be whole.
pub(super) fn read_output(context: &Context, data: Region) -> Result<Inventory> {
    let file = FileRef::planned("the compiler's output".as_ref(), data.clone());
    let output = Inventory::of(context, &file, data)?;
    output.read_all();
    if let Some(fault) = output.units().into_iter().flat_map(Unit::faults).next() {
        return Err(fault.clone());
    }
    Ok(output)
}
