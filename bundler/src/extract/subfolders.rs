//! Where the images of each file of a folder or package go.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use fatbundle_format::{FilePath, Name};
use fatbundle_unbundler::io::file_names::FileNames;

/// Gives each file of a folder or package a folder that is named after the file's own path.
pub struct Subfolders {
    /// The folder or package, as the user named it.
    pub(super) source: PathBuf,
    output: PathBuf,
    /// What lies in each folder that has been handed out, or leads to one.
    folders: HashMap<PathBuf, Children>,
}

#[derive(Default)]
struct Children {
    /// The name that each stored name has got.
    given: HashMap<Name, String>,
    taken: FileNames,
}

impl Subfolders {
    /// Starts to hand out folders below `output`, for the files in `source`.
    pub fn new(source: &Path, output: &Path) -> Self {
        Self {
            source: source.into(),
            output: output.into(),
            folders: HashMap::new(),
        }
    }

    /// Returns the folder for `file`. It is made of plain names, and no other file gets it.
    pub(super) fn of(&mut self, file: &FilePath) -> PathBuf {
        let source = Name::of_path(&self.source);
        let file = file.to_name();
        let below = file.strip_prefix(source.as_bytes()).unwrap_or(&file);

        let mut folder = self.output.clone();
        for stored in below.split(|byte| b"/!\\".contains(byte)) {
            if stored.is_empty() {
                continue;
            }
            let Children { given, taken } = self.folders.entry(folder.clone()).or_default();
            let name = given.entry(stored.into());
            folder.push(name.or_insert_with_key(|stored| taken.unique(stored)));
        }
        folder
    }
}
