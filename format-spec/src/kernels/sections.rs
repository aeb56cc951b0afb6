//! What the bytes of an image are for.

use std::collections::{BTreeMap, HashSet};

use crate::host::{self, Object};
use crate::{Name, Result};

pub struct Section {
    pub name: Name,
    pub size: u64,
    pub is_debug: bool,
}

impl Section {
    pub(super) fn new(name: impl Into<Name>, size: u64) -> Self {
        let name = name.into();
        let is_debug = [".debug", ".zdebug", ".nv_debug", " debug"]
            .iter()
            .any(|part| name.contains(part));
        Self {
            name,
            size,
            is_debug,
        }
    }
}

/// The sections that each function has to itself are summed as `.text.*` and the like.
pub(super) fn of_elf(object: &Object) -> Result<Vec<Section>> {
    let symbols = object.symbols().unwrap_or_default();
    let functions: HashSet<&[u8]> = symbols
        .iter()
        .filter(|symbol| symbol.function)
        .map(|symbol| &*symbol.name)
        .collect();
    let mut placed: Vec<&host::Section> = object
        .sections
        .iter()
        .filter(|section| section.size > 0)
        .collect();
    placed.sort_by_key(|section| section.offset);
    let (mut sizes, mut done) = (BTreeMap::<(&[u8], &[u8]), u64>::new(), 0);
    for section in placed {
        let name = &*section.name;
        let own = memchr::memmem::find(name, b"._Z").or_else(|| {
            memchr::memrchr(b'.', name)
                .filter(|&dot| dot > 0 && functions.contains(&name[dot + 1..]))
        });
        let end = done.max(section.offset + section.size);
        let group = own.map_or((name, &b""[..]), |dot| (&name[..dot], &b".*"[..]));
        *sizes.entry(group).or_default() += end - done.max(section.offset);
        done = end;
    }
    let tables = object.elf().map_or(0, |header| {
        header.encoder.file_header_size()
            + header.sections.len() as u64 * header.encoder.section_header_size()
            + header.segments.len() as u64 * header.encoder.program_header_size()
    });
    let headers = Section::new(
        "ELF headers",
        tables.min(object.data.len() - sizes.values().sum::<u64>()),
    );
    Ok(sizes
        .into_iter()
        .map(|((name, end), size)| Section::new([name, end].concat(), size))
        .chain([headers])
        .collect())
}
