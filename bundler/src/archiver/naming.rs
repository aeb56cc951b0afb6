//! What a file is called as a member, and which members count as namesakes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use fatbundle_format::Name;
use fatbundle_unbundler::io::{paths, system};

use super::Settings;

/// The longest name that fits in a member's header.
const SHORT_NAME: usize = 15;

/// The rule by which a library names its members.
pub(super) enum Naming {
    /// A member has its file's name, without the folders.
    LastPart,
    /// A member has as much of its file's name as fits in a header.
    Short,
    /// A member has its file's path, as it was given.
    Whole,
    /// A member is named by the way from the archive's folder. All ways to one file are one name.
    Thin(ThinNaming),
}

/// What is needed to tell which file a member of a thin archive is.
pub(super) struct ThinNaming {
    /// The archive's folder, with all links resolved.
    folder: PathBuf,
    /// Many members share a folder, so each is resolved only once.
    real_folders: RefCell<HashMap<PathBuf, PathBuf>>,
}

impl Naming {
    /// Returns the rule for the library at `path`.
    pub fn new(path: &Path, is_thin: bool, settings: Settings) -> Self {
        if is_thin {
            let folder = paths::real_folder_of(path);
            Self::Thin(ThinNaming {
                folder: folder.canonicalize().unwrap_or(folder),
                real_folders: RefCell::default(),
            })
        } else if settings.full_paths {
            Self::Whole
        } else if settings.short_names {
            Self::Short
        } else {
            Self::LastPart
        }
    }

    /// Returns the name that the file at `path` has, or would have, as a member.
    pub fn name_of_file(&self, path: &Path) -> Name {
        match self {
            Self::Thin(thin) if path.is_relative() => Name::of_path(thin.way_to(path)),
            Self::Thin(_) => Name::of_path(path),
            _ => self.key(&Name::of_path(path)),
        }
    }

    /// Returns what a member of this `name` has in common with its namesakes.
    pub fn key(&self, name: &Name) -> Name {
        match self {
            Self::LastPart => last_part(name).into(),
            Self::Short => {
                let part = last_part(name);
                part[..part.len().min(SHORT_NAME)].into()
            }
            Self::Whole => name.clone(),
            Self::Thin(thin) => {
                let file = thin.folder.join(system::path_from_bytes(name));
                Name::of_path(thin.real_path(&file))
            }
        }
    }
}

impl ThinNaming {
    /// Returns the relative path from the archive's folder to the file at `path`.
    fn way_to(&self, path: &Path) -> PathBuf {
        let file = self.real_path(path);
        let pairs = self.folder.components().zip(file.components());
        let shared = pairs.take_while(|(own, other)| own == other).count();

        let mut way = PathBuf::new();
        for _ in self.folder.components().skip(shared) {
            way.push(Component::ParentDir);
        }
        way.extend(file.components().skip(shared));
        way
    }

    /// Returns the absolute form of `path`, with the links among its folders resolved.
    fn real_path(&self, path: &Path) -> PathBuf {
        let folder = paths::folder_of(path);
        let mut known = self.real_folders.borrow_mut();
        let real = known
            .entry(folder.into())
            .or_insert_with(|| real_folder(folder));
        real.join(path.file_name().unwrap_or_default())
    }
}

/// Resolves as much of `folder` as exists. The rest may be gone, and its members must still be
/// found to be deleted.
fn real_folder(folder: &Path) -> PathBuf {
    let folder = std::path::absolute(folder).unwrap_or(folder.into());
    for ancestor in folder.ancestors() {
        if let Ok(real) = ancestor.canonicalize()
            && let Ok(rest) = folder.strip_prefix(ancestor)
        {
            return real.join(rest).components().collect();
        }
    }
    folder.components().collect()
}

/// Returns `name` without its folders, by this system's separators.
pub(super) fn last_part(name: &[u8]) -> &[u8] {
    name.rsplit(|&byte| std::path::is_separator(byte.into()))
        .next()
        .unwrap_or(name)
}
