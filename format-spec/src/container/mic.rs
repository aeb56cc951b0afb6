//! Xeon Phi offload: K1OM objects in `.micobj`, the image record of a fat program, and the tables of both halves.

use std::collections::HashSet;

use super::{Attributes, Container, Contents, Format, Image};
use crate::fields::Put;
use crate::host::Object;
use crate::host::elf::{EM_K1OM, identify};
use crate::host::memory::Memory;
use crate::{Name, Region, Result, image, plan};

pub const TARGET: &str = "mic";
pub const OBJECT_SECTION: &str = ".micobj";
pub const IMAGE_SYMBOL: &str = "__offload_target_image";
/// Linkers merge these into `.rodata` and `.rdata`.
pub const IMAGE_SECTIONS: [&str; 2] = [".rodata.offload_target_image", ".rdata$offload_target_image"];
const ENTRY_TABLE: &str = ".OffloadEntryTable.";
const VARIABLE_TABLE: &str = ".OffloadVarTable.";
const ENTRY_PREFIX: &[u8] = b"__offload_entry_";
const LONGEST_NAME: u64 = 4096;

pub fn is_k1om(head: &[u8]) -> bool {
    identify(head).is_some_and(|(.., machine)| machine == EM_K1OM)
}

pub(super) fn find(object: &Object, contents: &mut Contents) -> Result<()> {
    let has_other_device_code = !contents.containers.is_empty();
    for index in object.sections_named(OBJECT_SECTION).filter(|&index| object.sections[index].size > 0) {
        let data = object.section_data(index);
        contents.attempt(|contents| {
            let parts =
                image::split(&data)?.ok_or_else(|| data.damaged(0, "section .micobj does not hold whole ELF files"))?;
            let images = parts.into_iter().map(|part| Image::new(TARGET.into(), part)).collect();
            contents
                .containers
                .push(Container::new(Format::MicObject, images).stored_in(data.clone()).placed(object, index));
            Ok(())
        });
    }
    // The record has no magic and loses its symbol to `strip`, so it takes a search.
    let worth_searching = object.is_linked() && (!has_other_device_code || object.find_section(ENTRY_TABLE).is_some());
    for (index, section) in object.sections.iter().enumerate() {
        let is_constant_data =
            section.loaded && (section.name.is_empty() || section.name == ".rodata" || section.name == ".rdata");
        if (worth_searching && is_constant_data) || IMAGE_SECTIONS.iter().any(|name| section.name == *name) {
            let (data, mut searched_up_to) = (object.section_data(index), 0);
            data.search(b"\x7fELF\x02\x01\x01", |offset| {
                if offset >= searched_up_to
                    && let Some(container) = record_around(&data, offset)?
                {
                    searched_up_to = offset + container.images[0].data.len();
                    contents.containers.push(container.placed(object, index));
                }
                Ok(())
            })?;
        }
    }
    Ok(())
}

/// The record whose payload starts at `payload`: its length must cover the ELF file, with little to spare.
fn record_around(data: &Region, payload: u64) -> Result<Option<Container>> {
    if !is_k1om(&data.skip(payload).head(20)?) {
        return Ok(None);
    }
    let before = data.take(payload).skip(payload.saturating_sub(LONGEST_NAME)).read_all()?;
    let Some((0, before)) = before.split_last() else { return Ok(None) };
    // The length's top byte is zero, so the name starts behind the last zero.
    let name_start = memchr::memrchr(0, before).map_or(0, |zero| zero + 1);
    let Some(length) = before[..name_start].last_chunk().map(|&length| u64::from_le_bytes(length)) else {
        return Ok(None);
    };
    let Ok(image) = data.slice(payload, length, "the MIC image") else { return Ok(None) };
    let Some(elf) = Object::parse(&data.skip(payload))?.filter(Object::is_linked) else { return Ok(None) };
    if elf.extent() > length {
        return Err(image.damaged(0, format!("the MIC image has {} bytes, but its record says {length}", elf.extent())));
    }
    let name = &before[name_start..];
    let stored = data.take(payload + length).skip(payload - name.len() as u64 - 9);
    Ok(Some(
        Container::new(Format::MicImage, vec![Image::new(TARGET.into(), image).with(Attributes::Mic(name.into()))])
            .stored_in(stored),
    ))
}

pub(super) fn encode_record(image: &Image) -> Region {
    let mut head = Vec::new();
    head.u64(image.data.len()).c_string(if let Attributes::Mic(name) = &image.attributes { name } else { b"offload" });
    plan::join([&head.into(), &image.data])
}

/// The names in the offload tables of a host or device file.
#[derive(Clone, Default)]
pub struct Tables {
    pub entries: Vec<Name>,
    pub variables: Vec<Name>,
}

pub fn tables(object: &Object) -> Result<Tables> {
    let sections =
        |table: &str| -> Vec<usize> { object.sections_where(|name| name.starts_with(table.as_bytes())).collect() };
    let (entry_tables, variable_tables) = (sections(ENTRY_TABLE), sections(VARIABLE_TABLE));
    // PE cuts the names of all three tables to the same eight bytes.
    let cut_tables: Vec<usize> = object.sections_where(|name| *name == ".Offload").collect();
    if entry_tables.is_empty() && variable_tables.is_empty() && cut_tables.is_empty() {
        return Ok(Tables::default());
    }
    let memory = Memory::new(object)?;
    let names = |tables: &[usize], row_size: u64| {
        let mut names = Vec::new();
        for row in tables.iter().flat_map(|&table| memory.section_rows(table, row_size)) {
            let [name] = memory.words(row, "an offload table")?;
            if name != 0 && name != u64::MAX {
                names.push(memory.string(name, "a name in an offload table")?);
            }
        }
        Ok::<_, crate::Error>(names)
    };
    let mut entries = names(&entry_tables, 16)?;
    for row in cut_tables.iter().flat_map(|&table| memory.section_rows(table, 16)) {
        let [name, again] = memory.words(row, "an offload table")?;
        entries
            .extend(memory.string(name, "a name").ok().filter(|text| name == again && text.starts_with(ENTRY_PREFIX)));
    }
    let mut seen = HashSet::new();
    entries.retain(|name| seen.insert(name.clone()));
    let variable_row = match (object.is_k1om(), object.is_elf()) {
        (true, _) => 16,
        (false, true) => 24,
        (false, false) => 32,
    };
    // Only the entries decide a verdict, and the width of these rows varies between compilers.
    Ok(Tables { entries, variables: names(&variable_tables, variable_row).unwrap_or_default() })
}

/// `x.o` gives `xMIC.o`, and `libx.a` gives `libxMIC.a`. The device side is Linux, whatever the host is.
pub fn companion_name(name: &[u8]) -> Vec<u8> {
    let file_start = name.iter().rposition(|byte| b"/\\".contains(byte)).map_or(0, |slash| slash + 1);
    let dot = memchr::memrchr(b'.', name).filter(|&dot| dot > file_start).unwrap_or(name.len());
    let extension = match &name[dot..] {
        windows if windows.eq_ignore_ascii_case(b".obj") => b".o",
        windows if windows.eq_ignore_ascii_case(b".lib") => b".a",
        other => other,
    };
    [&name[..dot], b"MIC", extension].concat()
}
