//! Which symbols of a member belong in an archive's index.

use object::{LittleEndian as LE, pe};

use crate::fields::until_nul;
use crate::host::{Object, coff};
use crate::image::bitcode;
use crate::{Name, Region, Result};

pub fn is_mach_o(head: &[u8]) -> bool {
    matches!(head, [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..])
}

/// `None` where the member is no object.
pub fn indexed_symbols(data: &Region) -> Result<Option<Vec<Name>>> {
    let head = data.head(64)?;
    if bitcode::is_bitcode(&head) {
        return bitcode::linker_symbols(data).map(Some);
    }
    if let Some(stub) = coff::anonymous_header(&head).filter(|header| header.version.get(LE) == 0) {
        return import_stub(data, &stub).map(Some);
    }
    if is_mach_o(&head) {
        return Err(data.unsupported(0, "the symbols of a Mach-O object cannot be indexed"));
    }
    let Some(object) = Object::parse_with_head(data, &head)? else {
        return Ok(None);
    };
    let lto_tables: Vec<usize> = object
        .sections_where(|name| name.starts_with(b".gnu.lto_.symtab"))
        .collect();
    if !lto_tables.is_empty() {
        let tables = lto_tables
            .into_iter()
            .map(|table| gcc_lto_symbols(&object.section_data(table).read_all()?));
        return Ok(Some(tables.collect::<Result<Vec<_>>>()?.concat()));
    }
    Ok(Some(
        object
            .symbols()?
            .into_iter()
            .filter(|symbol| symbol.is_exported())
            .map(|symbol| symbol.name)
            .collect(),
    ))
}

/// A member of an import library defines a pointer, and for code a thunk too.
fn import_stub(data: &Region, header: &pe::ImportObjectHeader) -> Result<Vec<Name>> {
    let name = data.c_string(size_of_val(header) as u64, "an import's name")?;
    let is_ec = header.machine.get(LE) == pe::IMAGE_FILE_MACHINE_ARM64EC;
    // ARM64EC marks the names of its functions, and has a pointer and a thunk for callers of either kind.
    let plain = match (&name[..], memchr::memmem::find(&name, b"$$h")) {
        ([b'#', rest @ ..], _) if is_ec => rest.to_vec(),
        ([b'?', ..], Some(mark)) if is_ec => [&name[..mark], &name[mark + 3..]].concat(),
        _ => name.clone(),
    };
    let all = [
        [b"__imp_", &plain[..]].concat(),
        plain.clone(),
        [b"__imp_aux_", &plain[..]].concat(),
        name,
    ];
    let count = match (header.import_type() == pe::IMPORT_OBJECT_DATA, is_ec) {
        (true, _) => 1,
        (false, false) => 2,
        (false, true) => 4,
    };
    Ok(all.into_iter().take(count).map(Name::from).collect())
}

/// Each row is a name, a group's name, a kind, and 13 more bytes.
fn gcc_lto_symbols(mut table: &[u8]) -> Result<Vec<Name>> {
    const UNDEFINED_KINDS: [u8; 2] = [2, 3];
    let mut names = Vec::new();
    loop {
        let name = until_nul(table);
        let group = until_nul(table.get(name.len() + 1..).unwrap_or_default());
        let Some((fields, rest)) = table
            .get(name.len() + group.len() + 2..)
            .and_then(|rest| rest.split_at_checked(14))
        else {
            return Ok(names);
        };
        crate::limits::check_name("a symbol's name", name.len() as u64)?;
        names.extend((!UNDEFINED_KINDS.contains(&fields[0])).then(|| name.into()));
        table = rest;
    }
}
