//! Makes one library of a host and its companions again.

use fatbundle_format::host::Object;
use fatbundle_format::host::startup::loader;
use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::model::SideRole;
use fatbundle_unbundler::wording::count;
use fatbundle_unbundler::{Inventory, companions};

use super::request::Joined;
use crate::edit::{Change, Changes};
use crate::linked;
use crate::split::check;

/// A library that is whole again.
pub(super) struct JoinedLibrary {
    /// Its bytes.
    pub data: Region,
    /// The companions that went into it.
    pub companions: Vec<FileRef>,
}

/// Returns the split `host` with all of its images, and without the loader.
///
/// Its companions are taken from the `offered` files, or else from where the loader would find them.
pub(super) fn join(
    host: &Inventory,
    offered: &[FileRef],
    done: &mut Joined,
) -> Result<JoinedLibrary> {
    let _span = tracing::info_span!("join", path = %host.path()).entered();
    let mut whole = Inventory::of(&host.context, &host.file, host.root.data.clone())?;
    companions::attach_from(&mut whole, offered);
    let companions = all_companions(&whole)?;

    let without_loader = loader::remove(&Object::parse_host(&host.root.data)?)?;
    let emptied = Inventory::of(&host.context, &host.file, without_loader)?;
    let split = whole.root.split_containers();
    let mut changes = Changes::default();
    for entry in whole.own_entries() {
        if split.contains(&entry.container_position()) {
            let image = entry.image().clone();
            let container = entry.container_location();
            changes.at(&container, Change::AddImage(image));
            changes.at(&container, Change::KnownToBeMovable);
        }
    }

    let mut of_editor = Vec::new();
    let data = changes
        .apply(&emptied, &mut of_editor)?
        .into_region(&host.context)?;
    of_editor.retain(|warning| !linked::is_about_pins(warning));
    done.warnings.extend(of_editor);
    check::same_images(
        &whole,
        &Inventory::of(&host.context, &host.file, data.clone())?,
    )?;
    done.steps.push(format!(
        "join {} with {}",
        Name::of_path(host.path().file_name()),
        count(companions.len(), "companion")
    ));
    Ok(JoinedLibrary { data, companions })
}

/// Fails unless every companion is there, and belongs to the host.
fn all_companions(host: &Inventory) -> Result<Vec<FileRef>> {
    host.require_whole()?;
    companions::require_intact(host)?;
    let mut files = Vec::new();
    let mut missing = Vec::new();
    for side_file in &host.side_files {
        if side_file.role != SideRole::GpuCompanion {
            continue;
        }
        if side_file.contents.is_none() {
            missing.push(Name::of_path(side_file.file.path.file_name()));
        }
        files.push(side_file.file.clone());
    }

    if missing.is_empty() {
        return Ok(files);
    }
    let cause = format!(
        "joining needs all companions, and lacks {}",
        Name::list(missing)
    );
    let refusal = Error::refused(cause).in_file(host.path());
    Err(refusal.hint("name them, their folder or their wheels with --from"))
}
