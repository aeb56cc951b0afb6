//! The files of a package, as the reader of its format has found them.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use fatbundle_format::{Error, Result, limits};

use super::container_image::sizes::ContainerImageSizes;
use super::faults::{is_local, past_limit, require_within};
use super::format::PackageFormat;
use super::packed_file::PackedFile;
use crate::io::paths::MOST_LINKS;
use crate::io::system;

/// The files of a package.
#[derive(Clone, Default)]
pub struct Listing {
    /// The kind of the package.
    pub format: PackageFormat,
    /// Its files and symbolic links, in the order of a walk through the unpacked folder.
    ///
    /// Of two with one name the later counts, as in unpacking.
    pub entries: BTreeMap<PathBuf, PackedFile>,
    /// Damage that belongs to no one entry.
    pub faults: Vec<Error>,
    /// The folders that a tar file names. In a layer, one may replace a file of an earlier layer.
    pub folders: Vec<PathBuf>,
    /// The hard links of a tar file to files that it lacks, which an earlier layer may have.
    ///
    /// Each is among the entries too, as a symbolic link.
    pub outward_links: Vec<PathBuf>,
    /// For container images whose layers have been applied, where the bytes of each lie.
    pub images: Vec<ContainerImageSizes>,
    counted_entries: u64,
    counted_name_bytes: u64,
}

/// Returns the name that a package's entry stands for: `./a//b` and `/a/b` are `a/b`.
pub fn normal(name: &[u8]) -> PathBuf {
    let parts: Vec<&[u8]> = name
        .split(|&byte| byte == b'/')
        .filter(|part| !part.is_empty() && *part != b".")
        .collect();
    system::path_from_bytes(&parts.join(&b'/'))
}

impl Listing {
    /// Returns the empty listing of a package of this format.
    pub fn new(format: PackageFormat) -> Self {
        Self {
            format,
            ..Self::default()
        }
    }

    /// Counts an entry against the limits. `target_len` is the length of what a link leads to.
    pub fn count_entry(&mut self, name: &Path, target_len: u64) -> Result<()> {
        let name_len = name.as_os_str().len() as u64;
        limits::check_name("the name of a file in it", name_len.max(target_len))
            .map_err(|error| past_limit(error.description()))?;

        self.counted_entries += 1;
        self.counted_name_bytes += name_len + target_len;
        require_within(
            "the number of its files",
            self.counted_entries,
            limits::PACKAGE_ENTRIES,
        )?;
        require_within(
            "the size of its names",
            self.counted_name_bytes,
            limits::PACKAGE_NAME_BYTES,
        )
    }

    /// Keeps damage as a fault of the package, and passes other errors on.
    pub fn keep_damage(&mut self, result: Result<()>) -> Result<()> {
        match result {
            Err(fault) if is_local(&fault) => {
                self.faults.push(fault);
                Ok(())
            }
            other => other,
        }
    }

    /// Returns the file or link that has this very name.
    pub fn get(&self, name: impl AsRef<Path>) -> Option<&PackedFile> {
        self.entries.get(name.as_ref())
    }

    /// Returns the names of its symbolic links.
    pub fn links(&self) -> impl Iterator<Item = &Path> {
        let links = self.entries.iter().filter(|(_, file)| file.is_link());
        links.map(|(name, _)| name.as_path())
    }

    /// Returns the entry that has the name `folder`, and all below it.
    pub fn below<'a>(
        &'a self,
        folder: &Path,
    ) -> impl Iterator<Item = (&'a PathBuf, &'a PackedFile)> + use<'a> {
        let folder = folder.to_owned();
        self.entries
            .range(folder.clone()..)
            .take_while(move |(name, _)| name.starts_with(&folder))
    }

    /// Returns the name that `name` leads to through links, or `None` where they run in a circle.
    ///
    /// Links lead nowhere outside the package.
    pub fn follow(&self, name: &Path) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        let mut rest = name.to_owned();
        for _ in 0..MOST_LINKS {
            match self.follow_to_next_link(&mut real, &rest) {
                Some(behind_link) => rest = behind_link,
                None => return Some(real),
            }
        }
        None
    }

    /// Moves `real` along `way`. Where that meets a link, returns the way that is left from there.
    fn follow_to_next_link(&self, real: &mut PathBuf, way: &Path) -> Option<PathBuf> {
        let mut parts = way.components();
        while let Some(part) = parts.next() {
            match part {
                Component::Normal(part) => real.push(part),
                Component::ParentDir => {
                    real.pop();
                }
                Component::CurDir => {}
                Component::RootDir | Component::Prefix(_) => real.clear(),
            }
            if let Some(target) = self.get(&real).and_then(PackedFile::link_target) {
                real.pop();
                return Some(target.join(parts.as_path()));
            }
        }
        None
    }

    /// Returns the regular file that `name` leads to, with its own name.
    pub fn find(&self, name: &Path) -> Option<(&Path, &PackedFile)> {
        let name = normal(name.as_os_str().as_encoded_bytes());
        self.regular_file(&name)
            .or_else(|| self.regular_file(&self.follow(&name)?))
    }

    fn regular_file(&self, name: &Path) -> Option<(&Path, &PackedFile)> {
        let (name, file) = self.entries.get_key_value(name)?;
        if file.is_link() {
            return None;
        }
        Some((name, file))
    }
}
