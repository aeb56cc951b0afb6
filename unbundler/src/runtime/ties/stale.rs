//! Whether a finished object still matches the members whose device code it holds.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use fatbundle_format::gpu::Model;
use fatbundle_format::{Name, Result};

use super::{FinishedObject, ForeignSource, names};
use crate::Finding;
use crate::finding::codes;
use crate::model::Unit;
use crate::runtime::cuda::links;
use crate::runtime::sycl::anchors;
use crate::runtime::{Definers, repair_command};

/// A finished object that was made before a member changed.
pub struct Stale<'a> {
    /// The finished object.
    pub unit: &'a Unit,
    /// The other library that the member lies in, if it lies in another.
    pub other_library: Option<String>,
}

/// The members of other libraries that have unlinked code of one model.
pub struct OtherMembers<'a> {
    by_key: HashMap<String, Vec<&'a Unit>>,
    libraries: BTreeSet<String>,
    lenders_marks: BTreeSet<&'a Name>,
}

impl<'a> OtherMembers<'a> {
    /// Collects them from `units`. The copies that a CUDA device link has taken along do not count.
    pub fn among(units: &[&'a Unit], model: Model) -> Result<Self> {
        let mut others = Self {
            by_key: HashMap::new(),
            libraries: BTreeSet::new(),
            lenders_marks: BTreeSet::new(),
        };
        for &unit in units {
            if unit.unlinked(model).next().is_some() && !links::is_copy(unit) {
                let key = names::member_key(unit, model)?;
                others.by_key.entry(key).or_default().push(unit);
                others.libraries.insert(names::library_key(unit));
                let exports = unit.host().exports.iter();
                others
                    .lenders_marks
                    .extend(exports.filter(|it| names::is_lenders_mark(it)));
            }
        }
        Ok(others)
    }

    /// Returns whether the member of `source`, or at least its library, is among them.
    pub fn include(&self, source: &ForeignSource) -> bool {
        self.by_key.contains_key(&source.member_key) || self.libraries.contains(&source.library)
    }

    /// Returns whether the member of `source` shows to be another than went into `finished`.
    fn show_change(&self, source: &ForeignSource, finished: &FinishedObject) -> Result<bool> {
        let candidates = self.by_key.get(&source.member_key);
        for candidate in candidates.map(Vec::as_slice).unwrap_or_default() {
            if finished.holds_code_of(candidate)? {
                return Ok(false);
            }
        }
        Ok(self.include(source))
    }
}

/// Returns the finished objects among the `members` of one library that are out of date.
///
/// `others` are the members of the libraries that are known besides.
pub fn find<'a>(members: &[&'a Unit], others: &[&Unit]) -> Result<Vec<Stale<'a>>> {
    let mut by_own_signs = BTreeSet::from_iter(anchors::stale_registrations(members));
    by_own_signs.extend(links::with_changed_sources(members));

    let definers = Definers::among(members.iter().copied());
    let mut others_by_model: HashMap<Model, OtherMembers> = HashMap::new();
    let mut stale = Vec::new();
    for (position, &unit) in members.iter().enumerate() {
        let mut found = Stale {
            unit,
            other_library: None,
        };
        let mut has_changed = by_own_signs.contains(&position);
        if !has_changed && let Some(finished) = FinishedObject::of(unit) {
            has_changed = has_own_member_changed(&finished, &definers)?;
            if !has_changed && !finished.foreign_sources.is_empty() {
                let model = finished.model;
                let of_model = match others_by_model.entry(model) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(place) => place.insert(OtherMembers::among(others, model)?),
                };
                found.other_library = changed_library(&finished, of_model)?;
            }
        }
        if has_changed || found.other_library.is_some() {
            stale.push(found);
        }
    }
    Ok(stale)
}

fn has_own_member_changed(finished: &FinishedObject, definers: &Definers) -> Result<bool> {
    for mark in &finished.marks {
        match definers.of(mark) {
            Some(member) if finished.holds_code_of(member)? => {}
            _ => return Ok(true),
        }
    }
    Ok(false)
}

fn changed_library(finished: &FinishedObject, others: &OtherMembers) -> Result<Option<String>> {
    for source in &finished.foreign_sources {
        if others.show_change(source, finished)? {
            return Ok(Some(source.library.clone()));
        }
    }

    // A library that was made anew from the same objects has lost its marks.
    let mut sources = finished.foreign_sources.iter();
    let mut marks = finished.lenders_marks.iter();
    if sources.all(|source| others.include(source))
        && marks.any(|mark| !others.lenders_marks.contains(mark))
    {
        let first = finished.foreign_sources.first();
        return Ok(first.map(|source| source.library.clone()));
    }
    Ok(None)
}

/// Returns a finding where a shared library was linked although one of its ties was undefined.
pub fn in_linked_file(linked: &Unit) -> Option<Finding> {
    let mut undefined: Vec<&Name> = linked.host().imports.iter().collect();
    undefined.retain(|name| names::is_tie(name));
    undefined.first()?;
    let message = "it was linked from a library that had changed since its repair, so loading fails \
                   with \"undefined symbol\"";
    let finding = codes::REGISTRATION_STALE.says(message).symbols(undefined);
    Some(finding.fix("repair the static libraries again, and link again"))
}

impl Stale<'_> {
    /// Returns what `verify` says of it.
    pub fn finding(&self) -> Finding {
        let mut member = String::from("a member");
        let mut further_arguments = String::new();
        if let Some(library) = &self.other_library {
            member = format!("a member of {library}");
            further_arguments = format!(" --with {library}");
        }
        let rule = if links::served(self.unit).next().is_some() {
            codes::DEVICE_LINK_STALE
        } else {
            codes::REGISTRATION_STALE
        };

        let message = format!(
            "this finished object was made before {member} changed, so it holds the old device code"
        );
        let kernels: BTreeSet<&Name> = self.unit.registered().collect();
        let finding = rule.says(message).at(&self.unit.location).symbols(kernels);
        finding.fix(self.fix(&further_arguments))
    }

    fn fix(&self, further_arguments: &str) -> String {
        let file = &self.unit.location.file;
        let finished = FinishedObject::of(self.unit);
        let sources = finished.iter().flat_map(|it| &it.foreign_sources);
        // A library that has given its marks was named in the same repair, and must be again.
        let has_marks = finished.iter().any(|it| !it.lenders_marks.is_empty());
        let partners = sources.filter(|source| source.is_partner || has_marks);
        let partners: BTreeSet<&str> = partners.map(|it| it.library.as_str()).collect();
        if partners.is_empty() {
            return repair_command(file, further_arguments);
        }
        format!("repair it again, together with {}", Name::list(partners))
    }
}
