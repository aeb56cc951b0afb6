//! Clang's bundle in an object: a section for each target, and Intel's table of device symbols beside them.

use super::{Container, Contents, Format, Image, bundle, withheld};
use crate::fields::Put;
use crate::host::Object;
use crate::{Name, Region, Result, image};

/// The section in which Intel's compilers list the symbols that each target's code defines.
pub const SYMBOL_TABLE: &str = ".tgtsym";
/// Objects from 2020 state each image's size in a section of its own, whose name starts so.
pub const SIZE_PREFIX: &[u8] = b"__CLANG_OFFLOAD_BUNDLE_SIZE__";
/// What stands before the target id in the name of a bundle's section.
const PREFIXES: [&[u8]; 2] = [bundle::MAGIC, withheld::BUNDLE_PREFIX];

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

/// Returns the name of the section that holds the image for a target id.
pub fn section_name(target: &Name) -> Name {
    [bundle::MAGIC, target].concat().into()
}

/// Returns the host's entry in an object. It is one zero byte, as the object around it is the host's code.
pub fn host_marker(target: Name) -> Container {
    container(Image::new(target, vec![0].into()))
}

/// Returns the section for an image, as a container that can be added to an object.
pub fn container(image: Image) -> Container {
    Container {
        section: Some(section_name(&image.target.id)),
        ..Container::new(Format::BUNDLE_SECTION, vec![image])
    }
}

/// Returns the target id in the name of a bundle's section.
fn target_of(object: &Object, section: usize) -> &[u8] {
    let name = &object.sections[section].name;
    let mut targets = PREFIXES.iter().map(|prefix| name.strip_prefix(*prefix));
    targets.find_map(|target| target).unwrap_or_default()
}

fn find(object: &Object, contents: &mut Contents) -> Result<()> {
    let mut sections: Vec<usize> = object
        .sections_where(|name| name.starts_with_any(&PREFIXES))
        .collect();
    // Registered images lie in loaded sections with such names, and have been found already.
    if !contents.containers.is_empty() {
        sections.retain(|&index| !object.sections[index].loaded);
    }
    let merged = count_merged_objects(object, &sections)?;

    for index in sections {
        let data = object.section_data(index);
        let whole = Image::new(target_of(object, index), data.clone());
        let images = if merged > 1 && !whole.is_host() {
            split_merged(&whole, merged).unwrap_or_else(|problem| {
                contents.problems.push(problem);
                vec![whole]
            })
        } else {
            vec![whole]
        };

        let format = if object.is_linked() && object.sections[index].loaded {
            Format::IMAGE_TABLE
        } else {
            Format::BUNDLE_SECTION
        };
        contents.add_placed(
            Container::new(format, images).stored_in(data),
            object,
            index,
        );
    }
    Ok(())
}

/// A relocatable link joins sections of one name, so the host markers count the objects that went into it.
fn count_merged_objects(object: &Object, sections: &[usize]) -> Result<u64> {
    let mut count = 0;
    for &index in sections {
        if !target_of(object, index).starts_with(b"host-") {
            continue;
        }
        let markers = object.section_data(index);
        if markers.len() == 1 || markers.is_all_zeros()? {
            count += markers.len();
        } else {
            count += 1;
        }
    }
    Ok(count)
}

/// Returns the images that the link of so many objects has joined into `whole`.
fn split_merged(whole: &Image, merged: u64) -> Result<Vec<Image>> {
    let Some(parts) = image::split(&whole.data)? else {
        let cause = format!(
            "{merged} fat objects were merged, and the images for {} cannot be told apart",
            whole.target
        );
        let error = whole.data.unsupported(0, cause);
        return Err(error.hint("use the objects from before `ld -r`"));
    };
    let images = parts
        .into_iter()
        .map(|part| Image::new(whole.target.id.clone(), part));
    Ok(images.collect())
}

/// Returns the rows of `.tgtsym`: a target id, and a symbol that its code defines.
pub fn device_symbols(object: &Object) -> Result<Vec<(Name, Name)>> {
    let mut rows = Vec::new();
    for index in object.sections_named(SYMBOL_TABLE) {
        let table = object.section_data(index);
        for row in table.read_all()?.split(|&byte| byte == 0) {
            let Some(dot) = memchr::memchr(b'.', row) else {
                continue;
            };
            let target = &row[..dot];
            let symbol = &row[dot + 1..];
            let longest = target.len().max(symbol.len()) as u64;
            table.check_name(0, longest, "a name in .tgtsym")?;
            rows.push((target.into(), symbol.into()));
        }
    }
    Ok(rows)
}

/// Returns the contents of `.tgtsym` for these rows.
pub fn encode_symbols(rows: &[(Name, Name)]) -> Region {
    let mut table = Vec::new();
    for (target, symbol) in rows {
        table.raw(target).raw(b".").c_string(symbol);
    }
    table.into()
}
