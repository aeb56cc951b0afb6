//! The objects that a link will take in.

use std::collections::{HashMap, HashSet};

use fatbundle_format::Name;

use super::{Driver, Input, Link};
use crate::finding::codes;
use crate::model::{Inventory, Unit};
use crate::{Finding, Severity};

/// GCC defines this in an object that holds only intermediate code.
const SLIM_LTO_SYMBOL: &str = "__gnu_lto_slim";

/// What may stand before a library's name, on the command line or in its file's name.
const LIBRARY_PREFIXES: [&str; 4] = ["-l", "-l:lib", "lib", ""];

/// An object, or a member of an archive, that a link takes in.
pub struct Linked<'a> {
    /// The link that takes it in.
    pub link: &'a Link,
    /// The argument that names its file.
    pub input: &'a Input,
    /// What was read from that file.
    pub inventory: &'a Inventory,
    /// The object or member itself.
    pub unit: &'a Unit,
}

impl Linked<'_> {
    /// Returns whether it is a member that the linker takes only if one of its symbols is needed.
    pub fn is_searched(&self) -> bool {
        self.inventory.is_archive() && !self.input.whole_archive
    }

    /// Returns a finding if it calls `symbol`, which `library` defines, and no input supplies that.
    pub fn lacks_runtime(&self, all: &[Linked], symbol: &str, library: &str) -> Option<Finding> {
        let inputs = &self.link.inputs;
        if !self.unit.host().imports_any(symbol)
            || inputs.iter().any(|input| is_library(input, library))
            || all.iter().any(|other| other.defines(symbol))
        {
            return None;
        }

        let message =
            format!("it calls the offload runtime lib{library}, which is not among the inputs");
        let finding = codes::LINK_MISSING_RUNTIME
            .says(message)
            .symbols([&symbol.into()]);
        // A relocatable link leaves that to the final one.
        if self.link.has(&["-r"], &[]) {
            return Some(finding.rated(Severity::Note));
        }
        if self.link.driver == Driver::Unknown {
            return Some(finding.rated(Severity::Undecided));
        }
        Some(finding)
    }

    fn defines(&self, symbol: &str) -> bool {
        self.unit.host().exports.iter().any(|name| *name == symbol)
    }

    /// The symbols of a file that is no object are not known, nor those of GCC's slim LTO objects.
    fn has_known_symbols(&self) -> bool {
        if !self.unit.is_host() {
            return false;
        }
        let mut exports = self.unit.host().exports.iter();
        !exports.any(|symbol| *symbol == SLIM_LTO_SYMBOL)
    }
}

/// Returns whether `input` is `library`, in any version.
fn is_library(input: &Input, library: &str) -> bool {
    let name = match &input.path {
        Ok(path) => Name::of_path(path.file_name().unwrap_or_default()).to_string(),
        Err(name) => name.to_string(),
    };
    LIBRARY_PREFIXES
        .iter()
        .filter_map(|prefix| name.strip_prefix(prefix)?.strip_prefix(library))
        .any(|ending| !ending.starts_with(char::is_alphabetic))
}

/// Returns the objects of the link, and the members of its archives that they need.
pub fn pulled_in<'a>(link: &'a Link, inventories: &'a [(&'a Input, Inventory)]) -> Vec<Linked<'a>> {
    let mut linked = Vec::new();
    let mut members = Vec::new();
    for (input, inventory) in inventories {
        for unit in inventory.units() {
            let item = Linked {
                link,
                input,
                inventory,
                unit,
            };
            if item.is_searched() {
                members.push(item);
            } else {
                linked.push(item);
            }
        }
    }

    let needed = if are_needs_known(link, &linked) {
        needed_members(link, &linked, &members)
    } else {
        members_with_exports(&members)
    };
    for (index, member) in members.into_iter().enumerate() {
        if needed.contains(&index) || !member.has_known_symbols() {
            linked.push(member);
        }
    }
    linked
}

/// Any member may be needed where sources or unread files take part, or nothing asks for a symbol.
fn are_needs_known(link: &Link, linked: &[Linked]) -> bool {
    let has_start = !link.roots.is_empty() || linked.iter().any(|item| !item.unit.is_linked());
    let are_all_read = linked
        .iter()
        .all(|item| item.inventory.is_archive() || item.has_known_symbols());
    !link.has_sources && has_start && are_all_read
}

fn members_with_exports(members: &[Linked]) -> HashSet<usize> {
    (0..members.len())
        .filter(|&index| !members[index].unit.host().exports.is_empty())
        .collect()
}

/// Follows undefined symbols into the archives, and returns the positions of the members found.
fn needed_members(link: &Link, linked: &[Linked], members: &[Linked]) -> HashSet<usize> {
    let mut definers: HashMap<&Name, usize> = HashMap::new();
    for (index, member) in members.iter().enumerate() {
        for name in &member.unit.host().exports {
            definers.entry(name).or_insert(index);
        }
    }

    let main = Name::from("main");
    let mut undefined: Vec<&Name> = vec![&main];
    undefined.extend(&link.roots);
    for item in linked {
        undefined.extend(item.unit.host().required_imports());
        for name in &item.unit.host().exports {
            definers.remove(name);
        }
    }

    let mut needed = HashSet::new();
    while let Some(name) = undefined.pop() {
        if let Some(&index) = definers.get(name)
            && needed.insert(index)
        {
            undefined.extend(members[index].unit.host().required_imports());
        }
    }
    needed
}
