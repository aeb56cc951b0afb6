//! Writes a package again with some of its files changed. Names, order, modes, times and links stay as they are.

mod change;
mod compress;
mod records;
mod tar;
mod zip;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, Name, Region, Result};

use self::change::{Change, Changes};
use super::codec::Codec;
use super::entry::{Class, Content, Entry};
use super::listing::codec_of;
use super::{Package, conda, lone};

/// Is given a binary's path, as `x.whl!lib/a.so`, and its bytes. It gives the new bytes, or `None` to leave it.
type Edit<'a> = &'a (dyn Fn(&Path, Region) -> Result<Option<Region>> + Sync);
type Writer = fn(&Package, &Changes) -> Result<Region>;

const WRITERS: &[(&str, Writer)] = &[
    (super::zip::NAME, |package, changes| {
        zip::write(&package.job, &package.data, changes)
    }),
    (super::tar::NAME, |package, changes| {
        tar::write(&package.job, &package.data, changes)
    }),
    (conda::NAME, write_conda),
    (lone::NAME, write_lone),
];

/// Fails where the package cannot be written: its format is only read, it is damaged, or a change would void its signature.
pub fn check(package: &Package, force: bool) -> Result<()> {
    writer(package)
        .and_then(|_| records::signatures(package, force))
        .map(drop)
        .map_err(|error| error.in_file(&package.path))
}

fn writer(package: &Package) -> Result<Writer> {
    let Some((_, writer)) = WRITERS.iter().find(|(name, _)| *name == package.format()) else {
        let cause = format!(
            "{} is only read: its own tools must sign it and record its digests",
            package.format()
        );
        return Err(Error::refused(cause)
            .hint("change the files before they are packaged, or the unpacked folder"));
    };
    let lost = package
        .listing
        .entries
        .iter()
        .find_map(|(name, entry)| match &entry.content {
            Content::Fault(fault) => Some(fault.clone().in_file(&package.path_of(name))),
            _ => None,
        });
    lost.or(package.faults().first().cloned())
        .map_or(Ok(*writer), Err)
}

/// The package with what `edit` makes of its binaries, or `None` where it changes none. `force` drops a signature.
///
/// `edit` is called on several threads. Packages inside are written again too; one that cannot be is given to `edit`.
pub fn rewrite(
    package: &Arc<Package>,
    force: bool,
    edit: impl Fn(&Path, Region) -> Result<Option<Region>> + Sync,
) -> Result<Option<Region>> {
    rewrite_with(package, force, &edit)
}

fn rewrite_with(package: &Arc<Package>, force: bool, edit: Edit) -> Result<Option<Region>> {
    let write = || {
        let write = writer(package)?;
        let mut changes = edit_all(package, force, edit)?;
        if changes.is_empty() {
            return Ok(None);
        }
        records::update(package, force, &mut changes)?;
        write(package, &changes).map(Some)
    };
    write().map_err(|error: Error| error.in_file(&package.path))
}

fn edit_all(package: &Arc<Package>, force: bool, edit: Edit) -> Result<Changes> {
    let mut files: Vec<(&PathBuf, &Entry)> = package
        .listing
        .entries
        .iter()
        .filter(|(_, entry)| entry.class != Class::Plain)
        .collect();
    // Hard links are edited once.
    files.sort_by_key(|(_, entry)| (std::cmp::Reverse(entry.size), entry.place));
    files.dedup_by(|(_, a), (_, b)| a.place.is_some() && a.place == b.place);
    let one = |&(name, entry): &(&PathBuf, &Entry)| {
        let path = package.path_of(name);
        let new = match (entry.class == Class::Packed).then(|| package.open_inner(name)) {
            Some(Ok(None)) => None,
            Some(Ok(Some(inner))) if check(&inner, force).is_ok() => {
                rewrite_with(&inner, force, edit)?
            }
            _ => edit(&path, package.file(name)?)?,
        };
        new.map(|new| Change::new(&package.job.context, entry, new))
            .transpose()
            .map_err(|error| error.in_file(&path))
    };
    let changed = package
        .job
        .context
        .map_in_turn(&files, one)
        .into_iter()
        .filter_map(Result::transpose);
    changed
        .map(|change| change.map(|change| (change.place, change)))
        .collect()
}

fn write_conda(package: &Package, changes: &Changes) -> Result<Region> {
    let (job, mut parts, mut written) = (&package.job, BTreeMap::new(), 0);
    super::zip::directory(job, &package.data, |record| {
        let entry = record.entry(&package.data)?;
        let Content::Checked(stored, Codec::Stored, _) = &entry.content else {
            return Ok(());
        };
        if let count @ 1.. = changes
            .keys()
            .filter(|(stream, _)| *stream == stored.start())
            .count()
        {
            let change = Change::new(&job.context, &entry, tar::write(job, stored, changes)?)?;
            parts.insert(change.place, change);
            written += count;
        }
        Ok(())
    })?;
    if written != changes.len() {
        return Err(Error::unsupported(format!(
            "the tar files of {} are compressed twice",
            Name::of_path(&package.path)
        )));
    }
    zip::write(job, &package.data, &parts)
}

fn write_lone(package: &Package, changes: &Changes) -> Result<Region> {
    let data = fatbundle_format::plan::join(
        changes
            .values()
            .filter_map(|change| Some(&change.new.as_ref()?.stored)),
    );
    compress::compress(&package.job.context, &data, codec_of(&package.data)?)
}
