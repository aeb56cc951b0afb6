//! Stops a program's own OpenMP device link for a CPU where it needs code that is withheld.
//!
//! For a GPU, the missing symbol does that. For a CPU, clang hands the program's libraries on to the
//! device link, which would take the host's code of the member, and the program would hang.
//!
//! So the finished object offers clang a *stopper*: a device object that defines those symbols in a
//! section which every linker discards. It is taken only for a reference, and then fails that.

use std::collections::BTreeSet;

use fatbundle_format::container::{Container, Format};
use fatbundle_format::gpu::{Arch, Model};
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::{Edit, NewSection, NewSymbol, Role};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::image::definitions::Linkage;
use fatbundle_format::{Image, Name, Region, Result};

use super::graph::Member;

/// The section of the finished object. clang knows it by its type, and we pass it by for its name.
const SECTION: &str = ".fatbundle.stoppers";
/// The section of a stopper. Some linkers print this name.
const DISCARDED_SECTION: &str = ".fatbundle.repair_the_files_together_that_share_this";

/// Returns the `finished` object with a stopper for each CPU that the `withheld` members have code for.
pub(super) fn add(finished: Region, withheld: &[&Member]) -> Result<Region> {
    let targets = cpu_targets(withheld);
    if targets.is_empty() {
        return Ok(finished);
    }
    let object = Object::parse_host(&finished)?;
    let Some(platform) = Platform::exactly(&object) else {
        return Ok(finished);
    };

    let stopper = stopper(platform, withheld)?;
    let mut images = Vec::new();
    for target in targets {
        images.push(Image::new(target.clone(), stopper.clone()));
    }
    let container = Container::new(Format::OFFLOAD_BINARY, images);

    let mut edit = Edit::default();
    edit.add.push(NewSection {
        name: SECTION.into(),
        role: Role::Offloading,
        data: (container.format.encode)(&container)?,
    });
    edit.apply(&object)
}

fn cpu_targets<'a>(members: &[&Member<'a>]) -> BTreeSet<&'a Name> {
    let mut targets = BTreeSet::new();
    for member in members {
        for entry in member.unit.unlinked(Model::OpenMp) {
            let is_for_cpu = matches!(entry.target().arch, Arch::X86_64 | Arch::Aarch64);
            if is_for_cpu && entry.format() == Format::OFFLOAD_BINARY {
                targets.insert(&entry.target().id);
            }
        }
    }
    targets
}

fn stopper(platform: Platform, members: &[&Member]) -> Result<Region> {
    let mut names = BTreeSet::new();
    for member in members {
        for (name, &linkage) in &member.symbols.exports {
            if linkage == Linkage::Strong {
                names.insert(name);
            }
        }
    }

    let empty = Object::parse_host(&platform.empty_object()?)?;
    let mut edit = Edit::default();
    edit.add.push(NewSection {
        name: DISCARDED_SECTION.into(),
        role: Role::Excluded,
        data: vec![0].into(),
    });
    for name in names {
        edit.symbols.push(NewSymbol {
            name: name.clone(),
            section: Some(empty.sections.len()),
            size: 0,
        });
    }
    edit.apply(&empty)
}
