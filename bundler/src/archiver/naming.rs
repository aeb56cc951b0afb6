//! What a file is called as a member, and which members count as namesakes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use fatbundle_format::Name;
use fatbundle_unbundler::io::paths::folder_of;
use fatbundle_unbundler::io::system;

/// The longest name that fits in a member's header.
const SHORT_NAME: usize = 15;

pub(super) enum Naming {
    LastPart,
    Short,
    Whole,
    /// By the way from the archive's folder. All ways to one file are one name.
    Thin {
        folder: PathBuf,
        real_folders: RefCell<HashMap<PathBuf, PathBuf>>,
    },
}

pub(super) fn last_part(name: &[u8]) -> &[u8] {
    name.rsplit(|&byte| std::path::is_separator(byte.into()))
        .next()
        .unwrap_or(name)
}

impl Naming {
    pub fn thin(folder: PathBuf) -> Self {
        Self::Thin {
            folder: folder.canonicalize().unwrap_or(folder),
            real_folders: RefCell::default(),
        }
    }

    /// The name that the file at `path` has, or would have, as a member.
    pub fn name_of_file(&self, path: &Path) -> Name {
        match self {
            Self::Thin { folder, .. } if path.is_relative() => {
                let file = self.real(path);
                let shared = folder
                    .components()
                    .zip(file.components())
                    .take_while(|(a, b)| a == b)
                    .count();
                let up = folder
                    .components()
                    .skip(shared)
                    .map(|_| Component::ParentDir);
                Name::of_path(
                    up.chain(file.components().skip(shared))
                        .collect::<PathBuf>(),
                )
            }
            Self::Thin { .. } => Name::of_path(path),
            _ => self.key(&Name::of_path(path)),
        }
    }

    /// What namesakes have in common.
    pub fn key(&self, name: &Name) -> Name {
        match self {
            Self::LastPart => last_part(name).into(),
            Self::Short => last_part(name)
                .chunks(SHORT_NAME)
                .next()
                .unwrap_or_default()
                .into(),
            Self::Whole => name.clone(),
            Self::Thin { folder, .. } => {
                Name::of_path(self.real(&folder.join(system::path_from_bytes(name))))
            }
        }
    }

    pub fn key_of_file(&self, path: &Path) -> Name {
        self.key(&self.name_of_file(path))
    }

    fn real(&self, path: &Path) -> PathBuf {
        let (Self::Thin { real_folders, .. }, folder) = (self, folder_of(path)) else {
            return path.into();
        };
        let resolve = || real_folder(&std::path::absolute(folder).unwrap_or(folder.into()));
        real_folders
            .borrow_mut()
            .entry(folder.into())
            .or_insert_with(resolve)
            .join(path.file_name().unwrap_or_default())
    }
}

/// The folder may be gone, and its members must still be found to be deleted.
fn real_folder(folder: &Path) -> PathBuf {
    let resolve = |start: &Path| {
        Some(
            start
                .canonicalize()
                .ok()?
                .join(folder.strip_prefix(start).ok()?),
        )
    };
    folder
        .ancestors()
        .find_map(resolve)
        .unwrap_or(folder.into())
        .components()
        .collect()
}
