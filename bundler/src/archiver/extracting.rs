//! Writes a library's members to files of their own.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use crate::output::{Attributes, Outputs, Rights};
use fatbundle_format::archive::{Member, base_name};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::file_names::FileNames;
use fatbundle_unbundler::io::{input, paths, system};
use fatbundle_unbundler::runtime::mic::companion_of;

use super::Library;
use crate::Finding;

/// The longest file name that usual file systems take.
const NAME_MAX: usize = 255;

const PERMISSIONS: u64 = 0o777;
const OWNER_PERMISSIONS: u64 = 0o700;
const OWNER_READS_AND_WRITES: u64 = 0o600;
const OTHERS_READ: u64 = 0o004;

/// The files that [`Library::extract`] wrote.
pub struct Extraction {
    /// The file of each member, in the order of the members.
    pub files: Vec<PathBuf>,
    /// Which members got another name, or were replaced by a namesake.
    pub warnings: Vec<Finding>,
}

impl Library {
    /// Writes the members into `folder`, and never outside it. The last of one name wins.
    pub fn extract(
        &self,
        members: &[&Member],
        folder: &Path,
        keep_dates: bool,
    ) -> Result<Extraction> {
        if self.style.thin {
            let error = Error::refused("a thin archive's members are files already");
            return Err(error.in_file(&self.path));
        }

        let mut warnings = Vec::new();
        let names = file_names(members, &mut warnings);
        let is_private = is_private(&self.path)
            || (self.settings.offload && is_private(&companion_of(&self.path)));

        let mut outputs = Outputs::new(&self.context);
        let mut files = Vec::new();
        for (member, name) in members.iter().zip(&names) {
            let path = folder.join(system::path_from_bytes(name));
            self.require_other_file(&path)?;
            if *name != member.name && name.as_bytes() != base_name(&member.name) {
                self.require_no_stranger(&path, member)?;
            }

            let mut attributes = Attributes {
                rights: mode_for(member, &path, is_private)
                    .map(|mode| Rights::with_mode(mode as u32, None)),
                ..Attributes::default()
            };
            if keep_dates {
                attributes.modified =
                    UNIX_EPOCH.checked_add(Duration::from_secs(member.stamp.date));
            }
            outputs.stage_named(&path, member.data.clone(), attributes)?;
            files.push(path);
        }
        outputs.commit()?;
        Ok(Extraction { files, warnings })
    }

    /// Refuses to write a member or a listing to `path` where that is the library or its companion.
    pub fn require_other_file(&self, path: &Path) -> Result<()> {
        let is_companion =
            self.settings.offload && paths::same_file(path, &companion_of(&self.path));
        if is_companion || paths::same_file(path, &self.path) {
            return Err(Error::refused("this would replace the library")
                .hint("write to another place")
                .in_file(path));
        }
        Ok(())
    }

    /// Nobody expects a made-up name to be written, so no other file may have it.
    fn require_no_stranger(&self, path: &Path, member: &Member) -> Result<()> {
        if path.symlink_metadata().is_err() {
            return Ok(());
        }
        if path.is_file() {
            let old = input::open(&self.context, path)?;
            if old.len() == member.data.len() && old.to_vec()? == member.data.to_vec()? {
                return Ok(());
            }
        }
        let cause = format!("the member {} would replace this file", member.name);
        Err(Error::refused(cause)
            .hint("move it away, or extract into another folder")
            .in_file(path))
    }
}

/// Returns the rights for a member of the library at `path`, if not everybody may read that library.
pub fn private_rights(path: &Path) -> Option<Rights> {
    is_private(path).then(|| Rights::with_mode(OWNER_READS_AND_WRITES as u32, None))
}

/// Returns the mode of the regular file at `path`, on a system that has modes.
fn mode_of(path: &Path) -> Option<u64> {
    let metadata = path.metadata().ok()?;
    if system::WINDOWS || !metadata.is_file() {
        return None;
    }
    Some(system::ownership(&metadata).mode.into())
}

fn is_private(path: &Path) -> bool {
    mode_of(path).is_some_and(|mode| mode & OTHERS_READ == 0)
}

/// Returns the member's own mode, less what would open a private library or the file at `path` to
/// more users. `None` stands for the mode of any new file.
fn mode_for(member: &Member, path: &Path, is_private_library: bool) -> Option<u64> {
    let mut allowed = PERMISSIONS;
    if is_private_library || is_private(path) {
        allowed = OWNER_PERMISSIONS;
    } else if let Some(old) = mode_of(path) {
        allowed = old | OWNER_PERMISSIONS;
    }

    match member.stamp.mode & PERMISSIONS {
        0 if allowed == OWNER_PERMISSIONS => Some(OWNER_READS_AND_WRITES),
        0 => None,
        mode => Some(mode & allowed),
    }
}

/// Returns the name of each member's file: its own where that is plain, and else one close to it.
fn file_names(members: &[&Member], warnings: &mut Vec<Finding>) -> Vec<Name> {
    let mut taken = FileNames::default();
    for member in members {
        if is_plain(&member.name) {
            taken.unique(&member.name);
        }
    }

    let mut seen = HashSet::new();
    let mut names = Vec::new();
    for member in members {
        let name = if is_plain(&member.name) {
            member.name.clone()
        } else {
            taken.unique(&member.name).into()
        };
        if name != member.name {
            warnings.push(
                codes::ARCHIVE_CHANGED.says(format!("{} is extracted as {name}", member.name)),
            );
        } else if !seen.insert(&member.name) {
            warnings.push(codes::ARCHIVE_CHANGED.says(format!(
                "several members are named {name}, and the last one is kept; the N modifier \
                 chooses another"
            )));
        }
        names.push(name);
    }
    names
}

/// Returns whether `name` can be a file's name as it is. Windows has too many rules to take any so.
fn is_plain(name: &Name) -> bool {
    let has_special_byte = name
        .iter()
        .any(|byte| *byte == b'/' || byte.is_ascii_control());
    let is_folder = matches!(name.as_bytes(), b"" | b"." | b"..");
    !has_special_byte && !is_folder && name.len() <= NAME_MAX && !system::WINDOWS
}
