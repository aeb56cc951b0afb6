//! Adds, replaces, moves and removes members.

use std::collections::{HashMap, VecDeque};
use std::path::Path;

use fatbundle_format::Name;
use fatbundle_unbundler::io::paths;

use super::roster::{Place, Position, Roster};
use super::{Library, Slot};

/// A file that [`Library::replace`] took into the library.
pub struct Addition {
    /// The file, as the user named it.
    pub origin: Name,
    /// Whether it took the place of a member of its name.
    pub replaces: bool,
}

impl Library {
    /// Returns the key under which the members that a user means by `name` are filed.
    pub fn key_of(&self, name: &Path) -> Name {
        self.naming.key(&self.naming.name_of_file(name))
    }

    /// Adds a member, whether or not another has its name.
    pub fn insert(&mut self, slot: Slot, position: &Position) {
        let key = self.naming.key(&slot.member.name);
        self.roster.insert(key, slot, position);
    }

    /// Takes out the `count`-th member of that name, counted from 1.
    pub fn remove(&mut self, name: &Path, count: usize) -> Option<Slot> {
        let key = self.key_of(name);
        let place = self.roster.places(&key).nth(count.saturating_sub(1))?;
        self.roster.remove(&place.clone())
    }

    /// Takes out all members, and all halves.
    pub fn clear(&mut self) {
        self.roster = Roster::default();
        self.orphans.clear();
    }

    /// Puts each of the `new` members in the place of a namesake, or else adds it.
    ///
    /// Each old member is replaced at most once. With a `position`, the new members go there.
    pub fn replace(
        &mut self,
        new: Vec<Slot>,
        position: Option<&Position>,
        only_newer: bool,
    ) -> Vec<Addition> {
        let mut unreplaced: HashMap<Name, VecDeque<Place>> = HashMap::new();
        let mut additions = Vec::new();
        for slot in new {
            let key = self.naming.key(&slot.member.name);
            let namesakes = unreplaced
                .entry(key.clone())
                .or_insert_with(|| self.roster.places(&key).cloned().collect());
            if only_newer
                && let Some(place) = namesakes.front()
                && is_up_to_date(self.roster.get(place), &slot)
            {
                continue;
            }

            let old = namesakes.pop_front();
            additions.push(Addition {
                origin: slot.origin(),
                replaces: old.is_some(),
            });
            if let Some(place) = old {
                if position.is_none_or(|position| self.roster.is_neighbour(&place, position)) {
                    self.roster.put(place, key, slot);
                    continue;
                }
                self.roster.remove(&place);
            }
            self.roster
                .insert(key, slot, position.unwrap_or(&Position::End));
        }
        additions
    }

    /// Replaces every member of the slot's name, or else adds it at the end.
    pub fn replace_all(&mut self, slot: Slot) {
        let key = self.naming.key(&slot.member.name);
        let places: Vec<Place> = self.roster.places(&key).cloned().collect();
        if places.is_empty() {
            self.roster.insert(key, slot, &Position::End);
            return;
        }
        for place in places {
            self.roster.put(place, key.clone(), slot.clone());
        }
    }

    /// Takes over the warnings of a library whose members are copied into this one. If both are one
    /// file, saving must not lose the halves of no member either.
    pub fn inherit_from(&mut self, source: Library) {
        self.warnings.extend(source.warnings);
        if paths::same_file(&source.path, &self.path) {
            self.orphans.extend(source.orphans);
        }
    }
}

/// A deterministic archive has no dates, so there every file counts as newer.
fn is_up_to_date(old: &Slot, new: &Slot) -> bool {
    old.modified != 0 && old.modified >= new.modified
}
