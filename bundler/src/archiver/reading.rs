//! Takes members out of a library.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use fatbundle_format::archive::Member;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::file_names::FileNames;
use fatbundle_unbundler::io::output::{Attributes, Outputs};
use fatbundle_unbundler::io::{paths, system};

use super::{Library, Slot};
use crate::Warnings;

impl Library {
    /// All members, or for each name the next one that has it. Also gives the names that none has.
    pub fn select(&self, names: &[Name], count: usize) -> (Vec<&Slot>, Vec<Name>) {
        if names.is_empty() {
            return (self.slots.iter().collect(), Vec::new());
        }
        let mut by_name: HashMap<&[u8], VecDeque<&Slot>> = HashMap::new();
        self.slots.iter().for_each(|slot| by_name.entry(self.key(&slot.member.name)).or_default().push_back(slot));
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for name in names {
            match by_name.get_mut(self.key(name)).and_then(|slots| slots.remove(count.saturating_sub(1))) {
                Some(slot) => found.push(slot),
                None => missing.push(name.clone()),
            }
        }
        (found, missing)
    }
}

/// Writes the members into `folder`, and never outside it. As with `ar`, the last of one name wins.
pub fn extract(library: &Library, members: &[&Member], folder: &Path, keep_dates: bool) -> Result<Warnings> {
    if library.is_thin() {
        return Err(Error::refused("a thin archive's members are files already").in_file(&library.path));
    }
    let (mut outputs, mut names, mut seen, mut warnings) =
        (Outputs::new(&library.context), FileNames::default(), HashSet::new(), Warnings::new());
    let is_plain = |name: &Name| {
        let is_one_part = !name.iter().any(|byte| b"/\\".contains(byte) || byte.is_ascii_control())
            && ![&b""[..], b".", b".."].contains(&name.as_bytes());
        is_one_part && name.len() <= 255 && !system::WINDOWS
    };
    members.iter().filter(|member| is_plain(&member.name)).for_each(|member| _ = names.unique(&member.name));
    for member in members {
        let file = if is_plain(&member.name) { member.name.clone() } else { names.unique(&member.name).into() };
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
        let modified = UNIX_EPOCH.checked_add(Duration::from_secs(member.stamp.date)).filter(|_| keep_dates);
        let mode = Some(member.stamp.mode & 0o777).filter(|&mode| mode != 0);
        outputs.stage_named(&path, member.data.clone(), Attributes { mode, modified })?;
    }
    outputs.commit().map(|()| warnings)
}
