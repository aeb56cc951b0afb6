//! Device code that is kept whole, as its own layout is not decoded, such as Intel's GFX.

use super::{Container, Contents, Format, Image};
use crate::gpu::Model;
use crate::host::Object;
use crate::{Region, Result};

pub const GFX_OBJECT: &str = ".gfxobj";

impl Format {
    pub const GFX_OBJECT: Self = Self::of(Model::Gfx, "gfx-object");
    pub const GFX_BINARY: Self = Self::of(Model::Gfx, "gfx-binary");
    pub const UNDECODED: Self = Self {
        find: Some(find),
        ..Self::named("undecoded")
    };
}

pub(super) fn whole(format: Format, target: &str, data: Region) -> Container {
    Container::new(format, vec![Image::new(target, data.clone())]).stored_in(data)
}

/// From `offset` of a section up to the next zero byte.
pub(super) fn text_at(object: &Object, section: usize, offset: u64) -> Option<Region> {
    let (rest, mut len) = (object.section_data(section).skip(offset), 0);
    loop {
        let chunk = rest
            .skip(len)
            .head(len.clamp(256, 1 << 20))
            .ok()
            .filter(|chunk| !chunk.is_empty())?;
        match memchr::memchr(0, &chunk) {
            Some(end) => return Some(rest.take(len + end as u64)),
            None => len += chunk.len() as u64,
        }
    }
}

fn find(object: &Object, contents: &mut Contents) -> Result<()> {
    for (name, target, format) in [
        (GFX_OBJECT, Model::Gfx.name(), Format::GFX_OBJECT),
        (".gfx bin", Model::Gfx.name(), Format::GFX_BINARY),
    ] {
        for index in object
            .sections_named(name)
            .filter(|&index| object.sections[index].size > 0)
        {
            contents
                .containers
                .push(whole(format, target, object.section_data(index)).placed(object, index));
        }
    }
    Ok(())
}
