//! Copies of the objects that a CUDA device link borrows.
//!
//! Two libraries may borrow the same object, so each gets its copy under names of its own.

use std::collections::HashSet;

use fatbundle_format::archive::{Member, base_name};
use fatbundle_format::host::edit::{Edit, Replacement};
use fatbundle_format::{Name, Region, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::cuda::links;
use fatbundle_unbundler::runtime::ties::names;
use memchr::memmem;

use crate::finish::cuda::ID_SECTION;
use crate::repair::units::{name_of, object};

/// A module's id starts with `_`, and a hash of so many digits follows.
const HASH_DIGITS: usize = 8;

/// The new names of the borrowed objects' modules and symbols.
pub(super) struct PrivateNames<'a> {
    /// Ends the new name of each symbol.
    suffix: String,
    /// The old and the new id of each module. Both have the same length.
    ids: Vec<(&'a [u8], Vec<u8>)>,
    symbols: HashSet<&'a Name>,
}

impl<'a> PrivateNames<'a> {
    /// Returns the names for what the link of the `own` objects has `borrowed`.
    pub fn new(own: &[&Unit], borrowed: &[&'a Unit]) -> Result<Self> {
        let own_ids: Vec<&[u8]> = own.iter().flat_map(|it| links::awaited(it)).collect();
        let token = names::token(own_ids.concat())?;

        let mut ids = Vec::new();
        for old in borrowed.iter().flat_map(|unit| links::awaited(unit)) {
            let hash = names::token([token.as_bytes(), old].concat())?;
            let mut new = old.to_vec();
            if let Some(digits) = new.get_mut(1..=HASH_DIGITS) {
                digits.copy_from_slice(&hash.as_bytes()[..HASH_DIGITS]);
            }
            ids.push((old, new));
        }

        let symbols = borrowed.iter().flat_map(|it| &it.host().strong_exports);
        Ok(Self {
            suffix: format!(".{token:.HASH_DIGITS$}"),
            ids,
            symbols: symbols.collect(),
        })
    }

    /// Returns the private copy of a borrowed object.
    pub fn copy_of(&self, unit: &Unit) -> Result<Member> {
        Ok(Member::new(copy_name(unit), self.applied_to(unit)?))
    }

    /// Returns `unit` with the new names in place of the old.
    pub fn applied_to(&self, unit: &Unit) -> Result<Region> {
        let mut edit = Edit::default();
        for old in unit.host().exports.iter().chain(&unit.host().imports) {
            let mut new = self.with_new_ids(old.to_vec());
            if new == old.as_bytes() && self.symbols.contains(old) {
                new.extend(self.suffix.bytes());
            }
            if new != old.as_bytes() {
                edit.rename_symbols.insert(old.clone(), new.into());
            }
        }

        let object = object(unit)?;
        for section in object.sections_named(ID_SECTION) {
            let data = self.with_new_ids(object.section_data(section).read_all()?);
            let replacement = Replacement {
                data: data.into(),
                moves: None,
            };
            edit.replace.insert(section, replacement);
        }
        edit.apply(&object)
    }

    fn with_new_ids(&self, mut text: Vec<u8>) -> Vec<u8> {
        for (old, new) in &self.ids {
            let starts: Vec<usize> = memmem::find_iter(&text, old).collect();
            for start in starts {
                text[start..start + new.len()].copy_from_slice(new);
            }
        }
        text
    }
}

/// Returns the name that a copy of `unit` has in another library.
pub(super) fn copy_name(unit: &Unit) -> Name {
    let own = name_of(unit);
    [links::COPY_PREFIX.as_bytes(), base_name(&own)]
        .concat()
        .into()
}
