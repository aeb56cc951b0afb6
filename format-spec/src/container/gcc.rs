//! GCC's offload code: its own intermediate form in objects, and PTX among the strings of a linked file.

use super::whole::{text_at, whole};
use super::{Container, Contents, Format, Hidden};
use crate::gpu::Model;
use crate::host::Object;
use crate::image::processor;
use crate::{Region, Result, plan};

pub const GCC_TARGET: &str = "gcc-offload";
/// The host's table of the functions that may run on a device.
pub const GCC_KERNEL_TABLE: &str = ".gnu.offload_funcs";

impl Format {
    pub const GCC_PTX: Self = Self {
        find: Some(find),
        hidden: Some(Hidden {
            needle: b"// BEGIN PREAMBLE\n",
            decode: decode_ptx,
        }),
        ..Self::named("gcc-ptx")
    };
}

fn find(object: &Object, contents: &mut Contents) -> Result<()> {
    for index in object
        .sections_named(".gnu.offload_images")
        .filter(|&index| object.sections[index].size > 0)
    {
        contents.containers.push(
            whole(Format::UNDECODED, GCC_TARGET, object.section_data(index)).placed(object, index),
        );
    }
    let sections = object.sections_where(|name| name.starts_with(b".gnu.offload_lto_"));
    let parts: Vec<Region> = sections.map(|index| object.section_data(index)).collect();
    contents.containers.extend(
        (!parts.is_empty()).then(|| whole(Format::UNDECODED, GCC_TARGET, plan::join(&parts))),
    );
    Ok(())
}

fn decode_ptx(object: &Object, section: usize, offset: u64) -> Option<Container> {
    let text = text_at(object, section, offset)?;
    let (Some(gpu), Some(_)) = processor::of_ptx(&text).ok()? else {
        return None;
    };
    let target = format!("{}-nvptx64-nvidia-cuda--{gpu}", Model::OpenMp.name());
    Some(whole(Format::GCC_PTX, &target, text).placed(object, section))
}
