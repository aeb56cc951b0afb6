//! Makes a linked file longer or shorter, in either format.

use object::elf::{PF_R, SHF_ALLOC};

use crate::host::Object;
use crate::host::coff::short_name;
use crate::host::elf::Header;
use crate::host::elf_extension::Extension;
use crate::host::elf_holes;
use crate::host::pe_layout::{CONSTANT, PeFile};
use crate::host::require_no_trailer;
use crate::host::splice::{Hole, Patches};
use crate::{Name, Region, Result};

/// Constant bytes for a section behind all others.
pub struct Addition {
    pub name: Name,
    pub data: Region,
    pub alignment: u64,
    /// A section that is left with nothing, so that tools must no longer find it under its name.
    pub succeeds: Option<usize>,
}

/// Also gives the address of each addition.
pub fn add(object: &Object, additions: &[Addition]) -> Result<(Region, Vec<u64>)> {
    let mut addresses = Vec::new();
    if object.is_elf() {
        require_no_trailer(object)?;
        let mut file = Extension::new(object, 1)?;
        file.load.p_flags = PF_R;
        for Addition {
            name,
            data,
            alignment,
            succeeds,
        } in additions
        {
            let section = succeeds.unwrap_or_else(|| file.new_section(name, SHF_ALLOC));
            file.sections[section].sh_addralign = *alignment;
            addresses.push(file.append(section, data, *alignment).sh_addr);
        }
        return Ok((file.finish(None)?, addresses));
    }
    let mut file = PeFile::new(object)?;
    for Addition {
        name,
        data,
        succeeds,
        ..
    } in additions
    {
        succeeds
            .iter()
            .for_each(|section| file.sections[section - 1].name = short_name(b".vacated"));
        addresses.push(file.image.base + u64::from(file.add(name, CONSTANT, data.clone())?));
    }
    Ok((file.finish()?, addresses))
}

/// The file without as many of the holes as it can do without. An error says why it can do without none.
pub fn give_back(object: &Object, holes: &[Hole]) -> Result<Region> {
    let Some(header) = object.elf() else {
        let mut file = PeFile::new(object)?;
        file.cut(holes);
        return file.finish();
    };
    let trimmed = Object::parse_host(&trim_sections(object, header, holes))?;
    let mut holes = trimmed
        .elf()
        .map_or(Vec::new(), |header| elf_holes::choose(header, holes));
    if holes.is_empty() {
        return Ok(trimmed.data);
    }
    require_no_trailer(object)?;
    // Each takes a segment header, and the room for those ends where the loader's tables do.
    let file = loop {
        match Extension::new(&trimmed, holes.len() as u64 + 1) {
            Err(_) if holes.len() > 1 => holes.truncate(holes.len() * 7 / 8),
            file => break file?,
        }
    };
    let shorter = file.without(holes).finish(None)?;
    Ok(if shorter.len() < object.data.len() {
        shorter
    } else {
        trimmed.data
    })
}

/// Sections end where their contents do, also where less than a page was freed.
fn trim_sections(object: &Object, header: &Header, holes: &[Hole]) -> Region {
    let mut patches = Patches::default();
    for hole in holes.iter().filter(|hole| !hole.is_readable) {
        let Some(index) = object
            .section_at(hole.addresses.start)
            .filter(|_| !header.sections.is_empty())
        else {
            continue;
        };
        let (mut section, mut bytes) = (header.sections[index].clone(), Vec::new());
        if hole.addresses.end - section.sh_addr == section.sh_size {
            section.sh_size = hole.addresses.start - section.sh_addr;
            header.encoder.section_header(&mut bytes, &section);
            patches.put(header.section_table + (index * bytes.len()) as u64, bytes);
        }
    }
    patches.apply(&object.data)
}
