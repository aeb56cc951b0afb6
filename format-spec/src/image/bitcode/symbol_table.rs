//! The table of symbols that LLVM stores beside a module, for linkers and archivers.

use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable};

use super::blocks::{Blocks, Names};
use super::module::inspect;
use crate::{Name, Region, Result};

const SYMTAB_BLOCK_ID: u64 = 25;

const FB_UNDEFINED: u32 = 1 << 3;
const FB_GLOBAL: u32 = 1 << 10;
/// The flag of a symbol that is internal to LLVM.
const FB_FORMAT_SPECIFIC: u32 = 1 << 11;

#[derive(FromBytes)]
#[repr(C)]
struct Header {
    _version_producer_modules_and_groups: [U32; 7],
    rows_offset: U32,
    row_count: U32,
}

#[derive(FromBytes, Immutable)]
#[repr(C)]
struct Row {
    name_offset: U32,
    name_len: U32,
    _ir_name_and_group: [U32; 3],
    flags: U32,
}

/// Returns the defined symbols as a linker sees them.
///
/// LLVM's own table has mangled names and those of inline assembly. Without it, the module's names are used.
pub fn linker_symbols(data: &Region) -> Result<Vec<Name>> {
    let blocks = Blocks::read(data)?;
    let table = blocks.blob(SYMTAB_BLOCK_ID)?;
    let Some(rows) = rows_in(&table) else {
        return Ok(inspect(data)?.exports);
    };

    let names = Names::read(data, &blocks)?;
    let mut symbols = Vec::new();
    for row in rows {
        if row.flags.get() & (FB_UNDEFINED | FB_GLOBAL | FB_FORMAT_SPECIFIC) == FB_GLOBAL {
            symbols.push(names.get(row.name_offset.into(), row.name_len.into())?);
        }
    }
    Ok(symbols)
}

fn rows_in(table: &[u8]) -> Option<&[Row]> {
    let (header, _) = Header::read_from_prefix(table).ok()?;
    let rest = table.get(header.rows_offset.get() as usize..)?;
    let (rows, _) =
        <[Row]>::ref_from_prefix_with_elems(rest, header.row_count.get() as usize).ok()?;
    Some(rows)
}
