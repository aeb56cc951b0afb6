//! What the ties of a finished object say.

use std::collections::HashSet;

use fatbundle_format::gpu::Model;
use fatbundle_format::{Name, Result};

use super::names::{self, BORROWED_SOURCE, OWN_SOURCE, PARTNER_SOURCE};
use crate::model::Unit;

/// An object that holds the result of a device link by `repair`.
pub struct FinishedObject<'a> {
    /// The object itself.
    pub unit: &'a Unit,
    /// The name that it shares with its copies in other libraries.
    pub link: &'a Name,
    /// The model of its code.
    pub model: Model,
    /// The marks of the members that it needs beside it.
    pub marks: Vec<&'a Name>,
    /// The marks that it needs of the members of other libraries.
    pub(super) lenders_marks: Vec<&'a Name>,
    /// The guards that it defines.
    pub guards: Vec<&'a Name>,
    /// The members of other libraries that went into it, once for each of their images.
    pub foreign_sources: Vec<ForeignSource>,
    /// The fingerprints of all images that went into it.
    fingerprints: HashSet<String>,
}

/// A member of another library, whose device code a finished object holds.
pub struct ForeignSource {
    /// The name of that library's file.
    pub library: String,
    /// Whether that library has a copy of the finished object.
    pub is_partner: bool,
    /// What the member is known by.
    pub(super) member_key: String,
}

impl<'a> FinishedObject<'a> {
    /// Reads the ties of `unit`. Returns `None` where `repair` has not written it.
    pub fn of(unit: &'a Unit) -> Option<Self> {
        let host = unit.host();
        let (link, model) = host
            .exports
            .iter()
            .find_map(|symbol| Some((symbol, names::model_of_link(symbol)?)))?;
        let mut finished = Self {
            unit,
            link,
            model,
            marks: Vec::new(),
            lenders_marks: Vec::new(),
            guards: Vec::new(),
            foreign_sources: Vec::new(),
            fingerprints: HashSet::new(),
        };
        for symbol in &host.imports {
            if names::model_of_mark(symbol).is_some() {
                finished.marks.push(symbol);
            } else if names::is_lenders_mark(symbol) {
                finished.lenders_marks.push(symbol);
            }
        }
        for symbol in host.exports.iter().filter(|symbol| names::is_tie(symbol)) {
            finished.read(symbol);
        }
        Some(finished)
    }

    fn read(&mut self, symbol: &'a Name) {
        if names::guarded(symbol).is_some() {
            self.guards.push(symbol);
            return;
        }
        let text = symbol.text();
        let mut prefixes = [OWN_SOURCE, BORROWED_SOURCE, PARTNER_SOURCE].into_iter();
        let Some(record) = prefixes.find_map(|prefix| text.strip_prefix(prefix)) else {
            return;
        };

        match record.splitn(4, '_').collect::<Vec<_>>()[..] {
            [_copy, fingerprint] => {
                self.fingerprints.insert(fingerprint.into());
            }
            [_copy, fingerprint, member_key, library] => {
                self.fingerprints.insert(fingerprint.into());
                self.foreign_sources.push(ForeignSource {
                    library: library.into(),
                    is_partner: names::is_partner_source(symbol),
                    member_key: member_key.into(),
                });
            }
            _ => {}
        }
    }

    /// Returns whether all unlinked code that `member` has for its model went into it.
    ///
    /// Code that was stripped or thinned away since does not count as a change.
    pub fn holds_code_of(&self, member: &Unit) -> Result<bool> {
        for entry in member.unlinked(self.model) {
            let fingerprint = names::fingerprint(entry.image())?;
            if !self.fingerprints.contains(&fingerprint) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns whether it holds no member's host code, so that it can be dropped and made anew.
    pub fn stands_alone(&self) -> bool {
        !names::has_mark(self.unit)
    }
}
