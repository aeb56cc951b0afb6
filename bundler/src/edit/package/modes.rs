//! The rights of the files of a wheel, for those that move to another.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use fatbundle_format::Result;
use fatbundle_unbundler::package::Package;

use super::{FileMode, zip};

/// Which files of a zip file can be run.
pub struct FileModes {
    executables: HashSet<PathBuf>,
}

impl FileModes {
    /// Reads the directory of `package`, which is a zip file.
    pub fn of(package: &Package) -> Result<Self> {
        let mut executables = HashSet::new();
        for entry in zip::entries(&package.reading, &package.data)? {
            if entry.is_executable {
                executables.insert(entry.name);
            }
        }
        Ok(Self { executables })
    }

    /// Returns the rights of the file that has this `name`.
    pub fn get(&self, name: &Path) -> FileMode {
        if self.executables.contains(name) {
            FileMode::Executable
        } else {
            FileMode::Plain
        }
    }
}
