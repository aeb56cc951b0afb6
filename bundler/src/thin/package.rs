//! Thins a file that may be a package of others.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, ErrorKind, Name, Region, Result};
use fatbundle_unbundler::package::{self, Class, Package, write};
use fatbundle_unbundler::{Inventory, tree};

use super::file::Job;
use super::patterns;

/// Fails where a pattern matches in no file below `path`, before any is changed.
pub(super) fn require_matches(job: &Job, path: &Path) -> Result<()> {
    let mut unmatched = job.options.patterns();
    if unmatched.is_empty() {
        return Ok(());
    }
    for inventory in inventories(job, path) {
        // What is wrong with a file is told when its turn comes.
        patterns::retain_unmatched(&mut unmatched, &inventory).unwrap_or_default();
        if unmatched.is_empty() {
            return Ok(());
        }
    }
    job.context.check()?;
    let cause = format!("{}: no image matches", Name::from(unmatched[0].as_str()));
    Err(Error::new(ErrorKind::NoMatch, cause)
        .hint("`fatbundle list` shows the targets")
        .in_file(path))
}

fn inventories(job: &Job, path: &Path) -> impl Iterator<Item = Inventory> {
    tree::files(job.context, &[PathBuf::from(path)])
        .filter_map(|found| found.open(job.context).ok())
}

/// `None` where none of its files changes.
pub(super) fn thin(job: &Job, package: &Arc<Package>) -> Result<Option<Region>> {
    let new = write::rewrite(package, job.options.force, |path, data| {
        any_file(job, path, data)
    });
    if new.is_err() {
        let inside = Name::of_path(package.path_of(Path::new(""))).to_string();
        job.outcome()
            .files
            .retain(|file| !file.name.starts_with(&inside));
    }
    new
}

/// For a file of a folder or package. `None` where it stays as it is.
pub(super) fn any_file(job: &Job, path: &Path, data: Region) -> Result<Option<Region>> {
    let package = match package::classify(&data.head(512)?, data.len()) {
        Class::Plain => None,
        Class::Binary => return job.found_file(&Inventory::of(job.context, path, data)?),
        Class::Packed => Package::open(job.context, path, data)?,
    };
    let Some(package) = package else {
        return Ok(None);
    };
    match write::check(&package, true) {
        Err(only_read) if only_read.kind() == ErrorKind::Refused => {
            if inventories(job, path).any(|inventory| inventory.entries().next().is_some()) {
                let warning = format!(
                    "{}: {}; it stays as it is",
                    Name::of_path(path),
                    only_read.description()
                );
                job.outcome().warnings.push(warning);
            }
            Ok(None)
        }
        _ => thin(job, &package),
    }
}
