//! Turns members that were compiled with `-flto` into fat objects, as a plain linker takes no bitcode.

use crate::edit::object as rewrite;
use crate::finish::Recipe;
use fatbundle_format::container::{Format, bundle_sections};
use fatbundle_format::gpu::Model;
use fatbundle_format::{Kind, Location, Region, Result};
use fatbundle_unbundler::model::Form;
use fatbundle_unbundler::model::{Inventory, Unit};

use super::compiler;
use super::job::Job;
use super::workpiece::apply;
use crate::edit::{Change, Changes};

/// The old driver writes a bundle of the host's and the device's bitcode; the new one embeds the latter in the former.
fn host_bitcode(unit: &Unit) -> Option<&Region> {
    if matches!(unit.form, Form::Bitcode) {
        return Some(&unit.data);
    }
    let images = unit
        .containers
        .iter()
        .filter(|_| !unit.is_host())
        .flat_map(|container| &container.images);
    images
        .filter(|image| image.is_host() && image.kind().is_ok_and(|kind| kind == Kind::LlvmBitcode))
        .map(|image| &image.data)
        .next()
}

pub(super) fn has_device_code(unit: &Unit) -> bool {
    !unit.entries().next().is_none()
        && unit.entries().all(|code| code.format() != Format::BARE)
        && host_bitcode(unit).is_some()
}

/// Members without device code go along with the others, or the library would still need a linker that does LTO.
pub(super) fn compile_hosts(job: &Job, piece: &mut Inventory) -> Result<()> {
    let Some(first) = piece.units().into_iter().find(|unit| has_device_code(unit)) else {
        return Ok(());
    };
    let mut work = Vec::new();
    for (unit, bitcode) in piece
        .units()
        .into_iter()
        .filter(|unit| unit.entries().next().is_none() || has_device_code(unit))
        .filter_map(|unit| Some((unit, host_bitcode(unit)?)))
    {
        let is_intels = first.entries().any(|code| code.target().arch.is_spir());
        let names = if is_intels {
            &["icpx", "icx"][..]
        } else {
            &["clang", "amdclang", "icpx"]
        };
        let variables: &[&str] = if first.entries().any(|code| code.is(Model::Hip)) {
            &["HIPCXX"]
        } else {
            &["FATBUNDLE_CXX"]
        };
        let recipe = Recipe {
            variables,
            compilers: names.iter().map(|&name| name.into()).collect(),
            ..Recipe::default()
        };
        let mut program = compiler::find(job, &recipe)?;
        // The other flags are for the device link, and some would ask for a device compile.
        program.flags.retain(|flag| {
            ["-O", "-m", "--target=", "-B"]
                .iter()
                .any(|prefix| flag.starts_with(prefix))
        });
        program.flags.splice(
            0..0,
            ["-O2", "-fPIC", "-c", "-Wno-override-module"].map(String::from),
        );
        job.step(format!(
            "compile the host's bitcode in {} with `{program}`",
            &unit.location
        ));
        work.extend((!job.options.dry_run).then_some((unit, bitcode, program)));
    }
    let (context, mut changes) = (job.context, Changes::default());
    let objects = compiler::each(context, &work, |(unit, bitcode, program)| {
        let ran = program.run(
            context,
            &[crate::program::InputFile {
                name: "host.bc".into(),
                data: Region::clone(bitcode),
            }],
            "host.o",
        );
        let object = ran.map_err(|error| error.within(&unit.location))?.data;
        let host = Unit::scan(Location::default(), object);
        let Some(triple) = host
            .object()?
            .map(|object| object.triple())
            .filter(|_| !matches!(unit.form, Form::Bitcode))
        else {
            return Ok(host.data);
        };
        let marker = bundle_sections::host_marker(format!("host-{triple}").into());
        let sections = unit
            .images()
            .cloned()
            .map(bundle_sections::container)
            .chain([marker]);
        rewrite::rewrite(context, &host, &Vec::from_iter(sections))?.into_region(context)
    })?;
    for ((unit, ..), object) in work.iter().zip(objects) {
        changes.at(&unit.location, Change::Replace(object));
    }
    apply(job, piece, changes)
}
