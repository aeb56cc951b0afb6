//! Which formats are written, and the writer of each.

use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::package::{Codec, Package, PackageFormat, conda};

use super::change::{PackedChanges, Packer};
use super::compress::compress;
use super::{tar, zip};

/// What [`only_read`] calls a container image.
pub(in crate::edit) const ONLY_THINNED: &str = "except by `thin`, a container image";

/// Returns whether the files of such a package can be changed one by one.
pub(in crate::edit) fn is_written(format: PackageFormat) -> bool {
    match format {
        PackageFormat::Zip | PackageFormat::Tar | PackageFormat::Conda | PackageFormat::Lone => {
            true
        }
        PackageFormat::Debian | PackageFormat::Rpm | PackageFormat::ContainerImage => false,
    }
}

/// Returns the refusal for a package that is only read. `what` says what it is.
pub(in crate::edit) fn only_read(what: &str) -> Error {
    let cause = format!("{what} is only read: its own tools must sign it and record its digests");
    Error::refused(cause).hint("change the files before they are packaged")
}

/// Fails where `package` is only read, or where some of it could not be read.
pub(super) fn require_writable(package: &Package) -> Result<()> {
    if !is_written(package.format()) {
        return Err(only_read(package.format().description()));
    }
    package.require_whole()
}

/// Returns `package` with these changes.
pub(super) fn write(package: &Package, changes: &PackedChanges, packer: &Packer) -> Result<Region> {
    let reading = &package.reading;
    match package.format() {
        PackageFormat::Zip => zip::rewrite(reading, &package.data, changes),
        PackageFormat::Tar => tar::rewrite(&reading.context, &package.data, 0, changes),
        PackageFormat::Conda => write_conda(package, changes, packer),
        PackageFormat::Lone => write_lone(package, changes),
        format @ (PackageFormat::Debian | PackageFormat::Rpm | PackageFormat::ContainerImage) => {
            Err(only_read(format.description()))
        }
    }
}

/// A conda package is a zip file of two tar files.
fn write_conda(package: &Package, changes: &PackedChanges, packer: &Packer) -> Result<Region> {
    let context = &package.reading.context;
    let mut new_parts = Vec::new();
    for entry in zip::entries(&package.reading, &package.data)? {
        let stream = entry.header_offset;
        if conda::is_part(&entry.name) && concerns_stream(package, changes, stream) {
            let part = entry.file(&package.data)?;
            let new = tar::rewrite(context, &part.unpack(context)?, stream, changes)?;
            new_parts.push((entry.place(), packer.pack_like(&part, &new)?));
        }
    }

    let parts = PackedChanges {
        written: new_parts.iter().map(|(place, new)| (*place, new)).collect(),
        ..PackedChanges::default()
    };
    zip::rewrite(&package.reading, &package.data, &parts)
}

/// A symbolic link has no place, so it may lie in any stream.
fn concerns_stream(package: &Package, changes: &PackedChanges, stream: u64) -> bool {
    let mut removed = changes
        .removed
        .iter()
        .filter_map(|it| package.listing.get(it));
    changes.written.keys().any(|place| place.stream == stream)
        || removed.any(|file| file.place.is_none_or(|place| place.stream == stream))
}

fn write_lone(package: &Package, changes: &PackedChanges) -> Result<Region> {
    if !changes.removed.is_empty() {
        let refusal = Error::refused("its only file would be removed");
        return Err(refusal.hint("delete it, or name the folder that it lies in"));
    }
    let Some(new) = changes.written.values().next() else {
        return Ok(package.data.clone());
    };
    let codec = Codec::of_file(&package.data)?;
    compress(&package.reading.context, &new.stored, codec)
}
