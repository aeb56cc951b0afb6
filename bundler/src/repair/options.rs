//! What a caller asks to be repaired, and what it is told.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, FilePath, Result};
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::{Context, Finding};

use crate::edit::{Permissions, is_meant_as_folder};

/// How to repair libraries, objects, linked files, folders or packages.
#[derive(Clone, Debug, Default)]
pub struct Repair {
    /// Where device code may come from: good binaries, manifests, original objects, or folders.
    pub from: Vec<PathBuf>,
    /// The compiler for a device link, with its own flags, quoted as in a shell. By default it is
    /// looked for as a build would.
    pub compiler: Option<String>,
    /// Libraries and objects that define device functions which the inputs call.
    pub with: Vec<PathBuf>,
    /// Whether a linked file's SYCL kernels go into the file itself, and not into one beside it.
    pub embed: bool,
    /// The NVIDIA GPUs, named as on the command line, for which each module's PTX is compiled.
    pub add_targets: Vec<String>,
    /// Globs for the files of a folder or package that stay as they are.
    pub excluded: Vec<String>,
    /// What the repair may cost.
    pub permissions: Permissions,
    /// Is told of the steps, before a compiler is started and once the outputs are written.
    pub announce: Option<fn(&str)>,
    /// Whether to stop once the steps are known. No compiler is run, and nothing is written.
    pub dry_run: bool,
    /// What the repair runs in.
    pub context: Context,
}

/// Where the results go.
pub enum Destination {
    /// To this path. With several inputs, or where it is a folder and the input is none, each
    /// result keeps its name in that folder.
    Named(PathBuf),
    /// Each result takes the place of its input.
    InPlace,
}

/// What a repair has to say.
#[derive(Default)]
pub struct RepairReport {
    /// One sentence for each step. There is none where all was healthy.
    pub steps: Vec<String>,
    /// What the user should know besides.
    pub warnings: Vec<Finding>,
    /// What became of each file, folder or package that was named.
    pub files: Vec<FileReport>,
    /// Why files of a folder or package could not be mended. That one was then not written.
    pub failures: Vec<Error>,
}

/// What became of one input.
#[derive(Clone, Default)]
pub struct FileReport {
    /// The input.
    pub input: FilePath,
    /// Where its result went.
    pub output: PathBuf,
    /// Whether the result differs from the input, or would.
    pub is_changed: bool,
    /// Whether lost code was only put back, so that the vendor's device link is still needed.
    pub needs_device_link: bool,
    /// The faults and doubts that the input had too, and that this repair is not for.
    pub remaining: Vec<String>,
}

impl RepairReport {
    /// Adds what `other` says.
    pub(super) fn absorb(&mut self, other: Self) {
        self.steps.extend(other.steps);
        self.warnings.extend(other.warnings);
        self.files.extend(other.files);
        self.failures.extend(other.failures);
    }
}

impl Destination {
    /// Returns the folder in which the results of `inputs` keep their names, if they do.
    pub(super) fn folder_for(&self, inputs: &[PathBuf]) -> Option<&Path> {
        let Self::Named(path) = self else {
            return None;
        };
        match inputs {
            [only] if only.is_dir() || !is_meant_as_folder(path, only) => None,
            _ => Some(path),
        }
    }

    /// Returns the output for each of `inputs`.
    pub(super) fn outputs(&self, inputs: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut outputs = Vec::new();
        let mut seen = HashSet::new();
        for input in inputs {
            let output = match (self, self.folder_for(inputs)) {
                (_, Some(folder)) => folder.join(name_of(input)?),
                (Self::Named(path), None) => path.clone(),
                (Self::InPlace, None) => input.clone(),
            };
            let real_output = output.canonicalize().unwrap_or_else(|_| output.clone());
            if !seen.insert(real_output) {
                let refusal = Error::refused("two results would be written to this file");
                let hint = "name each input once, and give inputs of one name --in-place";
                return Err(refusal.hint(hint).in_file(&output));
            }
            outputs.push(output);
        }
        Ok(outputs)
    }
}

/// Returns the last part of `input`, which may name a file in a package.
fn name_of(input: &Path) -> Result<PathBuf> {
    let mut path = None;
    if !input.exists() {
        path = paths::package_splits(input).last().map(|(_, inner)| inner);
    } else if input.file_name().is_none() {
        path = input.canonicalize().ok();
    }
    match path.as_deref().unwrap_or(input).file_name() {
        Some(name) => Ok(name.into()),
        None => Err(Error::refused("it has no name to keep in a folder").in_file(input)),
    }
}
