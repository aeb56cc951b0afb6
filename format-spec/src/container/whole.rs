//! Device code that is kept whole, as its own layout is not decoded: Intel's GFX, and GCC's.

use super::{Container, Contents, Format, Image};
use crate::host::Object;
use crate::target::Model;
use crate::{Region, Result, plan};

pub const GFX_OBJECT: &str = ".gfxobj";
const GCC_PREFIX: &[u8] = b".gnu.offload_lto_";
const GCC_TARGET: &str = "gcc-offload";

impl Format {
    pub const GFX_OBJECT: Self = Self::of(Model::Gfx, "gfx-object");
    pub const GFX_BINARY: Self = Self::of(Model::Gfx, "gfx-binary");
    pub const UNDECODED: Self = Self { find: Some(find), ..Self::named("undecoded") };
}

fn whole(format: Format, target: &str, data: Region) -> Container {
    Container::new(format, vec![Image::new(target, data.clone())]).stored_in(data)
}

fn find(object: &Object, contents: &mut Contents) -> Result<()> {
    for (name, target, format) in [
        (GFX_OBJECT, Model::Gfx.name(), Format::GFX_OBJECT),
        (".gfx bin", Model::Gfx.name(), Format::GFX_BINARY),
        (".gnu.offload_images", GCC_TARGET, Format::UNDECODED),
    ] {
        for index in object.sections_named(name).filter(|&index| object.sections[index].size > 0) {
            contents.containers.push(whole(format, target, object.section_data(index)).placed(object, index));
        }
    }
    let gcc: Vec<Region> =
        object.sections_where(|name| name.starts_with(GCC_PREFIX)).map(|index| object.section_data(index)).collect();
    contents.containers.extend((!gcc.is_empty()).then(|| whole(Format::UNDECODED, GCC_TARGET, plan::join(&gcc))));
    Ok(())
}

/// Under `-flto` the device code is a constant inside the host's bitcode, packed in bits.
pub(super) fn in_host_bitcode(data: &Region) -> Result<Option<Container>> {
    let mut embedded = false;
    data.search(b"llvm.embedded.object", |_| {
        embedded = true;
        Ok(())
    })?;
    Ok(embedded.then(|| whole(Format::UNDECODED, "embedded-in-lto", data.clone())))
}
