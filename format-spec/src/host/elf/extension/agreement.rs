//! Checks that the section table describes the tables that the loader uses.
//!
//! The loader reads no section table, so a file with a wrong one still runs. It would no longer, once a table were
//! copied from the place that its section states.

use object::elf::{DT_STRSZ, DT_STRTAB};

use crate::Result;
use crate::host::Object;
use crate::host::elf::Header;
use crate::host::elf::tables::{ADDRESS_TAGS, Dynamic};
use crate::host::refusal::unusual;

/// Fails unless sections and segments agree on the loader's tables.
pub(super) fn require(
    object: &Object,
    header: &Header,
    dynamic: &Dynamic,
    dynamic_section: usize,
) -> Result<()> {
    let mut addresses = vec![header.sections[dynamic_section].sh_addr];
    addresses.extend(ADDRESS_TAGS.iter().filter_map(|&tag| dynamic.get(tag)));

    let are_in_place = addresses.iter().all(|&it| is_in_place(object, it));
    if !are_in_place || !links_to_loaded_strings(header, dynamic, dynamic_section) {
        return Err(unusual("its section table differs from what is loaded"));
    }
    Ok(())
}

/// Returns whether the section at `address`, if there is one, states the offset that is loaded there.
fn is_in_place(object: &Object, address: u64) -> bool {
    let Some(index) = object.section_at(address) else {
        return true;
    };
    let section = &object.sections[index];
    let loaded = object.offset_of(section.address);
    loaded.is_ok_and(|offset| offset == section.offset)
}

/// Returns whether the dynamic section links to a section with all of the loader's strings.
fn links_to_loaded_strings(header: &Header, dynamic: &Dynamic, dynamic_section: usize) -> bool {
    let link = header.sections[dynamic_section].sh_link as usize;
    let Some(strings) = header.sections.get(link) else {
        return false;
    };
    let size = dynamic.get(DT_STRSZ).unwrap_or(0);
    dynamic.get(DT_STRTAB) == Some(strings.sh_addr) && size <= strings.sh_size
}
