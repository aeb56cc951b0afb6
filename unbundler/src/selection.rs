//! Chooses images by target, kernel, member and index.

use std::collections::BTreeSet;

use fatbundle_format::{Error, ErrorKind, Image, Name, Result};
use wildmatch::WildMatch;

use crate::{Entry, Inventory, examine, text};

/// Which images of a file are meant. The default is all of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Globs, of which one must match a whole target id or its architecture, such as `sm_*`.
    pub targets: Vec<String>,
    /// Globs, of which one must match a kernel's stored or demangled name.
    pub kernels: Vec<String>,
    /// An archive member; `NAME#2` is the second of that name.
    pub member: Option<Name>,
    /// The image's [`Entry::index`].
    pub index: Option<usize>,
}

#[doc(hidden)]
pub fn target_matches(pattern: &str, image: &Image) -> bool {
    let (glob, target) = (WildMatch::new(pattern), image.parsed_target());
    let nested_devices = || {
        let nests = target.processor.is_empty()
            && !target.model.is_empty()
            && ["nvptx64", "amdgcn"].contains(&target.arch.as_str());
        nests.then(|| image.inspect().ok()).flatten().map_or(Vec::new(), |details| details.devices)
    };
    glob.matches(&image.target.text())
        || target.spellings().iter().any(|name| glob.matches(name))
        || nested_devices().iter().any(|name| glob.matches(name))
}

impl Selection {
    /// The images that match. A selection that matches none is an error of the kind [`ErrorKind::NoMatch`].
    pub fn apply<'a>(&self, inventory: &'a Inventory) -> Result<Vec<Entry<'a>>> {
        let wanted = |entry: &Entry| {
            self.index.is_none_or(|index| index == entry.index)
                && self.member.as_ref().is_none_or(|member| entry.unit.is_named(member))
                && (self.targets.is_empty() || self.targets.iter().any(|pattern| target_matches(pattern, entry.image)))
        };
        let mut entries: Vec<Entry> = inventory.entries().filter(wanted).collect();
        if !self.kernels.is_empty() {
            let globs: Vec<WildMatch> = self.kernels.iter().map(|pattern| WildMatch::new(pattern)).collect();
            let matching = examine::each(&entries, |entry| {
                Ok(entry.image.kernels()?.iter().any(|name| kernel_matches(&globs, name)))
            });
            let mut matching = matching.into_iter().collect::<Result<Vec<bool>>>()?.into_iter();
            entries.retain(|_| matching.next() == Some(true));
        }
        if entries.is_empty() && !self.is_everything() {
            return Err(self.nothing_matches(inventory));
        }
        Ok(entries)
    }

    #[doc(hidden)]
    pub fn is_everything(&self) -> bool {
        self.targets.is_empty() && self.kernels.is_empty() && self.member.is_none() && self.index.is_none()
    }

    #[doc(hidden)]
    pub fn nothing_matches(&self, inventory: &Inventory) -> Error {
        let targets: BTreeSet<&Name> = inventory.entries().map(|entry| &entry.image.target).collect();
        let cause = match inventory.entries().count() {
            0 => "nothing matches, as the file holds no device code".into(),
            count => format!(
                "nothing matches among its {}, whose targets are {}",
                text::count(count, "image"),
                Name::list(targets)
            ),
        };
        let error = Error::new(ErrorKind::NoMatch, cause).in_file(&inventory.path);
        if self.kernels.is_empty() && self.member.is_none() {
            error
        } else {
            error.hint("`fatbundle list --kernels` shows members and kernels")
        }
    }
}

/// A function also goes by its name without the parameters.
fn kernel_matches(globs: &[WildMatch], name: &Name) -> bool {
    let matches = |name: &str| globs.iter().any(|glob| glob.matches(name));
    matches(&name.text()) || {
        let readable = text::demangle(name);
        matches(&readable) || readable.split_once('(').is_some_and(|(function, _)| matches(function))
    }
}
