//! The folder that an extraction fills. A new one is filled under a temporary name, which spares a rename for each file.

use fatbundle_unbundler::io::system;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Result};
use tempfile::TempDir;

use crate::output::{Inputs, Outputs, temporary};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::context::CleanupGuard;
use fatbundle_unbundler::io::paths::folder_of;
use fatbundle_unbundler::manifest::{self, Host, Manifest};

pub(super) struct Folder<'a> {
    context: &'a Context,
    pub name: &'a Path,
    inputs: Inputs,
    was_extracted_to: bool,
    hidden: Option<Hidden>,
}

struct Hidden {
    /// It stands for the outermost folder that is new.
    root: TempDir,
    root_name: PathBuf,
    path: PathBuf,
    _guard: CleanupGuard,
}

impl<'a> Folder<'a> {
    pub fn open(context: &'a Context, name: &'a Path, inputs: Inputs) -> Result<Self> {
        let failed = |error| Error::io("create the folder", &error).in_file(name);
        let is_new =
            |folder: &&Path| folder.file_name().is_some() && folder.symlink_metadata().is_err();
        let hide = |root_name: &Path| {
            let _guard = context.guard();
            fs::create_dir_all(folder_of(root_name))?;
            let root = tempfile::Builder::new()
                .prefix(temporary::PREFIX)
                .tempdir_in(folder_of(root_name))?;
            let path = root
                .path()
                .join(name.strip_prefix(root_name).unwrap_or(name));
            fs::create_dir_all(&path)?;
            // The names of the files tell of the kernels.
            if let Some(readers) = inputs.readers().filter(|_| !system::WINDOWS) {
                let folder = fs::File::open(&path)?;
                readers.clone().executable().give_to(&folder, &path)?;
            }
            Ok(Hidden {
                root,
                root_name: root_name.into(),
                path,
                _guard,
            })
        };
        let hidden = name
            .ancestors()
            .take_while(is_new)
            .last()
            .map(hide)
            .transpose()
            .map_err(failed)?;
        if hidden.is_none() {
            fs::create_dir_all(name).map_err(failed)?;
        }
        Ok(Self {
            context,
            name,
            inputs,
            was_extracted_to: name.join(manifest::FILE_NAME).exists(),
            hidden,
        })
    }

    pub fn path(&self) -> &Path {
        self.hidden
            .as_ref()
            .map_or(self.name, |hidden| &hidden.path)
    }

    pub fn outputs(&self) -> Outputs {
        let outputs = Outputs::from_inputs(self.context, &self.inputs);
        if self.hidden.is_some() {
            return outputs.in_hidden_folder();
        }
        outputs
    }

    /// Gives the files that are named as ours are, and that `manifest` does not have.
    pub fn finish(self, manifest: &Manifest) -> Result<Vec<PathBuf>> {
        if let Some(mut hidden) = self.hidden {
            self.context.check()?;
            publish(hidden.root.path(), &hidden.root_name)
                .map_err(|error| Error::io("create the folder", &error).in_file(self.name))?;
            hidden.root.disable_cleanup(!hidden.root.path().exists());
        }
        let entries = manifest
            .units
            .iter()
            .flat_map(|unit| &unit.containers)
            .flat_map(|row| &row.host_entries);
        let hosts = manifest
            .units
            .iter()
            .map(|unit| &unit.host)
            .chain(entries.map(|entry| &entry.host));
        let hosts = hosts.filter_map(|host| {
            if let Host::File { file, .. } = host {
                Some(&**file)
            } else {
                None
            }
        });
        let written: HashSet<&str> = manifest
            .images
            .iter()
            .map(|row| &*row.file)
            .chain(hosts)
            .collect();
        let is_stale = |name: &String| {
            let is_ours = name
                .split_once('-')
                .is_some_and(|(first, _)| first == "host" || first.parse::<u32>().is_ok());
            is_ours
                && !written.contains(&**name)
                && !name
                    .strip_suffix("asm")
                    .is_some_and(|image| written.contains(image))
        };
        let listed = self
            .was_extracted_to
            .then(|| self.name.read_dir())
            .into_iter()
            .flatten()
            .flatten()
            .flatten();
        let names = listed.filter_map(|entry| entry.file_name().into_string().ok());
        let mut stale = Vec::from_iter(names.filter(is_stale).map(|name| self.name.join(name)));
        stale.sort();
        Ok(stale)
    }
}

/// Another process may have made the folder meanwhile, as when a build extracts to `out/a` and `out/b` at once.
fn publish(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::rename(from, to).or_else(|error| match from.is_dir() && to.is_dir() {
        true => from.read_dir()?.try_for_each(|entry| {
            entry.and_then(|entry| publish(&entry.path(), &to.join(entry.file_name())))
        }),
        false => Err(error),
    })
}
