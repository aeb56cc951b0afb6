//! Applies an [`Edit`] to a relocatable ELF file. Untouched sections are copied as ranges.

mod editor;
mod group;
mod link_checks;
mod relocations;
mod sections;
mod start_checks;
mod start_code;
mod symbols;
mod write;

use self::editor::Editor;
use super::changes::Edit;
use crate::host::Object;
use crate::host::elf::Header;
use crate::{Region, Result};

/// Returns the edited object.
pub(super) fn apply(object: &Object, header: &Header, edit: Edit) -> Result<Region> {
    if header.section_names == 0 || !header.segments.is_empty() {
        let cause = "an object with segments or without section names cannot be edited";
        return Err(object.data.unsupported(0, cause));
    }

    let mut editor = Editor::new(object, header, edit);
    editor.update_sections()?;
    editor.add_group()?;
    editor.update_symbols()?;
    editor.renumber_references()?;
    editor.write()
}
