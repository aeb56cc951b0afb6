//! Device links through the user's compiler, one for each set of members whose device code hangs together.

use fatbundle_unbundler::files::FileRef;
use std::collections::{BTreeSet, HashMap, HashSet};

use crate::edit::object as rewrite;
use fatbundle_format::container::{Container, Format, bundle_sections};
use fatbundle_format::gpu::Model;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, ErrorKind, Image, Location, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::model::{Entry, Inventory, Unit};
use fatbundle_unbundler::wording::demangle;

use super::compiler;
use super::job::Job;
use super::workpiece::{components, names};
use crate::program::Program;

/// The inputs of one device link.
pub(super) struct Group<'a> {
    pub members: Vec<&'a Unit>,
    /// The objects from `--with` that define what the members call.
    pub helpers: Vec<&'a Unit>,
}

impl<'a> Group<'a> {
    pub fn all(&self) -> Vec<&'a Unit> {
        [&self.members[..], &self.helpers].concat()
    }
}

/// How a model's link is fed, and what is taken from its output.
pub(super) struct Route<T> {
    pub model: Model,
    pub inputs: fn(&Context, &Group) -> Result<Vec<Region>>,
    pub take: fn(&Context, &Group, &Program, Region) -> Result<T>,
}

fn definers<'a>(parts: &[&'a Unit], model: Model) -> HashMap<&'a Name, usize> {
    let exports = |(at, unit): (usize, &&'a Unit)| {
        unit.unlinked(model)
            .flat_map(Entry::exports)
            .map(move |name| (name, at))
    };
    parts.iter().enumerate().rev().flat_map(exports).collect()
}

fn with_code<'a>(parts: impl IntoIterator<Item = &'a Unit>, model: Model) -> Vec<&'a Unit> {
    parts
        .into_iter()
        .filter(|unit| unit.is_host() && unit.unlinked(model).next().is_some())
        .collect()
}

/// The members with unlinked code for `model`, joined where one calls another on the device.
pub(super) fn groups<'a>(
    job: &'a Job,
    members: impl IntoIterator<Item = &'a Unit>,
    model: Model,
) -> Vec<Group<'a>> {
    let mut parts = with_code(members, model);
    let own = parts.len();
    parts.extend(helpers(job, &parts, model));
    let definers = &definers(&parts, model);
    let uses = parts.iter().enumerate().flat_map(|(user, unit)| {
        // An inline variable must exist once. The host has a symbol for it, which SYCL's runtime needs no help with.
        let on_host: HashSet<&Name> = unit
            .host()
            .exports
            .iter()
            .filter(|_| model != Model::Sycl)
            .collect();
        let shared = unit
            .unlinked(model)
            .flat_map(Entry::exports)
            .filter(move |name| on_host.contains(name));
        unit.unlinked(model)
            .flat_map(Entry::imports)
            .chain(shared)
            .filter_map(move |name| Some((user, *definers.get(name)?)))
    });
    let group = |set: Vec<usize>| {
        let (members, helpers) = set.split_at(set.partition_point(|&at| at < own));
        let of = |positions: &[usize]| positions.iter().map(|&at| parts[at]).collect();
        Group {
            members: of(members),
            helpers: of(helpers),
        }
    };
    components(parts.len(), uses)
        .into_iter()
        .map(group)
        .collect()
}

