//! The members of a library, in their order and by their keys.
//!
//! Finding, adding or removing one costs the logarithm of their number.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use fatbundle_format::Name;

use super::Slot;

/// Where a member stands. Places sort as the members do.
///
/// A member that is put beside another gets that one's place and one more step: a negative number
/// to go before it, or a positive one to go behind it.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Place {
    top_level: i64,
    steps: Vec<i64>,
}

impl Place {
    fn at_top_level(number: i64) -> Self {
        Self {
            top_level: number,
            steps: Vec::new(),
        }
    }

    fn beside(&self, step: i64) -> Self {
        let mut place = self.clone();
        place.steps.push(step);
        place
    }

    /// The last 0 puts a member between those that went before it and those that went behind it.
    fn steps_then_zero(&self) -> impl Iterator<Item = &i64> {
        self.steps.iter().chain(&[0])
    }
}

impl Ord for Place {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_steps = || self.steps_then_zero().cmp(other.steps_then_zero());
        self.top_level.cmp(&other.top_level).then_with(by_steps)
    }
}

impl PartialOrd for Place {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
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
    by_key: BTreeSet<(Name, Place)>,
    insertions: i64,
}

impl Roster {
    /// Returns the members in their order.
    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.by_place.values().map(|filed| &filed.slot)
    }

    /// Returns the places of the members with this key, in their order.
    pub fn places(&self, key: &Name) -> impl Iterator<Item = &Place> + use<'_> {
        let before_all = (key.clone(), Place::at_top_level(i64::MIN));
        let behind_all = (key.clone(), Place::at_top_level(i64::MAX));
        let namesakes = self.by_key.range(before_all..behind_all);
        namesakes.map(|(_, place)| place)
    }

    /// Returns the place of the first member with this key.
    pub fn first_place(&self, key: &Name) -> Option<&Place> {
        self.places(key).next()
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
        self.by_key.remove(&(filed.key, place.clone()));
        Some(filed.slot)
    }

    /// Puts a member at `place`, and returns the one that was there.
    pub fn put(&mut self, place: Place, key: Name, slot: Slot) -> Option<Slot> {
        let old = self.remove(&place);
        self.by_key.insert((key.clone(), place.clone()));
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
