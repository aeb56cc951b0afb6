//! Takes the code for each target out of the members of an archive.

use std::path::Path;

use fatbundle_bundler::archiver;
use fatbundle_bundler::output::{Outputs, temporary};
use fatbundle_format::archive::{Member, Style, base_name};
use fatbundle_format::gpu::{Gpu, Target};
use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::io::file_names::safe_part;
use fatbundle_unbundler::io::system;
use fatbundle_unbundler::model::Unit;

use super::contents::{self, Matcher, entries};
use super::ids;
use super::request::{FileType, Request};
use crate::process::CONTEXT;

/// The most bytes of the archive's name that go into the name of a temporary file.
const LONGEST_STEM: usize = 100;

/// Adds the output for each target of `request` to `outputs`.
pub fn stage(request: &Request, inventory: &Inventory, outputs: &mut Outputs) -> Result<()> {
    if request.options.has("check-input-archive") {
        for unit in inventory.units() {
            ids::refuse_conflicts(entries(unit).map(Image::target)).map_err(|error| {
                error
                    .in_file(inventory.path().name())
                    .in_member(unit.name())
            })?;
        }
    }

    for (id, output) in request.targets.iter().zip(&request.outputs) {
        let members = members_for(request, inventory, id)?;
        let data = match request.file_type {
            FileType::ArchiveToList => {
                stage_as_files(request, inventory.path().name(), members, outputs)?
            }
            FileType::ArchiveToObject => only_member(inventory.path().name(), id, &members)?,
            _ => archiver::encode(&CONTEXT, &members, Style::default())?,
        };
        outputs.stage(output, data)?;
    }
    Ok(())
}

/// Returns a member for each entry in the archive that suits the target `id`.
fn members_for(request: &Request, inventory: &Inventory, id: &Name) -> Result<Vec<Member>> {
    let excluded = request.options.list("excluded-targets");
    let mut matcher = Matcher::new(request, id);
    let mut members = Vec::new();
    let mut is_present = false;
    for unit in &inventory.root.members {
        let images = matcher.suitable(entries(unit));
        is_present |= !images.is_empty();
        if has_any_target(unit, &excluded) {
            continue;
        }
        for image in images {
            let name = member_name(unit.name().unwrap_or(id), image.target());
            members.push(Member::new(name, contents::unbundled(unit, image)?));
        }
    }

    if !is_present {
        contents::refuse_missing(request, inventory, &[id])?;
    }
    Ok(members)
}

fn has_any_target(unit: &Unit, ids: &[Name]) -> bool {
    entries(unit).any(|image| ids.iter().any(|id| ids::is_same(id, image.target())))
}

/// Returns the name that LLVM gives to the entry: the member's stem, the id, the stem again, and an
/// extension by the device.
fn member_name(member: &Name, id: &Name) -> Name {
    let name = String::from_utf8_lossy(base_name(member));
    let (stem, own_extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    let extension = match Target::new(id.clone()).gpu {
        Some(Gpu::Amd(_)) => ".bc",
        Some(Gpu::Nvidia(_)) => ".cubin",
        _ => own_extension,
    };
    let id = id.text().replace([':', '/', '\\', '\n', '\0'], "_");
    format!("{stem}-{id}{stem}{extension}").into()
}

fn only_member(archive: &Path, id: &Name, members: &[Member]) -> Result<Region> {
    match members {
        [] => Ok(Region::default()),
        [member] => Ok(member.data.clone()),
        _ => Err(Error::refused(format!("several members have {id}"))
            .hint("use -type=aoo")
            .in_file(archive)),
    }
}

/// Adds a temporary file for each member to `outputs`, and returns the list of their paths. The
/// driver removes the files once it has read them.
fn stage_as_files(
    request: &Request,
    archive: &Path,
    members: Vec<Member>,
    outputs: &mut Outputs,
) -> Result<Region> {
    let folder = match request.options.last("base-temp-dir") {
        Some(folder) => system::path_from_bytes(folder),
        None => std::env::temp_dir(),
    };
    let stem = archive.file_stem().unwrap_or_default().to_string_lossy();
    let stem = safe_part(&stem, LONGEST_STEM);

    let mut list = Vec::new();
    for member in members {
        let temporary = outputs.stage_unnamed(&folder, member.data)?;
        let own = temporary.file_name().unwrap_or_default().to_string_lossy();
        let random = own.trim_start_matches(temporary::PREFIX);
        let file = folder.join(format!("{stem}-{random}.o"));
        list.extend(file.as_os_str().as_encoded_bytes());
        list.push(b'\n');
        outputs.name(temporary, file)?;
    }
    Ok(list.into())
}
