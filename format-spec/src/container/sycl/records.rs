//! Reads the record of one registered image, and the tables that it points at.

use super::layout::{COMPRESSED, KIND, UPSTREAM_KIND, WIDE_ENTRY_VERSION, WORD, has_manifest};
use crate::container::attributes::{KernelEntry, Property, PropertySet, Record};
use crate::container::{Attributes, Image};
use crate::gpu::{Model, Target};
use crate::host::memory::Memory;
use crate::{Region, Result, stream};

const ENTRY_SIZE: u64 = 4 * WORD;
const WIDE_ENTRY_SIZE: u64 = 7 * WORD;
const PROPERTY_SET_SIZE: u64 = 3 * WORD;
const PROPERTY_SIZE: u64 = 4 * WORD;
/// The type of a property whose value stands in place of its size.
const INTEGER: u32 = 1;
/// No runtime has a format with a higher number than this.
const HIGHEST_FORMAT: u8 = 7;

/// What the first word of a record says.
pub(super) struct RecordHead {
    /// The version of the record's layout.
    pub version: u16,
    /// Whether it has the offload kind of upstream's clang.
    pub is_upstream: bool,
    format: u8,
}

impl RecordHead {
    /// Returns `None` for an unknown version or kind.
    fn of(word: u64) -> Option<Self> {
        let [
            version @ 1..=3,
            0,
            kind @ (KIND | UPSTREAM_KIND),
            format,
            ..,
        ] = word.to_le_bytes()
        else {
            return None;
        };
        Some(Self {
            version: version.into(),
            is_upstream: kind == UPSTREAM_KIND,
            format,
        })
    }

    /// Tells whether `word` is just what a compiler writes, with a known format and zeros as its padding.
    pub fn is_plausible(word: u64) -> bool {
        word >> 32 == 0 && Self::of(word).is_some_and(|head| head.format <= HIGHEST_FORMAT)
    }
}

/// An image, as its record describes it.
pub(super) struct Registered {
    /// The image, with the record as its attributes.
    pub image: Image,
    /// Where the image lies.
    pub address: u64,
    /// The first word of the record.
    pub head: RecordHead,
}

/// Reads the record at `address`.
pub(super) fn read_record(memory: &Memory, address: u64) -> Result<Registered> {
    const WHAT: &str = "an image record";
    let [head, target, compile_options, link_options] = memory.words(address, WHAT)?;
    let Some(head) = RecordHead::of(head) else {
        return Err(memory.damaged(address, "an image record has an unknown version or kind"));
    };
    let mut rest = address.wrapping_add(4 * WORD);
    let mut manifest = Vec::new();
    if has_manifest(head.version) {
        let [begin, end] = memory.words(rest, WHAT)?;
        manifest = memory.bytes(begin, end.wrapping_sub(begin), "the manifest")?;
        rest = rest.wrapping_add(2 * WORD);
    }
    let [begin, end, entries, entries_end, sets, sets_end] = memory.words(rest, WHAT)?;

    let wide_entries = has_wide_entries(memory, entries, entries_end)?;
    let record = Record {
        version: head.version,
        format: head.format,
        compile_options: memory.string(compile_options, "the compile options")?,
        link_options: memory.string(link_options, "the link options")?,
        manifest,
        wide_entries,
        entries: read_entries(memory, entries, entries_end, wide_entries)?,
        property_sets: read_property_sets(memory, sets, sets_end)?,
    };

    let stored = if begin == end {
        Region::default()
    } else {
        memory.region(begin, end.wrapping_sub(begin), "the image")?
    };
    let target = Target::of(Model::Sycl, &memory.string(target, "the target's name")?);
    let mut image = Image::new(target.id, stored.clone());
    if head.format == COMPRESSED {
        image.data = stream::zstd_frame(stored.clone())?;
        image.stored = Some(stored);
    }
    Ok(Registered {
        image: image.with(Attributes::Sycl(record.into())),
        address: begin,
        head,
    })
}

/// LLVM's entry has its version and kind where Intel's has a name, and a name where Intel's has flags.
fn has_wide_entries(memory: &Memory, begin: u64, end: u64) -> Result<bool> {
    if begin == end || !end.wrapping_sub(begin).is_multiple_of(WIDE_ENTRY_SIZE) {
        return Ok(false);
    }
    let [_reserved, head, _address, name] = memory.words(begin, "an entry")?;
    let version = head as u16;
    let kind = (head >> 16) as u16;
    let has_name = name != 0 && memory.section_at(name).is_some();
    Ok(version == WIDE_ENTRY_VERSION && kind <= u8::MAX.into() && has_name)
}

fn read_entries(memory: &Memory, begin: u64, end: u64, is_wide: bool) -> Result<Vec<KernelEntry>> {
    let row_size = if is_wide { WIDE_ENTRY_SIZE } else { ENTRY_SIZE };
    let mut entries = Vec::new();
    for row in memory.rows(begin, end, row_size, "the table of entries")? {
        let entry = if is_wide {
            read_wide_entry(memory, row)?
        } else {
            read_entry(memory, row)?
        };
        entries.push(entry);
    }
    Ok(entries)
}

fn read_entry(memory: &Memory, row: u64) -> Result<KernelEntry> {
    let [_address, name, size, flags] = memory.words(row, "an entry")?;
    Ok(KernelEntry {
        name: memory.string(name, "an entry's name")?,
        size,
        flags: flags as u32,
    })
}

fn read_wide_entry(memory: &Memory, row: u64) -> Result<KernelEntry> {
    let [_reserved, head, _address, name, size] = memory.words(row, "an entry")?;
    Ok(KernelEntry {
        name: memory.string(name, "an entry's name")?,
        size,
        flags: (head >> 32) as u32,
    })
}

fn read_property_sets(memory: &Memory, begin: u64, end: u64) -> Result<Vec<PropertySet>> {
    let mut sets = Vec::new();
    for row in memory.rows(begin, end, PROPERTY_SET_SIZE, "the table of property sets")? {
        let [name, begin, end] = memory.words(row, "a property set")?;
        let mut properties = Vec::new();
        for row in memory.rows(begin, end, PROPERTY_SIZE, "a table of properties")? {
            properties.push(read_property(memory, row)?);
        }
        sets.push(PropertySet {
            name: memory.string(name, "a property set's name")?,
            properties,
        });
    }
    Ok(sets)
}

fn read_property(memory: &Memory, row: u64) -> Result<Property> {
    let [name, value, kind, size] = memory.words(row, "a property")?;
    let mut property = Property {
        name: memory.string(name, "a property's name")?,
        kind: kind as u32,
        ..Property::default()
    };
    if property.kind == INTEGER || value == 0 {
        property.integer = size;
    } else {
        property.bytes = memory.bytes(value, size, "a property's value")?;
    }
    Ok(property)
}
