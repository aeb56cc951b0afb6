//! The members of a library, in their order and by their keys.
//!
//! Finding, adding or removing one costs the logarithm of their number.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fatbundle_format::Name;

use super::Slot;

/// Where a member stands. Places sort as the members do.
///
/// The numbers end with 0. A member that is put beside another gets that one's numbers, with a
/// negative or a positive number before the last 0.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(Vec<i64>);

impl Place {
    fn at_top_level(number: i64) -> Self {
        Self(vec![number, 0])
    }

    fn beside(&self, number: i64) -> Self {
        let mut numbers = self.0.clone();
        numbers.insert(numbers.len() - 1, number);
        Self(numbers)
    }
}

/// Where a member is to go.
#[derive(Clone)]
pub enum Position {
    /// It goes before all others.
    Start,
    /// It goes behind all others.
    End,
    /// It goes just before the first member with this key, or to the end if there is none.
    Before(Name),
    /// It goes just behind the first member with this key, or to the end if there is none.
    After(Name),
}

struct Filed {
    key: Name,
    slot: Slot,
}

/// An ordered list of members, each filed under a key that its namesakes share.
#[derive(Default)]
pub(super) struct Roster {
    by_place: BTreeMap<Place, Filed>,
    by_key: HashMap<Name, BTreeSet<Place>>,
    insertions: i64,
}

impl Roster {
    /// Returns the members in their order.
    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.by_place.values().map(|filed| &filed.slot)
    }

    /// Returns the places of the members with this key, in their order.
    pub fn places(&self, key: &Name) -> impl Iterator<Item = &Place> + use<'_> {
        self.by_key.get(key).map(BTreeSet::iter).unwrap_or_default()
    }

    /// Returns the place of the first member with this key.
    pub fn first_place(&self, key: &Name) -> Option<&Place> {
        self.by_key.get(key)?.first()
    }

    /// Returns whether `position` is one beside the member at `place`.
    pub fn is_neighbour(&self, place: &Place, position: &Position) -> bool {
        match position {
            Position::Before(key) | Position::After(key) => self.first_place(key) == Some(place),
            Position::Start | Position::End => false,
        }
    }

    /// Returns the member at `place`, which must be taken.
    pub fn get(&self, place: &Place) -> &Slot {
        &self.by_place[place].slot
    }

    /// Takes out the member at `place`.
    pub fn remove(&mut self, place: &Place) -> Option<Slot> {
        let filed = self.by_place.remove(place)?;
        self.by_key.get_mut(&filed.key)?.remove(place);
        Some(filed.slot)
    }

    /// Puts a member at `place`, and returns the one that was there.
    pub fn put(&mut self, place: Place, key: Name, slot: Slot) -> Option<Slot> {
        let old = self.remove(&place);
        let namesakes = self.by_key.entry(key.clone()).or_default();
        namesakes.insert(place.clone());
        self.by_place.insert(place, Filed { key, slot });
        old
    }

    /// Adds a member at `position`.
    pub fn insert(&mut self, key: Name, slot: Slot, position: &Position) {
        // A member that goes before a namesake is the neighbour of the next one that does so.
        // Changing places with the namesake keeps the places from growing ever longer.
        if matches!(position, Position::Before(neighbour) if *neighbour == key)
            && let Some(place) = self.first_place(&key).cloned()
        {
            if let Some(old) = self.put(place, key.clone(), slot) {
                self.insert(key.clone(), old, &Position::After(key));
            }
            return;
        }

        self.insertions += 1;
        let place = self.new_place(position);
        self.put(place, key, slot);
    }

    /// The later a member comes, the closer it gets to its neighbour.
    fn new_place(&self, position: &Position) -> Place {
        let end = Place::at_top_level(self.insertions);
        let (neighbour, number) = match position {
            Position::Start => return Place::at_top_level(-self.insertions),
            Position::End => return end,
            Position::Before(neighbour) => (neighbour, i64::MIN + self.insertions),
            Position::After(neighbour) => (neighbour, i64::MAX - self.insertions),
        };
        match self.first_place(neighbour) {
            Some(place) => place.beside(number),
            None => end,
        }
    }
}
