//! Copies a folder with some of its files changed.
//!
//! The copy is made in a folder that only its maker can enter, and is then moved into place.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::context::CleanupGuard;
use fatbundle_unbundler::files::folder::FolderEntry;
use fatbundle_unbundler::io::system::{self, Identity};
use fatbundle_unbundler::io::{input, paths};
use fatbundle_unbundler::{Context, Finding};

use super::addition::Addition;
use crate::edit::Permissions;
use crate::edit::records::DiskEdit;
use crate::output::temporary::{self, Sweep};
use crate::output::{Attributes, Outputs, Rights};

/// A copy of a folder that is being made.
pub(super) struct FolderCopy {
    pub(super) context: Context,
    root: PathBuf,
    pub(super) output: PathBuf,
    /// Where the copy is made. It is deleted with whatever is left in it.
    hidden: PathBuf,
    _guard: CleanupGuard,
}

impl Drop for FolderCopy {
    fn drop(&mut self) {
        // After a move there is nothing to delete.
        let _ = fs::remove_dir_all(&self.hidden);
    }
}

/// Returns what makes an error of a failure to do `action` to `path`.
pub(super) fn failed(action: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::io(action, &error).in_file(path)
}

/// Reads the rights of the file that `metadata` describes.
pub(super) fn rights_of(path: &Path, metadata: &Metadata) -> Result<Rights> {
    Rights::of(path, metadata).map_err(failed("read the rights of", path))
}

impl FolderCopy {
    pub(super) fn begin(context: &Context, root: &Path, output: &Path) -> Result<Self> {
        let _guard = context.guard();
        let (place, sweep) = if output.exists() {
            (output, Sweep::UnderLock)
        } else {
            (paths::folder_of(output), Sweep::Never)
        };
        let ((), hidden) = temporary::make_in(place, sweep, system::create_private_folder)
            .map_err(failed("create the folder", output))?;
        Ok(Self {
            context: context.clone(),
            root: root.into(),
            output: output.into(),
            hidden: hidden
                .keep()
                .map_err(|it| failed("create the folder", output)(it.error))?,
            _guard,
        })
    }

    /// Returns the way from the input's folder to `path`.
    pub(super) fn below_root<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    /// Returns where the copy of the input's file at `path` waits.
    pub(super) fn place_of(&self, path: &Path) -> PathBuf {
        self.hidden.join(self.below_root(path))
    }

    /// Writes the new form of the file at `path`, and returns where it lies.
    pub(super) fn write(&self, path: &Path, data: Region, rights: Rights) -> Result<PathBuf> {
        let place = self.place_of(path);
        fs::create_dir_all(paths::folder_of(&place)).map_err(failed("create", &self.output))?;
        self.write_file(path, data, Attributes::with_rights(rights))?;
        Ok(place)
    }

    /// Writes a file that the folder did not have, and returns it as [`Self::finish`] must be told of it.
    pub(super) fn add(&self, addition: &Addition) -> Result<DiskEdit> {
        let place = self.write(&addition.path, addition.data.clone(), addition.rights()?)?;
        Ok(DiskEdit {
            context: self.context.clone(),
            path: (&addition.path).into(),
            old_size: 0,
            new: Some((place, addition.data.len())),
        })
    }

    fn write_file(&self, path: &Path, data: Region, attributes: Attributes) -> Result<()> {
        let mut outputs = Outputs::new(&self.context).in_hidden_folder();
        outputs.stage_named(&self.place_of(path), data, attributes)?;
        outputs.commit()
    }

