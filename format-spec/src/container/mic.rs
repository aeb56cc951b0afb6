//! Xeon Phi offload: K1OM objects in `.micobj`, and the image record of a fat program.

use super::{Attributes, Container, Contents, Format, Image};
use crate::fields::Put;
use crate::gpu::Model;
use crate::host::Object;
use crate::image::k1om::{ENTRY_TABLE, is_k1om};
use crate::plan::Plan;
use crate::{Region, Result, image};

pub const OBJECT_SECTION: &str = ".micobj";
pub const IMAGE_SYMBOL: &str = "__offload_target_image";
/// Linkers merge these into `.rodata` and `.rdata`.
pub const IMAGE_SECTIONS: [&str; 2] = [
    ".rodata.offload_target_image",
    ".rdata$offload_target_image",
];
const LONGEST_NAME: u64 = 4096;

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
    let has_other_device_code = !contents.containers.is_empty();
    for index in object
        .sections_named(OBJECT_SECTION)
        .filter(|&index| object.sections[index].size > 0)
    {
        let data = object.section_data(index);
        contents.attempt(|contents| {
            let parts = image::split(&data)?
                .ok_or_else(|| data.damaged(0, "section .micobj does not hold whole ELF files"))?;
            let images = parts
                .into_iter()
                .map(|part| Image::new(Model::Mic.name(), part))
                .collect();
            contents.containers.push(
                Container::new(Format::MIC_OBJECT, images)
                    .stored_in(data.clone())
                    .placed(object, index),
            );
            Ok(())
        });
    }
    // The record has no magic and loses its symbol to `strip`, so it takes a search.
    let worth_searching = object.is_linked()
        && (!has_other_device_code || object.find_section(ENTRY_TABLE).is_some());
    for (index, section) in object.sections.iter().enumerate() {
        let is_constant_data = section.loaded
            && (section.name.is_empty() || section.name == ".rodata" || section.name == ".rdata");
        if (worth_searching && is_constant_data)
            || IMAGE_SECTIONS.iter().any(|name| section.name == *name)
        {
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
    let before = data
        .take(payload)
        .skip(payload.saturating_sub(LONGEST_NAME))
        .read_all()?;
    let Some((0, before)) = before.split_last() else {
        return Ok(None);
    };
    // The length's top byte is zero, so the name starts behind the last zero.
    let name_start = memchr::memrchr(0, before).map_or(0, |zero| zero + 1);
    let Some(length) = before[..name_start]
        .last_chunk()
        .map(|&length| u64::from_le_bytes(length))
    else {
        return Ok(None);
    };
    let Ok(image) = data.slice(payload, length, "the MIC image") else {
        return Ok(None);
    };
    let Some(elf) = Object::parse(&data.skip(payload))?.filter(Object::is_linked) else {
        return Ok(None);
    };
    if elf.extent() > length {
        return Err(image.damaged(
            0,
            format!(
                "the MIC image has {} bytes, but its record says {length}",
                elf.extent()
            ),
        ));
    }
    let name = &before[name_start..];
    let stored = data
        .take(payload + length)
        .skip(payload - name.len() as u64 - 9);
    Ok(Some(
        Container::new(
            Format::MIC_IMAGE,
            vec![Image::new(Model::Mic.name(), image).with(Attributes::Mic(name.into()))],
        )
        .stored_in(stored),
    ))
}

fn encode_records(container: &Container) -> Result<Region> {
    let mut plan = Plan::default();
    for image in &container.images {
        let name = if let Attributes::Mic(name) = &image.attributes {
            name.as_bytes()
        } else {
            b"offload"
        };
        plan.bytes(Vec::new().u64(image.data.len()).raw(name).raw(&[0]));
        plan.copy(&image.data);
    }
    Ok(plan.finish())
}
