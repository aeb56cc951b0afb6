//! Turns members that were compiled with `-flto` into fat objects, as a plain linker takes no bitcode.

use fatbundle_format::container::{Format, bundle_sections};
use fatbundle_format::target::Model;
use fatbundle_format::{Kind, Location, Region, Result};
use fatbundle_unbundler::rewrite;
use fatbundle_unbundler::runtime::Recipe;
use fatbundle_unbundler::survey::{Part, Survey};
use fatbundle_unbundler::tree::{Form, Node};

use super::compiler;
use super::job::Job;
use super::workpiece::apply;
use crate::edit::{Change, Changes};

/// The old driver writes a bundle of the host's and the device's bitcode; the new one embeds the latter in the former.
fn host_bitcode(part: &Part) -> Option<&Region> {
    if matches!(part.node.form, Form::Bitcode) {
        return Some(&part.node.data);
    }
    let images = part
        .node
        .containers
        .iter()
        .filter(|_| !part.node.is_host())
        .flat_map(|container| &container.images);
    images
        .filter(|image| image.is_host() && image.kind().is_ok_and(|kind| kind == Kind::LlvmBitcode))
        .map(|image| &image.data)
        .next()
}

pub(super) fn has_device_code(part: &Part) -> bool {
    !part.code.is_empty()
        && part.code.iter().all(|code| code.format != Format::BARE)
        && host_bitcode(part).is_some()
}

/// Members without device code go along with the others, or the library would still need a linker that does LTO.
pub(super) fn compile_hosts(job: &Job, piece: &mut Survey) -> Result<()> {
    let Some(first) = piece.parts.iter().find(|part| has_device_code(part)) else {
        return Ok(());
    };
    let mut work = Vec::new();
    for (part, bitcode) in piece
        .parts
        .iter()
        .filter(|part| part.code.is_empty() || has_device_code(part))
        .filter_map(|part| Some((part, host_bitcode(part)?)))
    {
        let is_intels = first.code.iter().any(|code| code.target().arch.is_spir());
        let names = if is_intels {
            &["icpx", "icx"][..]
        } else {
            &["clang", "amdclang", "icpx"]
        };
        let variables: &[&str] = if first.code.iter().any(|code| code.is(Model::Hip)) {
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
            part.location()
        ));
        work.extend((!job.options.dry_run).then_some((part, bitcode, program)));
    }
    let (context, mut changes) = (job.context, Changes::default());
    let objects = compiler::each(context, &work, |(part, bitcode, program)| {
        let ran = program.run(
            context,
            &[("host.bc".into(), Region::clone(bitcode))],
            "host.o",
        );
        let object = ran.map_err(|error| error.within(part.location()))?.output;
        let host = Node::scan(Location::default(), object);
        let Some(triple) = host
            .object()?
            .map(|object| object.triple())
            .filter(|_| !matches!(part.node.form, Form::Bitcode))
        else {
            return Ok(host.data);
        };
        let marker = bundle_sections::host_marker(format!("host-{triple}").into());
        let sections = part
            .node
            .images()
            .cloned()
            .map(bundle_sections::container)
            .chain([marker]);
        rewrite::rewrite(context, &host, &Vec::from_iter(sections))?.into_region(context)
    })?;
    for ((part, ..), object) in work.iter().zip(objects) {
        changes.at(part.location(), Change::Replace(object));
    }
    apply(job, piece, changes)
}