/// What a linker would take from `--with` for the calls of `members`.
pub(super) fn helpers<'a>(job: &'a Job, members: &[&'a Unit], model: Model) -> Vec<&'a Unit> {
    let offered = with_code(job.with.iter().flat_map(Inventory::units), model);
    if offered.is_empty() {
        return offered;
    }
    let (own, theirs) = (definers(members, model), definers(&offered, model));
    let (mut taken, mut pending) = (BTreeSet::new(), members.to_vec());
    while let Some(unit) = pending.pop() {
        let called = unit
            .unlinked(model)
            .flat_map(Entry::imports)
            .filter(|name| !own.contains_key(name));
        pending.extend(
            called
                .filter_map(|name| theirs.get(name))
                .filter(|&&at| taken.insert(at))
                .map(|&at| offered[at]),
        );
    }
    taken.into_iter().map(|at| offered[at]).collect()
}

/// What the route makes of the linked object of each group; nothing in a dry run.
pub(super) fn link<T: Send>(job: &Job, groups: &[Group], route: Route<T>) -> Result<Vec<T>> {
    let (context, mut links) = (job.context, Vec::new());
    let size = |group: &Group| group.members.iter().map(|unit| unit.data.len()).sum();
    for group in groups {
        let (program, warnings) = compiler::choose(job, route.model, &group.all())?;
        let members = names(group.all().into_iter());
        job.step(format!(
            "link the device code of {members} with `{program}`, and register it"
        ));
        warnings.into_iter().for_each(|warning| job.warn(warning));
        if !job.options.dry_run {
            context.expect(size(group));
            links.push((group, program));
        }
    }
    let run = |group: &Group, program: &Program| {
        let ran = compiler::run(context, program, (route.inputs)(context, group)?)
            .map_err(|error| explained(error, group, route.model))?;
        context.advance(size(group))?;
        Ok((
            (route.take)(context, group, program, ran.data)?,
            ran.messages,
        ))
    };
    let results = compiler::each(context, &links, |(group, program)| {
        run(group, program).map_err(|error: Error| error.within(&group.members[0].location))
    })?;
    let mut taken = Vec::new();
    for ((_, program), (made, messages)) in links.iter().zip(results) {
        if !messages.is_empty() {
            job.warn(format!(
                "{} said:\n{messages}",
                Name::of_path(&program.path)
            ));
        }
        taken.push(made);
    }
    Ok(taken)
}

fn undefined(names: impl IntoIterator<Item = String>) -> Error {
    Error::refused(format!(
        "its device code calls functions that no member defines: {}",
        Name::list(names)
    ))
    .hint("name the library or objects that define them with --with")
}

/// Says which calls a failed link could not resolve, if that is what the compiler complains of.
fn explained(error: Error, group: &Group, model: Model) -> Error {
    if error.kind() != ErrorKind::Refused {
        return error;
    }
    let (parts, mut said) = (group.all(), error.description());
    let defined = definers(&parts, model);
    let called = parts
        .iter()
        .flat_map(|unit| unit.unlinked(model))
        .flat_map(Entry::imports);
    let is_blamed = |name: &String| {
        said.lines()
            .any(|line| line.contains("ndefined") && line.contains(name.as_str()))
    };
    let mut missing: BTreeSet<String> = called
        .filter(|name| !defined.contains_key(name))
        .map(demangle)
        .filter(is_blamed)
        .collect();
    let quoted = said
        .split("Undefined reference to '")
        .skip(1)
        .filter_map(|rest| rest.split('\'').next());
    missing.extend(quoted.map(|name| demangle(&name.into())));
    for (number, unit) in parts
        .iter()
        .enumerate()
        .filter(|(_, unit)| model != Model::Sycl && unit.name().is_some())
    {
        said = said.replace(&format!("member{number}.o"), &names([*unit].into_iter()));
    }
    match missing.is_empty() {
        true => Error::refused(said).hint("give the flags that it needs in --compiler"),
        false => undefined(missing).context(format_args!("{said}\n  so")),
    }
}

/// Objects that hold the unlinked code of `part` and no host code: one for each object that `ld -r` merged into it.
pub(super) fn stand_ins(context: &Context, unit: &Unit, platform: Platform) -> Result<Vec<Region>> {
    let (host, mut objects) = (
        Unit::scan(Location::default(), platform.empty_object()?),
        Vec::<Vec<Container>>::new(),
    );
    let triple = host
        .object()?
        .map(|object| object.triple())
        .unwrap_or_default();
    for container in unit
        .containers
        .iter()
        .filter(|container| !container.loaded && container.format.feeds_device_link)
    {
        let is_section = container.format == Format::BUNDLE_SECTION;
        let pieces = match is_section {
            true => container
                .device_images()
                .cloned()
                .map(bundle_sections::container)
                .collect(),
            false => vec![Container {
                origin: None,
                ..container.clone()
            }],
        };
        for (position, piece) in pieces.into_iter().enumerate() {
            if position == objects.len() {
                objects.push(Vec::from_iter(is_section.then(|| {
                    bundle_sections::host_marker(format!("host-{triple}").into())
                })));
            }
            objects[position].push(piece);
        }
    }
    objects
        .iter()
        .map(|containers| rewrite::rewrite(context, &host, containers)?.into_region(context))
        .collect()
}

/// Reads what a compiler has written, which must be whole.
pub(super) fn read_output(context: &Context, linked: Region) -> Result<Inventory> {
    let file = FileRef::planned("the compiler's output".as_ref(), linked.clone());
    let inventory = Inventory::of(context, &file, linked)?;
    inventory.read_all();
    let fault = inventory
        .units()
        .into_iter()
        .flat_map(Unit::faults)
        .next()
        .cloned();
    fault.map_or(Ok(inventory), Err)
}

pub(super) const SYCL: Route<Vec<Image>> = Route {
    model: Model::Sycl,
    inputs: sycl_inputs,
    take: sycl_images,
};

/// Only the images are taken from the link, so the host's machine does not matter to it.
fn sycl_inputs(context: &Context, group: &Group) -> Result<Vec<Region>> {
    let inputs = |unit: &Unit| {
        let object = super::workpiece::object(unit)?;
        let is_merged = unit.containers.iter().any(|container| {
            container.format == Format::BUNDLE_SECTION && container.images.len() > 1
        });
        match is_merged || !object.is_x86_64() {
            true => stand_ins(
                context,
                unit,
                if object.is_elf() {
                    Platform::Linux
                } else {
                    Platform::Windows
                },
            ),
            false => Ok(vec![unit.data.clone()]),
        }
    };
    Ok(group
        .all()
        .into_iter()
        .map(inputs)
        .collect::<Result<Vec<_>>>()?
        .concat())
}

/// A device link succeeds even where it drops kernels or leaves calls unresolved.
fn sycl_images(
    context: &Context,
    group: &Group,
    _: &Program,
    linked: Region,
) -> Result<Vec<Image>> {
    let before: Vec<Entry> = group
        .all()
        .into_iter()
        .flat_map(|unit| unit.unlinked(Model::Sycl))
        .collect();
    let after = read_output(context, linked)?;
    let finished = || {
        after
            .own_entries()
            .into_iter()
            .filter(|code| code.image().record().is_some())
    };
    let registered = after.registered();
    let dropped: BTreeSet<&Name> = before
        .iter()
        .flat_map(|code| code.kernels())
        .filter(|name| !registered.contains(name))
        .collect();
    if !dropped.is_empty() {
        let cause = format!(
            "the compiler's device link left out these kernels: {}",
            Name::list(dropped.into_iter().map(demangle))
        );
        return Err(Error::refused(cause)
            .hint("use the compiler and the -fsycl-targets that built the library"));
    }
    // The device's own functions, which stay unresolved, all have reserved names.
    let called: HashSet<&Name> = before
        .iter()
        .flat_map(|code| code.imports())
        .filter(|name| !name.contains("__") && !name.starts_with(b"llvm"))
        .collect();
    let supplied: HashSet<&Name> = finished().flat_map(Entry::exports).collect();
    let unresolved: BTreeSet<&Name> = finished()
        .flat_map(Entry::imports)
        .filter(|name| called.contains(name) && !supplied.contains(name))
        .collect();
    if !unresolved.is_empty() {
        return Err(undefined(unresolved.into_iter().map(demangle)));
    }
    Ok(finished().map(|code| code.image().clone()).collect())
}
