//! Keeps the notes of a linked 64-bit ELF file in its first page while the segment table grows.
//!
//! A core dump holds only that page of a file's read-only data, and a debugger finds the build id there.

use std::ops::Range;

use object::elf::{PT_NOTE, SHF_ALLOC, SHT_NOTE};

use super::header::Header;

/// The size of the smallest page that a kernel may have.
const FIRST_PAGE: u64 = 4096;
/// The strictest alignment that the ELF specification gives notes.
const NOTE_ALIGNMENT: u64 = 8;

/// Notes that move towards the end of the first page, and stay in it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Slide {
    /// The offsets that they had.
    pub old: Range<u64>,
    /// The offsets that they get.
    pub new: Range<u64>,
}

/// Notes that cannot be parted, as one segment or section describes them.
struct Run {
    offsets: Range<u64>,
    /// Where the last of its notes that lie wholly in the first page ends.
    end_in_first_page: Option<u64>,
}

/// Returns the runs that follow the segment table and have a note in the first page, in order.
fn runs(header: &Header) -> Vec<Run> {
    let mut notes = Vec::new();
    for segment in &header.segments {
        if segment.p_type == PT_NOTE {
            notes.push(segment.p_offset..segment.p_offset.saturating_add(segment.p_filesz));
        }
    }
    for section in &header.sections {
        if section.sh_type == SHT_NOTE && section.sh_flags.contains(SHF_ALLOC) {
            notes.push(section.sh_offset..section.sh_offset.saturating_add(section.sh_size));
        }
    }
    notes.retain(|note| !note.is_empty() && note.start >= header.segment_table_end());
    notes.sort_by_key(|note| note.start);

    let mut runs: Vec<Run> = Vec::new();
    for note in notes {
        let end_in_first_page = (note.end <= FIRST_PAGE).then_some(note.end);
        match runs.last_mut() {
            Some(run) if note.start < run.offsets.end => {
                run.offsets.end = run.offsets.end.max(note.end);
                run.end_in_first_page = run.end_in_first_page.max(end_in_first_page);
            }
            _ => runs.push(Run {
                offsets: note,
                end_in_first_page,
            }),
        }
    }
    runs.retain(|run| run.end_in_first_page.is_some());
    runs
}

/// Returns how the notes make way for `count` more segment headers, or `None` if one would leave the first page.
pub(super) fn slides(header: &Header, count: u64) -> Option<Vec<Slide>> {
    let mut taken_up_to = header.segment_table_end() + count * header.encoder.program_header_size();
    let mut slides = Vec::new();
    for run in runs(header) {
        if run.offsets.start >= taken_up_to {
            break;
        }
        let distance = (taken_up_to - run.offsets.start).next_multiple_of(NOTE_ALIGNMENT);
        if run.end_in_first_page? + distance > FIRST_PAGE {
            return None;
        }
        taken_up_to = run.offsets.end.checked_add(distance)?;
        slides.push(Slide {
            new: run.offsets.start + distance..taken_up_to,
            old: run.offsets,
        });
    }
    Some(slides)
}

/// Returns how many more segment headers fit in front of the notes, or `None` if no note limits them.
pub(super) fn headers_that_fit(header: &Header) -> Option<u64> {
    if runs(header).is_empty() {
        return None;
    }
    let mut count = 0;
    while slides(header, count + 1).is_some() {
        count += 1;
    }
    Some(count)
}

#[cfg(test)]
mod tests {
    use object::elf::PF_R;
    use object::write::elf::SectionHeader;

    use super::*;
    use crate::host::elf::samples::library_header;
    use crate::host::elf::segment;

    /// Returns a header whose segment table, of four rows, ends at 288. Each note is a section and a segment.
    fn with_notes(notes: &[(u64, u64)]) -> Header {
        let mut header = library_header();
        for &(sh_offset, sh_size) in notes {
            let section = SectionHeader {
                sh_type: SHT_NOTE,
                sh_flags: SHF_ALLOC,
                sh_offset,
                sh_size,
                ..SectionHeader::default()
            };
            header.segments.push(segment(PT_NOTE, PF_R, &section));
            header.sections.push(section);
        }
        let unused = segment(object::elf::PT_NULL, PF_R, &SectionHeader::default());
        header.segments.resize(4, unused);
        header
    }

    #[test]
    fn notes_push_each_other_and_keep_their_alignment() {
        let header = with_notes(&[(288, 36), (324, 32), (1000, 20)]);
        let expected = [
            Slide {
                old: 288..324,
                new: 400..436,
            },
            Slide {
                old: 324..356,
                new: 436..468,
            },
        ];
        assert_eq!(slides(&header, 2).unwrap(), expected);
    }

    #[test]
    fn the_table_grows_only_while_the_notes_fit_behind_it() {
        let header = with_notes(&[(288, 36)]);
        assert_eq!(headers_that_fit(&header), Some(67));
        assert_eq!(slides(&header, 67).unwrap()[0].new, 4040..4076);
        assert_eq!(slides(&header, 68), None);
    }

    #[test]
    fn notes_beyond_the_first_page_set_no_limit() {
        let header = with_notes(&[(4080, 36), (9000, 36)]);
        assert_eq!(headers_that_fit(&header), None);
        assert_eq!(slides(&header, 500), Some(Vec::new()));
    }
}
