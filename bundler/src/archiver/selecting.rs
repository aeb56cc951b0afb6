//! Finds the members that a user names.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use fatbundle_format::Name;

use super::naming::last_part;
use super::{Library, Slot};

/// The members that a list of names stands for.
#[derive(Default)]
pub struct Chosen<'a> {
    /// The members, in the order of the names.
    pub slots: Vec<&'a Slot>,
    /// The names that no member has.
    pub missing: Vec<&'a Path>,
}

impl Library {
    /// Returns for each name the `count`-th member that has it, of those that no earlier name took.
    /// No name at all stands for all members.
    pub fn select<'a>(&'a self, names: &'a [PathBuf], count: usize) -> Chosen<'a> {
        let mut chosen = Chosen::default();
        if names.is_empty() {
            chosen.slots.extend(self.slots());
            return chosen;
        }

        let by_last_part = self.thin_names_by_last_part();
        let mut unused: HashMap<Name, VecDeque<&Slot>> = HashMap::new();
        for name in names {
            let key = self.key_for_reading(name).or_else(|| {
                let stored = by_last_part.get(last_part(&Name::of_path(name)))?;
                Some(self.naming.key(stored))
            });
            let Some(key) = key else {
                chosen.missing.push(name);
                continue;
            };

            let namesakes = unused
                .entry(key)
                .or_insert_with_key(|key| self.filed_under(key).collect());
            match namesakes.remove(count.saturating_sub(1)) {
                Some(slot) => chosen.slots.push(slot),
                None => chosen.missing.push(name),
            }
        }
        chosen
    }

    /// Returns all members of that name.
    pub fn namesakes(&self, name: &Path) -> Vec<&Slot> {
        match self.key_for_reading(name) {
            Some(key) => self.filed_under(&key).collect(),
            None => Vec::new(),
        }
    }

    /// As in GNU `ar` without `P`, the first member of a thin archive that has a file name goes by
    /// that alone.
    fn thin_names_by_last_part(&self) -> HashMap<&[u8], &Name> {
        let mut names = HashMap::new();
        if self.style.thin && !self.settings.full_paths {
            for slot in self.slots() {
                let name = &slot.member.name;
                names.entry(last_part(name)).or_insert(name);
            }
        }
        names
    }

    /// A thin archive's member goes by its stored name too, and not only by a way to its file.
    fn key_for_reading(&self, name: &Path) -> Option<Name> {
        let keys = [self.naming.key(&Name::of_path(name)), self.key_of(name)];
        keys.into_iter()
            .find(|key| self.roster.first_place(key).is_some())
    }

    fn filed_under(&self, key: &Name) -> impl Iterator<Item = &Slot> + use<'_> {
        self.roster.places(key).map(|place| self.roster.get(place))
    }
}
