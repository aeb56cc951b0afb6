//! Finishes OpenMP and HIP members with the compiler's relocatable link, which embeds and registers their device code.

use std::collections::HashSet;

use crate::edit::object as rewrite;
use crate::finish::hip;
use fatbundle_format::container::{Container, Format};
use fatbundle_format::gpu::Model;
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::{Edit, NewSection, NewSymbol, Role};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Location, Name, Region, Result, requests};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::digest;
use fatbundle_unbundler::model::{Entry, Inventory, Unit};
use fatbundle_unbundler::runtime::Reach;
use fatbundle_unbundler::runtime::awaits_link;
use fatbundle_unbundler::runtime::hip::symbols::{self, is_link_symbol};
use fatbundle_unbundler::runtime::sycl::symbol_table;

use super::device_link::{self, Group, Route};
use super::job::Job;
use super::workpiece::{apply, new_member, object};
use crate::edit::{Change, Changes};
use crate::program::Program;

pub(super) fn finish(job: &Job, piece: &mut Inventory) -> Result<()> {
    drop_stale_bundles(job, piece)?;
    for model in [Model::OpenMp, Model::Hip, Model::Cuda] {
        let (reach, mut changes) = (Reach::new(&piece.units()), Changes::default());
        let defined: HashSet<&Name> = piece
            .units()
            .into_iter()
            .flat_map(|unit| &unit.host().exports)
            .filter(|name| is_link_symbol(name))
            .collect();
        let is_stranded = |unit: &&Unit| {
            let (lost, mut awaited) = (
                reach.lost_in_plain_link(unit),
                unit.host()
                    .imports
                    .iter()
                    .filter(|name| is_link_symbol(name))
                    .peekable(),
            );
            unit.unlinked(model)
                .flat_map(Entry::kernels)
                .any(|name| lost.contains(name))
                || match awaited.peek() {
                    Some(_) => awaited.any(|name| !defined.contains(name)),
                    None => !unit.entries().any(|code| code.is_finished()) && awaits_link(unit),
                }
        };
        let members = piece
            .units()
            .into_iter()
            .filter(|unit| !unit.has(Format::CUDA_FATBIN));
        let mut groups = device_link::groups(job, members, model);
        groups.retain(|group| group.members.iter().any(is_stranded));
        let mut taken = piece
            .units()
            .into_iter()
            .filter_map(|unit| unit.name().cloned())
            .collect();
        for (group, linked) in groups.iter().zip(device_link::link(
            job,
            &groups,
            Route {
                model,
                inputs,
                take,
            },
        )?) {
            let (first, rest) = (group.members[0], &group.members[1..]);
            if !object(first)?.is_elf() {
                changes.at(&piece.root.location, new_member(first, &mut taken, linked));
                continue;
            }
            changes.at(&first.location, Change::Replace(linked));
            rest.iter()
                .for_each(|unit| changes.at(&unit.location, Change::Drop));
            group
                .helpers
                .iter()
                .filter(|unit| awaits_link(unit))
                .for_each(|unit| job.warn_of_borrowed(unit));
        }
        apply(job, piece, changes)?;
    }
    Ok(())
}

/// The object of finished HIP code that `--emit-static-lib` adds, once a member has kernels that it lacks.
fn drop_stale_bundles(job: &Job, piece: &mut Inventory) -> Result<()> {
    let is_bundle = |unit: &&Unit| {
        !unit.host().exports.is_empty() && unit.host().exports.iter().all(is_link_symbol)
    };
    let (reach, mut changes) = (Reach::new(&piece.units()), Changes::default());
    for bundle in piece.units().into_iter().filter(is_bundle) {
        let own: HashSet<&Name> = bundle.host().exports.iter().collect();
        let users = Vec::from_iter(
            piece
                .units()
                .into_iter()
                .filter(|unit| unit.host().imports.iter().any(|name| own.contains(name))),
        );
        let asked: HashSet<&Name> = users.iter().flat_map(|unit| &unit.host().imports).collect();
        // A member that is compiled again may get another id.
        let has_lost_one = own.iter().any(|name| {
            name.starts_with(symbols::BUNDLE_SYMBOL.as_bytes()) && !asked.contains(name)
        });
        if has_lost_one
            || users
                .iter()
                .any(|unit| !reach.lost_in_plain_link(unit).is_empty())
        {
            job.step(format!(
                "remove {}, which was made before a member changed",
                bundle.location
            ));
            changes.at(&bundle.location, Change::Drop);
        }
    }
    apply(job, piece, changes)
}

