//! Applies an [`Edit`] to a COFF object, which becomes a bigobj when its sections outgrow 16 bits.

mod sections;
mod symbols;
mod write;

use object::pe::{self, ImageSymbol, ImageSymbolEx};

use self::sections::SectionParts;
use self::symbols::{SymbolWriter, record_size};
use super::changes::Edit;
use crate::host::Object;
use crate::host::coff::Header;
use crate::{Region, Result};

/// Returns the edited object.
pub(super) fn apply(object: &Object, header: &Header, edit: Edit) -> Result<Region> {
    // The string table starts with its own size, which is filled in at the end.
    let mut strings = if header.strings.is_empty() {
        vec![0; 4]
    } else {
        header.strings.read_all()?
    };

    let mut sections = sections::kept(object, header, &edit)?;
    sections::refuse_dangling_references(object, &edit, &sections)?;
    for new in &edit.add {
        sections.push(SectionParts::added(new, &mut strings));
    }
    let symbol_count = header.symbols.len() as usize / record_size(header.big);
    let undefined = edit.undefined_symbol_indexes(symbol_count);
    if let Some(anchor) = SectionParts::referring_to(&undefined, header.machine) {
        sections.push(anchor);
    }

    let is_big = header.big || sections.len() > pe::IMAGE_SYM_SECTION_MAX.into();
    let writer = SymbolWriter::new(object, header, &edit, is_big, &mut strings)?;
    let symbols = if header.big {
        writer.write::<ImageSymbolEx>()?
    } else {
        writer.write::<ImageSymbol>()?
    };
    write::lay_out(header, is_big, sections, &symbols, &strings)
}
