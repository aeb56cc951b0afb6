//! The objects that a link will take in.

use std::collections::{BTreeSet, HashMap};

use fatbundle_format::Name;

use super::{Driver, Input, Link};
use crate::finding::codes;
use crate::survey::{Part, Survey};
use crate::{Finding, Severity};

/// An object, or a member that the link will pull in.
pub struct Linked<'a> {
    pub link: &'a Link,
    pub input: &'a Input,
    pub survey: &'a Survey,
    pub part: &'a Part,
}

impl Linked<'_> {
    pub fn is_searched(&self) -> bool {
        self.survey.is_archive() && !self.input.whole_archive
    }

    /// A finding where it calls `symbol`, which `library` defines, and no input supplies that.
    pub fn lacks_runtime(&self, all: &[Linked], symbol: &str, library: &str) -> Option<Finding> {
        let is_runtime = |input: &Input| {
            let file = input
                .path
                .as_ref()
                .map(|path| Name::of_path(path.file_name().unwrap_or_default()));
            let name = file.unwrap_or_else(Name::clone).to_string();
            let mut endings = ["-l", "-l:lib", "lib", ""]
                .iter()
                .filter_map(|prefix| name.strip_prefix(prefix)?.strip_prefix(library));
            endings.any(|ending| !ending.starts_with(char::is_alphabetic))
        };
        let is_defined = || {
            all.iter()
                .any(|other| other.part.host.exports.iter().any(|name| *name == symbol))
        };
        if !self.part.host.imports_any(symbol)
            || self.link.inputs.iter().any(is_runtime)
            || is_defined()
        {
            return None;
        }
        let message =
            format!("it calls the offload runtime lib{library}, which is not among the inputs");
        let finding = codes::LINK_MISSING_RUNTIME
            .says(message)
            .symbols([&symbol.into()]);
        // A shared library may leave that to the program.
        let may_follow =
            self.link.has(&["-shared", "-r"], &[]) || self.link.driver == Driver::Unknown;
        Some(if may_follow {
            finding.rated(Severity::Warning)
        } else {
            finding
        })
    }
}

/// Follows undefined symbols into the archives. Where sources take part, any member may be needed.
pub fn pulled_in<'a>(link: &'a Link, surveys: &'a [(&'a Input, Survey)]) -> Vec<Linked<'a>> {
    let all = surveys.iter().flat_map(|(input, survey)| {
        survey.parts.iter().map(move |part| Linked {
            link,
            input,
            survey,
            part,
        })
    });
    let (mut members, mut linked): (Vec<_>, Vec<_>) = all.partition(Linked::is_searched);
    let is_plain_object = |item: &Linked| item.survey.is_archive() || item.part.node.is_host();
    if link.has_sources
        || (link.roots.is_empty() && linked.iter().all(|item| item.part.node.is_linked()))
        || !linked.iter().all(is_plain_object)
    {
        members
            .retain(|member| !member.part.host.exports.is_empty() || !member.part.node.is_host());
        linked.append(&mut members);
        return linked;
    }
    let mut definers: HashMap<&Name, usize> = HashMap::new();
    for (index, member) in members.iter().enumerate().rev() {
        definers.extend(member.part.host.exports.iter().map(|name| (name, index)));
    }
    linked
        .iter()
        .flat_map(|item| &item.part.host.exports)
        .for_each(|name| _ = definers.remove(name));
    let main = Name::from("main");
    let mut pending: Vec<&Name> = linked
        .iter()
        .flat_map(|item| &item.part.host.imports)
        .chain([&main])
        .chain(&link.roots)
        .collect();
    let mut pulled = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if let Some(&index) = definers.get(name).filter(|&&index| pulled.insert(index)) {
            pending.extend(&members[index].part.host.imports);
        }
    }
    // The symbols of a member that is no object are not known, so it may be needed.
    let counts =
        |(index, member): &(usize, Linked)| pulled.contains(index) || !member.part.node.is_host();
    linked.extend(
        members
            .into_iter()
            .enumerate()
            .filter(counts)
            .map(|(_, member)| member),
    );
    linked
}
