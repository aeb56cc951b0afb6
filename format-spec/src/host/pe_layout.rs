//! Adds sections to a 64-bit PE file, and takes runs of zeros out of it. No address changes.

use std::cmp::Reverse;
use std::ops::Range;

use object::pe::{self, ImageDataDirectory, ImageNtHeaders64, ImageSectionHeader};
use object::{LittleEndian as LE, bytes_of, bytes_of_slice};

use super::coff::{Header, Image, SECTION_HEADER_SIZE, short_name};
use super::coff_tables::at_relative;
use super::splice::{Cuts, Hole};
use super::{Layout, Object};
use crate::fields::{padded, record, records_mut};
use crate::plan::{self, Plan};
use crate::{Error, Region, Result};

/// What every Windows loads.
const MOST_SECTIONS: u64 = 96;
const PAGE: u64 = 4096;
pub(super) const CONSTANT: pe::SectionFlags =
    pe::SectionFlags(pe::IMAGE_SCN_CNT_INITIALIZED_DATA.0 | pe::IMAGE_SCN_MEM_READ.0);

/// A file while it is laid out anew. A signature, which could no longer match, is removed.
pub struct PeFile<'a> {
    object: &'a Object,
    header: &'a Header,
    pub image: &'a Image,
    pub nt: ImageNtHeaders64,
    pub directories: [ImageDataDirectory; pe::IMAGE_NUMBEROF_DIRECTORY_ENTRIES],
    /// With their old offsets.
    pub sections: Vec<ImageSectionHeader>,
    added: Vec<(ImageSectionHeader, Region)>,
    cuts: Vec<Range<u64>>,
    file_alignment: u64,
    page: u64,
}

fn raw(section: &ImageSectionHeader) -> Range<u64> {
    let start = u64::from(section.pointer_to_raw_data.get(LE));
    start..start + u64::from(section.size_of_raw_data.get(LE))
}

fn nt_offset(image: &Image) -> u64 {
    image.offset - std::mem::offset_of!(ImageNtHeaders64, optional_header) as u64
}

impl<'a> PeFile<'a> {
    pub fn new(object: &'a Object) -> Result<Self> {
        let Layout::Coff(
            header @ Header {
                image: Some(image @ Image { wide: true, .. }),
                ..
            },
        ) = &object.layout
        else {
            return Err(Error::unsupported(
                "only a 64-bit PE file can be laid out anew",
            ));
        };
        let unusual = || {
            object.data.unsupported(
                image.offset,
                "this PE file's layout is too unusual to be changed safely",
            )
        };
        let directories = *image.directories.first_chunk().ok_or_else(unusual)?;
        let nt: ImageNtHeaders64 = record(&object.data, nt_offset(image), "the PE header")?;
        let optional = &nt.optional_header;
        let [file_alignment, page, headers_size, image_size] = [
            optional.file_alignment,
            optional.section_alignment,
            optional.size_of_headers,
            optional.size_of_image,
        ]
        .map(|field| u64::from(field.get(LE)));
        let table_end = header.section_table + header.sections.len() as u64 * SECTION_HEADER_SIZE;
        let sound = [file_alignment, page]
            .iter()
            .all(|value| (512..=1 << 21).contains(value))
            && (table_end..=object.data.len()).contains(&headers_size)
            && header
                .sections
                .iter()
                .all(|section| raw(section).end <= object.data.len() + file_alignment);
        if !sound || image_size.max(object.data.len()) > i32::MAX as u64 {
            return Err(unusual());
        }
        let (sections, added, cuts) = (header.sections.clone(), Vec::new(), Vec::new());
        Ok(Self {
            object,
            header,
            image,
            nt,
            directories,
            sections,
            added,
            cuts,
            file_alignment,
            page,
        })
    }

    /// The relative address that the next added section gets.
    pub fn next_address(&self) -> u32 {
        u64::from(self.nt.optional_header.size_of_image.get(LE)).next_multiple_of(self.page) as u32
    }

