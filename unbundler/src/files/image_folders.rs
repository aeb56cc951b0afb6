//! Folders that hold container images. Such a folder is a package, as its archive would be.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{FileRef, Found};
use crate::Context;
use crate::package::Class;
use crate::package::container_image::documents::{MANIFEST, OCI_LAYOUT};

/// Puts each such folder in the place of the `files` below it.
pub(super) fn collapse(context: &Context, files: &mut Vec<Found>) {
    let folders = find(context, files);
    if folders.is_empty() {
        return;
    }

    let mut collapsed: Vec<Found> = Vec::new();
    for found in files.drain(..) {
        let above = found.path().name().ancestors().skip(1);
        let Some(folder) = above.filter(|folder| folders.contains(*folder)).last() else {
            collapsed.push(found);
            continue;
        };
        match collapsed.last_mut() {
            Some(last) if last.path().name() == folder => last.size += found.size,
            _ => collapsed.push(as_package(found.file.with_name(folder), &found)),
        }
    }

    // The first name of a file may be gone.
    for found in &mut collapsed {
        let first = found.hard_link_to.as_ref().map(|first| first.name());
        if first.is_some_and(|first| first.ancestors().any(|it| folders.contains(it))) {
            found.hard_link_to = None;
        }
    }
    *files = collapsed;
}

fn find(context: &Context, files: &[Found]) -> HashSet<PathBuf> {
    let mut folders = HashSet::new();
    for found in files {
        let path = found.path();
        if path.file_name() != OCI_LAYOUT && path.file_name() != MANIFEST {
            continue;
        }
        // At the top of a package, its own reader has looked for an image.
        if let Some(folder) = path.name().parent()
            && folder != Path::new("")
            && found
                .file
                .with_name(folder)
                .is_container_image_folder(context)
        {
            folders.insert(folder.into());
        }
    }
    folders
}

fn as_package(folder: FileRef, first_file: &Found) -> Found {
    let mut found = Found::new(folder, first_file.argument);
    found.class = Class::Packed;
    found.size = first_file.size;
    found
}
