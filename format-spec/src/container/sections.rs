//! Sections that hold self-delimiting containers, or device code that is kept whole.

use super::{Container, Contents, Format, Image, decode_each, offload};
use crate::host::Object;
use crate::{Name, Region, Result, plan};

pub const HIP_SECTION: &str = ".hip_fatbin";
pub const GFX_OBJECT: &str = ".gfxobj";
const GCC_PREFIX: &[u8] = b".gnu.offload_lto_";

const WITH_CONTAINERS: [&str; 6] =
    [offload::SECTION, ".llvm.offloading.relocatable", HIP_SECTION, ".nv_fatbin", ".nv_fatb", "__nv_relfatbin"];
const KEPT_WHOLE: [(&str, &str, Format); 3] = [
    (GFX_OBJECT, "gfx", Format::GfxObject),
    (".gfx bin", "gfx", Format::GfxBinary),
    (".gnu.offload_images", "gcc-offload", Format::Undecoded),
];

pub(super) fn find(object: &Object, contents: &mut Contents) -> Result<()> {
    for (index, section) in object.sections.iter().enumerate().filter(|(_, section)| section.size > 0) {
        let is = |name| object.name_is(&section.name, name);
        if WITH_CONTAINERS.into_iter().any(is) {
            let data = object.section_data(index);
            contents.attempt(|contents| {
                decode_each(&data, |container| contents.containers.push(container.placed(object, index)))
            });
        } else if let Some((_, target, format)) = KEPT_WHOLE.into_iter().find(|(name, ..)| is(name)) {
            let data = object.section_data(index);
            let container = Container::new(format, vec![Image::new(target.into(), data.clone())]);
            contents.containers.push(container.stored_in(data).placed(object, index));
        }
    }
    let gcc: Vec<Region> =
        object.sections_where(|name| name.starts_with(GCC_PREFIX)).map(|index| object.section_data(index)).collect();
    if !gcc.is_empty() {
        contents.containers.push(undecoded("gcc-offload", plan::join(&gcc)));
    }
    Ok(())
}

fn undecoded(target: &str, data: Region) -> Container {
    Container::new(Format::Undecoded, vec![Image::new(Name::from(target), data.clone())]).stored_in(data)
}

/// Under `-flto` the device code is a constant inside the host's bitcode, packed in bits.
pub(super) fn in_host_bitcode(data: &Region) -> Result<Option<Container>> {
    let mut embedded = false;
    data.search(b"llvm.embedded.object", |_| {
        embedded = true;
        Ok(())
    })?;
    Ok(embedded.then(|| undecoded("embedded-in-lto", data.clone())))
}