    pub fn add(&mut self, name: &[u8], flags: pe::SectionFlags, data: Region) -> Result<u32> {
        let address = self.next_address();
        let end = (u64::from(address) + data.len().max(1)).next_multiple_of(self.page);
        if end > i32::MAX as u64 {
            return Err(Error::unsupported(
                "the file would pass 2 GiB, which Windows cannot load",
            ));
        }
        self.nt.optional_header.size_of_image.set(LE, end as u32);
        let section = ImageSectionHeader {
            name: short_name(name),
            virtual_size: (data.len().max(1) as u32).into(),
            virtual_address: address.into(),
            size_of_raw_data: (data.len().next_multiple_of(self.file_alignment) as u32).into(),
            characteristics: flags.into(),
            ..Default::default()
        };
        self.added.push((section, data));
        Ok(address)
    }

    /// How many section headers fit in front of the first section.
    fn capacity(&self) -> u64 {
        let first = self
            .sections
            .iter()
            .map(|section| u64::from(section.virtual_address.get(LE)))
            .min()
            .unwrap_or(0);
        (first - first % self.file_alignment).saturating_sub(self.header.section_table)
            / SECTION_HEADER_SIZE
    }

    /// A section may be shorter in the file than in memory, so one that has a hole in its middle becomes two.
    pub fn cut(&mut self, holes: &[Hole]) {
        // With smaller pages, each offset must equal its address.
        let mut holes = if self.page < PAGE {
            Vec::new()
        } else {
            holes.to_vec()
        };
        holes.sort_by_key(|hole| Reverse(hole.addresses.end - hole.addresses.start));
        let most = if self.slack_is_free(u64::MAX) {
            self.capacity().min(MOST_SECTIONS)
        } else {
            0
        };
        for Hole { addresses, .. } in holes {
            let start = addresses.start.wrapping_sub(self.image.base);
            let inside = |section: &ImageSectionHeader| {
                start.wrapping_sub(section.virtual_address.get(LE).into())
            };
            let stored = |section: &ImageSectionHeader| u64::from(section.size_of_raw_data.get(LE));
            let Some(position) = self
                .sections
                .iter()
                .position(|section| inside(section) < stored(section))
            else {
                continue;
            };
            let old = self.sections[position];
            let size = Some(u64::from(old.virtual_size.get(LE)))
                .filter(|size| *size > 0)
                .unwrap_or(stored(&old));
            let (kept, end) = (
                inside(&old).next_multiple_of(self.file_alignment),
                inside(&old) + (addresses.end - addresses.start),
            );
            let is_tail = end >= size.min(stored(&old));
            let resumed = if is_tail {
                stored(&old)
            } else {
                end - end % self.page
            };
            // Some headers stay free for later edits.
            let may_split = resumed >= kept + self.page && (self.sections.len() as u64) + 8 < most;
            if resumed <= kept || !(is_tail || may_split) {
                continue;
            }
            self.cuts
                .push(raw(&old).start + kept..raw(&old).start + resumed);
            let first = &mut self.sections[position];
            first.size_of_raw_data.set(LE, kept as u32);
            first
                .virtual_size
                .set(LE, if is_tail { size } else { resumed } as u32);
            if !is_tail {
                let after = ImageSectionHeader {
                    virtual_address: (old.virtual_address.get(LE) + resumed as u32).into(),
                    virtual_size: ((size - resumed) as u32).into(),
                    pointer_to_raw_data: ((raw(&old).start + resumed) as u32).into(),
                    size_of_raw_data: ((stored(&old) - resumed) as u32).into(),
                    ..old
                };
                self.sections.insert(position + 1, after);
            }
        }
    }

    fn headers_size(&self) -> u64 {
        self.nt.optional_header.size_of_headers.get(LE).into()
    }

    /// Whether so many bytes behind the section table may be overwritten. Bound imports are only a cache.
    fn slack_is_free(&self, len: u64) -> bool {
        let table_end =
            self.header.section_table + self.header.sections.len() as u64 * SECTION_HEADER_SIZE;
        let slack = self
            .object
            .data
            .take(self.headers_size())
            .skip(table_end)
            .take(len);
        self.image
            .directory(pe::IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT)
            .is_some()
            || slack.skip_zeros(0).is_ok_and(|zeros| zeros == slack.len())
    }

