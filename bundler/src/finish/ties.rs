//! Gives an object of finished code its ties.
//!
//! Their names say all, so an object that is written anew gets the same ties from the same names.

use fatbundle_format::host::Object;
use fatbundle_format::host::edit::{Edit, NewSection, NewSymbol, Role};
use fatbundle_format::{Name, Region, Result};
use fatbundle_unbundler::runtime::ties::names;

/// The section in which an object defines its ties. COFF's short names have eight bytes.
const SECTION: &str = ".fbties";

/// Returns `object` with `ties`. It needs the members' marks, and defines all others.
pub fn attach(object: Region, ties: &[Name]) -> Result<Region> {
    let mut object = Object::parse_host(&object)?;
    let mut ties: Vec<&Name> = ties.iter().collect();
    ties.sort();

    if let Some(link) = shared_link(&object, &ties) {
        let common: Vec<&Name> = ties.extract_if(.., |tie| is_in_all_copies(tie)).collect();
        let mut definitions = Edit::default();
        define(&object, &common, &mut definitions);
        object = Object::parse_host(&definitions.apply(&object)?)?;

        let grouping = Edit {
            group: Some(link.clone()),
            ..Edit::default()
        };
        object = Object::parse_host(&grouping.apply(&object)?)?;
    }

    let mut edit = Edit::default();
    let marks = ties.extract_if(.., |tie| is_defined_by_member(tie));
    edit.symbols.extend(marks.map(undefined));
    let mut plain = Vec::new();
    for tie in ties {
        edit.watch_sections.extend(names::watch_section(tie));
        match names::start_check_of(tie) {
            Some(check) => edit.start_checks.push(check),
            None => plain.push(tie),
        }
    }
    define(&object, &plain, &mut edit);
    edit.apply(&object)
}

/// Returns whether the copies of a finished object form a COMDAT group.
///
/// Each such copy serves its own library, and a linker keeps the code of one. Any other copy serves
/// all libraries, so that a linker takes only the first.
pub fn has_group(object: &Object) -> bool {
    object.is_elf()
}

/// Returns the name of the group that the object needs, as other libraries have copies of it.
fn shared_link<'a>(object: &Object, ties: &[&'a Name]) -> Option<&'a Name> {
    if !has_group(object) || !ties.iter().any(|tie| names::is_partner_source(tie)) {
        return None;
    }
    let mut ties = ties.iter().copied();
    ties.find(|tie| names::model_of_link(tie).is_some())
}

fn is_defined_by_member(tie: &Name) -> bool {
    names::model_of_mark(tie).is_some() || names::is_lenders_mark(tie)
}

fn is_in_all_copies(tie: &Name) -> bool {
    names::model_of_link(tie).is_some() || names::guarded(tie).is_some()
}

/// Makes `edit` define `symbols` in a new section of `object`.
pub fn define(object: &Object, symbols: &[&Name], edit: &mut Edit) {
    if symbols.is_empty() {
        return;
    }
    let section = object.sections.len() + edit.add.len();
    edit.add.push(NewSection {
        name: SECTION.into(),
        role: Role::Constant,
        data: vec![0].into(),
    });
    for &name in symbols {
        edit.symbols.push(NewSymbol {
            name: name.clone(),
            section: Some(section),
            size: 0,
        });
    }
}

/// Returns a symbol that another object must define.
pub fn undefined(name: &Name) -> NewSymbol {
    NewSymbol {
        name: name.clone(),
        section: None,
        size: 0,
    }
}
