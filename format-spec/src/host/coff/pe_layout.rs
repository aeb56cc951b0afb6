//! Lays a 64-bit PE file out anew, with more sections or with shorter ones. No address changes.

use std::mem::offset_of;
use std::ops::{Range, RangeInclusive};

use object::pe::{self, ImageDataDirectory, ImageNtHeaders64, ImageSectionHeader};
use object::{LittleEndian as LE, bytes_of, bytes_of_slice};

use super::header::{Header, Image, SECTION_HEADER_SIZE, short_name};
use super::pe_checksum::with_checksum;
use super::pe_tables::at_relative;
use crate::fields::{record, records_mut, zeroed};
use crate::host::splice::Cuts;
use crate::host::{HostFormat, Object};
use crate::plan::{self, Plan};
use crate::{Error, Region, Result};

/// Windows loads no larger file.
pub(in crate::host) const LARGEST_IMAGE: u64 = i32::MAX as u64;
/// The flags of a section of read-only data.
pub(in crate::host) const CONSTANT: pe::SectionFlags =
    pe::SectionFlags(pe::IMAGE_SCN_CNT_INITIALIZED_DATA.0 | pe::IMAGE_SCN_MEM_READ.0);
/// The alignments that linkers give sections, in the file and in memory.
const USUAL_ALIGNMENTS: RangeInclusive<u64> = 512..=2 << 20;

/// A file while it is laid out anew. A signature, which could no longer match, is removed.
pub(in crate::host) struct PeFile<'a> {
    /// The file as it was.
    pub object: &'a Object,
    header: &'a Header,
    /// Its optional header as it was.
    pub image: &'a Image,
    /// The new file header and optional header.
    pub nt: ImageNtHeaders64,
    /// The new data directories.
    pub directories: [ImageDataDirectory; pe::IMAGE_NUMBEROF_DIRECTORY_ENTRIES],
    /// The sections that were there, with their old offsets.
    pub sections: Vec<ImageSectionHeader>,
    added: Vec<AddedSection>,
    /// The old offsets that leave the file.
    pub(super) cuts: Vec<Range<u64>>,
    /// The alignment of sections in the file.
    pub(super) file_alignment: u64,
    /// The alignment of sections in memory.
    pub section_alignment: u64,
}

struct AddedSection {
    header: ImageSectionHeader,
    data: Region,
}

/// Where the parts of the old file go. In order, these are the headers, the sections, and what follows those.
struct Placement {
    old_headers_size: u64,
    /// By so much the headers grow where they are full, and everything behind them moves.
    growth: u64,
    cuts: Cuts,
    old_sections_end: u64,
    /// The offsets of the added sections, which follow the old ones.
    added: Range<u64>,
}

impl Placement {
    /// Returns the new value of a file offset. A null pointer stays one.
    fn moved(&self, pointer: u32) -> u32 {
        let offset = u64::from(pointer);
        if offset == 0 {
            0
        } else if offset < self.old_sections_end {
            (self.cuts.shift(offset) + self.growth) as u32
        } else {
            (offset - self.old_sections_end + self.added.end) as u32
        }
    }
}

fn stored_offsets(section: &ImageSectionHeader) -> Range<u64> {
    let start = u64::from(section.pointer_to_raw_data.get(LE));
    start..start + u64::from(section.size_of_raw_data.get(LE))
}

fn nt_offset(image: &Image) -> u64 {
    image.offset - offset_of!(ImageNtHeaders64, optional_header) as u64
}

impl<'a> PeFile<'a> {
    /// Starts with the file as it is, and fails if its layout is not one that linkers write.
    pub fn new(object: &'a Object) -> Result<Self> {
        let (header, image) = match (&object.layout, object.pe()) {
            (HostFormat::Coff(header), Some(image)) if image.wide => (header, image),
            _ => {
                return Err(Error::unsupported(
                    "only a 64-bit PE file can be laid out anew",
                ));
            }
        };
        let Some(&directories) = image.directories.first_chunk() else {
            return Err(unusual_layout(object, image));
        };
        let nt: ImageNtHeaders64 = record(&object.data, nt_offset(image), "the PE header")?;

        let file = Self {
            object,
            header,
            image,
            nt,
            directories,
            sections: header.sections.clone(),
            added: Vec::new(),
            cuts: Vec::new(),
            file_alignment: nt.optional_header.file_alignment.get(LE).into(),
            section_alignment: nt.optional_header.section_alignment.get(LE).into(),
        };
        if !file.is_usual() {
            return Err(unusual_layout(object, image));
        }
        Ok(file)
    }

