//! Chooses images by target, kernel, member and index.

use std::collections::BTreeSet;

use fatbundle_format::target::{Arch, Target};
use fatbundle_format::{Error, ErrorKind, Image, Location, Name, Result, limits};
use wildmatch::WildMatch;

use super::examine;
use crate::io::text;
use crate::{Entry, Inventory};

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

/// An image that is no container. A fatbin or bundle that is stored as one image has several.
pub struct Leaf {
    pub location: Location,
    pub image: Image,
    /// The targets of the images around it, by which it is selected too.
    outer: Vec<Target>,
}

impl Leaf {
    fn collect(self, leaves: &mut Vec<Self>) -> Result<()> {
        let target = &self.image.target;
        let may_nest = target.gpu.is_none() && [Arch::Nvptx, Arch::Amdgcn].contains(&target.arch);
        let nested =
            if may_nest && self.outer.len() < limits::NESTING as usize { self.image.nested()? } else { Vec::new() };
        let before = leaves.len();
        for (c, container) in nested.iter().enumerate() {
            for (i, image) in container.images.iter().enumerate().filter(|(_, image)| !image.is_host()) {
                let outer = [&self.outer[..], std::slice::from_ref(target)].concat();
                Self { location: self.location.at(&[c, i]), image: image.clone(), outer }.collect(leaves)?;
            }
        }
        leaves.extend((leaves.len() == before).then_some(self));
        Ok(())
    }

    pub fn matches(&self, pattern: &str) -> bool {
        let glob = WildMatch::new(pattern);
        self.outer.iter().chain([&self.image.target]).flat_map(Target::spellings).any(|name| glob.matches(&name))
    }
}

fn leaves(location: Location, image: &Image) -> Result<Vec<Leaf>> {
    let mut leaves = Vec::new();
    Leaf { location, image: image.clone(), outer: Vec::new() }.collect(&mut leaves).map(|()| leaves)
}

impl Entry<'_> {
    #[doc(hidden)]
    pub fn leaves(&self) -> Result<Vec<Leaf>> {
        leaves(self.location(), self.image)
    }
}

pub fn target_matches(pattern: &str, image: &Image) -> bool {
    let whole = || vec![Leaf { location: Location::default(), image: image.clone(), outer: Vec::new() }];
    leaves(Location::default(), image).unwrap_or_else(|_| whole()).iter().any(|leaf| leaf.matches(pattern))
}

impl Selection {
    /// The images that match. A selection that matches none is an error of the kind [`ErrorKind::NoMatch`].
    pub fn apply<'a>(&self, inventory: &'a Inventory) -> Result<Vec<Entry<'a>>> {
        let wanted = |entry: &Entry| {
            self.index.is_none_or(|index| index == entry.index)
                && self.member.as_ref().is_none_or(|member| entry.unit.location.is_in_member(member))
                && (self.targets.is_empty() || self.targets.iter().any(|pattern| target_matches(pattern, entry.image)))
        };
        let mut entries: Vec<Entry> = inventory.entries().filter(wanted).collect();
        if !self.kernels.is_empty() {
            let globs: Vec<WildMatch> = self.kernels.iter().map(|pattern| WildMatch::new(pattern)).collect();
            let matching = examine::each(&inventory.context, &entries, |entry| {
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
        let targets: BTreeSet<&Name> = inventory.entries().map(|entry| entry.image.target()).collect();
        let cause = match inventory.entries().count() {
            0 if inventory.unread().next().is_some() => {
                "there is no device code in the parts that could be read".into()
            }
            0 => "the file holds no device code".into(),
            count => format!(
                "nothing matches among its {}, whose targets are {}",
                text::count(count, "image"),
                Name::list(targets)
            ),
        };
        let error = Error::new(ErrorKind::NoMatch, cause).in_file(inventory.path());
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
