//! An OCI layout may hold many images, and has one index for all of them.

use std::collections::BTreeSet;
use std::path::Path;

use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::package::container_image::Catalog;

/// Fails where writing the folder `input` over `output` would take a tag from an image there.
pub(in crate::edit) fn require_no_other_images(
    context: &Context,
    input: &Path,
    output: &Path,
) -> Result<()> {
    let existing = tags_in(context, output)?;
    if existing.is_empty() {
        return Ok(());
    }
    let own = tags_in(context, input)?;
    if own.is_empty() && !FileRef::on_disk(input).is_container_image_folder(context) {
        return Ok(());
    }

    let lost: Vec<&Name> = existing.difference(&own).collect();
    if lost.is_empty() {
        return Ok(());
    }
    let cause = format!(
        "it holds other images, which would be lost: {}",
        Name::list(lost)
    );
    let hint = "name a new folder, and bring the result here with `skopeo copy`";
    Err(Error::refused(cause).hint(hint).in_file(output))
}

fn tags_in(context: &Context, folder: &Path) -> Result<BTreeSet<Name>> {
    let mut tags = BTreeSet::new();
    let folder = FileRef::on_disk(folder);
    if folder.is_container_image_folder(context)
        && let Some(package) = folder.open_as_saved(context)?
    {
        for image in Catalog::read(context, &package.listing)?.images {
            if !image.is_attachment {
                tags.extend(image.tag.map(Name::from));
            }
        }
    }
    Ok(tags)
}
