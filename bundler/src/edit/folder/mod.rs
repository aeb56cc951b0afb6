//! Writes a folder again with some of its files changed: in place, or as a copy.
//!
//! Every new file is whole, and every record is right, before the first gets its name.

mod addition;
mod copy;
mod images;
mod journal;
mod links;
mod merge;

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::files::Found;
use fatbundle_unbundler::files::folder::{self, FolderEntry};
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::records::Record;
use fatbundle_unbundler::{Context, Finding};

pub use self::addition::Addition;
use self::copy::FolderCopy;
pub(super) use self::images::require_no_other_images;
use super::records::{self, DiskEdit};
use super::{FileEdit, Permissions};
use crate::output::temporary::{self, Staged, Sweep};
use crate::output::{Attributes, Outputs, Rights, kept_by_links, lock};

/// A folder whose files are being edited.
pub(super) struct FolderEdit {
    context: Context,
    root: PathBuf,
    /// The copy that is being made, unless the folder is changed in place.
    copy: Option<FolderCopy>,
    /// Two runs that write to one folder take turns.
    _locks: Vec<File>,
}

/// The new form of one file, which waits to get its name.
pub(super) struct StagedEdit {
    edit: DiskEdit,
    outputs: Outputs,
}

impl FolderEdit {
    /// Starts to write `root` to `output`. `on_long_wait` is told where another run is at work.
    pub(super) fn begin(
        context: &Context,
        root: &Path,
        output: &Path,
        on_long_wait: Option<fn(&Path)>,
    ) -> Result<Self> {
        let is_in_place = paths::same_file(root, output);
        if !is_in_place {
            require_apart(root, output)?;
        }
        let mut locks = Vec::new();
        if output.exists() {
            locks = lock::take_tree(output, on_long_wait);
            journal::recover(context, output)?;
        }

        let mut copy = None;
        if !is_in_place {
            copy = Some(FolderCopy::begin(context, root, output)?);
        }
        Ok(Self {
            context: context.clone(),
            root: root.into(),
            copy,
            _locks: locks,
        })
    }

    /// Writes the new form of a file under a temporary name. Several threads may call this.
    pub(super) fn stage(&self, path: &Path, old_size: u64, edit: &FileEdit) -> Result<StagedEdit> {
        let mut outputs = Outputs::new(&self.context).under_lock();
        let mut new = None;
        if let FileEdit::Write(data) = edit {
            let place = match &self.copy {
                Some(copy) => copy.write(path, data.clone(), rights_of(path)?)?,
                None => {
                    outputs.stage(path, data.clone())?;
                    outputs.settle()?;
                    waiting_place(&outputs, path)?
                }
            };
            new = Some((place, data.len()));
        }

        let edit = DiskEdit {
            context: self.context.clone(),
            path: path.into(),
            old_size,
            new,
        };
        Ok(StagedEdit { edit, outputs })
    }

    /// Works as [`Self::stage`] does for a file that need not exist. It gets the rights of `model`.
    pub(super) fn stage_like(
        &self,
        path: &Path,
        data: &Region,
        model: &Path,
    ) -> Result<StagedEdit> {
        let rights = rights_of(model)?;
        let mut outputs = Outputs::new(&self.context.with_weight(0.0)).under_lock();
        let place = match &self.copy {
            Some(copy) => copy.write(path, data.clone(), rights)?,
            None => {
                outputs.stage_named(path, data.clone(), Attributes::with_rights(rights))?;
                outputs.sync_before_renaming();
                waiting_place(&outputs, path)?
            }
        };

        let edit = DiskEdit {
            context: self.context.clone(),
            path: path.into(),
            old_size: path.metadata().map_or(0, |old| old.len()),
            new: Some((place, data.len())),
        };
        Ok(StagedEdit { edit, outputs })
    }

    /// Gives a further name of a file what its first name has got.
    pub(super) fn stage_hard_link(
        &self,
        found: &Found,
        first: &StagedEdit,
    ) -> Result<Option<StagedEdit>> {
        let Some((place, size)) = &first.edit.new else {
            return Ok(None);
        };
        let path = found.path().name();
        let mut outputs = Outputs::new(&self.context);
        // A copy links the names of one file by itself.
        if self.copy.is_none() {
            let folder = paths::folder_of(path);
            let ((), temporary) =
                temporary::make_in(folder, Sweep::UnderLock, |link| fs::hard_link(place, link))
                    .map_err(|error| Error::io("link", &error).in_file(path))?;
            outputs.add(Staged {
                temporary,
                destination: path.into(),
            });
        }

        let edit = DiskEdit {
            context: self.context.clone(),
            path: path.into(),
            old_size: found.size,
            new: Some((place.clone(), *size)),
        };
        Ok(Some(StagedEdit { edit, outputs }))
    }

