//! OpenMP, HIP and clang's CUDA: the compiler's relocatable link embeds and registers their code.
//!
//! The link is given only device code, so the members stay apart. Their tables of offload entries
//! get a name of the link's own, by which its registration finds them and no others.

use std::collections::BTreeSet;

use fatbundle_format::container::{Container, Format};
use fatbundle_format::gpu::Model;
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::{Edit, NewSection, NewSymbol, Role};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::requests::{ENTRY_TABLES, GPU_TABLES};
use fatbundle_format::{Error, Image, Location, Name, Region, Result, plan};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::hip::symbols::{self, BUNDLE_SYMBOL, HANDLE_SYMBOL};
use fatbundle_unbundler::runtime::ties::names;
use fatbundle_unbundler::{Context, Inventory, digest};

use super::graph::{Group, Member};
use super::stand_ins;
use crate::edit::{Change, Changes};
use crate::finish::{hip, ties};
use crate::repair::job::Job;
use crate::repair::units;

/// The linker defines these, followed by a section's name, at the two ends of that section.
const SECTION_ENDS: [&str; 2] = ["__start_", "__stop_"];
/// Stands between one of HIP's plain symbols and the token that makes it a link's own.
const OWN_HIP_SYMBOL: &str = "_finished_";
/// The size of the handle that HIP's runtime gives a bundle.
const HANDLE_SIZE: usize = 8;

/// Returns the objects that stand for `member` in the link of `group`.
pub(super) fn inputs(context: &Context, group: &Group, member: &Member) -> Result<Vec<Region>> {
    let model = group.route.model();
    let unit = member.unit;
    let mut others = unit.entries().filter(|it| it.needs_device_link());
    if others.any(|it| !it.is(model) && !it.is(Model::Sycl)) {
        let cause =
            "it has device code of two programming models, which share one table of entries";
        let refusal = Error::unsupported(cause).hint("compile each from a file of its own");
        return Err(refusal.within(&unit.location));
    }

    let host = units::object(unit)?;
    let mut platform = Platform::Linux;
    if host.is_elf() {
        platform = Platform::exactly(&host)
            .ok_or_else(|| Error::unsupported("it can be finished only for x86-64 and AArch64"))?;
    }
    let mut objects = stand_ins::of(context, unit, platform, |image| {
        image.target.model == model && is_for_shared_gpu(group, image)
    })?;

    // The old driver embeds what it has linked only where an input refers to that.
    let is_borrowed = !group
        .members
        .iter()
        .any(|it| it.position == member.position);
    if let Some(first) = objects.first_mut()
        && !is_borrowed
    {
        let mut edit = Edit::default();
        for symbol in hip_symbols_of(unit, &host) {
            edit.symbols.push(ties::undefined(&symbol));
        }
        *first = edit.apply(&Object::parse_host(first)?)?;
    }
    Ok(objects)
}

/// The new driver links for every GPU that any input has HIP code for, whatever it is told.
fn is_for_shared_gpu(group: &Group, image: &Image) -> bool {
    let processor = image.target.parts().processor;
    image.target.model != Model::Hip
        || group.units().iter().all(|unit| {
            let mut entries = unit.unlinked(Model::Hip);
            entries.any(|entry| entry.target().parts().processor == processor)
        })
}

/// Returns the symbols that the link is to define for `unit`, as its compiler has named them.
fn hip_symbols_of(unit: &Unit, host: &Object) -> BTreeSet<Name> {
    let mut asked = BTreeSet::new();
    for symbol in symbols::awaited(unit) {
        if !host.is_elf() {
            // Only the bundle is taken from such a link, so any name will do.
            asked.insert(format!("{BUNDLE_SYMBOL}_0").into());
        } else if let Some(plain) = plain_hip_symbol(symbol) {
            asked.insert(plain.into());
        } else {
            asked.insert(symbol.clone());
        }
    }
    asked
}

/// Before clang 19, every HIP link gave its bundle the same name. Returns that for such a symbol.
fn plain_hip_symbol(symbol: &Name) -> Option<&'static str> {
    let text = symbol.text();
    let stem = text.split(OWN_HIP_SYMBOL).next()?;
    [BUNDLE_SYMBOL, HANDLE_SYMBOL]
        .into_iter()
        .find(|&it| it == stem)
}

/// Returns the object of finished code, from what the compiler has `linked` for `group`.
pub(super) fn object(group: &Group, linked: Region) -> Result<Region> {
    let unit = Unit::scan(Location::default(), linked);
    let Some(finished) = finished_containers(&unit).next() else {
        let refusal = Error::refused("the compiler's relocatable link embedded no device code");
        return Err(refusal.hint("use the clang that built the library, 19 or later"));
    };
    let first_member = units::object(group.members[0].unit)?;
    if !first_member.is_elf() {
        return coff_object(group, &first_member, finished);
    }

    // Some links hand their inputs on, and the members have those already.
    let object = units::object(&unit)?;
    let mut edit = Edit::default();
    for container in unit.containers.iter().filter(|it| !it.loaded) {
        edit.remove.extend(section_of(container));
    }
    edit.apply(&object)
}

fn finished_containers(unit: &Unit) -> impl Iterator<Item = &Container> {
    let loaded = unit.containers.iter().filter(|container| container.loaded);
    loaded.filter(|container| container.device_images().next().is_some())
}

fn section_of(container: &Container) -> Option<usize> {
    container.origin.as_ref().map(|(section, _)| *section)
}

