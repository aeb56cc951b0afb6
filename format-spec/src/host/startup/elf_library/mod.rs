//! The form of an ELF shared object. Every address equals its file offset.

mod contents;
mod sections;

use object::Endianness;
use object::elf::*;
use object::write::elf::{FileHeader, FileHeaderLayout, ProgramHeader, SectionHeader};

use self::contents::loaded_contents;
use self::sections::{DYNAMIC, FIRST_TABLE, INIT_ARRAY, RELOCATIONS, SectionTable, TEXT};
use super::tables::{ALIGNMENT, Startup};
use crate::fields::cannot_lay_out;
use crate::host::elf::{Encoder, segment};
use crate::plan::Plan;
use crate::{Name, Region, Result};

const PAGE: u64 = 4096;
const WORD: u64 = 8;
const SEGMENTS: usize = 6;

/// Returns a library that registers the tables, and needs the libraries `needed`.
pub(super) fn encode(startup: &Startup, needed: &[Name]) -> Result<Region> {
    let encoder = Encoder::new(Endianness::Little, true, EM_X86_64);
    let SectionTable {
        mut sections,
        names,
    } = SectionTable::for_startup(startup);
    let names = Region::from(names);

    // No size depends on an address, so a draft of the contents gives the layout.
    let mut draft = loaded_contents(encoder, startup, needed, &sections)?;
    draft.push(names.clone());
    let end = place_sections(encoder, &mut sections, &draft);
    let mut contents = loaded_contents(encoder, startup, needed, &sections)?;
    contents.push(names);

    let mut plan = Plan::default();
    plan.bytes(&headers(
        encoder,
        startup,
        &sections,
        end.next_multiple_of(WORD),
    )?);
    for (section, data) in sections[1..].iter().zip(&contents) {
        plan.pad_to(section.sh_offset);
        plan.copy(data);
    }
    plan.align(WORD);

    let mut section_table = Vec::new();
    for section in &sections {
        encoder.section_header(&mut section_table, section);
    }
    plan.bytes(&section_table);
    Ok(plan.finish())
}

/// Gives each section but the null one its place, and returns where the last one ends.
fn place_sections(encoder: Encoder, sections: &mut [SectionHeader], contents: &[Region]) -> u64 {
    let mut end = encoder.file_header_size() + SEGMENTS as u64 * encoder.program_header_size();
    let mut previous_flags = SHF_ALLOC;
    for (section, data) in sections[1..].iter_mut().zip(contents) {
        let is_loaded = section.sh_flags.contains(SHF_ALLOC);
        let starts_segment = is_loaded && section.sh_flags != previous_flags;
        section.sh_offset = end.next_multiple_of(if starts_segment { PAGE } else { ALIGNMENT });
        section.sh_addr = if is_loaded { section.sh_offset } else { 0 };
        section.sh_size = data.len();

        end = section.sh_offset + section.sh_size;
        previous_flags = section.sh_flags;
    }
    end
}

/// Returns the file header and the segment table.
fn headers(
    encoder: Encoder,
    startup: &Startup,
    sections: &[SectionHeader],
    section_table: u64,
) -> Result<Vec<u8>> {
    let file = FileHeader {
        e_type: ET_DYN,
        e_machine: EM_X86_64,
        ..FileHeader::default()
    };
    let layout = FileHeaderLayout {
        e_phoff: encoder.file_header_size(),
        segment_num: SEGMENTS as u32,
        e_shoff: section_table,
        section_num: sections.len() as u32,
        shstrtab_index: sections.len() as u32 - 1,
    };
    let mut bytes = Vec::new();
    encoder
        .file_header(&mut bytes, &file, &layout)
        .map_err(cannot_lay_out)?;
    for segment in segments(startup, sections) {
        encoder.program_header(&mut bytes, &segment);
    }
    Ok(bytes)
}

fn segments(startup: &Startup, sections: &[SectionHeader]) -> [ProgramHeader; SEGMENTS] {
    let first_payload = FIRST_TABLE + startup.tables.len();
    let last_payload = first_payload + startup.payloads.len() - 1;
    // The null section stands for the start of the file.
    let loader_tables = span(&sections[..=RELOCATIONS], PAGE);
    let code = span(&sections[TEXT..=TEXT], PAGE);
    let data = span(&sections[INIT_ARRAY..first_payload], PAGE);
    let payloads = span(&sections[first_payload..=last_payload], PAGE);
    let dynamic = span(&sections[DYNAMIC..=DYNAMIC], WORD);
    let nothing = span(&sections[..1], WORD);
    [
        segment(PT_LOAD, PF_R, &loader_tables),
        segment(PT_LOAD, PF_R | PF_X, &code),
        segment(PT_LOAD, PF_R | PF_W, &data),
        segment(PT_LOAD, PF_R, &payloads),
        segment(PT_DYNAMIC, PF_R | PF_W, &dynamic),
        segment(PT_GNU_STACK, PF_R | PF_W, &nothing),
    ]
}

/// Returns the place from the start of the first of `sections` to the end of the last.
fn span(sections: &[SectionHeader], sh_addralign: u64) -> SectionHeader {
    let first = &sections[0];
    let last = &sections[sections.len() - 1];
    SectionHeader {
        sh_size: last.sh_offset + last.sh_size - first.sh_offset,
        sh_addralign,
        ..*first
    }
}
