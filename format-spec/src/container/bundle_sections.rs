//! Clang's bundle in an object: a section for each target, and Intel's table of device symbols beside them.

use super::{Container, Contents, Format, Image, bundle};
use crate::host::Object;
use crate::{Name, Region, Result, image};

pub const SYMBOL_TABLE: &str = ".tgtsym";
/// Objects from 2020 state each image's size in a section of its own.
pub const SIZE_PREFIX: &[u8] = b"__CLANG_OFFLOAD_BUNDLE_SIZE__";

impl Format {
    /// A section named after its one image.
    pub const BUNDLE_SECTION: Self = Self {
        name: Self::BUNDLE.name,
        find: Some(find),
        one_target_each: true,
        feeds_device_link: true,
        ..Self::named("bundle-section")
    };
}

pub fn section_name(target: &Name) -> Name {
    [bundle::MAGIC, target].concat().into()
}

/// The host's entry in an object is one zero byte, as the object around it is the host's code.
pub fn host_marker(target: Name) -> Container {
    container(Image::new(target, vec![0].into()))
}

pub fn container(image: Image) -> Container {
    Container {
        section: Some(section_name(&image.target.id)),
        ..Container::new(Format::BUNDLE_SECTION, vec![image])
    }
}

fn find(object: &Object, contents: &mut Contents) -> Result<()> {
    let has_registered_images = !contents.containers.is_empty();
    let sections = object.sections_where(|name| name.starts_with(bundle::MAGIC));
    let sections: Vec<usize> = sections
        .filter(|&index| !(has_registered_images && object.sections[index].loaded))
        .collect();
    // A relocatable link joins sections of one name, so the host markers count the objects that went into it.
    let mut merged = 0;
    for &index in sections
        .iter()
        .filter(|&&index| object.sections[index].name[bundle::MAGIC.len()..].starts_with(b"host-"))
    {
        let marker = object.section_data(index);
        merged += if marker.len() == 1 || marker.skip_zeros(0)? == marker.len() {
            marker.len()
        } else {
            1
        };
    }
    for index in sections {
        let (section, data) = (&object.sections[index], object.section_data(index));
        let whole = Image::new(&section.name[bundle::MAGIC.len()..], data.clone());
        let mut images = vec![whole.clone()];
        if merged > 1 && !whole.is_host() {
            contents.attempt(|_| {
                let cause = format!(
                    "{merged} fat objects were merged, and the images for {} cannot be told apart",
                    whole.target
                );
                let parts = image::split(&data)?.ok_or_else(|| {
                    data.unsupported(0, cause)
                        .hint("use the objects from before `ld -r`")
                })?;
                images = parts
                    .into_iter()
                    .map(|part| Image::new(whole.target.id.clone(), part))
                    .collect();
                Ok(())
            });
        }
        let format = if object.is_linked() && section.loaded {
            Format::IMAGE_TABLE
        } else {
            Format::BUNDLE_SECTION
        };
        contents.containers.push(
            Container::new(format, images)
                .stored_in(data)
                .placed(object, index),
        );
    }
    Ok(())
}

/// The rows of `.tgtsym`: a target id, and a symbol that its code defines.
pub fn device_symbols(object: &Object) -> Result<Vec<(Name, Name)>> {
    let mut rows = Vec::new();
    for index in object.sections_named(SYMBOL_TABLE) {
        let table = object.section_data(index).read_all()?;
        for (target, symbol) in table.split(|&byte| byte == 0).filter_map(split_row) {
            let longest = target.len().max(symbol.len()) as u64;
            object
                .section_data(index)
                .check_name(0, longest, "a name in .tgtsym")?;
            rows.push((target, symbol));
        }
    }
    Ok(rows)
}

fn split_row(row: &[u8]) -> Option<(Name, Name)> {
    let dot = memchr::memchr(b'.', row)?;
    Some((row[..dot].into(), row[dot + 1..].into()))
}

pub fn encode_symbols(rows: &[(Name, Name)]) -> Region {
    let parts = rows
        .iter()
        .flat_map(|(target, symbol)| [target.as_bytes(), b".", symbol, b"\0"]);
    parts.flatten().copied().collect::<Vec<u8>>().into()
}