    /// Copies all of the folder's `entries` that have no edit, and moves the copy into place.
    pub(super) fn finish(
        self,
        entries: &[FolderEntry],
        edits: &HashMap<&Path, &DiskEdit>,
        permissions: Permissions,
        warnings: &mut Vec<Finding>,
    ) -> Result<()> {
        let _span = tracing::info_span!("copy folder", entries = entries.len()).entered();
        let (removed, kept): (Vec<&FolderEntry>, Vec<&FolderEntry>) =
            entries.iter().partition(|entry| {
                edits
                    .get(entry.path.as_path())
                    .is_some_and(|edit| edit.new.is_none())
            });
        self.copy_entries(&kept, edits)?;
        self.context.check()?;

        let root = FolderEntry {
            path: self.root.clone(),
            metadata: self.root.metadata().map_err(failed("read", &self.root))?,
        };
        if self.output.exists() {
            // An index must not get its name before the blobs that it lists.
            let added = self.added_entries(edits)?;
            let mut moved = kept;
            moved.extend(&added);
            moved.sort_by_key(|entry| &entry.path);
            return self.merge(&root, &moved, &removed, permissions, warnings);
        }
        // Only now may a folder become read-only.
        for entry in kept.iter().rev().copied().chain([&root]) {
            if entry.metadata.is_dir() {
                copy_folder_rights(entry, &self.place_of(&entry.path), None)?;
            }
        }
        fs::rename(&self.hidden, &self.output).map_err(failed("create the folder", &self.output))
    }

    /// Returns the files of the copy that the input does not have.
    fn added_entries(&self, edits: &HashMap<&Path, &DiskEdit>) -> Result<Vec<FolderEntry>> {
        let mut added = Vec::new();
        for (&path, edit) in edits {
            if let Some((place, _)) = &edit.new
                && path.symlink_metadata().is_err()
            {
                added.push(FolderEntry {
                    path: path.into(),
                    metadata: place.metadata().map_err(failed("read", place))?,
                });
            }
        }
        Ok(added)
    }

    fn copy_entries(
        &self,
        entries: &[&FolderEntry],
        edits: &HashMap<&Path, &DiskEdit>,
    ) -> Result<()> {
        let mut first_names: HashMap<Identity, &Path> = HashMap::new();
        let mut files = Vec::new();
        let mut hard_links = Vec::new();
        for &entry in entries {
            let place = self.place_of(&entry.path);
            if !entry.metadata.is_file() {
                copy_other(entry, &place).map_err(failed("copy", &entry.path))?;
                continue;
            }
            let identity = system::identity(&entry.path, &entry.metadata);
            let first = *first_names.entry(identity).or_insert(&entry.path);
            if first != entry.path {
                hard_links.push((self.place_of(first), place));
            } else if !edits.contains_key(first) {
                files.push(entry);
            }
        }

        let copied = self.context.map(&files, |entry| self.copy_file(entry));
        copied.into_iter().collect::<Result<()>>()?;
        for (first, link) in hard_links {
            if !link.exists() {
                fs::hard_link(first, &link).map_err(failed("link", &link))?;
            }
        }
        Ok(())
    }

    fn copy_file(&self, entry: &FolderEntry) -> Result<()> {
        let mut attributes = Attributes::with_rights(rights_of(&entry.path, &entry.metadata)?);
        attributes.modified = entry.metadata.modified().ok();
        self.write_file(
            &entry.path,
            input::open(&self.context, &entry.path)?,
            attributes,
        )
    }
}

/// Copies a folder without its contents, a link, a pipe or a device.
fn copy_other(entry: &FolderEntry, place: &Path) -> io::Result<()> {
    if entry.metadata.is_dir() {
        return fs::create_dir_all(place);
    }
    system::copy_special(&entry.path, &entry.metadata, place)
}

/// Gives `place` the rights and the time of a folder, as they are seen `through` the one above.
pub(super) fn copy_folder_rights(
    entry: &FolderEntry,
    place: &Path,
    through: Option<&Rights>,
) -> Result<()> {
    let mut rights = rights_of(&entry.path, &entry.metadata)?;
    if let Some(folder) = through {
        rights = rights.as_seen_through(folder);
    }
    if system::WINDOWS {
        return Ok(());
    }
    if let Ok(time) = entry.metadata.modified() {
        let set = File::open(place).and_then(|folder| folder.set_modified(time));
        set.map_err(failed("set the time of", place))?;
    }
    give_rights(&rights, place)
}

/// Gives the file at `place` these rights.
pub(super) fn give_rights(rights: &Rights, place: &Path) -> Result<()> {
    File::open(place)
        .and_then(|file| rights.give_to(&file, place))
        .map_err(failed("set the rights of", place))
}
