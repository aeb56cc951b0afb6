//! Which symbols of a member belong in an archive's index.

use object::{LittleEndian as LE, pe};

use crate::bytes::HEAD_SIZE;
use crate::bytes::strings::until_nul;
use crate::host::{Object, coff};
use crate::image::bitcode;
use crate::{Name, Region, Result, limits};

/// In a row of GCC's table of LTO symbols, a kind and 13 more bytes follow the names.
const LTO_FIELDS_SIZE: usize = 14;
const GCCPK_UNDEF: u8 = 2;
const GCCPK_WEAKUNDEF: u8 = 3;

/// Tells whether `head` is the start of a little-endian Mach-O file.
pub fn is_mach_o(head: &[u8]) -> bool {
    matches!(head, [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..])
}

/// Returns the symbols that a member offers to a linker, or `None` where it is no object.
pub fn indexed_symbols(data: &Region) -> Result<Option<Vec<Name>>> {
    let head = data.head(HEAD_SIZE)?;
    if bitcode::is_bitcode(&head) {
        return Ok(Some(bitcode::linker_symbols(data)?));
    }
    if let Some(header) = coff::anonymous_header(&head)
        && header.version.get(LE) == 0
    {
        return Ok(Some(import_symbols(data, &header)?));
    }
    if is_mach_o(&head) {
        return Err(data.unsupported(0, "the symbols of a Mach-O object cannot be indexed"));
    }
    match Object::parse_with_head(data, &head)? {
        Some(object) => Ok(Some(object_symbols(&object)?)),
        None => Ok(None),
    }
}

fn object_symbols(object: &Object) -> Result<Vec<Name>> {
    let lto_tables: Vec<usize> = object.sections_starting_with(b".gnu.lto_.symtab").collect();
    if lto_tables.is_empty() {
        let symbols = object.symbols()?.into_iter();
        let exported = symbols.filter(|symbol| symbol.is_exported());
        return Ok(exported.map(|symbol| symbol.name).collect());
    }

    let mut names = Vec::new();
    for table in lto_tables {
        names.extend(gcc_lto_symbols(&object.section_data(table).read_all()?)?);
    }
    Ok(names)
}

/// A member of an import library defines a pointer, and for code a thunk too.
///
/// ARM64EC marks the names of its functions, and has a pointer and a thunk for callers of either kind.
fn import_symbols(data: &Region, header: &pe::ImportObjectHeader) -> Result<Vec<Name>> {
    let stored = data.c_string(size_of_val(header) as u64, "an import's name")?;
    let is_ec = header.machine.get(LE) == pe::IMAGE_FILE_MACHINE_ARM64EC;
    let plain = if is_ec {
        without_ec_mark(&stored)
    } else {
        stored.clone()
    };

    let mut names = vec![Name::from([b"__imp_", plain.as_slice()].concat())];
    if header.import_type() == pe::IMPORT_OBJECT_DATA {
        return Ok(names);
    }
    names.push(plain.as_slice().into());
    if is_ec {
        names.push([b"__imp_aux_", plain.as_slice()].concat().into());
        names.push(stored.into());
    }
    Ok(names)
}

/// The mark is a `#` in front of a C name, and `$$h` inside a C++ name.
fn without_ec_mark(name: &[u8]) -> Vec<u8> {
    const CPP_MARK: &[u8] = b"$$h";
    if let Some(plain) = name.strip_prefix(b"#") {
        return plain.to_vec();
    }
    if name.starts_with(b"?")
        && let Some(mark) = memchr::memmem::find(name, CPP_MARK)
    {
        return [&name[..mark], &name[mark + CPP_MARK.len()..]].concat();
    }
    name.to_vec()
}

/// Returns the defined symbols in GCC's table. Each row is a name, a group's name, and fields of a fixed size.
fn gcc_lto_symbols(mut table: &[u8]) -> Result<Vec<Name>> {
    let mut names = Vec::new();
    loop {
        let name = until_nul(table);
        let group = until_nul(table.get(name.len() + 1..).unwrap_or_default());
        let fields_start = name.len() + 1 + group.len() + 1;
        let Some(rest) = table.get(fields_start + LTO_FIELDS_SIZE..) else {
            return Ok(names);
        };

        limits::check_name("a symbol's name", name.len() as u64)?;
        let kind = table[fields_start];
        if kind != GCCPK_UNDEF && kind != GCCPK_WEAKUNDEF {
            names.push(name.into());
        }
        table = rest;
    }
}
