//! Starts the user's compiler for each group, and says why a link has failed.

use std::collections::{BTreeMap, BTreeSet};

use fatbundle_format::{Error, ErrorKind, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::wording::demangle;

use super::finished::{Code, Finished, variables_of_members};
use super::graph::{Graph, Group, Member};
use super::route::Route;
use super::{cuda, llvm, sycl};
use crate::program::Program;
use crate::repair::compiler;
use crate::repair::job::Job;
use crate::repair::units::{list_names, name_of};

/// nvlink names an undefined symbol behind these words.
const NVLINK_UNDEFINED: &str = "Undefined reference to '";

/// What one link has given.
struct Output {
    code: Code,
    extras: cuda::Extras,
    /// What the compiler has printed.
    messages: String,
}

/// Links each of `groups`, which are of `graph`. A dry run only notes the steps, and returns nothing.
pub(super) fn link_all<'a>(
    job: &Job,
    graph: &Graph,
    groups: Vec<Group<'a>>,
) -> Result<Vec<Finished<'a>>> {
    // Only SYCL's result shows which of its variables lie in an image.
    if graph.route != Route::Sycl {
        for group in &groups {
            require_own_variables(graph, group, &variables_of_members(group))?;
        }
    }
    let mut links = Vec::new();
    for group in groups {
        let program = prepare(job, &group).map_err(|error| located(error, &group))?;
        links.push((group, program));
    }
    if job.options.dry_run {
        return Ok(Vec::new());
    }

    let context = job.context;
    context.expect(links.iter().map(|(group, _)| size_of_members(group)).sum());
    let outputs = compiler::run_all(job, &links, |(group, program)| {
        link(context, group, program).map_err(|error| located(error, group))
    })?;

    let mut results = Vec::new();
    for ((group, program), output) in links.into_iter().zip(outputs) {
        if !output.messages.is_empty() {
            let compiler = Name::of_path(&program.path);
            job.warn(format!("{compiler} said:\n{}", output.messages));
        }
        if output.extras.lacks_device_runtime {
            job.warn(
                "cudadevrt was not found beside the compiler, so programs must link it, and no \
                 second library may need it; name it with --with"
                    .into(),
            );
        }
        let mut finished = Finished::new(group, output.code);
        finished.private_copies = output.extras.private_copies;
        require_own_variables(graph, &finished.group, &finished.variables)?;
        results.push(finished);
    }
    Ok(results)
}

fn located(error: Error, group: &Group) -> Error {
    error.within(&group.members[0].unit.location)
}

fn size_of_members(group: &Group) -> u64 {
    group.members.iter().map(|it| it.unit.data.len()).sum()
}

/// Notes the step for `group`, and returns its command.
fn prepare(job: &Job, group: &Group) -> Result<Program> {
    let units = group.units();
    let command = compiler::for_link(job, group.route.model(), &units)?;
    job.step(format!(
        "link the device code of {} with `{}`, and register it",
        list_names(&units),
        command.program
    ));
    for warning in command.warnings {
        job.warn(warning);
    }
    Ok(command.program)
}

fn link(context: &Context, group: &Group, program: &Program) -> Result<Output> {
    let mut inputs: Vec<Region> = Vec::new();
    let mut input_names = Vec::new();
    for member in group.all() {
        inputs.extend(match group.route {
            Route::Sycl => sycl::inputs(context, member.unit)?,
            Route::Llvm(_) => llvm::inputs(context, group, member)?,
            Route::Nvcc => cuda::inputs(member.unit)?,
        });
        input_names.resize(inputs.len(), name_of(member.unit));
    }
    let linked = compiler::link_objects(context, program, inputs);
    let linked = linked.map_err(|error| explained(error, group, &input_names))?;
    context.advance(size_of_members(group))?;

    let mut extras = cuda::Extras::default();
    let code = match group.route {
        Route::Sycl => Code::Registration(sycl::images(context, group, linked.data)?),
        Route::Llvm(_) => Code::Object(llvm::object(group, linked.data)?),
        Route::Nvcc => Code::Object(cuda::object(
            context,
            group,
            program,
            linked.data,
            &mut extras,
        )?),
    };
    Ok(Output {
        code,
        extras,
        messages: linked.messages,
    })
}

/// Says which calls a failed link could not resolve, if that is what the compiler complains of.
///
/// `input_names` has the member behind each of the compiler's inputs.
fn explained(error: Error, group: &Group, input_names: &[Name]) -> Error {
    if error.kind() != ErrorKind::Refused {
        return error;
    }
    let mut said = error.description();
    for (number, name) in input_names.iter().enumerate() {
        said = said.replace(&format!("member{number}.o"), &name.to_string());
    }

    let complaints: Vec<&str> = said.lines().filter(|it| it.contains("ndefined")).collect();
    let mut undefined = BTreeSet::new();
    for name in sycl::undefined_in(group).into_iter().map(demangle) {
        if complaints.iter().any(|line| line.contains(&name)) {
            undefined.insert(name);
        }
    }
    for rest in said.split(NVLINK_UNDEFINED).skip(1) {
        let name = rest.split('\'').next().unwrap_or_default();
        undefined.insert(demangle(&name.into()));
    }

    if undefined.is_empty() {
        return Error::refused(said).hint("give the flags that it needs in --compiler");
    }
    sycl::undefined_calls(undefined).context(format_args!("{said}\n  so"))
}

/// Fails where an object that is not finished with `group` has one of its `variables` too.
fn require_own_variables(
    graph: &Graph,
    group: &Group,
    variables: &BTreeMap<Name, bool>,
) -> Result<()> {
    for member in &group.borrowed {
        let mut names: Vec<&Name> = member.symbols.variables.keys().collect();
        if group.route == Route::Sycl {
            names.retain(|name| variables.contains_key(*name));
        }
        if member.has_state && (!names.is_empty() || group.route != Route::Sycl) {
            return Err(located(second_copy(member, &names), group));
        }
    }

    for member in graph.members.iter().filter(|it| it.library.is_none()) {
        let mut names: Vec<&Name> = member.symbols.merged_variables().collect();
        names.retain(|name| variables.contains_key(*name));
        if member.has_state && !names.is_empty() {
            return Err(located(second_copy(member, &names), group));
        }
    }
    Ok(())
}

fn second_copy(owner: &Member, variables: &[&Name]) -> Error {
    let owner = &owner.unit.location;
    let mut cause = format!("it needs {owner}, whose variables must exist once, but would twice");
    if !variables.is_empty() {
        cause += &format!(": {}", Name::list(variables.iter().map(|it| demangle(it))));
    }
    let hint = format!(
        "finish it together with {} as that was built: `fatbundle repair LIBRARY... -o FOLDER`",
        owner.file
    );
    Error::refused(cause).hint(hint)
}
