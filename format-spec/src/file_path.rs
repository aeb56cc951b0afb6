//! The way to a file, which may lie inside packages.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Name;

/// The way to a file: a path on disk, and then a name for each package that it leads into.
///
/// It shows as `x.whl!lib/a.so`. Cloning one is cheap. The default names no file.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FilePath(Option<Arc<Step>>);

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Step {
    package: FilePath,
    name: PathBuf,
}

impl FilePath {
    /// Returns the path of the file `name` in this package.
    pub fn inside(&self, name: impl Into<PathBuf>) -> Self {
        Self(Some(Arc::new(Step {
            package: self.clone(),
            name: name.into(),
        })))
    }

    /// Returns the path of another file on the same disk, or in the same package.
    pub fn with_name(&self, name: impl Into<PathBuf>) -> Self {
        self.package().cloned().unwrap_or_default().inside(name)
    }

    /// Returns whether it names no file.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Returns the innermost package that the file lies in.
    pub fn package(&self) -> Option<&FilePath> {
        let package = &self.0.as_ref()?.package;
        if package.is_empty() {
            return None;
        }
        Some(package)
    }

    /// Returns its name in its package or, for a file on disk, its path.
    pub fn name(&self) -> &Path {
        match &self.0 {
            Some(step) => &step.name,
            None => Path::new(""),
        }
    }

    /// Returns the last part of its name, without any folder.
    pub fn file_name(&self) -> &OsStr {
        self.name().file_name().unwrap_or_default()
    }

    /// Returns its path, unless it lies in a package.
    pub fn on_disk(&self) -> Option<&Path> {
        match self.package() {
            Some(_) => None,
            None => Some(self.name()),
        }
    }

    /// Returns the path on disk, followed by the name in each package, from the outermost inwards.
    pub fn steps(&self) -> Vec<&Path> {
        let mut steps = self.package().map(Self::steps).unwrap_or_default();
        steps.push(self.name());
        steps
    }

    /// Returns the way from the folder or package `root` to this file, if it lies there.
    ///
    /// A package on the way counts as a folder.
    pub fn below(&self, root: &FilePath) -> Option<PathBuf> {
        if self.package() == root.package() {
            return self.name().strip_prefix(root.name()).ok().map(Into::into);
        }
        Some(self.package()?.below(root)?.join(self.name()))
    }

    /// Returns the path as users type it, byte for byte.
    pub fn to_name(&self) -> Name {
        let mut parts = Vec::new();
        for step in self.steps() {
            parts.push(step.as_os_str().as_encoded_bytes());
        }
        parts.join(&b'!').into()
    }
}

impl From<&Path> for FilePath {
    fn from(path: &Path) -> Self {
        Self::default().inside(path)
    }
}

impl From<&PathBuf> for FilePath {
    fn from(path: &PathBuf) -> Self {
        path.as_path().into()
    }
}

impl From<&FilePath> for FilePath {
    fn from(path: &FilePath) -> Self {
        path.clone()
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_name().fmt(f)
    }
}

impl fmt::Debug for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_disk(path: &str) -> FilePath {
        Path::new(path).into()
    }

    #[test]
    fn a_mark_in_a_name_is_no_step_into_a_package() {
        let odd = on_disk("a!b.so");
        let packed = on_disk("a").inside("b.so");
        assert_eq!(odd.to_string(), packed.to_string());
        assert_ne!(odd, packed);
        assert_eq!(odd.file_name(), "a!b.so");
        assert_eq!(packed.file_name(), "b.so");
    }

    #[test]
    fn packages_count_as_folders_on_the_way_from_a_root() {
        let wheel = on_disk("dist/x.whl");
        let file = wheel.inside("lib/y.zip").inside("a.so");
        let below = |root: &FilePath| file.below(root).map(|way| way.display().to_string());
        assert_eq!(below(&on_disk("dist")).unwrap(), "x.whl/lib/y.zip/a.so");
        assert_eq!(below(&wheel).unwrap(), "lib/y.zip/a.so");
        assert_eq!(below(&wheel.inside("lib")).unwrap(), "y.zip/a.so");
        assert_eq!(below(&on_disk("other")), None);
    }
}
