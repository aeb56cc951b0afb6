//! Drops targets from a file.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use fatbundle_format::target::Model;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::output;
use fatbundle_unbundler::io::text::{count, demangle};
use fatbundle_unbundler::tree::{Leaf, Module, examine};
use fatbundle_unbundler::{Context, Entry, Inventory, Selection};

use crate::Warnings;
use crate::edit::{self, Change, Changes};

pub struct Thin {
    pub keep: Vec<String>,
    pub drop: Vec<String>,
    pub force: bool,
}

impl Thin {
    pub fn write(&self, context: &Context, path: &Path, output: &Path) -> Result<Warnings> {
        let (inventory, mut warnings) = (edit::open(context, path)?, Warnings::new());
        let entries: Vec<Entry> = inventory.entries().collect();
        let leaves = entries.iter().map(Entry::leaves).collect::<Result<Vec<_>>>()?;
        // A mistyped --keep would otherwise drop what it was meant to keep.
        for pattern in self.keep.iter().chain(&self.drop) {
            if !leaves.iter().flatten().any(|leaf| leaf.matches(pattern)) {
                return Err(Selection::default().nothing_matches(&inventory).context(Name::from(pattern.as_str())));
            }
        }
        let (mut changes, mut dropped) = (Changes::default(), HashSet::new());
        for (entry, leaves) in entries.iter().zip(&leaves) {
            let unwanted: Vec<&Leaf> = leaves.iter().filter(|leaf| self.drops(leaf)).collect();
            match unwanted.len() == leaves.len() {
                true => changes.at(&entry.location(), Change::Drop),
                false => unwanted.iter().for_each(|leaf| changes.at(&leaf.location, Change::Drop)),
            }
            dropped.extend((!unwanted.is_empty()).then_some(entry.place.0));
        }
        let touched: Vec<Entry> = entries.into_iter().filter(|entry| dropped.contains(&entry.place.0)).collect();
        if let Some(loss) = self.last_images(&inventory, &touched)? {
            if !self.force {
                return Err(Error::refused(loss).hint("keep a target that has them, or give --force").in_file(path));
            }
            warnings.push(loss);
        }
        output::write(context, output, changes.apply_to_host(&inventory, &mut warnings)?).map(|()| warnings)
    }

    fn drops(&self, leaf: &Leaf) -> bool {
        let matches = |patterns: &[String]| patterns.iter().any(|pattern| leaf.matches(pattern));
        matches(&self.drop) || (!self.keep.is_empty() && !matches(&self.keep))
    }

    /// Says what would be left without any code. A runtime looks within one module, and SYCL's within one member.
    fn last_images(&self, inventory: &Inventory, entries: &[Entry]) -> Result<Option<String>> {
        let modules: Vec<_> = inventory.units().iter().map(|unit| Module::all(&unit.containers, &[])).collect();
        let kernels = |leaf: Leaf| Ok((self.drops(&leaf), leaf.image.kernels()?));
        let read = |entry: &Entry| entry.leaves()?.into_iter().map(kernels).collect::<Result<Vec<_>>>();
        let (mut lost, mut kept, mut still_fat) = (BTreeSet::new(), HashSet::new(), HashSet::new());
        for (entry, leaves) in entries.iter().zip(examine::each(&inventory.context, entries, read)) {
            let (unit, container, _) = entry.place;
            let module =
                (entry.image.target.model != Model::Sycl).then(|| Module::position_of(&modules[unit], container));
            for (is_dropped, names) in leaves? {
                let names = names.into_iter().map(|name| (name, unit, module));
                if is_dropped {
                    lost.extend(names)
                } else {
                    kept.extend(names)
                }
                still_fat.extend((!is_dropped).then_some(unit));
            }
        }
        let lost: BTreeSet<&Name> = lost.iter().filter(|key| !kept.contains(key)).map(|(name, ..)| name).collect();
        let emptied = entries.iter().find(|entry| !still_fat.contains(&entry.place.0));
        let what = match lost.len() {
            0 => emptied.map(|entry| entry.member().map_or("the file".into(), Name::to_string)),
            number => Some(format!("{}: {}", count(number, "kernel"), Name::list(lost.into_iter().map(demangle)))),
        };
        Ok(what.map(|what| format!("this drops the last image of {what}")))
    }
}