fn inputs(context: &Context, group: &Group) -> Result<Vec<Region>> {
    let (host, mut inputs) = (object(group.members[0])?, Vec::new());
    for (position, unit) in group.all().into_iter().enumerate() {
        match host.is_elf() {
            true if position < group.members.len() || awaits_link(unit) => {
                inputs.push(for_shared_gpus(context, group, unit)?)
            }
            true => inputs.extend(device_link::stand_ins(context, unit, Platform::of(&host))?),
            false => {
                for stand_in in device_link::stand_ins(context, unit, Platform::Linux)? {
                    inputs.push(asking_for_a_bundle(stand_in)?);
                }
            }
        }
    }
    Ok(inputs)
}

/// The old driver embeds what it has linked only where an input refers to that.
fn asking_for_a_bundle(stand_in: Region) -> Result<Region> {
    let symbols = vec![NewSymbol {
        name: format!("{}_0", symbols::BUNDLE_SYMBOL).into(),
        section: None,
        size: 0,
    }];
    Edit {
        symbols,
        ..Edit::default()
    }
    .apply(&Object::parse_host(&stand_in)?)
}

/// The new driver links for every GPU that any input has code for, whatever `--offload-arch` says.
fn for_shared_gpus(context: &Context, group: &Group, unit: &Unit) -> Result<Region> {
    let (all, processor) = (group.all(), |image: &Image| {
        image.target.parts().processor.to_owned()
    });
    let is_unshared = |image: &Image| {
        let lacks = |other: &&Unit| {
            other
                .unlinked(Model::Hip)
                .all(|code| processor(code.image()) != processor(image))
        };
        image.target.model == Model::Hip && all.iter().any(lacks)
    };
    let stays = |container: &&Container| {
        container.format != Format::OFFLOAD_BINARY || !container.images.iter().any(is_unshared)
    };
    let kept = Vec::from_iter(unit.containers.iter().filter(stays).cloned());
    match kept.len() < unit.containers.len() {
        true => rewrite::rewrite(context, &unit, &kept)?.into_region(context),
        false => Ok(unit.data.clone()),
    }
}

fn take(context: &Context, group: &Group, _: &Program, linked: Region) -> Result<Region> {
    let unit = Unit::scan(Location::default(), linked);
    let finished = unit
        .containers
        .iter()
        .find(|container| container.loaded && container.device_images().next().is_some());
    let (Some(object), Some(finished)) = (unit.object()?, finished) else {
        return Err(
            Error::refused("the compiler's relocatable link embedded no device code")
                .hint("use the clang that built the library, 19 or later"),
        );
    };
    if !self::object(group.members[0])?.is_elf() {
        return bundle_object(group, finished.stored.clone().unwrap_or_default());
    }
    // LLVM's OpenMP code goes back in, for applications that call it on the device.
    let is_openmp = |container: &&Container| {
        container
            .images
            .iter()
            .all(|image| image.target.model == Model::OpenMp)
    };
    let is_unlinked =
        |container: &&Container| container.format == Format::OFFLOAD_BINARY && !container.loaded;
    let original = group
        .members
        .iter()
        .flat_map(|member| &member.containers)
        .filter(is_unlinked)
        .filter(is_openmp);
    let kept = unit
        .containers
        .iter()
        .filter(|container| !is_unlinked(container))
        .cloned();
    let containers = Vec::from_iter(kept.chain(original.map(|container| Container {
        origin: None,
        ..container.clone()
    })));
    let mut edit = match unit
        .containers
        .iter()
        .any(|container| container.format == Format::OFFLOAD_BINARY)
    {
        true => rewrite::edit(
            context,
            &object,
            &unit.containers,
            &containers,
            symbol_table::needs_rows,
        )?,
        false => Edit::default(),
    };
    seal(&unit, &object, &mut edit)?;
    edit.apply(&object)
}

