//! The files that outputs are made from. No output may harm them, or be more open than they are.

use std::path::{Path, PathBuf};

use fatbundle_format::{Error, FilePath, Result};
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::io::system::Identity;

use super::Rights;

/// The files that outputs are made from.
#[derive(Clone, Default)]
pub struct Inputs {
    /// The files that an output may replace, as it is their new form.
    replaceable: Vec<Identity>,
    /// The files that no output may replace.
    protected: Vec<(Identity, PathBuf)>,
    /// The rights of a new output. This is `None` while everyone may read every input.
    readers: Option<Rights>,
}

impl Inputs {
    /// Starts with the file of which the output is a new form, and which it may thus replace.
    ///
    /// A package around that file is protected.
    pub fn changing(file: &FilePath) -> Self {
        let mut inputs = Self::default();
        inputs.add_changed(file);
        inputs
    }

    /// Adds a further file that an output is the new form of.
    pub fn add_changed(&mut self, file: &FilePath) {
        match file.on_disk() {
            Some(path) => {
                self.replaceable.extend(paths::identity(path));
                self.narrow_to(path);
            }
            None => self.add(file),
        }
    }

    /// Adds a file or folder that is only read.
    pub fn add(&mut self, file: impl Into<FilePath>) {
        let file = file.into();
        let outermost = file.steps()[0];
        if let Some(identity) = paths::identity(outermost) {
            self.protected.push((identity, outermost.into()));
            self.narrow_to(outermost);
        }
    }

    /// Adds what a user's argument names, which may lie in a package.
    pub fn add_named(&mut self, typed: &Path) {
        let mut packages = paths::package_splits(typed).map(|(package, _)| package);
        match packages.find(|package| package.is_file()) {
            Some(package) if !typed.exists() => self.add(&package),
            _ => self.add(typed),
        }
    }

    /// Adds a file that is only read, with the folders on the way to it from `root`.
    pub fn add_below(&mut self, root: &Path, file: &FilePath) {
        self.add(file);
        let folders = file.steps()[0].ancestors().skip(1);
        for folder in folders.take_while(|folder| folder.starts_with(root)) {
            self.narrow_to(folder);
        }
    }

    /// A pipe's rights say nothing about its bytes.
    fn narrow_to(&mut self, path: &Path) {
        let Some(metadata) = path
            .metadata()
            .ok()
            .filter(|it| it.is_file() || it.is_dir())
        else {
            return;
        };
        let own = match Rights::of(path, &metadata) {
            Ok(rights) if rights.is_public() => return,
            Ok(rights) => rights.for_same_readers(),
            Err(_) => owner_only(),
        };
        self.readers = Some(match self.readers.take() {
            Some(others) if others != own => owner_only(),
            _ => own,
        });
    }

    /// Returns the rights of a new output, unless everyone may read every input.
    pub fn readers(&self) -> Option<&Rights> {
        self.readers.as_ref()
    }

    /// Returns whether the output is a new form of the file with this identity.
    pub(super) fn changes(&self, identity: &Identity) -> bool {
        self.replaceable.contains(identity)
    }

    /// Fails where the file with this identity is an input that no output may replace.
    pub(super) fn require_replaceable(&self, identity: &Identity) -> Result<()> {
        let mut protected = self.protected.iter();
        match protected.find(|(own, _)| own == identity) {
            Some((_, path)) if !self.changes(identity) => {
                let error = Error::refused("the output would replace this input");
                Err(error.hint("name another output").in_file(path))
            }
            _ => Ok(()),
        }
    }
}

fn owner_only() -> Rights {
    Rights::with_mode(0o600, None)
}
