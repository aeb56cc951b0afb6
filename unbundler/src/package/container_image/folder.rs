//! The files of a folder that holds container images, listed as those of an archive are.

use std::path::Path;

use fatbundle_format::{Error, Name, Result};
use walkdir::WalkDir;

use crate::io::input;
use crate::package::format::PackageFormat;
use crate::package::listing::{Listing, normal};
use crate::package::packed_file::{PackedFile, Storage};
use crate::package::reading::Reading;
use crate::package::sniff;

/// Lists the files below `folder` on disk.
pub fn list_on_disk(reading: &Reading, folder: &Path) -> Result<Listing> {
    let real_folder = folder.canonicalize().map_err(|it| Error::io("open", &it))?;
    let mut saved = Listing::new(PackageFormat::ContainerImage);
    for entry in WalkDir::new(folder).min_depth(1) {
        let entry = entry.map_err(|error| Error::io("read", &error.into()))?;
        let path = entry.path();
        if !path.is_file() {
            continue;
        }

        let name = normal(&Name::of_path(path.strip_prefix(folder).unwrap_or(path)));
        saved.count_entry(&name, 0)?;
        // A link to a file elsewhere counts as that file, as Bazel lays out its images so.
        let file = if entry.path_is_symlink()
            && let Ok(target) = path.canonicalize()
            && let Ok(target) = target.strip_prefix(&real_folder)
        {
            PackedFile::link(Path::new("/").join(target))
        } else {
            let data = input::open(&reading.context, path)?;
            let class = (reading.classify)(&data.head(sniff::HEAD)?, data.len());
            PackedFile::new(data.len(), class, Storage::Ready(data))
        };
        saved.entries.insert(name, file);
    }
    Ok(saved)
}

/// Lists the files below `folder` in the package that has the files `outer`.
pub fn list_in_package(outer: &Listing, folder: &Path) -> Listing {
    let mut saved = Listing::new(PackageFormat::ContainerImage);
    for (name, file) in outer.below(folder) {
        let below = name.strip_prefix(folder).unwrap_or(name);
        saved
            .entries
            .insert(normal(&Name::of_path(below)), file.clone());
    }
    saved
}