/// Returns an object that holds the HIP `bundle`, under the names by which the members refer to it.
fn coff_object(group: &Group, first_member: &Object, bundle: &Container) -> Result<Region> {
    if !first_member.is_x86_64() {
        let cause = "COFF members can be finished only for x86-64";
        return Err(Error::unsupported(cause));
    }
    let empty = Object::parse_host(&Platform::Windows.empty_object()?)?;
    let bundle_section = empty.sections.len();
    let handle_section = bundle_section + 1;

    let mut edit = Edit::default();
    edit.add.push(NewSection {
        name: hip::BUNDLE_SECTION.into(),
        role: Role::Constant,
        data: bundle.stored.clone().unwrap_or_default(),
    });
    edit.add.push(NewSection {
        name: ".data".into(),
        role: Role::Variable,
        data: vec![0; HANDLE_SIZE].into(),
    });

    let members = group.members.iter();
    let awaited: BTreeSet<&Name> = members.flat_map(|it| symbols::awaited(it.unit)).collect();
    for name in awaited {
        let mut section = bundle_section;
        if name.starts_with(HANDLE_SYMBOL.as_bytes()) {
            section = handle_section;
        }
        edit.symbols.push(NewSymbol {
            name: name.clone(),
            section: Some(section),
            size: 0,
        });
    }
    edit.apply(&empty)
}

/// Returns the common name of a table of offload entries, if `section` is one.
fn common_table_name(section: &[u8]) -> Option<&'static str> {
    let mut names = ENTRY_TABLES.into_iter().chain(GPU_TABLES);
    names.find(|name| section.starts_with(name.as_bytes()))
}

/// Makes `edit` give the entries and the plain HIP symbols of `object` the names of the link `token`.
pub(super) fn rename_for_link(object: &Object, token: &str, edit: &mut Edit) -> Result<()> {
    for symbol in object.symbols()?.into_iter().filter(|it| it.global) {
        let mut new_name = None;
        if let Some(plain) = plain_hip_symbol(&symbol.name) {
            new_name = Some(format!("{plain}{OWN_HIP_SYMBOL}{token}"));
        }
        for end in SECTION_ENDS {
            let section = symbol.name.strip_prefix(end.as_bytes());
            if let Some(table) = section.and_then(common_table_name) {
                new_name = Some(format!("{end}{table}_{token}"));
            }
        }
        if let Some(new_name) = new_name {
            edit.rename_symbols.insert(symbol.name, new_name.into());
        }
    }

    if object.is_elf() {
        for (index, section) in object.sections.iter().enumerate() {
            if let Some(table) = common_table_name(&section.name) {
                let name = format!("{table}_{token}");
                edit.rename_sections.insert(index, name.into());
                edit.retain.push(index);
            }
        }
    }
    Ok(())
}

/// Returns the `finished` object as that of the link `token`.
pub(super) fn seal(finished: &Region, token: &str) -> Result<Region> {
    let unit = Unit::scan(Location::default(), finished.clone());
    let object = units::object(&unit)?;
    let mut edit = Edit::default();
    rename_for_link(&object, token, &mut edit)?;
    hide_finished_images(&unit, &object, &mut edit);
    edit.apply(&object)
}

/// By its section's type, clang would take a finished image for an input of a program's device link.
fn hide_finished_images(unit: &Unit, object: &Object, edit: &mut Edit) {
    if let Some(header) = object.elf() {
        let sections = finished_containers(unit).filter_map(section_of);
        edit.make_plain
            .extend(sections.filter(|&section| !header.is_plain(section)));
    }
}

/// Makes each member that the user has finished with `-r` keep its entries under `--gc-sections`,
/// and keep them apart from those of any other.
pub(super) fn seal_hand_finished(job: &Job, library: &mut Inventory) -> Result<()> {
    let mut changes = Changes::default();
    for unit in library.units() {
        let mut finished = unit.entries().filter(|entry| entry.is_finished());
        let is_hand_finished = !unit.is_linked()
            && !unit.host().offload_entries.is_empty()
            && finished.any(|entry| entry.format() != Format::SYCL_REGISTRATION);
        if !is_hand_finished || names::has_mark(unit) {
            continue;
        }

        let edit = sealing_edit(unit)?;
        if !edit.is_empty() {
            job.step(format!(
                "keep the offload entries of {} from being dropped or mixed up by a linker",
                unit.location
            ));
            changes.at(&unit.location, Change::EditHost(edit));
        }
    }
    job.apply(library, changes)
}

fn sealing_edit(unit: &Unit) -> Result<Edit> {
    let object = units::object(unit)?;
    let mut edit = Edit::default();
    let Some(header) = object.elf() else {
        return Ok(edit);
    };

    // Intel's link leaves the table its common name, under which each image would be asked for
    // every kernel.
    let host = unit.host();
    let asks_for_common_table = ENTRY_TABLES.iter().any(|table| {
        let start = format!("{}{table}", SECTION_ENDS[0]);
        host.imports.iter().any(|name| *name == start.as_str())
    });
    if asks_for_common_table || host.exports.iter().any(|name| *name == BUNDLE_SYMBOL) {
        let images = finished_containers(unit).flat_map(|container| &container.images);
        let digest = digest::sha256(&plan::join(images.map(|image| &image.data)))?;
        rename_for_link(&object, &names::token(digest.into_bytes())?, &mut edit)?;
    }

    for (index, section) in object.sections.iter().enumerate() {
        if common_table_name(&section.name).is_some() && !header.is_retained(index) {
            edit.retain.push(index);
        }
    }
    hide_finished_images(unit, &object, &mut edit);
    Ok(edit)
}
