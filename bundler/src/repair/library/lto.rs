//! Turns members that were compiled with `-flto` into fat objects, as a plain linker takes no bitcode.

use fatbundle_format::container::{Container, Format, bundle_sections};
use fatbundle_format::gpu::Model;
use fatbundle_format::{Kind, Location, Region, Result};
use fatbundle_unbundler::model::{Form, Unit};
use fatbundle_unbundler::{Context, Inventory};

use crate::edit::{self, Change, Changes};
use crate::finish::{COMPILER_VARIABLE, Recipe, hip};
use crate::program::{InputFile, Program};
use crate::repair::compiler;
use crate::repair::job::Job;

/// Of the user's flags, those that start so matter to the host's code. The others are for the device
/// link, and some would ask for a device compile.
const HOST_OPTIONS: [&str; 4] = ["-O", "-m", "--target=", "-B"];
const OWN_FLAGS: [&str; 4] = ["-O2", "-fPIC", "-c", "-Wno-override-module"];

/// The old driver writes a bundle of the host's and the device's bitcode. The new one embeds the
/// device's in the host's.
fn host_bitcode(unit: &Unit) -> Option<&Region> {
    match unit.form {
        Form::Bitcode => Some(&unit.data),
        Form::Other => {
            let mut images = unit.containers.iter().flat_map(|it| &it.images);
            let host = images.find(|image| image.is_host())?;
            (host.kind().ok()? == Kind::LlvmBitcode).then_some(&host.data)
        }
        _ => None,
    }
}

/// Returns whether `unit` is the host's bitcode, with device code in or beside it.
pub(super) fn has_device_code(unit: &Unit) -> bool {
    unit.has_device_code() && !unit.has(Format::BARE) && host_bitcode(unit).is_some()
}

/// Compiles the bitcode members of `library`, if any of them has device code.
///
/// Those without go along with the others, or the library would still need a linker that does LTO.
pub(super) fn compile_hosts(job: &Job, library: &mut Inventory) -> Result<()> {
    let mut members = library.units();
    members.retain(|unit| host_bitcode(unit).is_some() && !unit.has(Format::BARE));
    let Some(first) = members.iter().find(|unit| has_device_code(unit)) else {
        return Ok(());
    };

    let program = host_compiler(job, first).map_err(|error| error.within(&first.location))?;
    for unit in &members {
        let member = &unit.location;
        job.step(format!(
            "compile the host's bitcode in {member} with `{program}`"
        ));
    }
    if job.options.dry_run {
        return Ok(());
    }

    let context = job.context;
    let objects = compiler::run_all(job, &members, |unit| {
        compile(context, &program, unit).map_err(|error| error.within(&unit.location))
    })?;
    let mut changes = Changes::default();
    for (unit, object) in members.iter().zip(objects) {
        changes.at(&unit.location, Change::Replace(object));
    }
    job.apply(library, changes)
}

/// Returns the compiler that has written `unit`, with the flags that compile its host code.
fn host_compiler(job: &Job, unit: &Unit) -> Result<Program> {
    let mut recipe = Recipe::new(COMPILER_VARIABLE, &["clang", "amdclang", "icpx"]);
    if unit.entries().any(|entry| entry.target().arch.is_spir()) {
        recipe.compilers = vec!["icpx".into(), "icx".into()];
    }
    if unit.entries().any(|entry| entry.is(Model::Hip)) {
        recipe.variable = hip::VARIABLE;
    }

    let mut program = compiler::find(job, &recipe)?;
    let users_flags = std::mem::replace(&mut program.flags, OWN_FLAGS.map(String::from).into());
    for flag in users_flags {
        if HOST_OPTIONS.iter().any(|prefix| flag.starts_with(prefix)) {
            program.flags.push(flag);
        }
    }
    Ok(program)
}

fn compile(context: &Context, program: &Program, unit: &Unit) -> Result<Region> {
    let input = InputFile {
        name: "host.bc".into(),
        data: host_bitcode(unit).cloned().unwrap_or_default(),
    };
    let data = program.run(context, &[input], "host.o")?.data;
    let host = Unit::scan(Location::default(), data);
    let (Some(object), Form::Other) = (host.object()?, unit.form) else {
        return Ok(host.data);
    };

    // The device code of a bundle goes into sections, as without `-flto`.
    let images = unit.images().cloned();
    let mut sections: Vec<Container> = images.map(bundle_sections::container).collect();
    let host_id = format!("host-{}", object.triple());
    sections.push(bundle_sections::host_marker(host_id.into()));
    edit::object::rewrite(context, &host, &sections)?.into_region(context)
}
