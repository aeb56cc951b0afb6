//! Takes members out of a library.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use fatbundle_format::Name;

use super::library::{Library, Slot};
use super::naming::last_part;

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
