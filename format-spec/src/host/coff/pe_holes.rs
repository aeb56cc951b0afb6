//! Takes runs of zeros out of a 64-bit PE file.
//!
//! A section may be shorter in the file than in memory, so one that has a hole in its middle becomes two.

use std::cmp::Reverse;

use object::LittleEndian as LE;
use object::pe::ImageSectionHeader;

use super::pe_layout::PeFile;
use crate::host::splice::Hole;

/// Every Windows loads a file with so many sections.
const MOST_SECTIONS: u64 = 96;
/// So many section headers stay free for later edits.
const HEADERS_KEPT_FREE: u64 = 8;
/// Where sections are aligned to less than this, each offset must equal its address.
const PAGE: u64 = 4096;

impl PeFile<'_> {
    /// Leaves as many of the holes out of the file as its section table allows, the largest first.
    pub fn cut(&mut self, holes: &[Hole]) {
        if self.section_alignment < PAGE {
            return;
        }
        let most_sections = if self.slack_is_free(u64::MAX) {
            self.header_capacity().min(MOST_SECTIONS)
        } else {
            0
        };

        let mut holes = holes.to_vec();
        holes.sort_by_key(|hole| Reverse(hole.size()));
        for hole in &holes {
            let may_split = self.sections.len() as u64 + HEADERS_KEPT_FREE < most_sections;
            self.cut_one(hole, may_split);
        }
    }

    /// Returns the position of the section that stores the byte at `address`, and the offset in it.
    fn find_stored(&self, address: u64) -> Option<(usize, u64)> {
        let relative = address.wrapping_sub(self.image.base);
        for (position, section) in self.sections.iter().enumerate() {
            let offset = relative.wrapping_sub(section.virtual_address.get(LE).into());
            if offset < section.size_of_raw_data.get(LE).into() {
                return Some((position, offset));
            }
        }
        None
    }

    fn cut_one(&mut self, hole: &Hole, may_split: bool) {
        let Some((position, hole_start)) = self.find_stored(hole.addresses.start) else {
            return;
        };
        let section = self.sections[position];
        let stored = u64::from(section.size_of_raw_data.get(LE));
        let in_memory = match section.virtual_size.get(LE) {
            0 => stored,
            size => size.into(),
        };
        let kept = hole_start.next_multiple_of(self.file_alignment);
        let hole_end = hole_start + hole.size();

        if hole_end >= in_memory.min(stored) {
            if kept < stored {
                self.shorten(position, kept, stored, in_memory);
            }
            return;
        }

        // The second part starts on the page where the hole ends.
        let resumed = hole_end - hole_end % self.section_alignment;
        if may_split && resumed >= kept + self.section_alignment {
            self.shorten(position, kept, resumed, resumed);
            let offset = u64::from(section.pointer_to_raw_data.get(LE));
            let second = ImageSectionHeader {
                virtual_address: (section.virtual_address.get(LE) + resumed as u32).into(),
                virtual_size: ((in_memory - resumed) as u32).into(),
                pointer_to_raw_data: ((offset + resumed) as u32).into(),
                size_of_raw_data: ((stored - resumed) as u32).into(),
                ..section
            };
            self.sections.insert(position + 1, second);
        }
    }

    /// A section keeps its first `kept` bytes in the file, and those from there to `cut_end` leave it.
    fn shorten(&mut self, position: usize, kept: u64, cut_end: u64, size_in_memory: u64) {
        let section = &mut self.sections[position];
        let offset = u64::from(section.pointer_to_raw_data.get(LE));
        self.cuts.push(offset + kept..offset + cut_end);
        section.size_of_raw_data.set(LE, kept as u32);
        section.virtual_size.set(LE, size_in_memory as u32);
    }
}
