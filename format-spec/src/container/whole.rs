//! Device code that is kept whole, as its own layout is not decoded, such as Intel's GFX.

use super::{Candidate, Container, Contents, Format, Image};
use crate::gpu::Model;
use crate::host::Object;
use crate::{Region, Result};

/// The section that holds an object's code for Intel Graphics.
pub const GFX_OBJECT: &str = ".gfxobj";
/// The section that holds a linked file's code for Intel Graphics.
const GFX_BINARY: &str = ".gfx bin";

impl Format {
    /// An object's code for Intel Graphics.
    pub const GFX_OBJECT: Self = Self::of(Model::Gfx, "gfx-object");
    /// A linked file's code for Intel Graphics.
    pub const GFX_BINARY: Self = Self::of(Model::Gfx, "gfx-binary");
    /// Device code that is recognised, but cannot be taken apart.
    pub const UNDECODED: Self = Self {
        find: Some(find_gfx),
        ..Self::named("undecoded")
    };
}

/// Returns a container whose one image is all of `data`.
pub(super) fn container(format: Format, target: &str, data: Region) -> Container {
    Container::new(format, vec![Image::new(target, data.clone())]).stored_in(data)
}

/// Adds a container for each section of this name that is not empty.
pub(super) fn add_sections(
    object: &Object,
    name: &str,
    format: Format,
    target: &str,
    contents: &mut Contents,
) {
    for index in object.sections_named(name) {
        let data = object.section_data(index);
        if !data.is_empty() {
            contents.add_placed(container(format, target, data), object, index);
        }
    }
}

/// Returns the bytes from a needle up to the next zero byte, if there is one.
pub(super) fn text_at(candidate: &Candidate) -> Option<Region> {
    let rest = candidate.rest();
    let mut len = 0;
    while len < rest.len() {
        // Each piece is as long as all before it, so a short text costs little.
        let piece = rest.skip(len).head(len.clamp(256, 1 << 20)).ok()?;
        if let Some(end) = memchr::memchr(0, &piece) {
            return Some(rest.take(len + end as u64));
        }
        len += piece.len() as u64;
    }
    None
}

fn find_gfx(object: &Object, contents: &mut Contents) -> Result<()> {
    let target = Model::Gfx.name();
    add_sections(object, GFX_OBJECT, Format::GFX_OBJECT, target, contents);
    add_sections(object, GFX_BINARY, Format::GFX_BINARY, target, contents);
    Ok(())
}
