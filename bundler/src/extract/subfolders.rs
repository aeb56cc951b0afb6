//! Where the images of each file of a folder or package go.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use fatbundle_format::{FilePath, Name};
use fatbundle_unbundler::io::file_names::FileNames;
use fatbundle_unbundler::io::paths;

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
    /// The name that each of them has got.
    given: HashMap<Child, String>,
    taken: FileNames,
}

/// A name in a folder or package. A package may hold a file and a folder of one name.
#[derive(PartialEq, Eq, Hash)]
struct Child {
    name: Name,
    is_folder: bool,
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
        let mut folder = self.output.clone();
        for step in paths::steps_below(&self.source, file) {
            let mut names = step.iter().peekable();
            while let Some(name) = names.next() {
                let child = Child {
                    name: Name::of_path(name),
                    is_folder: names.peek().is_some(),
                };
                let Children { given, taken } = self.folders.entry(folder.clone()).or_default();
                let name = given.entry(child);
                folder.push(name.or_insert_with_key(|child| taken.unique(&child.name)));
            }
        }
        folder
    }
}
