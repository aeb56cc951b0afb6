//! Thins the files of a folder, one by one: each is whole at any moment, so a second run finishes an interrupted one.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, ErrorKind, Name, Region, Result};
use fatbundle_unbundler::io::output::{Attributes, Outputs, TEMPORARY_PREFIX};
use fatbundle_unbundler::io::system::{self, Identity};
use fatbundle_unbundler::io::{input, paths};
use walkdir::WalkDir;

use super::file::Job;
use super::package;

const TEMPORARY_LENGTH: usize = TEMPORARY_PREFIX.len() + 6;

struct Walk<'a> {
    job: &'a Job<'a>,
    is_in_place: bool,
    /// For the other names of a file: where it was written, if at all.
    done: HashMap<Identity, Option<PathBuf>>,
}

fn failed<'a>(action: &'a str, path: &'a Path) -> impl Fn(io::Error) -> Error + 'a {
    move |error| Error::io(action, &error).in_file(path)
}

fn is_temporary(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.len() == TEMPORARY_LENGTH && name.starts_with(TEMPORARY_PREFIX.as_bytes())
}

/// All below `folder`, each folder before its contents. Links are not followed.
fn list(folder: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
    let entry = |entry: Result<walkdir::DirEntry, walkdir::Error>| {
        let path = entry
            .as_ref()
            .map_or_else(|error| error.path().unwrap_or(folder), |entry| entry.path())
            .to_owned();
        let metadata = |_| {
            if path == folder {
                path.metadata()
            } else {
                path.symlink_metadata()
            }
        };
        let metadata = entry
            .map_err(io::Error::from)
            .and_then(metadata)
            .map_err(failed("read", &path))?;
        Ok((path, metadata))
    };
    WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .map(entry)
        .collect()
}

pub(super) fn thin(job: &Job, folder: &Path, output: Option<&Path>) -> Result<()> {
    let (leftovers, entries): (Vec<_>, Vec<_>) = list(folder)?
        .into_iter()
        .partition(|(path, _)| is_temporary(path));
    package::require_matches(job, folder)?;
    let is_in_place = output.is_some_and(|output| paths::same_file(folder, output));
    if let Some(output) = output {
        let leftovers = if is_in_place {
            leftovers
        } else {
            prepare(folder, output)?
        };
        leftovers.iter().try_for_each(|(path, _)| {
            fs::remove_file(path).map_err(failed("remove the file", path))
        })?;
    }
    let mut walk = Walk {
        job,
        is_in_place,
        done: HashMap::new(),
    };
    let place = |path: &Path| Some(output?.join(path.strip_prefix(folder).ok()?));
    for (path, metadata) in &entries {
        job.context.check()?;
        match place(path) {
            to if metadata.is_file() => walk.file(path, metadata, to)?,
            Some(to) if !is_in_place => walk
                .copy_other(path, metadata, &to)
                .map_err(failed("create", &to))?,
            _ => {}
        }
    }
    // Only now may a folder become read-only.
    for (path, metadata) in entries
        .iter()
        .rev()
        .filter(|(_, metadata)| metadata.is_dir() && !is_in_place)
    {
        place(path)
            .iter()
            .try_for_each(|to| copy_rights(metadata, to).map_err(failed("set the mode", to)))?;
    }
    Ok(())
}

/// Gives what a killed run has left in `output`.
fn prepare(folder: &Path, output: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
    if output == Path::new("-") || (output.exists() && !output.is_dir()) {
        return Err(Error::refused("the output of a folder must be a folder").in_file(output));
    }
    let real = |path: &Path| path.canonicalize().map_err(failed("open", path));
    let nearest = if output.exists() {
        real(output)?
    } else {
        real(paths::folder_of(output))?
    };
    if nearest.starts_with(real(folder)?) || (output.exists() && real(folder)?.starts_with(nearest))
    {
        let cause = format!(
            "the output and {} must not lie in one another",
            Name::of_path(folder)
        );
        return Err(Error::refused(cause)
            .hint("name the folder itself, or one beside it")
            .in_file(output));
    }
    let existing = if output.exists() {
        list(output)?
    } else {
        Vec::new()
    };
    Ok(existing
        .into_iter()
        .filter(|(path, metadata)| metadata.is_file() && is_temporary(path))
        .collect())
}

/// The owner too, where the user may give files away.
fn copy_rights(from: &Metadata, folder: &Path) -> io::Result<()> {
    let [user, group, _] = system::ownership(from);
    fs::File::open(folder)
        .inspect(|folder| system::set_owner(folder, [user, group]))
        .ok();
    fs::set_permissions(folder, from.permissions())
}

/// Lets `make` create something under a temporary name, which then takes the place of `to`.
fn put(to: &Path, make: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    let made = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .make_in(paths::folder_of(to), make)?;
    system::replace(&made.into_temp_path(), to)
}

impl Walk<'_> {
    fn file(&mut self, path: &Path, metadata: &Metadata, to: Option<PathBuf>) -> Result<()> {
        let identity = system::identity(path, metadata);
        if let Some(first) = self.done.get(&identity) {
            let (Some(first), Some(to)) = (first, to) else {
                return Ok(());
            };
            return put(&to, |link| fs::hard_link(first, link)).map_err(failed("link", &to));
        }
        let old = input::open(self.job.context, path);
        let new = match old
            .clone()
            .and_then(|old| package::any_file(self.job, path, old))
        {
            Err(error)
                if error.kind() != ErrorKind::Interrupted && (old.is_ok() || self.is_in_place) =>
            {
                self.job.outcome().failures.push(error);
                None
            }
            new => new?,
        };
        let mut outcome = self.job.outcome();
        outcome.total.before += metadata.len();
        outcome.total.after += new.as_ref().map_or(metadata.len(), Region::len);
        drop(outcome);
        let to = to.filter(|_| new.is_some() || !self.is_in_place);
        if let Some(to) = &to {
            let modified = metadata.modified().ok().filter(|_| new.is_none());
            let mut outputs = Outputs::new(self.job.context);
            let attributes = Attributes {
                modified,
                ..Attributes::with_mode_and_owner_of(metadata)
            };
            outputs.stage_over(to, new.map_or(old, Ok)?, attributes)?;
            outputs.commit()?;
        }
        self.done.insert(identity, to);
        Ok(())
    }

    fn copy_other(&self, path: &Path, metadata: &Metadata, to: &Path) -> io::Result<()> {
        if metadata.is_symlink() {
            let target = path.read_link()?;
            return put(to, |link| system::link(&target, link));
        }
        if !metadata.is_dir() {
            let warning = format!(
                "{} is no file, folder or link, and is not copied",
                Name::of_path(path)
            );
            self.job.outcome().warnings.push(warning);
            return Ok(());
        }
        match to.symlink_metadata() {
            // An earlier run may have made it read-only.
            Ok(found) if found.is_dir() => {
                let mode = system::ownership(&found)[2] | 0o700;
                fs::File::open(to).map_or(Ok(()), |folder| system::set_mode(&folder, mode))
            }
            _ => fs::create_dir(to),
        }
    }
}
