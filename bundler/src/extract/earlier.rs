//! The files that a folder holds already. Only what an earlier extraction wrote may be replaced.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::kernels::disassemble::disassemble;
use fatbundle_unbundler::manifest::{self, Host, Manifest};
use fatbundle_unbundler::{Context, digest};

use super::names;
use crate::output::temporary::Staged;
use crate::output::{Outputs, Rights};

/// What is known about the last extraction to a folder.
pub(super) struct EarlierExtraction<'a> {
    context: &'a Context,
    folder: &'a Path,
    /// The digest of each file that it wrote.
    digests: HashMap<String, String>,
    /// Whether the folder's manifest is as `extract` writes one, with a digest for every file.
    has_own_manifest: bool,
}

impl<'a> EarlierExtraction<'a> {
    /// Reads the manifest in `folder`. One that cannot be read vouches for no file.
    pub fn read(context: &'a Context, folder: &'a Path) -> Self {
        let mut earlier = Self {
            context,
            folder,
            digests: HashMap::new(),
            has_own_manifest: false,
        };
        let path = folder.join(manifest::FILE_NAME);
        if path.is_file()
            && let Ok(manifest) = Manifest::read(context, &path)
        {
            earlier.has_own_manifest = !manifest.source.is_empty();
            for (file, sha256) in files_of(&manifest) {
                if let Some(sha256) = sha256 {
                    earlier.digests.insert(file.into(), sha256.into());
                } else {
                    earlier.has_own_manifest = false;
                }
            }
        }
        earlier
    }

    /// Fails where one of the `outputs` would replace a file that cannot be had again.
    pub fn require_no_loss(&self, outputs: &Outputs) -> Result<()> {
        let verdicts = self.context.map(outputs.staged(), |staged| {
            if self.is_dispensable(staged)? {
                return Ok(());
            }
            let cause = "this file would be lost: no extraction wrote it, or it was changed since";
            let hint = "name another folder, or add --force";
            Err(Error::refused(cause)
                .hint(hint)
                .in_file(&staged.destination))
        });
        verdicts.into_iter().collect()
    }

    fn is_dispensable(&self, staged: &Staged) -> Result<bool> {
        let path = &staged.destination;
        let Ok(metadata) = path.symlink_metadata() else {
            return Ok(true);
        };
        if !metadata.is_file() {
            return Ok(false);
        }

        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name == manifest::FILE_NAME && self.has_own_manifest {
            return Ok(true);
        }
        let found = self.sha256(path)?;
        Ok(self.wrote(&name, &found) || found == self.sha256(&staged.temporary)?)
    }

    fn sha256(&self, path: &Path) -> Result<String> {
        digest::sha256(&input::open(self.context, path)?)
    }

    /// Returns whether it wrote the file `name` with the digest `sha256`.
    fn wrote(&self, name: &str, sha256: &str) -> bool {
        if let Some(written) = self.digests.get(name) {
            return written.eq_ignore_ascii_case(sha256);
        }

        // The manifest does not list the text of a module, which the module gives again.
        let Some(module) = names::module_of_text(name) else {
            return false;
        };
        let module = self.folder.join(module);
        module.is_file() && self.sha256_of_text(&module).is_ok_and(|it| it == sha256)
    }

    fn sha256_of_text(&self, module: &Path) -> Result<String> {
        let text = disassemble(&input::open(self.context, module)?)?;
        digest::sha256(&Region::from(text))
    }

    /// Returns the files that are named as ours are, and that the `new` manifest does not have.
    pub fn stale_files(&self, new: &Manifest) -> Vec<PathBuf> {
        let mut stale = Vec::new();
        if !self.folder.join(manifest::FILE_NAME).exists() {
            return stale;
        }
        let Ok(entries) = self.folder.read_dir() else {
            return stale;
        };

        let written: HashSet<&str> = files_of(new).into_iter().map(|(file, _)| file).collect();
        for entry in entries.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let listed_as = names::module_of_text(&name).unwrap_or(&name);
            if names::is_ours(&name) && !written.contains(listed_as) {
                stale.push(entry.path());
            }
        }
        stale.sort();
        stale
    }
}

/// Gives each of the `outputs` that replaces a private file no more readers than that had.
pub(super) fn keep_private(outputs: &Outputs) -> Result<()> {
    for staged in outputs.staged() {
        narrow_rights(staged).map_err(|error| {
            Error::io("keep the file's rights", &error).in_file(&staged.destination)
        })?;
    }
    Ok(())
}

fn narrow_rights(staged: &Staged) -> std::io::Result<()> {
    let old = match staged.destination.symlink_metadata() {
        Ok(metadata) if metadata.is_file() => Rights::of(&staged.destination, &metadata)?,
        _ => return Ok(()),
    };
    let file = File::options().write(true).open(&staged.temporary)?;
    let new = Rights::of(&staged.temporary, &file.metadata()?)?;
    if old.is_public() || old == new || new.is_owner_only() {
        return Ok(());
    }

    // Where both are private in different ways, only the owner is sure to be among both readers.
    let rights = if new.is_public() {
        old
    } else {
        Rights::with_mode(0o600, None)
    };
    rights.give_to(&file, &staged.temporary)
}

/// Returns each file that `manifest` names, with the digest that it states.
fn files_of(manifest: &Manifest) -> Vec<(&str, Option<&str>)> {
    let mut hosts = Vec::new();
    for unit in &manifest.units {
        hosts.push(&unit.host);
        for container in &unit.containers {
            hosts.extend(container.host_entries.iter().map(|entry| &entry.host));
        }
    }

    let mut files = Vec::new();
    for image in &manifest.images {
        files.push((image.file.as_str(), image.sha256.as_deref()));
    }
    for host in hosts {
        if let Host::File { file, sha256 } = host {
            files.push((file.as_str(), sha256.as_deref()));
        }
    }
    files
}