    fn is_usual(&self) -> bool {
        let file_size = self.object.data.len();
        let sections_fit = self
            .sections
            .iter()
            .all(|section| stored_offsets(section).end <= file_size + self.file_alignment);
        USUAL_ALIGNMENTS.contains(&self.file_alignment)
            && USUAL_ALIGNMENTS.contains(&self.section_alignment)
            && (self.header.section_table_end()..=file_size).contains(&self.headers_size())
            && sections_fit
            && self.image_size().max(file_size) <= LARGEST_IMAGE
    }

    fn headers_size(&self) -> u64 {
        self.nt.optional_header.size_of_headers.get(LE).into()
    }

    fn image_size(&self) -> u64 {
        self.nt.optional_header.size_of_image.get(LE).into()
    }

    /// Returns the relative address that the next added section gets.
    pub fn next_address(&self) -> u32 {
        self.image_size().next_multiple_of(self.section_alignment) as u32
    }

    /// Adds a section behind all others, and returns its relative address.
    pub fn add(&mut self, name: &[u8], flags: pe::SectionFlags, data: Region) -> Result<u32> {
        let address = self.next_address();
        let size_in_memory = data.len().max(1);
        let end = (u64::from(address) + size_in_memory).next_multiple_of(self.section_alignment);
        if end > LARGEST_IMAGE {
            let cause = "the file would pass 2 GiB, which Windows cannot load";
            return Err(Error::unsupported(cause));
        }
        self.nt.optional_header.size_of_image.set(LE, end as u32);

        let header = ImageSectionHeader {
            name: short_name(name),
            virtual_size: (size_in_memory as u32).into(),
            virtual_address: address.into(),
            size_of_raw_data: (data.len().next_multiple_of(self.file_alignment) as u32).into(),
            characteristics: flags.into(),
            ..Default::default()
        };
        self.added.push(AddedSection { header, data });
        Ok(address)
    }

    /// Returns how many section headers fit in front of the first section.
    pub(super) fn header_capacity(&self) -> u64 {
        let addresses = self
            .sections
            .iter()
            .map(|section| u64::from(section.virtual_address.get(LE)));
        let first = addresses.min().unwrap_or(0);
        let largest_headers = first - first % self.file_alignment;
        largest_headers.saturating_sub(self.header.section_table) / SECTION_HEADER_SIZE
    }

    /// Bound imports lie behind the section table. They are only a cache, and are dropped.
    fn has_bound_imports(&self) -> bool {
        self.image
            .directory(pe::IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT)
            .is_some()
    }

    /// Tells whether so many bytes behind the section table may be overwritten.
    pub(super) fn slack_is_free(&self, len: u64) -> bool {
        let headers = self.object.data.take(self.headers_size());
        let slack = headers.skip(self.header.section_table_end()).take(len);
        self.has_bound_imports() || slack.is_all_zeros().unwrap_or(false)
    }

    /// Returns the new file. If it had a checksum, it gets the right one.
    pub fn finish(mut self) -> Result<Region> {
        let had_checksum = self.nt.optional_header.check_sum.get(LE) != 0;
        let placement = self.place()?;
        self.update_headers(&placement);
        let file = self.assemble(&placement)?;
        if had_checksum {
            return with_checksum(&file, self.image);
        }
        Ok(file)
    }

