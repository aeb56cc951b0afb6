//! Decodes an offload binary.

use std::mem::offset_of;

use super::layout::{ENTRY_SIZE, EntryRow, HEADER_SIZE, Header, OIF_METADATA, Version};
use crate::container::attributes::{MetadataEntry, OffloadEntry};
use crate::container::image::refuse_overlaps;
use crate::container::{Attributes, Container, Format, Image};
use crate::fields::Fields;
use crate::limits::{self, Budget};
use crate::{Name, Region, Result};

/// What a key and its value cost in memory besides their bytes.
const PAIR_COST: u64 = 256;

/// Decodes the offload binary that `data` starts with.
pub(super) fn decode(data: &Region) -> Result<Container> {
    let header: Header = data.record(0, "the offload binary's header")?;
    let Some(version) = Version::of(header.version.get()) else {
        let cause = format!(
            "offload binaries of version {} are not known",
            header.version
        );
        return Err(data.unsupported(offset_of!(Header, version) as u64, cause));
    };
    let count = match version {
        Version::One => 1,
        Version::Two => header.entry_count.get(),
    };

    let data = data.slice(0, header.size.get(), "the offload binary")?;
    let head = data.slice(0, HEADER_SIZE, "the offload binary's header")?;
    let table_start = header.entries.get();
    let table_size = count.saturating_mul(ENTRY_SIZE);
    data.slice(table_start, table_size, "the table of entries")?;
    limits::check("the number of entries", count, limits::ENTRIES)
        .map_err(|error| data.locate(offset_of!(Header, entry_count) as u64, error))?;

    let mut reader = Reader {
        data: &data,
        version,
        budget: Budget::for_size(data.len()),
        images: Vec::new(),
        metadata_entries: Vec::new(),
        images_before_metadata: 0,
    };
    for index in 0..count {
        reader.read_entry(table_start + index * ENTRY_SIZE)?;
    }
    refuse_overlaps(reader.images.iter().map(|image| &image.data).chain([&head]))?;

    let mut container = Container::new(Format::OFFLOAD_BINARY, reader.images);
    if version != Version::One {
        container.options.offload_version = Some(version as u32);
    }
    // Its metadata must outlast its last image.
    container.format.may_be_empty = !reader.metadata_entries.is_empty();
    container.options.metadata_entries = reader.metadata_entries;
    Ok(container.stored_in(data))
}

/// Collects the entries of one binary.
struct Reader<'a> {
    data: &'a Region,
    version: Version,
    budget: Budget,
    images: Vec<Image>,
    metadata_entries: Vec<MetadataEntry>,
    /// How many images precede the last of the metadata entries.
    images_before_metadata: usize,
}

impl Reader<'_> {
    fn read_entry(&mut self, offset: u64) -> Result<()> {
        let row: EntryRow = self.data.record(offset, "an entry")?;
        let entry = OffloadEntry {
            image_kind: row.image_kind.get(),
            offload_kind: row.offload_kind.get(),
            flags: row.flags.get(),
            strings: self.read_strings(&row, offset)?,
        };
        if self.version == Version::Two && entry.flags & OIF_METADATA != 0 {
            return self.add_metadata(entry, &row, offset);
        }

        let target = entry.target();
        self.data
            .check_name(offset, target.len() as u64, "a target id")?;
        let image = Image::new(target, self.image_of(&row)?);
        self.images.push(image.with(Attributes::Offload(entry)));
        Ok(())
    }

    fn image_of(&self, row: &EntryRow) -> Result<Region> {
        self.data
            .slice(row.image.get(), row.image_size.get(), "the image")
    }

    fn add_metadata(&mut self, entry: OffloadEntry, row: &EntryRow, offset: u64) -> Result<()> {
        let mut bytes = Vec::new();
        if row.image_size != 0 {
            let stored = self.image_of(row)?;
            self.spend(stored.len(), offset)?;
            bytes = stored.read_all()?;
        }

        let follows = self.images[self.images_before_metadata..]
            .iter()
            .map(|image| image.target.id.clone())
            .collect();
        self.images_before_metadata = self.images.len();
        self.metadata_entries.push(MetadataEntry {
            follows,
            entry,
            bytes,
        });
        Ok(())
    }

    /// Reads the keys and values of the entry whose row lies at `offset`.
    fn read_strings(&self, row: &EntryRow, offset: u64) -> Result<Vec<(Name, Name)>> {
        let row_size = self.version.string_row_size();
        let table_size = row.string_count.get().saturating_mul(row_size);
        let table = self
            .data
            .read(row.strings.get(), table_size, "an entry's table of strings")?;

        let mut strings = Vec::new();
        for string_row in table.chunks_exact(row_size as usize) {
            let key = self.data.c_string(string_row.u64_at(0), "a key")?;
            let value = self.read_value(string_row)?;
            self.spend((key.len() + value.len()) as u64 + PAIR_COST, offset)?;
            strings.push((key.into(), value.into()));
        }
        Ok(strings)
    }

    fn read_value(&self, string_row: &[u8]) -> Result<Vec<u8>> {
        let start = string_row.u64_at(8);
        match self.version {
            Version::One => self.data.c_string(start, "a value"),
            Version::Two => {
                let value = self.data.slice(start, string_row.u64_at(16), "a value")?;
                value.check_name(0, value.len(), "a value")?;
                value.read_all()
            }
        }
    }

    fn spend(&self, bytes: u64, offset: u64) -> Result<()> {
        self.budget
            .spend(bytes)
            .map_err(|error| self.data.locate(offset, error))
    }
}
