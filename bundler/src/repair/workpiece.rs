//! The library under repair. After each change it is read again, so that every step sees what the last one made.

use std::collections::BTreeMap;

use fatbundle_format::archive::Member;
use fatbundle_format::host::Object;
use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::verify::{Part, Survey};

use crate::{Warnings, library};

pub(super) struct Workpiece {
    pub survey: Survey,
}

#[derive(Default)]
pub(super) struct Changes {
    /// By position; `None` removes the member.
    pub members: BTreeMap<usize, Option<Region>>,
    pub added: Vec<Member>,
}

impl Workpiece {
    pub fn new(original: &Survey) -> Result<Self> {
        Ok(Self { survey: Survey::of(Inventory::of(original.path(), original.inventory.data.clone())?) })
    }

    pub fn data(&self) -> Region {
        self.survey.inventory.data.clone()
    }

    pub fn object(&self, position: usize) -> Result<Object> {
        let unit = &self.survey.inventory.units[position];
        unit.object()?.ok_or_else(|| Error::refused("this is no ELF or COFF object").in_member(unit.name()))
    }

    pub fn apply(&mut self, mut changes: Changes, warnings: &mut Warnings) -> Result<()> {
        if changes.members.is_empty() && changes.added.is_empty() {
            return Ok(());
        }
        let inventory = &self.survey.inventory;
        let data = match inventory.archive {
            None => changes.members.remove(&0).flatten().unwrap_or(self.data()),
            Some(style) => {
                let kept = inventory.units.iter().enumerate().filter_map(|(position, unit)| {
                    let data = changes.members.remove(&position).unwrap_or(Some(unit.data.clone()))?;
                    Some(Member { data, ..unit.member.clone()? })
                });
                library::encode_changed(kept.chain(changes.added).collect(), style, warnings)?
            }
        };
        self.survey = Survey::of(Inventory::of(&inventory.path, data)?);
        Ok(())
    }
}

/// Splits `0..count` into the sets that `links` join, each in order.
pub(super) fn components(count: usize, links: impl IntoIterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
    let mut parent: Vec<usize> = (0..count).collect();
    let root = |parent: &mut Vec<usize>, mut item: usize| {
        while parent[item] != item {
            parent[item] = parent[parent[item]];
            item = parent[item];
        }
        item
    };
    for (a, b) in links {
        let (a, b) = (root(&mut parent, a), root(&mut parent, b));
        parent[a.max(b)] = a.min(b);
    }
    let mut sets: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    (0..count).for_each(|item| sets.entry(root(&mut parent, item)).or_default().push(item));
    sets.into_values().collect()
}

/// Members by their names, for messages.
pub(super) fn names<'a>(parts: impl Iterator<Item = &'a Part>) -> String {
    Name::list(parts.map(|part| part.member.clone().unwrap_or(Name::of_path(&part.path))))
}
