//! Chooses images by target, kernel, member and index.

use std::collections::BTreeSet;

use fatbundle_format::target::{Arch, Target};
use fatbundle_format::{Error, ErrorKind, Image, Location, Name, Result, limits};
use wildmatch::WildMatch;

use super::examine;
use crate::io::text;
use crate::kernels::pattern::Finder;
use crate::{Entry, Inventory};

/// Which images of a file are meant. The default is all of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Globs, of which one must match a whole target id or its architecture, such as `sm_*`.
    pub targets: Vec<String>,
    /// Globs, of which one must match a kernel's stored or demangled name. One that matches no whole name counts as
    /// a part of a name, or as a name that another tool has printed.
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
        let nested = if may_nest && self.outer.len() < limits::NESTING as usize {
            self.image.nested()?
        } else {
            Vec::new()
        };
        let before = leaves.len();
        for (c, container) in nested.iter().enumerate() {
            for (i, image) in container
                .images
                .iter()
                .enumerate()
                .filter(|(_, image)| !image.is_host())
            {
                let outer = [&self.outer[..], std::slice::from_ref(target)].concat();
                Self {
                    location: self.location.at(&[c, i]),
                    image: image.clone(),
                    outer,
                }
                .collect(leaves)?;
            }
        }
        leaves.extend((leaves.len() == before).then_some(self));
        Ok(())
    }

    pub fn matches(&self, pattern: &str) -> bool {
        let glob = WildMatch::new(pattern);
        self.outer
            .iter()
            .chain([&self.image.target])
            .flat_map(Target::spellings)
            .any(|name| glob.matches(&name))
    }
}

fn leaves(location: Location, image: &Image) -> Result<Vec<Leaf>> {
    let mut leaves = Vec::new();
    Leaf {
        location,
        image: image.clone(),
        outer: Vec::new(),
    }
    .collect(&mut leaves)
    .map(|()| leaves)
}

impl Entry<'_> {
    #[doc(hidden)]
    pub fn leaves(&self) -> Result<Vec<Leaf>> {
        leaves(self.location(), self.image)
    }
}

pub fn target_matches(pattern: &str, image: &Image) -> bool {
    let whole = || {
        vec![Leaf {
            location: Location::default(),
            image: image.clone(),
            outer: Vec::new(),
        }]
    };
    leaves(Location::default(), image)
        .unwrap_or_else(|_| whole())
        .iter()
        .any(|leaf| leaf.matches(pattern))
}

impl Selection {
    /// The images that match. A selection that matches none is an error of the kind [`ErrorKind::NoMatch`].
    pub fn apply<'a>(&self, inventory: &'a Inventory) -> Result<Vec<Entry<'a>>> {
        let mut entries = self.by_place_and_target(inventory);
        if !self.kernels.is_empty() {
            let finder = Finder::new(&self.kernels);
            let candidates = |entry: &Entry| {
                let names = finder
                    .may_be_in(entry.image)?
                    .then(|| entry.image.kernels())
                    .transpose()?;
                let spelled = |names: Vec<Name>| names.into_iter().map(|name| finder.spell(&name));
                Ok(names.map(|names| {
                    Vec::from_iter(spelled(names).filter(|spelling| spelling.is_candidate()))
                }))
            };
            let found = examine::some(&inventory.context, &entries, candidates)
                .into_iter()
                .collect::<Result<Vec<_>>>()?;
            let is_best = finder
                .best_among(&mut found.iter().flatten().flatten().map(|spelling| &**spelling));
            let mut chosen = found
                .iter()
                .map(|spellings| spellings.iter().flatten().any(|spelling| is_best(spelling)));
            entries.retain(|_| chosen.next() == Some(true));
        }
        if entries.is_empty() && !self.is_everything() {
            return Err(self.nothing_matches(inventory));
        }
        Ok(entries)
    }

    pub(crate) fn by_place_and_target<'a>(&self, inventory: &'a Inventory) -> Vec<Entry<'a>> {
        let wanted = |entry: &Entry| {
            self.index.is_none_or(|index| index == entry.index)
                && self
                    .member
                    .as_ref()
                    .is_none_or(|member| entry.unit.location.is_in_member(member))
                && (self.targets.is_empty()
                    || self
                        .targets
                        .iter()
                        .any(|pattern| target_matches(pattern, entry.image)))
        };
        inventory.entries().filter(wanted).collect()
    }

    #[doc(hidden)]
    pub fn is_everything(&self) -> bool {
        self.targets.is_empty()
            && self.kernels.is_empty()
            && self.member.is_none()
            && self.index.is_none()
    }

    #[doc(hidden)]
    pub fn nothing_matches(&self, inventory: &Inventory) -> Error {
        let targets: BTreeSet<&Name> = inventory
            .entries()
            .map(|entry| entry.image.target())
            .collect();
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
