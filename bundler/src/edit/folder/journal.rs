//! Makes many renames in a folder count as one.
//!
//! Their list is written down first. After a kill, the next run on the folder carries out what is
//! left of it. So no hard link stays split, and no record stays stale. A file that has changed since
//! the kill is left as it is.

use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::files::folder;
use fatbundle_unbundler::io::{paths, system};
use serde::{Deserialize, Serialize};

use crate::output::require_own_or_not_sticky;
use crate::output::temporary::{self, Staged, Sweep};

/// The name of the list, at the top of the folder.
const JOURNAL: &str = ".fatbundle-journal.unfinished";

#[derive(Serialize, Deserialize)]
struct Journal {
    renames: Vec<Rename>,
    removals: Vec<Removal>,
}

#[derive(Serialize, Deserialize)]
struct Removal {
    /// A path from the folder.
    path: Name,
    old: Option<Stamp>,
}

/// Tells a file from a later one under the same name.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    /// Returns `None` where there is no file.
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.symlink_metadata().ok()?;
        Some(Self {
            size: metadata.len(),
            modified: metadata.modified().ok().filter(|time| *time >= UNIX_EPOCH),
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Rename {
    /// A path from the folder, or a whole one for a record above it.
    destination: Name,
    /// The name of the new file, which lies beside its destination.
    temporary: Name,
    old: Option<Stamp>,
}

/// Gives the `staged` files their names, and deletes the `removals`.
pub(super) fn commit(root: &Path, mut staged: Vec<Staged>, removals: &[&Path]) -> Result<()> {
    let _span = tracing::info_span!("rename", files = staged.len()).entered();
    let mut journal = Journal {
        renames: Vec::new(),
        removals: Vec::new(),
    };
    for path in removals {
        if let Ok(metadata) = path.symlink_metadata() {
            require_own_or_not_sticky(path, &metadata)?;
        }
        journal.removals.push(Removal {
            path: way_from(root, path),
            old: Stamp::of(path),
        });
    }
    for file in &staged {
        journal.renames.push(Rename {
            destination: way_from(root, &file.destination),
            temporary: Name::of_path(file.temporary.file_name().unwrap_or_default()),
            old: Stamp::of(&file.destination),
        });
    }

    let path = root.join(JOURNAL);
    write(&journal, &path).map_err(|error| Error::io("write", &error).in_file(&path))?;
    for file in &mut staged {
        file.temporary.disable_cleanup(true);
    }
    carry_out(root, &journal)
}

fn way_from(root: &Path, path: &Path) -> Name {
    Name::of_path(path.strip_prefix(root).unwrap_or(path))
}

fn write(journal: &Journal, path: &Path) -> io::Result<()> {
    let folder = paths::folder_of(path);
    let (mut file, temporary) =
        temporary::make_in(folder, Sweep::UnderLock, |it| system::create(it, 0o600))?;
    file.write_all(&serde_json::to_vec(journal)?)?;
    file.sync_all()?;
    drop(file);
    temporary.persist(path).map_err(|failure| failure.error)
}

fn carry_out(root: &Path, journal: &Journal) -> Result<()> {
    for rename in &journal.renames {
        let destination = root.join(system::path_from_bytes(&rename.destination));
        let name = system::path_from_bytes(&rename.temporary);
        let new = paths::folder_of(&destination).join(&name);
        if name.parent() != Some(Path::new("")) || !temporary::is_swept(&name) || !new.is_file() {
            continue;
        }
        let done = if Stamp::of(&destination) == rename.old {
            system::replace(&new, &destination)
        } else {
            fs::remove_file(&new)
        };
        done.map_err(|error| unfinished(&destination, &error))?;
    }
    for removal in &journal.removals {
        if let Some(path) = inside(root, &removal.path)
            && Stamp::of(&path) == removal.old
        {
            fs::remove_file(&path).map_err(|error| unfinished(&path, &error))?;
        }
    }

    let path = root.join(JOURNAL);
    fs::remove_file(&path).map_err(|error| unfinished(&path, &error))
}

/// Returns the file at `way`, if it is still there. A stranger's journal must not lead outside.
fn inside(root: &Path, way: &Name) -> Option<PathBuf> {
    let way = system::path_from_bytes(way);
    if !way
        .components()
        .all(|part| matches!(part, Component::Normal(_)))
    {
        return None;
    }
    let path = root.join(way);
    let real_folder = path.parent()?.canonicalize().ok()?;
    if !real_folder.starts_with(root.canonicalize().ok()?) || path.symlink_metadata().is_err() {
        return None;
    }
    Some(path)
}

fn unfinished(path: &Path, error: &io::Error) -> Error {
    let failure = Error::io("change the file", error).in_file(path);
    failure.hint("some files are changed already, and running the command again changes the rest")
}

/// Completes what a killed run had begun to rename, and deletes what it had not.
///
/// The caller holds the lock on the folder, so no other run is at work there.
pub(super) fn recover(context: &Context, root: &Path) -> Result<()> {
    let path = root.join(JOURNAL);
    if path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        let text = fs::read(&path).map_err(|error| Error::io("read", &error).in_file(&path))?;
        let journal = serde_json::from_slice(&text).map_err(|_| {
            let refusal = Error::refused("this should list what a killed run had left to do");
            refusal.hint("move it away").in_file(&path)
        })?;
        carry_out(root, &journal)?;
    }

    for entry in folder::list(context, root).into_iter().flatten() {
        if !temporary::is_swept(&entry.path) || entry.path.symlink_metadata().is_err() {
            continue;
        }
        let removed = if entry.metadata.is_dir() {
            fs::remove_dir_all(&entry.path)
        } else {
            fs::remove_file(&entry.path)
        };
        removed.map_err(|error| Error::io("remove", &error).in_file(&entry.path))?;
    }
    Ok(())
}
