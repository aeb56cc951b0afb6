//! `.conda` packages: a zip file of two tar files, which are unpacked into one folder.

use std::path::Path;

use fatbundle_format::{Name, Result};

use super::format::PackageFormat;
use super::listing::Listing;
use super::packed_file::PackedFile;
use super::reading::Reading;
use super::tar;

/// The one file that lies beside the tar files.
const METADATA: &str = "metadata.json";

/// Returns whether `name` is that of one of the tar files.
pub fn is_part(name: &Path) -> bool {
    let name = Name::of_path(name);
    name.starts_with_any(&["info-", "pkg-"]) && name.ends_with(b".tar.zst") && !name.contains("/")
}

/// Returns whether a package with these files is a conda package.
pub(super) fn is_conda(outer: &Listing) -> bool {
    let mut others = outer.entries.keys().filter(|name| !is_part(name));
    outer.format == PackageFormat::Zip
        && outer.entries.len() > 1
        && outer.get(METADATA).is_some()
        && others.all(|name| name == Path::new(METADATA))
}

/// Lists the tar files of `zip`. The stream of each is numbered by its offset in the zip file.
pub(super) fn list(reading: &Reading, zip: &Listing) -> Result<Listing> {
    let mut listing = Listing::new(PackageFormat::Conda);
    for (name, part) in &zip.entries {
        if is_part(name) {
            let listed = list_part(reading, part, &mut listing);
            listing.keep_damage(listed.map_err(|fault| fault.context(Name::of_path(name))))?;
        }
    }
    Ok(listing)
}

fn list_part(reading: &Reading, part: &PackedFile, listing: &mut Listing) -> Result<()> {
    let data = part.unpack_unchecked(&reading.context)?;
    let stream = part.place.unwrap_or_default().offset;
    tar::list(reading, &data, stream, listing)?;
    part.check(&reading.context)
}