    pub fn finish(mut self) -> Result<Region> {
        let (data, table) = (&self.object.data, self.header.section_table);
        let count = (self.sections.len() + self.added.len()) as u64;
        if !self.slack_is_free((count - self.header.sections.len() as u64) * SECTION_HEADER_SIZE) {
            let cause =
                "unknown data follows the section table, where a new section's header must go";
            return Err(data.unsupported(table, cause));
        }
        // Where the headers are full they grow, and everything behind them moves in the file.
        let (old_size, table_end) = (self.headers_size(), table + count * SECTION_HEADER_SIZE);
        let growth = table_end
            .saturating_sub(old_size)
            .next_multiple_of(self.file_alignment);
        if growth > 0 && count > self.capacity() {
            return Err(data.unsupported(table, "there is no room for another section's header"));
        }
        let cuts = Cuts::new(std::mem::take(&mut self.cuts));
        let old_end = self
            .header
            .sections
            .iter()
            .map(|section| raw(section).end)
            .fold(old_size, u64::max);
        let mut added = Plan::default();
        let added_start = (cuts.shift(old_end) + growth).next_multiple_of(self.file_alignment);
        for (section, contents) in &mut self.added {
            section
                .pointer_to_raw_data
                .set(LE, (added_start + added.offset()) as u32);
            added.copy(contents);
            added.align(self.file_alignment);
        }
        let new_end = added_start + added.offset();
        let moved = |pointer: u32| match u64::from(pointer) {
            0 => 0,
            inside if inside < old_end => (cuts.shift(inside) + growth) as u32,
            behind => (behind - old_end + new_end) as u32,
        };
        for section in &mut self.sections {
            let pointer = if raw(section).is_empty() {
                0
            } else {
                section.pointer_to_raw_data.get(LE)
            };
            section.pointer_to_raw_data.set(LE, moved(pointer));
        }
        self.sections
            .extend(self.added.iter().map(|(section, _)| *section));
        let (file, optional) = (&mut self.nt.file_header, &mut self.nt.optional_header);
        file.number_of_sections.set(LE, count as u16);
        file.pointer_to_symbol_table
            .set(LE, moved(file.pointer_to_symbol_table.get(LE)));
        optional.size_of_headers.set(LE, (old_size + growth) as u32);
        let had_checksum = optional.check_sum.get(LE) != 0;
        optional.check_sum.set(LE, 0);
        self.directories[pe::IMAGE_DIRECTORY_ENTRY_SECURITY] = padded(&[]);
        self.directories[pe::IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT] = padded(&[]);

        let head = [bytes_of(&self.nt), bytes_of_slice(&self.directories)].concat();
        let data = self.with_debug_pointers_moved(moved)?;
        let signature = self.image.directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY);
        let signature = signature.map(|(start, size)| (u64::from(start), u64::from(size)));
        let end = signature
            .filter(|(start, size)| start + size >= data.len())
            .map_or(data.len(), |(start, _)| start);
        let mut plan = Plan::default();
        plan.copy(&plan::patch(
            &data.take(table),
            nt_offset(self.image),
            &head,
        ));
        plan.bytes(bytes_of_slice(&self.sections));
        if self
            .image
            .directory(pe::IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT)
            .is_none()
        {
            plan.copy(&data.take(old_size).skip(table_end));
        }
        plan.pad_to(old_size + growth);
        plan.copy(&cuts.apply(&data.take(old_end)).skip(old_size));
        plan.pad_to(added_start);
        plan.copy(&added.finish());
        plan.copy(&data.take(end).skip(old_end));
        let file = plan.finish();
        if had_checksum {
            return super::pe_checksum::with_checksum(&file, self.image);
        }
        Ok(file)
    }

    /// Debug records are the one table that holds file offsets.
    fn with_debug_pointers_moved(&self, moved: impl Fn(u32) -> u32) -> Result<Region> {
        let data = &self.object.data;
        let locate = |(address, size)| {
            Some(
                at_relative(self.object, self.image, address)
                    .ok()?
                    .take(u64::from(size)),
            )
        };
        let table = self
            .image
            .directory(pe::IMAGE_DIRECTORY_ENTRY_DEBUG)
            .and_then(locate);
        let Some(table) = table else {
            return Ok(data.clone());
        };
        let mut bytes = table.read_all()?;
        for record in records_mut::<pe::ImageDebugDirectory>(&mut bytes) {
            record
                .pointer_to_raw_data
                .set(LE, moved(record.pointer_to_raw_data.get(LE)));
        }
        Ok(plan::patch(data, table.start() - data.start(), &bytes))
    }
}
