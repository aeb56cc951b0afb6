//! Which images of one file go, and the guards against a loss that the user did not mean.

use fatbundle_format::container::Format;
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::gpus::{Coverage, Kept};
use fatbundle_unbundler::model::{Leaf, TargetPatterns};
use fatbundle_unbundler::wording::count;
use fatbundle_unbundler::{Entry, Finding};

use super::{Thin, patterns};
use crate::edit::{Change, Changes};
use crate::linked;

/// The images of one file, and which of their leaves stay.
pub(super) struct KeptImages<'c, 'a> {
    entries: Vec<Entry<'a>>,
    pub kept: Kept<'c, 'a>,
}

impl<'c, 'a> KeptImages<'c, 'a> {
    /// Applies `--for`, and then `--keep` and `--drop`.
    pub(super) fn make(
        options: &Thin,
        coverage: &'c Coverage<'a>,
        warnings: &mut Vec<Finding>,
    ) -> Result<Self> {
        let mut choice = Self {
            entries: coverage.inventory.own_entries(),
            kept: Kept::all(coverage),
        };
        if !options.gpus.is_empty() {
            choice.narrow(options, coverage, warnings);
        }
        let named = choice.drop_by_name(options)?;
        if !named.is_empty() {
            choice.guard(options, coverage, &named, warnings)?;
        }
        Ok(choice)
    }

    /// Applies `--for`: only what the named GPUs need stays, and what `--keep` names.
    ///
    /// An image that cannot be dropped stays with a warning, as the user did not name it.
    fn narrow(&mut self, options: &Thin, coverage: &Coverage, warnings: &mut Vec<Finding>) {
        let keep = TargetPatterns::new(&options.keep);
        self.kept
            .narrow_to(&options.gpus, options.keep_portable, |entry, leaf| {
                is_kept(&keep, leaf) || !can_be_dropped(entry)
            });

        let fixed: Vec<&Entry> = self
            .entries
            .iter()
            .filter(|it| !can_be_dropped(**it))
            .collect();
        if fixed.is_empty() {
            return;
        }
        let mut needed = Kept::all(coverage);
        needed.narrow_to(&options.gpus, options.keep_portable, |_, leaf| {
            is_kept(&keep, leaf)
        });
        let leaves = fixed
            .iter()
            .flat_map(|entry| entry.leaves().unwrap_or_default());
        let unneeded = leaves.filter(|leaf| !needed.contains(leaf)).count();
        if unneeded > 0 {
            let images = count(unneeded, "unneeded image");
            let message = format!("kept {images} in a place where none can be dropped");
            warnings.push(codes::LEFT_AS_IT_IS.says(message));
        }
    }

    /// Returns the images that lose a leaf to a pattern.
    fn drop_by_name(&mut self, options: &Thin) -> Result<Vec<Entry<'a>>> {
        let keep = TargetPatterns::new(&options.keep);
        let drop = TargetPatterns::new(&options.drop);
        let keeps_only_those = options.gpus.is_empty() && !keep.is_empty();
        let mut named = Vec::new();
        for &entry in &self.entries {
            let mut leaves: Vec<&Leaf> = entry.leaves()?.iter().collect();
            leaves.retain(|it| is_dropped(&drop, it) || (keeps_only_those && !is_kept(&keep, it)));
            if !leaves.is_empty() {
                named.push(entry);
            }
            for leaf in leaves {
                self.kept.drop(leaf);
            }
        }
        Ok(named)
    }

    /// Refuses, unless forced, to drop by name what a kernel or a GPU cannot do without.
    fn guard(
        &self,
        options: &Thin,
        coverage: &Coverage,
        named: &[Entry],
        warnings: &mut Vec<Finding>,
    ) -> Result<()> {
        let permissions = options.permissions;
        if let Some(loss) = patterns::last_images(coverage.inventory, named, &self.kept)? {
            return permissions.allow(
                codes::FORCED.says(loss),
                "keep a target that has them",
                warnings,
            );
        }

        let losers = options
            .gpus
            .gpus
            .iter()
            .filter(|gpu| self.kept.takes_from(gpu));
        let losers: Vec<_> = losers.collect();
        if !losers.is_empty() {
            let loss = format!("this drops code that {} would load", Name::list(losers));
            return permissions.allow(codes::FORCED.says(loss), "drop less", warnings);
        }

        let half_served = self.kept.half_served();
        if !half_served.is_empty() {
            let loss = format!(
                "{} could run some of the code that stays, but would lose modules, which a library \
                 may not notice",
                Name::list(half_served)
            );
            permissions.allow(
                codes::FORCED.says(loss),
                "name the GPUs with --for",
                warnings,
            )?;
        }
        Ok(())
    }

    /// Adds a change for each leaf that goes, or for its whole image where all of its leaves go.
    pub(super) fn add_drops(&self, changes: &mut Changes) -> Result<()> {
        for entry in &self.entries {
            let leaves = entry.leaves()?;
            if leaves.iter().all(|leaf| !self.kept.contains(leaf)) {
                changes.at(&entry.location(), Change::Drop);
                continue;
            }
            for leaf in leaves.iter().filter(|leaf| !self.kept.contains(leaf)) {
                changes.at(&leaf.location, Change::Drop);
            }
        }
        Ok(())
    }
}

/// An archive of Intel's stays for any of its devices. `intel` takes the others out of it.
fn is_kept(keep: &TargetPatterns, leaf: &Leaf) -> bool {
    keep.match_leaf(leaf) || keep.match_device_in(leaf)
}

/// An archive of Intel's goes with the last of its devices.
fn is_dropped(drop: &TargetPatterns, leaf: &Leaf) -> bool {
    if drop.match_leaf(leaf) {
        return true;
    }
    drop.match_device_in(leaf)
        && leaf
            .devices()
            .iter()
            .all(|it| drop.match_target(&it.target))
}

/// Returns whether the editor can take the image out of its container, or store it in another form.
pub(super) fn can_be_dropped(entry: Entry) -> bool {
    let container = entry.container;
    if entry.unit.is_linked() {
        return linked::can_change(container);
    }
    let is_fixed = [
        Format::UNDECODED,
        Format::BARE,
        Format::IMAGE_TABLE,
        Format::AKS2,
    ]
    .contains(&container.format);
    let is_registered = container.format == Format::OFFLOAD_BINARY && container.loaded;
    !(container.hidden || is_fixed || is_registered)
}
