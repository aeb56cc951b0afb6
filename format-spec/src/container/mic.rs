//! Xeon Phi offload: K1OM objects in `.micobj`, and the image record of a fat program.
//!
//! That record is the image's length in 64 bits, a NUL-terminated name, and the image.

use super::{Attributes, Container, Contents, Format, Image};
use crate::bytes::HEAD_SIZE;
use crate::fields::Put;
use crate::gpu::Model;
use crate::host::{Object, Section};
use crate::image::k1om::{ENTRY_TABLE, is_k1om};
use crate::plan::Plan;
use crate::{Name, Region, Result, image};

/// The section in which a fat object keeps its K1OM object.
pub const OBJECT_SECTION: &str = ".micobj";
/// The symbol by which a program's start-up code finds the image record.
pub const IMAGE_SYMBOL: &str = "__offload_target_image";
/// The sections for that record in an ELF and in a COFF object. Linkers merge these into `.rodata` and `.rdata`.
pub const IMAGE_SECTIONS: [&str; 2] = [
    ".rodata.offload_target_image",
    ".rdata$offload_target_image",
];

/// The start of a 64-bit little-endian ELF file.
const ELF_START: &[u8] = b"\x7fELF\x02\x01\x01";
/// The record's length and name are sought among so many bytes before the image.
const LONGEST_RECORD_HEADER: u64 = 4096;

impl Format {
    /// K1OM objects in `.micobj`.
    pub const MIC_OBJECT: Self = Self {
        find: Some(find),
        ..Self::of(Model::Mic, "mic-object")
    };
    /// The device program of a fat program or library.
    pub const MIC_IMAGE: Self = Self {
        encode: encode_records,
        ..Self::of(Model::Mic, "mic-image")
    };
    /// A device half that lies in a file of its own, beside the host's.
    pub const MIC_COMPANION: Self = Self::of(Model::Mic, "mic-companion");
}

fn find(object: &Object, contents: &mut Contents) -> Result<()> {
    // The record has no magic and loses its symbol to `strip`, so it takes a search. Other device code speaks
    // against it.
    let may_have_record = object.is_linked()
        && (contents.containers.is_empty() || object.find_section(ENTRY_TABLE).is_some());

    for index in object.sections_named(OBJECT_SECTION) {
        let data = object.section_data(index);
        if data.is_empty() {
            continue;
        }
        match decode_objects(data) {
            Ok(container) => contents.add_placed(container, object, index),
            Err(problem) => contents.problems.push(problem),
        }
    }

    for (index, section) in object.sections.iter().enumerate() {
        let is_for_record = IMAGE_SECTIONS.iter().any(|name| section.name == *name);
        if is_for_record || (may_have_record && is_constant_data(section)) {
            find_records(object, index, contents)?;
        }
    }
    Ok(())
}

/// A file without a section table has only segments, which have no names.
fn is_constant_data(section: &Section) -> bool {
    section.loaded
        && (section.name.is_empty() || section.name == ".rodata" || section.name == ".rdata")
}

fn decode_objects(data: Region) -> Result<Container> {
    let Some(parts) = image::split(&data)? else {
        return Err(data.damaged(0, "section .micobj does not hold whole ELF files"));
    };
    let images = parts
        .into_iter()
        .map(|part| Image::new(Model::Mic.name(), part))
        .collect();
    Ok(Container::new(Format::MIC_OBJECT, images).stored_in(data))
}

fn find_records(object: &Object, section: usize, contents: &mut Contents) -> Result<()> {
    let data = object.section_data(section);
    let mut found_up_to = 0;
    data.search(ELF_START, |offset| {
        if offset >= found_up_to
            && let Some(container) = record_around(&data, offset)?
        {
            found_up_to = offset + container.images[0].data.len();
            contents.add_placed(container, object, section);
        }
        Ok(())
    })
}

/// What a record has in front of its image.
struct RecordHeader {
    image_size: u64,
    name: Name,
}

impl RecordHeader {
    /// Reads the header that `bytes` end with.
    fn ending(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.strip_suffix(b"\0")?;
        // The length's top byte is zero, so the name starts behind the last zero.
        let name_start = memchr::memrchr(0, bytes)? + 1;
        let (before, name) = bytes.split_at(name_start);
        Some(Self {
            image_size: u64::from_le_bytes(*before.last_chunk()?),
            name: name.into(),
        })
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.u64(self.image_size).c_string(&self.name);
        bytes
    }
}

/// Returns the record whose image starts at `start`, if there is one. Its length must cover the ELF file.
fn record_around(data: &Region, start: u64) -> Result<Option<Container>> {
    let rest = data.skip(start);
    if !is_k1om(&rest.head(HEAD_SIZE)?) {
        return Ok(None);
    }
    let before = data
        .take(start)
        .skip(start.saturating_sub(LONGEST_RECORD_HEADER));
    let Some(header) = RecordHeader::ending(&before.read_all()?) else {
        return Ok(None);
    };
    let Ok(image) = rest.slice(0, header.image_size, "the MIC image") else {
        return Ok(None);
    };
    let Some(program) = Object::parse(&rest)?.filter(Object::is_linked) else {
        return Ok(None);
    };
    if program.extent() > image.len() {
        let cause = format!(
            "the MIC image has {} bytes, but its record says {}",
            program.extent(),
            image.len()
        );
        return Err(image.damaged(0, cause));
    }

    let record_start = start - header.encode().len() as u64;
    let stored = data.take(start + image.len()).skip(record_start);
    let image = Image::new(Model::Mic.name(), image).with(Attributes::Mic(header.name));
    Ok(Some(
        Container::new(Format::MIC_IMAGE, vec![image]).stored_in(stored),
    ))
}

fn encode_records(container: &Container) -> Result<Region> {
    let mut plan = Plan::default();
    for image in &container.images {
        let name = match &image.attributes {
            Attributes::Mic(name) => name.clone(),
            _ => "offload".into(),
        };
        let image_size = image.data.len();
        plan.bytes(&RecordHeader { image_size, name }.encode());
        plan.copy(&image.data);
    }
    Ok(plan.finish())
}
