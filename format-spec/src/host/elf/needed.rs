//! Makes a linked ELF file need one more shared library. The string table moves to a new segment.

use object::elf;

use super::extension::Extension;
use crate::fields::Put;
use crate::host::Object;
use crate::host::refusal::{require_no_trailer, unusual};
use crate::host::startup::RecordRoom;
use crate::{Name, Region, Result};

/// This tag lies in the range for operating systems, whose unknown tags loaders pass over.
const RECORD_ROOM_TAG: elf::DynamicTag = elf::DynamicTag(0x6000_fb00);
const DYNAMIC_ENTRY_SIZE: u64 = 16;

/// Returns `object` with `library` as the last of those that it needs.
///
/// `record_room` lies behind the dynamic table, where the library finds it by an entry with its token.
pub fn add_needed(
    object: &Object,
    library: &Name,
    record_room: Option<RecordRoom>,
) -> Result<Region> {
    if !object.is_elf() || !object.is_x86_64() {
        return Err(unusual("it is no x86-64 ELF file"));
    }
    require_no_trailer(object)?;

    let mut file = Extension::new(object, 1)?;
    let name = add_string(object, &mut file, library)?;
    let last_needed = file
        .dynamic
        .iter()
        .rposition(|(tag, _)| *tag == elf::DT_NEEDED);
    let position = last_needed.map_or(0, |last| last + 1);
    file.dynamic.insert(position, (elf::DT_NEEDED, name));

    let Some(record_room) = record_room else {
        return file.finish(None);
    };
    file.dynamic.push((RECORD_ROOM_TAG, record_room.token));
    let room = u64::from(record_room.size).next_multiple_of(DYNAMIC_ENTRY_SIZE);
    file.finish(Some(room))
}

/// Appends `text` to the dynamic string table, and returns its offset there.
fn add_string(object: &Object, file: &mut Extension, text: &Name) -> Result<u64> {
    let section = file.sections[file.dynamic_section].sh_link as usize;
    let mut strings = object.section_data(section).read_all()?;
    let offset = strings.c_string(text);

    let moved = file.append(section, &strings.into(), 8).clone();
    file.set_dynamic(elf::DT_STRTAB, moved.sh_addr);
    file.set_dynamic(elf::DT_STRSZ, moved.sh_size);
    Ok(offset)
}
