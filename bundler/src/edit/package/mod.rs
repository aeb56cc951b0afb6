//! Writes a package again with some of its files changed.
//!
//! Names, order, modes, times and links stay as they are.

mod change;
mod compress;
mod signatures;
mod tar;
mod zip;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, Region, Result, plan};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::package::{self as read, Codec, Content, Package, codec_of};

use self::change::PackedChanges;
pub(super) use self::change::{PackedChange, Store};
use super::records::{Edited, EditedFile};
use super::{FileEdit, Permissions};

type Writer = fn(&Package, &PackedChanges, &Store) -> Result<Region>;

/// The formats that are written, by their names.
const WRITERS: &[(&str, Writer)] = &[
    (read::zip::NAME, write_zip),
    (read::tar::NAME, write_tar),
    (read::conda::NAME, write_conda),
    (read::lone::NAME, write_lone),
];

/// Returns whether packages of this format are written.
pub(super) fn has_writer(package: &Package) -> bool {
    WRITERS.iter().any(|(name, _)| *name == package.format())
}

/// Returns the refusal for a package of a format that is only read.
pub(super) fn only_read(what: &str) -> Error {
    let cause = format!("{what} is only read: its own tools must sign it and record its digests");
    Error::refused(cause).hint("change the files before they are packaged")
}

fn writer(package: &Package) -> Result<Writer> {
    let Some((_, writer)) = WRITERS.iter().find(|(name, _)| *name == package.format()) else {
        return Err(only_read(package.format()));
    };
    for (name, file) in &package.listing.entries {
        if let Content::Fault(fault) = &file.content {
            return Err(fault.clone().in_file(package.path.inside(name)));
        }
    }
    match package.faults().first() {
        Some(fault) => Err(fault.clone()),
        None => Ok(*writer),
    }
}

/// Returns `package` with these changes, and with its records set right.
pub(super) fn write(
    package: &Arc<Package>,
    mut changes: Vec<PackedChange>,
    store: &Store,
    permissions: Permissions,
    warnings: &mut Vec<Finding>,
) -> Result<Region> {
    let _span = tracing::info_span!("write package", path = %package.path).entered();
    let write = writer(package)?;
    for signature in signatures::remove(package, permissions, warnings)? {
        changes.push(store.pack(&signature, &FileEdit::Remove)?);
    }
    for (record, text) in revise_records(package, &changes, permissions, warnings)? {
        changes.push(store.pack(&record, &FileEdit::Write(text))?);
    }

    let by_place = changes.into_iter().map(|change| (change.place, change));
    write(package, &by_place.collect(), store)
}

fn revise_records(
    package: &Arc<Package>,
    changes: &[PackedChange],
    permissions: Permissions,
    warnings: &mut Vec<Finding>,
) -> Result<Vec<(FileRef, Region)>> {
    // Hard links have one place, and so one change.
    let by_place: BTreeMap<_, _> = changes
        .iter()
        .map(|change| (change.place, change))
        .collect();
    let mut files: Vec<(PathBuf, &dyn EditedFile)> = Vec::new();
    let mut candidates = Vec::new();
    for (name, file) in &package.listing.entries {
        match file.place.and_then(|place| by_place.get(&place)) {
            Some(&change) => files.push((name.clone(), change)),
            None if file.is_link() => {}
            None => candidates.push(FileRef::in_package(package, name)),
        }
    }

    let context = &package.job.context;
    Edited::new(context, files, &|name: &Path| {
        Some(package.find(name)?.0.into())
    })
    .revise_records(candidates, permissions, warnings)
}

fn write_zip(package: &Package, changes: &PackedChanges, _: &Store) -> Result<Region> {
    zip::write(&package.job, &package.data, changes)
}

fn write_tar(package: &Package, changes: &PackedChanges, _: &Store) -> Result<Region> {
    tar::write(&package.job, &package.data, changes)
}

/// A conda package is a zip file of two tar files.
fn write_conda(package: &Package, changes: &PackedChanges, store: &Store) -> Result<Region> {
    let job = &package.job;
    let mut parts = PackedChanges::new();
    let mut written = 0;
    read::zip::directory(job, &package.data, |record| {
        let part = record.entry(&package.data)?;
        let Content::Checked(stored, Codec::Stored, _) = &part.content else {
            return Ok(());
        };
        let count = changes
            .keys()
            .filter(|(stream, _)| *stream == stored.start())
            .count();
        if count > 0 {
            let new = tar::write(job, stored, changes)?;
            let change = store.pack_part(&package.path.inside(&record.name), &part, new)?;
            parts.insert(change.place, change);
            written += count;
        }
        Ok(())
    })?;

    if written != changes.len() {
        return Err(Error::unsupported("its tar files are compressed twice"));
    }
    zip::write(job, &package.data, &parts)
}

fn write_lone(package: &Package, changes: &PackedChanges, _: &Store) -> Result<Region> {
    let new_files = changes.values().filter_map(|change| change.new.as_ref());
    let data = plan::join(new_files.map(|new| &new.stored));
    compress::compress(&package.job.context, &data, codec_of(&package.data)?)
}