/// For COFF: an object that holds the finished HIP bundle, under the names by which the members refer to it.
fn bundle_object(group: &Group, bundle: Region) -> Result<Region> {
    let empty = Unit::scan(Location::default(), Platform::Windows.empty_object()?).object()?;
    let empty = empty.filter(|_| object(group.members[0]).is_ok_and(|host| host.is_x86_64()));
    let empty =
        empty.ok_or_else(|| Error::unsupported("COFF members can be finished only for x86-64"))?;
    let awaited = group
        .members
        .iter()
        .flat_map(|unit| &unit.host().imports)
        .filter(|name| is_link_symbol(name));
    let define = |name: &Name| {
        let section =
            empty.sections.len() + usize::from(name.starts_with(symbols::HANDLE_SYMBOL.as_bytes()));
        NewSymbol {
            name: name.clone(),
            section: Some(section),
            size: 0,
        }
    };
    let add = vec![
        NewSection {
            name: hip::BUNDLE_SECTION.into(),
            role: Role::Constant,
            data: bundle,
        },
        NewSection {
            name: ".data".into(),
            role: Role::Variable,
            data: vec![0; 8].into(),
        },
    ];
    let symbols = awaited
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .map(define)
        .collect();
    Edit {
        add,
        symbols,
        ..Edit::default()
    }
    .apply(&empty)
}

/// Makes a finished object keep its entries under `--gc-sections`, and keep them apart from those of any other.
fn seal(unit: &Unit, object: &Object, edit: &mut Edit) -> Result<()> {
    let Some(header) = object.elf() else {
        return Ok(());
    };
    let finished = || unit.containers.iter().filter(|container| container.loaded);
    let symbols = object.symbols()?;
    let has = |name: &Name, defined: bool| {
        symbols
            .iter()
            .any(|symbol| symbol.name == *name && symbol.defined == defined)
    };
    let mark = || {
        digest::sha256(&fatbundle_format::plan::join(
            finished()
                .flat_map(|container| &container.images)
                .map(|image| &image.data),
        ))
    };
    let own = |name: &Name| Ok(Name::from(format!("{}_{:.16}", name.text(), mark()?)));
    for table in requests::entry_tables(object) {
        let name = &object.sections[table].name;
        edit.retain
            .extend((!header.is_retained(table)).then_some(table));
        // Intel's link leaves the table its common name, under which each image would be asked for every kernel.
        let ends = ["__start_", "__stop_"].map(|end| Name::from(format!("{end}{}", name.text())));
        if requests::ENTRY_TABLES.iter().any(|common| name == common) && has(&ends[0], false) {
            edit.rename_sections.insert(table, own(name)?);
            edit.rename_symbols.extend(
                ends.map(|end| own(&end).map(|new| (end, new)))
                    .into_iter()
                    .collect::<Result<Vec<_>>>()?,
            );
        }
    }
    // Before clang 19, every HIP link gave its bundle the same name.
    for name in [symbols::BUNDLE_SYMBOL, symbols::HANDLE_SYMBOL]
        .map(Name::from)
        .into_iter()
        .filter(|name| has(name, true))
    {
        edit.rename_symbols.insert(name.clone(), own(&name)?);
    }
    // By its type, clang would take the finished image for an input of the application's device link.
    let sections = finished().filter_map(|container| Some(container.origin.as_ref()?.0));
    edit.make_plain
        .extend(sections.filter(|&section| !header.is_plain(section)));
    Ok(())
}

/// The same for members that the user has finished with `-r`.
pub(super) fn seal_finished(job: &Job, piece: &mut Inventory) -> Result<()> {
    let mut changes = Changes::default();
    let is_finished = |unit: &&Unit| {
        !unit.host().offload_entries.is_empty()
            && unit
                .entries()
                .any(|code| code.is_finished() && !code.is(Model::Sycl))
    };
    for unit in piece
        .units()
        .into_iter()
        .filter(|unit| !unit.is_linked())
        .filter(is_finished)
    {
        let mut edit = Edit::default();
        seal(&unit, &object(unit)?, &mut edit)?;
        if !edit.is_empty() {
            job.step(format!(
                "keep the offload entries of {} from being dropped or mixed up by a linker",
                &unit.location
            ));
            changes.at(&unit.location, Change::EditHost(edit));
        }
    }
    apply(job, piece, changes)
}
