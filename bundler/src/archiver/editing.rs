//! Replaces, moves and removes members.

use std::collections::{HashMap, VecDeque};
use std::path::Path;

use fatbundle_format::Name;

use super::library::{Library, Slot};
use super::roster::{Place, Position, Roster};

impl Library {
    /// What the members that a user means by `name` are filed under.
    pub fn key_of(&self, name: &Path) -> Name {
        self.naming.key_of_file(name)
    }

    /// Takes out the `count`-th member of that name, from 1.
    pub fn remove(&mut self, name: &Path, count: usize) -> Option<Slot> {
        let place = self
            .roster
            .places(&self.key_of(name))
            .nth(count.saturating_sub(1))?
            .clone();
        self.roster.remove(&place)
    }

    pub fn clear(&mut self) {
        self.roster = Roster::default();
        self.orphans.clear();
    }

    /// Each old member is replaced at most once. Gives `r` or `a` and the file, for each that was taken.
    pub fn replace(
        &mut self,
        new: Vec<Slot>,
        position: Option<&Position>,
        only_newer: bool,
    ) -> Vec<(char, Name)> {
        let (mut old, mut done) = (HashMap::<Name, VecDeque<Place>>::new(), Vec::new());
        for slot in new {
            let key = self.naming.key(&slot.member.name);
            let namesakes = old
                .entry(key.clone())
                .or_insert_with(|| self.roster.places(&key).cloned().collect());
            // A deterministic archive has no dates, so there every file counts as newer.
            let is_current =
                |place| (slot.modified.max(1)..).contains(&self.roster.get(place).modified);
            if only_newer && namesakes.front().is_some_and(is_current) {
                continue;
            }
            let found = namesakes.pop_front();
            done.push((if found.is_some() { 'r' } else { 'a' }, slot.origin()));
            let is_beside_itself = |place: &Place| {
                matches!(position, Some(Position::Before(name) | Position::After(name)) if *name == key)
                    && self.roster.places(&key).next() == Some(place)
            };
            match found {
                Some(place) if position.is_none() || is_beside_itself(&place) => {
                    self.roster.put(place, key, slot)
                }
                _ => {
                    found.and_then(|place| self.roster.remove(&place));
                    self.roster
                        .insert(key, slot, position.unwrap_or(&Position::End));
                }
            }
        }
        done
    }

    /// Replaces every member of the slot's name, or else adds it at the end.
    pub fn replace_all(&mut self, slot: Slot) {
        let key = self.naming.key(&slot.member.name);
        match &self.roster.places(&key).cloned().collect::<Vec<_>>()[..] {
            [] => self.roster.insert(key, slot, &Position::End),
            places => places
                .iter()
                .for_each(|place| self.roster.put(place.clone(), key.clone(), slot.clone())),
        }
    }
}
