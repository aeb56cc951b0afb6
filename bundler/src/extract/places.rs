//! Where the images of each file of a folder or package go: to a folder that is named after the file's own path.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use fatbundle_format::{FilePath, Name};

use fatbundle_unbundler::io::file_names::FileNames;

#[derive(Default)]
pub struct Places {
    /// By the folder above and the stored name.
    known: HashMap<(PathBuf, Name), PathBuf>,
    taken: HashMap<PathBuf, FileNames>,
}

impl Places {
    /// A relative path of plain names, which no other file gets. `file` lies in the folder or package `root`.
    pub fn of(&mut self, root: &Path, file: &FilePath) -> PathBuf {
        let (root, file) = (Name::of_path(root), file.to_name());
        let parts = file
            .strip_prefix(&*root)
            .unwrap_or(&file)
            .split(|byte| b"/!\\".contains(byte));
        parts
            .filter(|part| !part.is_empty())
            .fold(PathBuf::new(), |above, part| {
                let place = || {
                    above.join(
                        self.taken
                            .entry(above.clone())
                            .or_default()
                            .unique(&part.into()),
                    )
                };
                self.known
                    .entry((above.clone(), part.into()))
                    .or_insert_with(place)
                    .clone()
            })
    }
}
