//! What changes in a member once its device code is finished.

use std::collections::BTreeSet;

use fatbundle_format::container::{Format, withheld};
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::{Edit, NewSection, Role};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Name, Region, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::sycl::symbol_table;
use fatbundle_unbundler::runtime::ties::names;

use super::llvm;
use crate::edit::object::set_symbol_rows;
use crate::finish::ties;
use crate::repair::units::object;

/// The changes to one member.
#[derive(Default)]
pub(super) struct MemberEdit {
    /// The marks that it is to define.
    pub marks: BTreeSet<Name>,
    /// The marks by which other libraries are to know it.
    pub lenders_marks: BTreeSet<Name>,
    /// The mark that names its COMDAT group, if it is to become one. A link can then take in both it
    /// and a copy of it.
    pub group: Option<Name>,
    /// The anchors that it is to need.
    pub anchors: BTreeSet<Name>,
    /// The token of the link whose name its offload entries are to get.
    pub link_token: Option<String>,
    /// Whether its unlinked code is to be withheld from the vendor's driver, if that is to be set.
    pub is_withheld: Option<bool>,
    /// Its symbols that no other object of a link may define.
    pub reserved: Vec<Name>,
    /// Its weak functions that no other object of a link may replace.
    pub settled: BTreeSet<Name>,
}

impl MemberEdit {
    /// Returns `unit` with the changes.
    pub fn apply(&self, unit: &Unit) -> Result<Region> {
        let mut data = self.apply_to_own_symbols(unit)?;
        if self.group.is_some() {
            let grouping = Edit {
                group: self.group.clone(),
                ..Edit::default()
            };
            data = grouping.apply(&Object::parse_host(&data)?)?;
        }

        // These lie outside the group, as they must count where a link keeps the copy's.
        let mut new_marks: Vec<&Name> = self.lenders_marks.iter().collect();
        new_marks.retain(|mark| !unit.host().exports.contains(mark));
        if new_marks.is_empty() {
            return Ok(data);
        }
        let object = Object::parse_host(&data)?;
        let mut edit = Edit::default();
        ties::define(&object, &new_marks, &mut edit);
        edit.apply(&object)
    }

    fn apply_to_own_symbols(&self, unit: &Unit) -> Result<Region> {
        let object = object(unit)?;
        let host = unit.host();
        let mut edit = Edit::default();

        let mut new_marks: Vec<&Name> = self.marks.iter().collect();
        new_marks.retain(|mark| !host.exports.contains(mark));
        ties::define(&object, &new_marks, &mut edit);
        for anchor in self.anchors.iter().filter(|it| !host.imports.contains(it)) {
            edit.symbols.push(ties::undefined(anchor));
        }
        if let Some(token) = &self.link_token {
            llvm::rename_for_link(&object, token, &mut edit)?;
        }
        if let Some(is_withheld) = self.is_withheld {
            set_withheld(unit, &object, is_withheld, &mut edit)?;
        }
        if object.is_elf() {
            edit.make_strong = self.settled.clone();
        }
        // Only ELF can forbid the old name. Without that, the host would get two variables.
        if object.is_elf() && Platform::exactly(&object).is_some() {
            for symbol in &self.reserved {
                let new_name = names::reserved(symbol);
                edit.rename_symbols.insert(symbol.clone(), new_name);
                edit.forbidden_symbols.push(symbol.clone());
            }
        }
        edit.apply(&object)
    }
}

/// Makes `edit` move the unlinked code of `unit` out of the vendor's sight, or back into it.
fn set_withheld(unit: &Unit, object: &Object, is_withheld: bool, edit: &mut Edit) -> Result<()> {
    let mut has_moved = false;
    for container in unit.containers.iter().filter(|it| !it.loaded) {
        let Some((index, _)) = container.origin else {
            continue;
        };
        let old_name = &object.sections[index].name;
        let new_name = if is_withheld {
            withheld::withheld_name(old_name)
        } else {
            withheld::usual_name(old_name)
        };
        let Some(name) = new_name else {
            continue;
        };
        // Several containers may lie in one section.
        if !edit.remove.insert(index) {
            continue;
        }

        let mut role = Role::Excluded;
        if container.format == Format::OFFLOAD_BINARY && !is_withheld {
            role = Role::Offloading;
        }
        let data = object.section_data(index);
        edit.add.push(NewSection { name, role, data });
        has_moved = true;
    }
    if !has_moved {
        return Ok(());
    }

    let mut rows = Vec::new();
    for entry in unit.entries_in(Format::BUNDLE_SECTION) {
        if !is_withheld && symbol_table::needs_rows(entry.image()) {
            rows.extend(symbol_table::rows_of(entry.image())?);
        }
    }
    set_symbol_rows(object, &rows, edit);
    Ok(())
}
