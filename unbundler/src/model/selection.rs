//! Chooses images by target, kernel, member and index.

use std::collections::BTreeSet;
use std::sync::Arc;

use fatbundle_format::gpu::Target;
use fatbundle_format::{Error, ErrorKind, Name, Result};
use globset::GlobMatcher;

use super::{Entry, Inventory, Leaf, examine};
use crate::kernels::pattern::{Finder, Spelling};
use crate::{glob, wording};

/// Which images of a file are meant. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Globs, of which one must match a whole target id or its architecture, such as `sm_*`.
    pub targets: Vec<String>,
    /// Globs, of which one must match a kernel's stored or demangled name. One that matches no
    /// whole name counts as a part of a name, or as a name that another tool has printed.
    pub kernels: Vec<String>,
    /// An archive member. `NAME#2` is the second of that name.
    pub member: Option<Name>,
    /// The image's [`Entry::index`].
    pub index: Option<usize>,
}

/// Globs on the names of targets, as `--target`, `--keep` and their like take them.
#[derive(Clone, Default)]
pub struct TargetPatterns(Vec<GlobMatcher>);

impl TargetPatterns {
    /// Reads the patterns as the user typed them.
    pub fn new(patterns: &[impl AsRef<str>]) -> Self {
        let globs = patterns.iter().filter_map(|it| glob::of_name(it.as_ref()));
        Self(globs.collect())
    }

    /// Returns whether there is no pattern.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether a pattern matches any spelling of `target`.
    pub fn match_target(&self, target: &Target) -> bool {
        if self.is_empty() {
            return false;
        }
        let mut spellings = target.spellings();
        // Reports print control characters and odd bytes as escapes.
        spellings.push(target.id.to_string());
        let mut globs = self.0.iter();
        globs.any(|glob| spellings.iter().any(|name| glob.is_match(name)))
    }

    /// Returns whether a pattern matches the leaf, or an image around it.
    pub fn match_leaf(&self, leaf: &Leaf) -> bool {
        leaf.targets().any(|target| self.match_target(target))
    }

    /// Returns whether a pattern matches a device in the leaf, if that is an archive of Intel's.
    pub fn match_device_in(&self, leaf: &Leaf) -> bool {
        !self.is_empty()
            && leaf
                .devices()
                .iter()
                .any(|it| self.match_target(&it.target))
    }

    /// Returns whether a pattern matches the image, or an image inside it.
    pub fn match_entry(&self, entry: Entry) -> bool {
        if self.match_target(entry.target()) {
            return true;
        }
        let leaves = entry.leaves().unwrap_or_default();
        leaves
            .iter()
            .any(|leaf| self.match_leaf(leaf) || self.match_device_in(leaf))
    }
}

impl Selection {
    /// Returns the images that match.
    ///
    /// A selection that matches none is an error of the kind [`ErrorKind::NoMatch`].
    pub fn apply<'a>(&self, inventory: &'a Inventory) -> Result<Vec<Entry<'a>>> {
        let mut entries = self.by_place_and_target(inventory);
        if !self.kernels.is_empty() {
            entries = self.by_kernel(inventory, entries)?;
        }
        if entries.is_empty() && !self.is_everything() {
            return Err(self.nothing_matches(inventory));
        }
        Ok(entries)
    }

    /// Returns the images that match in all but their kernels.
    pub(crate) fn by_place_and_target<'a>(&self, inventory: &'a Inventory) -> Vec<Entry<'a>> {
        let targets = TargetPatterns::new(&self.targets);
        let mut entries = Vec::new();
        for entry in inventory.entries() {
            let location = &entry.owner.location;
            let is_wanted = self.index.is_none_or(|index| index == entry.index)
                && self.member.iter().all(|name| location.is_in_member(name))
                && (self.targets.is_empty() || targets.match_entry(entry));
            if is_wanted {
                entries.push(entry);
            }
        }
        entries
    }

    fn by_kernel<'a>(
        &self,
        inventory: &Inventory,
        entries: Vec<Entry<'a>>,
    ) -> Result<Vec<Entry<'a>>> {
        let finder = Finder::new(&self.kernels);
        let mut candidates = Vec::new();
        for found in examine::some(&inventory.context, &entries, |it| fitting(&finder, it)) {
            candidates.push(found?.unwrap_or_default());
        }

        let is_best = finder.best_among(&mut candidates.iter().flatten().map(Arc::as_ref));
        let mut chosen = Vec::new();
        for (entry, spellings) in entries.into_iter().zip(&candidates) {
            if spellings.iter().any(|spelling| is_best(spelling)) {
                chosen.push(entry);
            }
        }
        Ok(chosen)
    }

    /// Returns whether it means all images.
    pub fn is_everything(&self) -> bool {
        self.targets.is_empty()
            && self.kernels.is_empty()
            && self.member.is_none()
            && self.index.is_none()
    }

    /// Returns the error that says what `inventory` holds instead.
    pub fn nothing_matches(&self, inventory: &Inventory) -> Error {
        let entries = inventory.entries();
        let cause = if entries.len() > 0 {
            let images = wording::count(entries.len(), "image");
            let targets: BTreeSet<&Name> = entries.map(|entry| &entry.target().id).collect();
            let targets = Name::list(targets);
            format!("nothing matches among its {images}, whose targets are {targets}")
        } else if inventory.unread().is_empty() {
            "the file holds no device code".into()
        } else {
            "there is no device code in the parts that could be read".into()
        };

        let error = Error::new(ErrorKind::NoMatch, cause).in_file(inventory.path());
        if self.kernels.is_empty() && self.member.is_none() {
            return error;
        }
        error.hint("`fatbundle list --kernels` shows members and kernels")
    }
}

/// Returns the kernels of `entry` that some pattern fits, or `None` where it need not be read.
fn fitting(finder: &Finder, entry: Entry) -> Result<Option<Vec<Arc<Spelling>>>> {
    if !finder.may_be_in(entry.image())? {
        return Ok(None);
    }
    let mut spellings = Vec::new();
    for name in entry.image().kernels()? {
        let spelling = finder.spell(&name);
        if spelling.is_candidate() {
            spellings.push(spelling);
        }
    }
    Ok(Some(spellings))
}
