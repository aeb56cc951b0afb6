//! What a plain linker makes of a static library.

use std::collections::BTreeSet;

use fatbundle_format::Name;
use foldhash::{HashMap, HashSet};

use crate::model::{Entry, Unit};

/// Tells which registered kernels a linker brings along with a member.
pub struct Reach<'a> {
    /// The members with finished device code, by each of their symbols.
    registrars: Definers<'a>,
    /// The same members, by each kernel that they register.
    by_kernel: HashMap<&'a Name, Vec<&'a Unit>>,
}

impl<'a> Reach<'a> {
    /// Returns the reach among the members of one library.
    pub fn new(members: &[&'a Unit]) -> Self {
        let mut finished = members.to_vec();
        finished.retain(|unit| unit.entries().any(Entry::is_finished));
        let mut by_kernel: HashMap<&Name, Vec<&Unit>> = HashMap::default();
        for &unit in &finished {
            for kernel in unit.registered() {
                by_kernel.entry(kernel).or_default().push(unit);
            }
        }
        Self {
            registrars: Definers::among(finished),
            by_kernel,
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

        for name in member.registered() {
            lost.remove(name);
        }
        let mut brought_along = HashSet::default();
        for name in member.host().required_imports() {
            brought_along.extend(self.registrars.of(name).map(std::ptr::from_ref));
        }
        lost.retain(|name| {
            let holders = self.by_kernel.get(name).map_or(&[][..], Vec::as_slice);
            !holders
                .iter()
                .any(|&unit| brought_along.contains(&std::ptr::from_ref(unit)))
        });
        lost
    }
}

/// The object that defines each symbol.
pub struct Definers<'a>(HashMap<&'a Name, &'a Unit>);

impl<'a> Definers<'a> {
    /// Collects the symbols of these objects.
    pub fn among(units: impl IntoIterator<Item = &'a Unit>) -> Self {
        let mut definers = HashMap::default();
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
