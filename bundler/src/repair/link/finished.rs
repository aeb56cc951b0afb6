//! The result of a device link, before it is added to the libraries.

use std::collections::{BTreeMap, HashSet};

use fatbundle_format::archive::Member as ArchiveMember;
use fatbundle_format::image::definitions::Linkage;
use fatbundle_format::{Image, Name, Region};

use super::graph::{Group, Member};
use crate::repair::donors::{evidence, image_scope_variables};

/// Finished device code.
pub(super) enum Code {
    /// SYCL images, each with its record.
    Registration(Vec<Image>),
    /// An object that embeds the code, and registers it.
    Object(Region),
}

/// Finished code, and the members that it is for.
pub(super) struct Finished<'a> {
    /// The objects that it was made from.
    pub group: Group<'a>,
    /// The code itself.
    pub code: Code,
    /// The objects that must lie beside it, although they are members of no library.
    pub private_copies: Vec<ArchiveMember>,
    /// The name of the member that it is to be, where it takes the place of one.
    pub name: Option<Name>,
    /// The device variables that live in it, each with whether other objects can name it.
    pub variables: BTreeMap<Name, bool>,
}

impl<'a> Finished<'a> {
    /// Returns `code` as the result for `group`.
    pub fn new(group: Group<'a>, code: Code) -> Self {
        let variables = match &code {
            Code::Registration(images) => variables_in_images(images),
            Code::Object(_) => variables_of_members(&group),
        };
        Self {
            group,
            code,
            private_copies: Vec::new(),
            name: None,
            variables,
        }
    }

    /// Returns the variables that live in it, and that `member` defines.
    pub fn variables_of<'m>(&self, member: &'m Member) -> Vec<&'m Name> {
        let own = member.symbols.variables.keys();
        own.filter(|it| self.variables.contains_key(*it)).collect()
    }

    /// Returns the positions of the members that define one of its variables, or reach one that does.
    pub fn members_with_variables(&self) -> HashSet<usize> {
        let mut found = HashSet::new();
        if self.variables.is_empty() {
            return found;
        }
        loop {
            let before = found.len();
            for member in &self.group.members {
                if member.symbols.may_hide_variables
                    || !self.variables_of(member).is_empty()
                    || member.uses.iter().any(|used| found.contains(used))
                {
                    found.insert(member.position);
                }
            }
            if found.len() == before {
                return found;
            }
        }
    }
}

/// Returns the variables of the members of `group`, each with whether other objects can name it.
pub(super) fn variables_of_members(group: &Group) -> BTreeMap<Name, bool> {
    let mut variables = BTreeMap::new();
    for member in &group.members {
        for (name, &linkage) in &member.symbols.variables {
            variables.insert(name.clone(), linkage != Linkage::Internal);
        }
    }
    variables
}

fn variables_in_images(images: &[Image]) -> BTreeMap<Name, bool> {
    let mut variables = BTreeMap::new();
    for id in images.iter().flat_map(image_scope_variables) {
        variables.insert(evidence::symbol_of(id), !evidence::is_file_local(id));
    }
    variables
}
