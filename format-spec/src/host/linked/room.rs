//! Makes a linked file longer or shorter, in either format.

use object::elf::SHF_ALLOC;

use crate::host::coff::pe_layout::{CONSTANT, PeFile};
use crate::host::coff::short_name;
use crate::host::elf::extension::Extension;
use crate::host::elf::{self, Header};
use crate::host::refusal::require_no_trailer;
use crate::host::splice::{Hole, Patches};
use crate::host::{HostFormat, Object};
use crate::{Name, Region, Result};

/// Constant bytes for a section behind all others.
pub struct Addition {
    /// The name of the section.
    pub name: Name,
    /// Its contents.
    pub data: Region,
    /// The number of which its address must be a multiple.
    pub alignment: u64,
    /// A section that is left with nothing, so that tools must no longer find it under its name.
    pub succeeds: Option<usize>,
}

/// Returns the file with the additions, and the address of each.
pub fn add(object: &Object, additions: &[Addition]) -> Result<(Region, Vec<u64>)> {
    match object.layout {
        HostFormat::Elf(_) => add_to_elf(object, additions),
        HostFormat::Coff(_) => add_to_pe(object, additions),
    }
}

/// An addition takes over the header of the section that it succeeds.
fn add_to_elf(object: &Object, additions: &[Addition]) -> Result<(Region, Vec<u64>)> {
    require_no_trailer(object)?;
    let mut file = Extension::new(object, 1)?;
    let mut addresses = Vec::new();
    for addition in additions {
        let section = match addition.succeeds {
            Some(section) => section,
            None => file.new_section(&addition.name, SHF_ALLOC),
        };
        file.sections[section].sh_addralign = addition.alignment;
        let placed = file.append(section, &addition.data, addition.alignment);
        addresses.push(placed.sh_addr);
    }
    Ok((file.finish(None)?, addresses))
}

/// A section that is succeeded stays, under another name.
fn add_to_pe(object: &Object, additions: &[Addition]) -> Result<(Region, Vec<u64>)> {
    let mut file = PeFile::new(object)?;
    let mut addresses = Vec::new();
    for addition in additions {
        if let Some(section) = addition.succeeds {
            file.sections[section - 1].name = short_name(b".vacated");
        }
        let relative = file.add(&addition.name, CONSTANT, addition.data.clone())?;
        addresses.push(file.image.base + u64::from(relative));
    }
    Ok((file.finish()?, addresses))
}

/// Returns the file without as many of the holes as it can do without. An error says why it can do without none.
pub fn give_back(object: &Object, holes: &[Hole]) -> Result<Region> {
    match &object.layout {
        HostFormat::Elf(header) => give_back_elf(object, header, holes),
        HostFormat::Coff(_) => {
            let mut file = PeFile::new(object)?;
            file.cut(holes);
            file.finish()
        }
    }
}

fn give_back_elf(object: &Object, header: &Header, holes: &[Hole]) -> Result<Region> {
    let trimmed = Object::parse_host(&trim_sections(object, header, holes))?;
    let mut chosen = match trimmed.elf() {
        Some(header) => elf::holes::choose(header, holes),
        None => Vec::new(),
    };
    if chosen.is_empty() {
        return Ok(trimmed.data);
    }
    require_no_trailer(object)?;

    // Each hole takes a segment header, and the room for those ends where the loader's tables do.
    let file = loop {
        match Extension::new(&trimmed, chosen.len() as u64 + 1) {
            Ok(file) => break file,
            Err(_) if chosen.len() > 1 => chosen.truncate(chosen.len() * 7 / 8),
            Err(error) => return Err(error),
        }
    };
    let shorter = file.without(chosen).finish(None)?;
    if shorter.len() < object.data.len() {
        Ok(shorter)
    } else {
        Ok(trimmed.data)
    }
}

/// Makes sections end where their contents do, also where less than a page was freed.
fn trim_sections(object: &Object, header: &Header, holes: &[Hole]) -> Region {
    let mut patches = Patches::default();
    for hole in holes {
        if hole.is_readable || header.sections.is_empty() {
            continue;
        }
        let Some(index) = object.section_at(hole.addresses.start) else {
            continue;
        };
        let mut section = header.sections[index].clone();
        if hole.addresses.end - section.sh_addr != section.sh_size {
            continue;
        }

        section.sh_size = hole.addresses.start - section.sh_addr;
        let mut row = Vec::new();
        header.encoder.section_header(&mut row, &section);
        patches.put(header.section_table + (index * row.len()) as u64, row);
    }
    patches.apply(&object.data)
}
