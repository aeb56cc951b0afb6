//! What a plain linker makes of a static library.

use std::collections::{BTreeSet, HashMap};

use fatbundle_format::Name;

use super::{Code, Part};

/// Which registered kernels a linker brings along with a member.
pub struct Reach<'a> {
    parts: &'a [Part],
    /// For each symbol of a member with finished device code, that member.
    registrars: HashMap<&'a Name, usize>,
}

impl<'a> Reach<'a> {
    pub fn new(parts: &'a [Part]) -> Self {
        let finished = parts
            .iter()
            .enumerate()
            .filter(|(_, part)| part.code.iter().any(|code| code.ready));
        Self {
            parts,
            registrars: finished
                .flat_map(|(index, part)| part.host.exports.iter().map(move |name| (name, index)))
                .collect(),
        }
    }

    fn brought_by(&self, part: &'a Part) -> impl Iterator<Item = &'a Part> {
        let others: BTreeSet<usize> = part
            .host
            .imports
            .iter()
            .filter_map(|name| self.registrars.get(name).copied())
            .collect();
        [part]
            .into_iter()
            .chain(others.into_iter().map(|index| &self.parts[index]))
    }

    /// The kernels of `part` that a plain link would leave without device code.
    pub fn lost_in_plain_link(&self, part: &'a Part) -> BTreeSet<&'a Name> {
        let unfinished = part
            .code
            .iter()
            .filter(|code| code.needs_device_link())
            .flat_map(Code::kernels);
        let mut needed: BTreeSet<&Name> = unfinished.chain(part.wanted()).collect();
        if !needed.is_empty() {
            self.brought_by(part)
                .flat_map(Part::registered)
                .for_each(|name| _ = needed.remove(name));
        }
        needed
    }
}

/// The object that defines each symbol.
pub struct Definers<'a>(HashMap<&'a Name, &'a Part>);

impl<'a> Definers<'a> {
    pub fn among(parts: impl IntoIterator<Item = &'a Part>) -> Self {
        Self(
            parts
                .into_iter()
                .flat_map(|part| part.host.exports.iter().map(move |name| (name, part)))
                .collect(),
        )
    }

    pub fn of(&self, name: &Name) -> Option<&'a Part> {
        self.0.get(name).copied()
    }
}