    /// Makes room for the longer section table, and gives the added sections their offsets.
    fn place(&mut self) -> Result<Placement> {
        let data = &self.object.data;
        let table = self.header.section_table;
        let count = (self.sections.len() + self.added.len()) as u64;
        let table_end = table + count * SECTION_HEADER_SIZE;
        if !self.slack_is_free(table_end - self.header.section_table_end()) {
            let cause =
                "unknown data follows the section table, where a new section's header must go";
            return Err(data.unsupported(table, cause));
        }
        let old_headers_size = self.headers_size();
        let missing = table_end.saturating_sub(old_headers_size);
        if missing > 0 && count > self.header_capacity() {
            return Err(data.unsupported(table, "there is no room for another section's header"));
        }
        let growth = missing.next_multiple_of(self.file_alignment);

        let mut old_sections_end = old_headers_size;
        for section in &self.header.sections {
            old_sections_end = old_sections_end.max(stored_offsets(section).end);
        }
        let cuts = Cuts::new(std::mem::take(&mut self.cuts));
        let added_start =
            (cuts.shift(old_sections_end) + growth).next_multiple_of(self.file_alignment);
        let mut added_end = added_start;
        for section in &mut self.added {
            section.header.pointer_to_raw_data.set(LE, added_end as u32);
            added_end += u64::from(section.header.size_of_raw_data.get(LE));
        }
        Ok(Placement {
            old_headers_size,
            growth,
            cuts,
            old_sections_end,
            added: added_start..added_end,
        })
    }

    fn update_headers(&mut self, placement: &Placement) {
        for section in &mut self.sections {
            let pointer = if stored_offsets(section).is_empty() {
                0
            } else {
                placement.moved(section.pointer_to_raw_data.get(LE))
            };
            section.pointer_to_raw_data.set(LE, pointer);
        }
        self.sections
            .extend(self.added.iter().map(|section| section.header));

        let file = &mut self.nt.file_header;
        let symbol_table = placement.moved(file.pointer_to_symbol_table.get(LE));
        file.pointer_to_symbol_table.set(LE, symbol_table);
        file.number_of_sections.set(LE, self.sections.len() as u16);

        let optional = &mut self.nt.optional_header;
        let headers_size = placement.old_headers_size + placement.growth;
        optional.size_of_headers.set(LE, headers_size as u32);
        optional.check_sum.set(LE, 0);
        self.directories[pe::IMAGE_DIRECTORY_ENTRY_SECURITY] = zeroed();
        self.directories[pe::IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT] = zeroed();
    }

    fn assemble(&self, placement: &Placement) -> Result<Region> {
        let old = self.with_debug_pointers_moved(placement)?;
        let mut plan = Plan::default();

        let nt = [bytes_of(&self.nt), bytes_of_slice(&self.directories)].concat();
        let before_table = old.take(self.header.section_table);
        plan.copy(&plan::patch(&before_table, nt_offset(self.image), &nt));
        plan.bytes(bytes_of_slice(&self.sections));
        if !self.has_bound_imports() {
            plan.copy(&old.take(placement.old_headers_size).skip(plan.offset()));
        }
        plan.pad_to(placement.old_headers_size + placement.growth);

        let sections = placement.cuts.apply(&old.take(placement.old_sections_end));
        plan.copy(&sections.skip(placement.old_headers_size));
        plan.pad_to(placement.added.start);
        for section in &self.added {
            plan.copy(&section.data);
            plan.align(self.file_alignment);
        }

        let unsigned = old.take(self.end_without_signature());
        plan.copy(&unsigned.skip(placement.old_sections_end));
        Ok(plan.finish())
    }

    /// The bytes of a signature leave the file only where they end it.
    fn end_without_signature(&self) -> u64 {
        let file_size = self.object.data.len();
        if let Some(signature) = self.image.directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY)
            && u64::from(signature.address) + u64::from(signature.size) >= file_size
        {
            return signature.address.into();
        }
        file_size
    }

    /// Debug records are the one table that holds file offsets.
    fn with_debug_pointers_moved(&self, placement: &Placement) -> Result<Region> {
        let data = &self.object.data;
        let Some(directory) = self.image.directory(pe::IMAGE_DIRECTORY_ENTRY_DEBUG) else {
            return Ok(data.clone());
        };
        let Ok(table) = at_relative(self.object, self.image, directory.address) else {
            return Ok(data.clone());
        };

        let mut bytes = table.take(directory.size.into()).read_all()?;
        for record in records_mut::<pe::ImageDebugDirectory>(&mut bytes) {
            let pointer = placement.moved(record.pointer_to_raw_data.get(LE));
            record.pointer_to_raw_data.set(LE, pointer);
        }
        Ok(plan::patch(data, table.start() - data.start(), &bytes))
    }
}

fn unusual_layout(object: &Object, image: &Image) -> Error {
    let cause = "this PE file's layout is too unusual to be changed safely";
    object.data.unsupported(image.offset, cause)
}
