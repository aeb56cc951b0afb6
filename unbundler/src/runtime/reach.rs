//! What a plain linker makes of a static library.

use std::collections::{BTreeSet, HashMap};

use fatbundle_format::Name;

use crate::model::{Entry, Unit};

/// Tells which registered kernels a linker brings along with a member.
pub struct Reach<'a> {
    /// The members with finished device code, by each of their symbols.
    registrars: Definers<'a>,
}

impl<'a> Reach<'a> {
    /// Returns the reach among the members of one library.
    pub fn new(members: &[&'a Unit]) -> Self {
        let members = members.iter().copied();
        let finished = members.filter(|unit| unit.entries().any(Entry::is_finished));
        Self {
            registrars: Definers::among(finished),
        }
    }

    /// Returns the kernels of `member` that a plain link would leave without device code.
    pub fn lost_in_plain_link(&self, member: &'a Unit) -> BTreeSet<&'a Name> {
        let mut lost: BTreeSet<&Name> = member.wanted().collect();
        for entry in member.entries().filter(|entry| entry.needs_device_link()) {
            lost.extend(entry.kernels());
        }
        if lost.is_empty() {
            return lost;
        }

        let mut brought_along = vec![member];
        for name in &member.host().imports {
            brought_along.extend(self.registrars.of(name));
        }
        brought_along.sort_by_key(|unit| &unit.location);
        brought_along.dedup_by_key(|unit| &unit.location);
        for name in brought_along.into_iter().flat_map(Unit::registered) {
            lost.remove(name);
        }
        lost
    }
}

/// The object that defines each symbol.
pub struct Definers<'a>(HashMap<&'a Name, &'a Unit>);

impl<'a> Definers<'a> {
    /// Collects the symbols of these objects.
    pub fn among(units: impl IntoIterator<Item = &'a Unit>) -> Self {
        let mut definers = HashMap::new();
        for unit in units {
            definers.extend(unit.host().exports.iter().map(|name| (name, unit)));
        }
        Self(definers)
    }

    /// Returns the object that defines `name`.
    pub fn of(&self, name: &Name) -> Option<&'a Unit> {
        self.0.get(name).copied()
    }
}