    /// Sets the records right, and makes all edits count.
    ///
    /// Returns the bytes of the old files that stay on the disk, as they have hard links elsewhere.
    pub(super) fn commit(
        self,
        staged: Vec<StagedEdit>,
        additions: &[Addition],
        permissions: Permissions,
        warnings: &mut Vec<Finding>,
    ) -> Result<u64> {
        let entries = self.entries()?;
        if let Some(copy) = &self.copy
            && let Some(loss) = links::broken_by_copy(&self.root, &entries, &copy.output)
        {
            let otherwise = "write the copy beside the folder, or name a folder that holds the links' \
                             files too";
            permissions.allow(loss, otherwise, warnings)?;
        }
        let output = self.copy.as_ref().map(|copy| &*copy.output);
        warnings.extend(links::leading_out(&self.root, &entries, output));
        if staged.is_empty() && self.copy.is_none() {
            return Ok(0);
        }
        let mut outputs = Outputs::new(&self.context).under_lock();
        let mut added = Vec::new();
        for addition in additions {
            if let Some(copy) = &self.copy {
                added.push(copy.add(addition)?);
            } else {
                let attributes = Attributes::with_rights(addition.rights()?);
                outputs.stage_with(&addition.path, addition.data.clone().into(), attributes)?;
            }
        }
        let mut edits = Vec::new();
        for StagedEdit { edit, outputs: own } in staged {
            outputs.absorb(own)?;
            edits.push(edit);
        }

        let candidates = self.record_candidates(&entries);
        let links = entries.iter().filter(|entry| entry.metadata.is_symlink());
        let links: Vec<PathBuf> = links.map(|entry| entry.path.clone()).collect();
        let context = &self.context;
        let revised =
            records::revise_on_disk(context, &edits, &links, &candidates, permissions, warnings)?;
        for (file, text) in revised.texts {
            let text = addition::add_rows(&file, text, additions)?;
            let record = self.stage(file.path.name(), 0, &FileEdit::Write(text))?;
            outputs.absorb(record.outputs)?;
            edits.push(record.edit);
        }
        edits.extend(added);

        let edits: HashMap<&Path, &DiskEdit> =
            edits.iter().map(|it| (it.path.name(), it)).collect();
        if let Some(copy) = self.copy {
            // The input's records stay as they are.
            drop(revised.locks);
            copy.finish(&entries, &edits, permissions, warnings)?;
            return Ok(0);
        }

        let kept = kept_by_links(edits.keys().copied());
        let removed = edits.iter().filter(|(_, edit)| edit.new.is_none());
        let removals: Vec<&Path> = removed.map(|(path, _)| *path).collect();
        journal::commit(&self.root, outputs.prepare()?, &removals)?;
        Ok(kept)
    }

    /// A folder that cannot be read in full can still be changed in place, but not be copied.
    fn entries(&self) -> Result<Vec<FolderEntry>> {
        let listed = folder::list(&self.context, &self.root).into_iter();
        match self.copy {
            Some(_) => listed.collect(),
            None => Ok(listed.flatten().collect()),
        }
    }

    /// In place, the records of an installation may lie above the folder.
    fn record_candidates(&self, entries: &[FolderEntry]) -> Vec<PathBuf> {
        let files = entries.iter().filter(|entry| entry.metadata.is_file());
        let mut candidates: Vec<PathBuf> = files.map(|entry| entry.path.clone()).collect();
        candidates.retain(|path| Record::at(path).is_some());
        if self.copy.is_none()
            && let Some(real_root) = records::real_path(&self.root)
        {
            let outside = records::above(&real_root).into_iter();
            candidates.extend(outside.filter(|path| !path.starts_with(&real_root)));
        }
        candidates
    }
}

impl StagedEdit {
    pub(super) fn path(&self) -> &Path {
        self.edit.path.name()
    }
}

fn rights_of(path: &Path) -> Result<Rights> {
    let rights = path
        .metadata()
        .and_then(|metadata| Rights::of(path, &metadata));
    rights.map_err(|error| Error::io("read the rights of", &error).in_file(path))
}

fn waiting_place(outputs: &Outputs, path: &Path) -> Result<PathBuf> {
    match outputs.staged() {
        [staged] => Ok(staged.temporary.to_path_buf()),
        _ => Err(Error::refused("this is no regular file any more").in_file(path)),
    }
}

fn require_apart(root: &Path, output: &Path) -> Result<()> {
    if output == Path::new("-") || (output.exists() && !output.is_dir()) {
        return Err(Error::refused("the output of a folder must be a folder").in_file(output));
    }
    let real_root = real(root)?;
    let is_nested = if output.exists() {
        let real_output = real(output)?;
        real_output.starts_with(&real_root) || real_root.starts_with(real_output)
    } else {
        real(paths::folder_of(output))?.starts_with(&real_root)
    };
    if is_nested {
        let cause = format!(
            "the output and {} must not lie in one another",
            Name::of_path(root)
        );
        let refusal = Error::refused(cause).hint("name the folder itself, or one beside it");
        return Err(refusal.in_file(output));
    }
    Ok(())
}

fn real(path: &Path) -> Result<PathBuf> {
    path.canonicalize()
        .map_err(|error| Error::io("open", &error).in_file(path))
}
