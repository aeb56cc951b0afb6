//! The kernels that SYCL host code will ask for. It holds the name of each as a string literal.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::container::Container;
use fatbundle_format::host::Object;
use fatbundle_format::{Image, Name, Region, Result};

use crate::survey::Host;
use crate::tree::Node;

const TYPE_NAME: &[u8] = b"_ZTS";
/// The type `void`, which names the virtual functions that are in no set of their own.
const DEFAULT_FUNCTION_SET: &str = "_ZTSv";
const FREE_FUNCTION: &[u8] = b"__sycl_kernel_";

pub fn is_kernel(name: &Name) -> bool {
    (name.starts_with(TYPE_NAME) && *name != DEFAULT_FUNCTION_SET)
        || memchr::memmem::find(name, FREE_FUNCTION).is_some()
}

/// The major version of a SYCL runtime's file name, such as `libsycl.so.8` or `sycl8d.dll`; 0 where it has none.
pub fn runtime_version(library: &Name) -> Option<u32> {
    let name = library.text().to_lowercase();
    let rest = name.rsplit('/').next()?;
    let rest = rest.strip_prefix("libsycl").unwrap_or_default().to_owned()
        + rest.strip_prefix("sycl").unwrap_or_default();
    let rest = rest.replace("-preview", "");
    let version = rest
        .strip_prefix(".so")
        .map(|rest| rest.trim_start_matches('.'))
        .or_else(|| rest.strip_suffix(".dll"))?;
    let digits = version.trim_end_matches('d').split('.').next()?;
    if digits.is_empty() {
        Some(0)
    } else {
        digits.parse().ok()
    }
}

/// The literals count only in a file that uses the runtime. `.tgtsym` outlives the device code, and counts anywhere.
pub(super) fn launches(object: &Object, node: &Node, host: &Host) -> Result<BTreeSet<Name>> {
    let is_sycl_symbol = |name: &Name| {
        name.starts_with(b"_ZN4sycl") || name.starts_with(b"_ZN2cl4sycl") || name.contains("@sycl@")
    };
    let uses_runtime = host
        .libraries
        .iter()
        .any(|library| runtime_version(library).is_some())
        || host.imports.iter().any(is_sycl_symbol);
    let mut kernels = if uses_runtime {
        kernel_literals(object, &node.containers)?
    } else {
        BTreeSet::new()
    };
    let sets = node
        .images()
        .filter_map(Image::record)
        .flat_map(|record| &record.property_sets);
    for property in sets
        .filter(|set| set.name == "SYCL/virtual functions")
        .flat_map(|set| &set.properties)
    {
        let names = property
            .bytes
            .get(8..)
            .unwrap_or_default()
            .split(|byte| b",\0".contains(byte));
        names.for_each(|name| _ = kernels.remove(&Name::from(name)));
    }
    let listed = host
        .symbol_rows
        .iter()
        .filter(|(target, name)| target.starts_with(b"sycl-") && is_kernel(name));
    kernels.extend(listed.map(|(_, name)| name.clone()));
    Ok(kernels)
}

/// The sections in which the host's code keeps its string literals.
pub fn constant_data<'a>(
    object: &'a Object,
    containers: &[Container],
) -> impl Iterator<Item = Region> + use<'a> {
    let with_images: HashSet<usize> = containers
        .iter()
        .filter_map(|container| Some(container.origin.as_ref()?.0))
        .collect();
    let holds_literals = |name: &Name| {
        [&b".rodata"[..], b".rdata", b".lrodata"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
    };
    let sections = object.sections_where(holds_literals);
    sections
        .filter(move |index| object.is_linked() || !with_images.contains(index))
        .map(|index| object.section_data(index))
}

fn kernel_literals(object: &Object, containers: &[Container]) -> Result<BTreeSet<Name>> {
    let images = containers
        .iter()
        .flat_map(|container| &container.images)
        .map(Image::as_stored);
    let mut taken: Vec<_> = images
        .filter(|image| image.same_source(&object.data))
        .map(|image| image.start()..image.end())
        .collect();
    taken.sort_by_key(|range| range.start);
    let in_image = |offset: u64| {
        taken[..taken.partition_point(|range| range.start <= offset)]
            .last()
            .is_some_and(|range| range.contains(&offset))
    };
    let mut names = BTreeSet::new();
    for data in constant_data(object, containers) {
        for marker in [TYPE_NAME, FREE_FUNCTION] {
            let mut done = 0;
            data.search(marker, |offset| {
                if offset >= done && !in_image(data.start() + offset) {
                    let (literal, end) = literal_around(&data, offset)?;
                    done = end;
                    names.extend(
                        literal.filter(|name| is_kernel(name) && name.len() > marker.len()),
                    );
                }
                Ok(())
            })?;
        }
    }
    Ok(names)
}

/// The whole string at `offset` where it is one mangled name, and where that ends.
fn literal_around(data: &Region, offset: u64) -> Result<(Option<Name>, u64)> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte);
    let before = data
        .take(offset)
        .skip(offset.saturating_sub(256))
        .read_all()?;
    let mut text = before[before
        .iter()
        .rposition(|byte| !is_letter(byte))
        .map_or(0, |at| at + 1)..]
        .to_vec();
    let Ok(rest) = data.c_string(offset, "a literal") else {
        return Ok((None, offset + fatbundle_format::limits::NAME_BYTES));
    };
    text.extend(&rest);
    // A number that lies before the literal may end in a byte or two that look like letters.
    let start = (0..3).find(|&at| {
        text.get(at..)
            .is_some_and(|name| name.starts_with(b"_Z") || name.starts_with(FREE_FUNCTION))
    });
    Ok((
        start
            .filter(|_| text.iter().all(is_letter))
            .map(|start| text[start..].into()),
        offset + rest.len() as u64,
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_runtime_is_told_from_other_libraries() {
        let names = [
            "libsycl.so.8",
            "sycl9.dll",
            "SYCL6d.DLL",
            "libsycl-preview.so.8",
            "sycl.dll",
            "libsycl_utils.so",
            "sycl-jit.dll",
            "libc.so.6",
        ];
        let versions = names.map(|name| super::runtime_version(&name.into()));
        assert_eq!(
            versions,
            [
                Some(8),
                Some(9),
                Some(6),
                Some(8),
                Some(0),
                None,
                None,
                None
            ]
        );
    }
}
