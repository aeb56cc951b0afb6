//! Takes members out of a library.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use fatbundle_format::archive::Member;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::file_names::FileNames;
use fatbundle_unbundler::io::output::{Attributes, Outputs};
use fatbundle_unbundler::io::{paths, system};

use super::library::{Library, Slot};
use super::naming::last_part;
use crate::Warnings;

impl Library {
    /// All members, or for each name the next one that has it. Also gives the names that none has.
    pub fn select<'a>(&self, names: &'a [PathBuf], count: usize) -> (Vec<&Slot>, Vec<&'a Path>) {
        if names.is_empty() {
            return (self.slots().collect(), Vec::new());
        }
        let mut by_last_part: HashMap<&[u8], &Name> = HashMap::new();
        for name in self
            .slots()
            .map(|slot| &slot.member.name)
            .filter(|_| self.style.thin && !self.settings.full_paths)
        {
            by_last_part.entry(last_part(name)).or_insert(name);
        }
        let (mut unused, mut found, mut missing) = (
            HashMap::<Name, VecDeque<&Slot>>::new(),
            Vec::new(),
            Vec::new(),
        );
        for name in names {
            let by_last_part = || {
                by_last_part
                    .get(last_part(&Name::of_path(name)))
                    .map(|name| self.naming.key(name))
            };
            let slots = self.key_for_reading(name).or_else(by_last_part).map(|key| {
                unused
                    .entry(key)
                    .or_insert_with_key(|key| self.filed_under(key).collect())
            });
            match slots.and_then(|slots| slots.remove(count.saturating_sub(1))) {
                Some(slot) => found.push(slot),
                None => missing.push(name.as_path()),
            }
        }
        (found, missing)
    }

    pub fn namesakes(&self, name: &Path) -> impl Iterator<Item = &Slot> + use<'_> {
        self.key_for_reading(name)
            .into_iter()
            .flat_map(|key| self.filed_under(&key))
    }

    /// A thin archive's member goes by its stored name too, and not only by a way to its file.
    fn key_for_reading(&self, name: &Path) -> Option<Name> {
        let keys = [self.naming.key(&Name::of_path(name)), self.key_of(name)];
        keys.into_iter()
            .find(|key| self.roster.places(key).next().is_some())
    }

    fn filed_under(&self, key: &Name) -> impl Iterator<Item = &Slot> + use<'_> {
        self.roster.places(key).map(|place| self.roster.get(place))
    }
}

/// Writes the members into `folder`, and never outside it, and gives their files. The last of one name wins.
pub fn extract(
    library: &Library,
    members: &[&Member],
    folder: &Path,
    keep_dates: bool,
    warnings: &mut Warnings,
) -> Result<Vec<PathBuf>> {
    if library.style.thin {
        return Err(
            Error::refused("a thin archive's members are files already").in_file(&library.path)
        );
    }
    let (mut outputs, mut names, mut seen, mut files) = (
        Outputs::new(&library.context),
        FileNames::default(),
        HashSet::new(),
        Vec::new(),
    );
    let is_plain = |name: &Name| {
        let is_one_part = !name
            .iter()
            .any(|byte| *byte == b'/' || byte.is_ascii_control())
            && ![&b""[..], b".", b".."].contains(&name.as_bytes());
        is_one_part && name.len() <= 255 && !system::WINDOWS
    };
    members
        .iter()
        .filter(|member| is_plain(&member.name))
        .for_each(|member| _ = names.unique(&member.name));
    for member in members {
        let file = if is_plain(&member.name) {
            member.name.clone()
        } else {
            names.unique(&member.name).into()
        };
        if file != member.name {
            warnings.push(format!("{} is extracted as {file}", member.name));
        } else if !seen.insert(&member.name) {
            warnings.push(format!(
                "several members are named {file}, and the last one is kept; the N modifier chooses another"
            ));
        }
        let path = folder.join(system::path_from_bytes(&file));
        if paths::same_file(&path, &library.path) {
            return Err(Error::refused("this member would replace the library")
                .hint("extract into another folder")
                .in_file(&path));
        }
        let modified = UNIX_EPOCH
            .checked_add(Duration::from_secs(member.stamp.date))
            .filter(|_| keep_dates);
        let mode = Some(member.stamp.mode & 0o777).filter(|&mode| mode != 0);
        outputs.stage_named(
            &path,
            member.data.clone(),
            Attributes {
                mode,
                modified,
                ..Attributes::default()
            },
        )?;
        files.push(path);
    }
    outputs.commit().map(|()| files)
}
