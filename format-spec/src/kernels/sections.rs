//! What the bytes of an image are for.

use std::collections::{BTreeMap, HashSet};

use crate::Name;
use crate::host::{self, Object};

/// The name of a section of debug data has one of these in it.
const DEBUG_MARKS: [&str; 4] = [".debug", ".zdebug", ".nv_debug", " debug"];

/// The bytes of an image that serve one purpose.
pub struct Section {
    /// The name of an ELF section or of a group of them, or else a description.
    pub name: Name,
    /// The number of bytes.
    pub size: u64,
    /// Whether only debuggers and profilers need them.
    pub is_debug: bool,
}

impl Section {
    /// Returns a section whose name tells whether it holds debug data.
    pub(super) fn new(name: impl Into<Name>, size: u64) -> Self {
        let name = name.into();
        let is_debug = DEBUG_MARKS.iter().any(|mark| name.contains(mark));
        Self {
            name,
            size,
            is_debug,
        }
    }
}

/// The sections that are summed under one name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group<'a> {
    /// Their name, without that of their function.
    stem: &'a [u8],
    is_per_function: bool,
}

impl<'a> Group<'a> {
    fn of(name: &'a [u8], functions: &HashSet<&[u8]>) -> Self {
        let suffix = function_suffix(name, functions);
        Self {
            stem: &name[..suffix.unwrap_or(name.len())],
            is_per_function: suffix.is_some(),
        }
    }

    fn name(&self) -> Name {
        if self.is_per_function {
            [self.stem, b".*"].concat().into()
        } else {
            self.stem.into()
        }
    }
}

/// Returns the position of the dot from which on a section's name is that of a function.
fn function_suffix(name: &[u8], functions: &HashSet<&[u8]>) -> Option<usize> {
    if let Some(mangled) = memchr::memmem::find(name, b"._Z") {
        return Some(mangled);
    }
    let dot = memchr::memrchr(b'.', name)?;
    (dot > 0 && functions.contains(&name[dot + 1..])).then_some(dot)
}

/// Returns the sections of an ELF file. Those that each function has to itself are summed as `.text.*` and the like.
pub(super) fn of_elf(object: &Object) -> Vec<Section> {
    let symbols = object.symbols().unwrap_or_default();
    let functions: HashSet<&[u8]> = symbols
        .iter()
        .filter(|symbol| symbol.function)
        .map(|symbol| symbol.name.as_bytes())
        .collect();
    let mut in_file_order: Vec<&host::Section> = object
        .sections
        .iter()
        .filter(|section| section.size > 0)
        .collect();
    in_file_order.sort_by_key(|section| section.offset);

    // Bytes that several sections share count for the first.
    let mut sizes: BTreeMap<Group, u64> = BTreeMap::new();
    let mut counted_up_to = 0;
    for section in in_file_order {
        let start = counted_up_to.max(section.offset);
        counted_up_to = counted_up_to.max(section.offset + section.size);
        *sizes
            .entry(Group::of(&section.name, &functions))
            .or_default() += counted_up_to - start;
    }

    let uncounted = object.data.len() - sizes.values().sum::<u64>();
    let mut sections: Vec<Section> = sizes
        .iter()
        .map(|(group, &size)| Section::new(group.name(), size))
        .collect();
    sections.push(Section::new(
        "ELF headers",
        headers_size(object).min(uncounted),
    ));
    sections
}

fn headers_size(object: &Object) -> u64 {
    let Some(header) = object.elf() else {
        return 0;
    };
    header.encoder.file_header_size() + header.section_table_size() + header.segment_table_size()
}
