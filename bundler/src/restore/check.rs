//! Refuses a manifest whose file would lose code, or replace one that holds more.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Image, Location, Name, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::manifest::{ImageRow, Manifest};
use fatbundle_unbundler::verify::target_mismatch;
use fatbundle_unbundler::wording::{count, demangle};
use fatbundle_unbundler::{Finding, Inventory};

use crate::edit::{self, Permissions};
use crate::output::Content;

/// Refuses a change to an image that is only a copy of bytes in its host's file.
pub(super) fn require_embedded_unchanged(manifest: &Manifest) -> Result<()> {
    for row in manifest.images.iter().filter(|row| row.embedded) {
        if row.sha256.is_none() {
            let cause = format!(
                "{} is a copy of bytes in its host's file, so a change to it cannot be packed",
                Name::from(row.file.as_str())
            );
            let refusal = Error::refused(cause).hint("use `fatbundle replace`");
            return Err(refusal.in_file(&manifest.path));
        }
        if manifest.path_of(&row.file)?.exists() {
            manifest.open(&row.file, row.sha256.as_deref())?;
        }
    }
    Ok(())
}

/// Refuses, unless forced, an edited image that does not fit its target or has lost kernels.
///
/// `images` are those of the manifest's rows. An image counts as edited once its digest is gone.
pub(super) fn require_fitting(
    manifest: &Manifest,
    images: &[Image],
    permissions: Permissions,
    warnings: &mut Vec<Finding>,
) -> Result<()> {
    for (row, image) in manifest.images.iter().zip(images) {
        if row.sha256.is_some() {
            continue;
        }
        let location = Location::of(&manifest.path_of(&row.file)?);
        if let Ok(details) = image.inspect()
            && let Some(mismatch) = target_mismatch(&image.target, &details)
        {
            let loss = codes::FORCED.says(mismatch).at(&location);
            permissions.allow(loss, "name the image's own target", warnings)?;
        }
        if let Some(loss) = lost_kernels(row, image) {
            let otherwise = "build it from the same sources";
            permissions.allow(loss.at(&location), otherwise, warnings)?;
        }
    }
    Ok(())
}

fn lost_kernels(row: &ImageRow, image: &Image) -> Option<Finding> {
    let present: HashSet<Name> = image.kernels().unwrap_or_default().into_iter().collect();
    let mut lost = row.description.kernels.clone();
    lost.retain(|name| !present.contains(name));
    if lost.is_empty() {
        return None;
    }

    let message = format!(
        "it lacks {} of the image that was extracted: {}",
        count(lost.len(), "kernel"),
        Name::list(lost.iter().map(demangle))
    );
    Some(codes::FORCED.says(message).symbols(&lost))
}

/// Compares `new` with the file at `output` that it is to replace, and hands it back.
///
/// A part of a file must not take the place of more, and no GPU may come to need a newer driver.
pub(super) fn against_old_output(
    manifest: &Manifest,
    new: Content,
    output: &Path,
    permissions: Permissions,
) -> Result<Content> {
    let context = &manifest.context;
    if !output.is_file() {
        return Ok(new);
    }
    let Ok(old) = Inventory::open_alone(context, output) else {
        return Ok(new);
    };
    let has_cuda = old.entries().any(|entry| entry.is(Model::Cuda));
    if !manifest.partial && !old.is_archive() && !has_cuda {
        return Ok(new);
    }

    let data = new.into_region(context)?;
    let new = Inventory::of(context, &old.file, data.clone())?;
    if manifest.partial && !holds_all_of(&new, &old) {
        let cause = "the manifest has only a part of this file, so the rest would be lost";
        let hint = "put one image back with `fatbundle replace`, or name another output";
        return Err(Error::refused(cause).hint(hint).in_file(output));
    }
    if !permissions.force
        && let Some(member) = lost_member(&new, &old)
    {
        let cause = format!("the manifest lacks its member {member}, which would be lost");
        let hint = "extract it again, name another output, or give --force";
        return Err(Error::refused(cause).hint(hint).in_file(output));
    }
    edit::require_no_newer_driver(&old, &new, permissions)?;
    Ok(data.into())
}

/// Returns the name of a member of `old` that `new` has less often, if the two have any in common.
fn lost_member<'a>(new: &Inventory, old: &'a Inventory) -> Option<&'a Name> {
    let mut spare: HashMap<&Name, usize> = HashMap::new();
    for name in new
        .units()
        .into_iter()
        .filter_map(|unit| unit.location.member())
    {
        *spare.entry(name).or_default() += 1;
    }
    let mut names = old
        .units()
        .into_iter()
        .filter_map(|unit| unit.location.member());
    names.find(|name| spare.contains_key(name))?;

    for name in old
        .units()
        .into_iter()
        .filter_map(|unit| unit.location.member())
    {
        match spare.get_mut(name) {
            Some(number) if *number > 0 => *number -= 1,
            _ => return Some(name),
        }
    }
    None
}

/// Returns whether `new` has each member of `old`, and in it an image for each of its targets.
fn holds_all_of(new: &Inventory, old: &Inventory) -> bool {
    let mut unmatched = new.units();
    for old_unit in old.units() {
        let Some(position) = unmatched.iter().position(|it| it.name() == old_unit.name()) else {
            return false;
        };
        let new_unit = unmatched.remove(position);

        let mut targets: Vec<&Name> = new_unit.images().map(Image::target).collect();
        for image in old_unit.images() {
            let Some(position) = targets.iter().position(|&id| id == image.target()) else {
                return false;
            };
            targets.remove(position);
        }
    }
    true
}
