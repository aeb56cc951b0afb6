//! `.conda` packages: a zip file of two tar files, which are unpacked into one folder.

use std::path::Path;

use fatbundle_format::{Name, Result};

use super::listing::{Job, Listing};
use super::tar;

pub const NAME: &str = "a conda package";

/// Whether `name` is one of the two tar files.
pub fn is_part(name: &Path, prefix: &str) -> bool {
    let name = Name::of_path(name);
    name.starts_with(prefix.as_bytes()) && name.ends_with(b".tar.zst") && !name.contains("/")
}

pub fn list(job: &Job, zip: &Listing) -> Result<Option<Listing>> {
    let parts = || {
        zip.entries
            .iter()
            .filter(|(name, _)| is_part(name, "info-") || is_part(name, "pkg-"))
    };
    if zip.format != super::zip::NAME
        || parts().count() == 0
        || parts().count() + 1 != zip.entries.len()
        || zip.get("metadata.json").is_none()
    {
        return Ok(None);
    }
    let mut listing = Listing::default();
    for (name, part) in parts() {
        let listed = part
            .unpack_unchecked(&job.context)
            .and_then(|data| tar::list(job, &data, &mut listing));
        let checked = listed.and_then(|()| part.check(&job.context));
        listing.survive(checked.map_err(|fault| fault.context(Name::of_path(name))))?;
    }
    listing.format = NAME;
    Ok(Some(listing))
}
