//! GCC's offload code: its own intermediate form in objects, and PTX among the strings of a linked file.

use super::{Candidate, Container, Contents, Format, Hidden, whole};
use crate::gpu::Model;
use crate::host::Object;
use crate::image::processor;
use crate::{Region, Result, plan};

/// The target id that we give GCC's intermediate form, which is for no one device.
pub const GCC_TARGET: &str = "gcc-offload";
/// The host's table of the functions that may run on a device.
pub const GCC_KERNEL_TABLE: &str = ".gnu.offload_funcs";

impl Format {
    /// The PTX that GCC puts into a linked file.
    pub const GCC_PTX: Self = Self {
        find: Some(find),
        hidden: Some(Hidden {
            needle: b"// BEGIN PREAMBLE\n",
            decode: |candidate| Ok(decode_ptx(candidate)),
        }),
        ..Self::named("gcc-ptx")
    };
}

fn find(object: &Object, contents: &mut Contents) -> Result<()> {
    whole::add_sections(
        object,
        ".gnu.offload_images",
        Format::UNDECODED,
        GCC_TARGET,
        contents,
    );

    // The intermediate form is spread over many sections, which make up one image.
    let parts: Vec<Region> = object
        .sections_starting_with(b".gnu.offload_lto_")
        .map(|index| object.section_data(index))
        .collect();
    if !parts.is_empty() {
        let container = whole::container(Format::UNDECODED, GCC_TARGET, plan::join(&parts));
        contents.containers.push(container);
    }
    Ok(())
}

fn decode_ptx(candidate: &Candidate) -> Option<Container> {
    let text = whole::text_at(candidate)?;
    let (Some(gpu), Some(_version)) = processor::of_ptx(&text).ok()? else {
        return None;
    };
    let target = format!("{}-nvptx64-nvidia-cuda--{gpu}", Model::OpenMp.name());
    Some(candidate.place(whole::container(Format::GCC_PTX, &target, text)))
}
