//! Zebins and SPIR-V that lie among a host's data without a container, as oneMKL has them.
//!
//! They are never changed: Intel's driver compiles SPIR-V, also that inside a zebin, for any GPU.

use super::{Candidate, Container, Format, Hidden, Image};
use crate::image::{own_target, spirv};
use crate::{Region, Result};

impl Format {
    /// A zebin or a SPIR-V module among a host's data. Zebins are found with the other ELF files.
    pub const EMBEDDED_INTEL: Self = Self {
        name: "embedded",
        hidden: Some(Hidden {
            needle: &spirv::MAGIC.to_le_bytes(),
            decode: decode_spirv,
        }),
        ..Self::named("embedded-intel")
    };
}

/// Returns the container for the zebin `data`.
pub(super) fn of_zebin(data: Region) -> Container {
    container_of(own_target::ANY_INTEL, data)
}

/// Graphics libraries hold shaders, which are no kernels.
fn decode_spirv(candidate: &Candidate) -> Result<Option<Container>> {
    let rest = candidate.rest();
    let Some(size) = spirv::size_among_data(&rest, candidate.budget)? else {
        return Ok(None);
    };
    let container = container_of(own_target::SPIRV, rest.take(size));
    Ok(Some(candidate.place(container)))
}

fn container_of(target: &str, data: Region) -> Container {
    let image = Image::new(target, data.clone());
    Container::new(Format::EMBEDDED_INTEL, vec![image]).stored_in(data)
}
