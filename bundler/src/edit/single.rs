//! Writes the new form of one file, with its side files, and sets its records right.

use std::path::{Path, PathBuf};

use fatbundle_format::{Error, FilePath, Region, Result};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::model::{SideFile, SideRole};
use fatbundle_unbundler::runtime::mic::companion_of;
use fatbundle_unbundler::{Context, Finding, Inventory, digest};

use super::Permissions;
use super::records::{self, DiskEdit};
use crate::output::{self, Attributes, Content, Inputs, Outputs, Rights};

/// The outputs that one file becomes.
pub struct FileOutput {
    context: Context,
    /// The files so far. More may be staged here.
    pub outputs: Outputs,
}

/// Writes `new` to `output`, as the new form of the file in `inventory`.
///
/// Its side files go along unchanged. `inputs` are all that it was made from.
pub fn write(
    inventory: &Inventory,
    inputs: &Inputs,
    output: &Path,
    new: Content,
    permissions: Permissions,
    warnings: &mut Vec<Finding>,
) -> Result<()> {
    let mut files = FileOutput::new(&inventory.context, inputs);
    for side_file in &inventory.side_files {
        files.stage_side_file(inventory, side_file, None, output)?;
    }
    files.stage(inventory.path(), &inventory.root.data, output, new)?;
    files.commit(permissions, warnings)
}

impl FileOutput {
    /// Starts the outputs that are made from `inputs`.
    pub fn new(context: &Context, inputs: &Inputs) -> Self {
        Self {
            context: context.clone(),
            outputs: Outputs::from_inputs(context, inputs),
        }
    }

    /// Stages what became of the file at `path`, whose bytes were `old`.
    ///
    /// A program stays one that can be run.
    pub fn stage(
        &mut self,
        path: &FilePath,
        old: &Region,
        output: &Path,
        new: Content,
    ) -> Result<()> {
        let on_disk = path.on_disk();
        let is_untouched =
            matches!(&new, Content::Plain(new) if new.same_source(old) && new.len() == old.len());
        if is_untouched && on_disk.is_some_and(|path| paths::same_file(path, output)) {
            return Ok(());
        }

        let attributes = Attributes {
            execute_bits: on_disk.map_or(0, execute_bits),
            ..Attributes::default()
        };
        self.outputs.stage_with(output, new, attributes)
    }

    /// Stages a side file of `host` where the host's `output` will look for it.
    ///
    /// `new` is `None` where the side file itself does not change.
    pub fn stage_side_file(
        &mut self,
        host: &Inventory,
        side_file: &SideFile,
        new: Option<Content>,
        output: &Path,
    ) -> Result<()> {
        let Some(inventory) = side_file.inventory() else {
            return Ok(());
        };
        // Other hosts share such archives, which stay where they are.
        if side_file.role == SideRole::Kpack {
            return Ok(());
        }
        let path = inventory.path();
        if paths::destination(output)?.is_none() {
            let cause = format!("the output must be a file, as {path} goes beside it");
            return Err(Error::refused(cause).in_file(host.path()));
        }

        let place = place_beside(output, side_file);
        let is_in_place = is_same_file(path, &place);
        if is_in_place && new.is_some() && !is_same_file(host.path(), output) {
            let cause = format!("the input needs {path} as it is, and the output would share it");
            let refusal = Error::refused(cause).in_file(host.path());
            return Err(refusal.hint("write to another folder, or over the input"));
        }
        let old = &inventory.root.data;
        let new = new.unwrap_or_else(|| old.clone().into());
        if !is_in_place && place.exists() && !output.exists() {
            return self.require_same(&place, new);
        }
        self.stage(path, old, &place, new)
    }

    /// A file that lies where a side file must go, and has no host there, is somebody else's.
    fn require_same(&self, place: &Path, new: Content) -> Result<()> {
        let existing = FileRef::on_disk(place).data(&self.context)?;
        let new = new.into_region(&self.context)?;
        if digest::fingerprint(&existing)? == digest::fingerprint(&new)? {
            return Ok(());
        }
        let refusal = Error::refused("the output's device code would replace this file");
        Err(refusal
            .hint("move it away, or write to another folder")
            .in_file(place))
    }

    /// Returns the bytes of the files to be replaced that will stay, as they have other hard links.
    pub fn kept_by_links(&self) -> u64 {
        let staged = self.outputs.staged().iter();
        output::kept_by_links(staged.map(|file| file.destination.as_path()))
    }

    /// Sets right the records of the files that are replaced, and gives all files their names.
    pub fn commit(mut self, permissions: Permissions, warnings: &mut Vec<Finding>) -> Result<()> {
        let mut edits = Vec::new();
        let mut links = Vec::new();
        let mut candidates = Vec::new();
        for staged in self.outputs.staged() {
            if let Some(real) = records::real_path(&staged.destination) {
                links.extend(records::links_beside(&real));
                candidates.extend(records::above(&real));
                edits.push(DiskEdit {
                    context: self.context.clone(),
                    path: (&staged.destination).into(),
                    old_size: size_of_file(&real)?,
                    new: Some((
                        staged.temporary.to_path_buf(),
                        size_of_file(&staged.temporary)?,
                    )),
                });
            }
        }
        candidates.sort();
        candidates.dedup();

        let revised = records::revise_on_disk(
            &self.context,
            &edits,
            &links,
            &candidates,
            permissions,
            warnings,
        )?;
        let mut records = Outputs::new(&self.context);
        for (file, text) in revised.texts {
            records.stage(file.path.name(), text)?;
        }
        self.outputs.absorb(records)?;
        self.outputs.commit()?;
        drop(revised.locks);
        Ok(())
    }
}

fn size_of_file(path: &Path) -> Result<u64> {
    let metadata = path.metadata();
    Ok(metadata
        .map_err(|error| Error::io("read", &error).in_file(path))?
        .len())
}

fn is_same_file(file: &FilePath, path: &Path) -> bool {
    file.on_disk()
        .is_some_and(|own| paths::same_file(own, path))
}

fn execute_bits(path: &Path) -> u32 {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file());
    let rights = metadata.and_then(|metadata| Rights::of(path, &metadata).ok());
    rights.map_or(0, |rights| rights.execute_bits())
}

fn place_beside(output: &Path, side_file: &SideFile) -> PathBuf {
    match side_file.role {
        SideRole::MicCompanion => companion_of(output),
        SideRole::KernelLibrary | SideRole::GpuCompanion | SideRole::Kpack => {
            paths::real_folder_of(output).join(side_file.file.path.file_name())
        }
    }
}
