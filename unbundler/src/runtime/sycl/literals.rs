//! The kernels that SYCL host code will ask for. It holds the name of each as a string literal.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use fatbundle_format::container::Container;
use fatbundle_format::container::sycl_names::{FREE_FUNCTION, TYPE_NAME, is_kernel};
use fatbundle_format::host::Object;
use fatbundle_format::{Image, Name, Region, Result, limits};

use crate::model::{Host, Unit};

const VIRTUAL_FUNCTIONS: &str = "SYCL/virtual functions";

/// The bytes of a property start with their size, in this many bytes.
const PROPERTY_SIZE_BYTES: usize = 8;

/// The names of the sections with string literals start so.
const LITERAL_SECTIONS: [&[u8]; 3] = [b".rodata", b".rdata", b".lrodata"];

/// A literal may start this many bytes before the marker by which it is found.
const LOOK_BACK: u64 = 256;

/// A number that lies before a literal may end in this many bytes that look like letters.
const MOST_STRAY_LETTERS: usize = 2;

/// Returns the major version in the file name of a SYCL runtime, such as `libsycl.so.8` or
/// `sycl8d.dll`, and 0 where the name has none. Returns `None` for any other library.
pub fn runtime_version(library: &Name) -> Option<u32> {
    let path = library.text().to_lowercase();
    let file_name = path.rsplit('/').next()?;
    let rest = file_name.strip_prefix("lib").unwrap_or(file_name);
    let rest = rest.strip_prefix("sycl")?.replace("-preview", "");

    let version = match rest.strip_prefix(".so") {
        Some(version) => version.trim_start_matches('.'),
        None => rest.strip_suffix(".dll")?,
    };
    // A `d` marks the debug build.
    let major = version.trim_end_matches('d').split('.').next()?;
    if major.is_empty() {
        return Some(0);
    }
    major.parse().ok()
}

/// Returns the kernels that the host code of a file will ask the runtime for.
///
/// The literals count only in a file that uses the runtime. `.tgtsym` outlives the device code, and
/// counts anywhere.
pub(super) fn launches(object: &Object, unit: &Unit) -> Result<BTreeSet<Name>> {
    let host = unit.host();
    let mut kernels = BTreeSet::new();
    if uses_runtime(host) {
        kernels = kernel_literals(object, &unit.containers)?;
    }
    for name in virtual_function_sets(unit) {
        kernels.remove(&name);
    }

    for (target, name) in &host.symbol_rows {
        if target.starts_with(b"sycl-") && is_kernel(name) {
            kernels.insert(name.clone());
        }
    }
    Ok(kernels)
}

fn uses_runtime(host: &Host) -> bool {
    let mut libraries = host.libraries.iter();
    libraries.any(|library| runtime_version(library).is_some())
        || host.imports.iter().any(is_runtime_symbol)
}

fn is_runtime_symbol(name: &Name) -> bool {
    name.starts_with(b"_ZN4sycl") || name.starts_with(b"_ZN2cl4sycl") || name.contains("@sycl@")
}

/// A set of virtual functions is named after a type too, but is no kernel.
fn virtual_function_sets(unit: &Unit) -> Vec<Name> {
    let mut names = Vec::new();
    for record in unit.images().filter_map(Image::record) {
        for set in &record.property_sets {
            if set.name != VIRTUAL_FUNCTIONS {
                continue;
            }
            for property in &set.properties {
                let list = property
                    .bytes
                    .get(PROPERTY_SIZE_BYTES..)
                    .unwrap_or_default();
                names.extend(list.split(|byte| b",\0".contains(byte)).map(Name::from));
            }
        }
    }
    names
}

/// Returns the sections in which the host's code keeps its string literals.
pub fn constant_data<'a>(
    object: &'a Object,
    containers: &[Container],
) -> impl Iterator<Item = Region> + use<'a> {
    // Only a linker puts images and literals into one section.
    let mut only_images = HashSet::new();
    for container in containers {
        if !object.is_linked()
            && let Some(origin) = &container.origin
        {
            only_images.insert(origin.0);
        }
    }

    object
        .sections_where(is_literal_section)
        .filter(move |index| !only_images.contains(index))
        .map(|index| object.section_data(index))
}

fn is_literal_section(name: &Name) -> bool {
    LITERAL_SECTIONS
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

fn kernel_literals(object: &Object, containers: &[Container]) -> Result<BTreeSet<Name>> {
    let images = image_ranges(object, containers);
    let mut names = BTreeSet::new();
    for data in constant_data(object, containers) {
        for marker in [TYPE_NAME, FREE_FUNCTION] {
            let mut read_until = 0;
            data.search(marker, |offset| {
                if offset < read_until || is_within(&images, data.start() + offset) {
                    return Ok(());
                }
                let literal = literal_around(&data, offset)?;
                read_until = literal.end;
                if let Some(name) = literal.name
                    && is_kernel(&name)
                    && name.len() > marker.len()
                {
                    names.insert(name);
                }
                Ok(())
            })?;
        }
    }
    Ok(names)
}

/// Returns where in the file the images lie, in order. The names in them are not the host's.
fn image_ranges(object: &Object, containers: &[Container]) -> Vec<Range<u64>> {
    let mut ranges = Vec::new();
    for image in containers.iter().flat_map(|container| &container.images) {
        let stored = image.as_stored();
        if stored.same_source(&object.data) {
            ranges.push(stored.start()..stored.end());
        }
    }
    ranges.sort_by_key(|range| range.start);
    ranges
}

fn is_within(sorted: &[Range<u64>], offset: u64) -> bool {
    let started = sorted.partition_point(|range| range.start <= offset);
    sorted[..started]
        .last()
        .is_some_and(|range| range.contains(&offset))
}

/// A string among the host's constants.
struct Literal {
    /// The whole string, if that is one mangled name.
    name: Option<Name>,
    /// The offset at which the string ends.
    end: u64,
}

/// Reads the string that `offset` lies in.
fn literal_around(data: &Region, offset: u64) -> Result<Literal> {
    let before = data.take(offset).skip(offset.saturating_sub(LOOK_BACK));
    let before = before.read_all()?;
    let Ok(rest) = data.c_string(offset, "a literal") else {
        return Ok(Literal {
            name: None,
            end: offset + limits::NAME_BYTES,
        });
    };

    let letters_before = before.rsplit(|&byte| !is_in_symbol(byte)).next();
    let text = [letters_before.unwrap_or_default(), &rest].concat();
    Ok(Literal {
        name: mangled_name(&text),
        end: offset + rest.len() as u64,
    })
}

fn mangled_name(text: &[u8]) -> Option<Name> {
    if !text.iter().all(|&byte| is_in_symbol(byte)) {
        return None;
    }
    for start in 0..=MOST_STRAY_LETTERS {
        let name = text.get(start..)?;
        if name.starts_with(b"_Z") || name.starts_with(FREE_FUNCTION) {
            return Some(name.into());
        }
    }
    None
}

fn is_in_symbol(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

#[cfg(test)]
mod tests {
    use super::runtime_version;

    #[test]
    fn the_runtime_is_told_from_other_libraries() {
        let cases = [
            ("libsycl.so.8", Some(8)),
            ("sycl9.dll", Some(9)),
            ("SYCL6d.DLL", Some(6)),
            ("libsycl-preview.so.8", Some(8)),
            ("sycl.dll", Some(0)),
            ("libsycl_utils.so", None),
            ("sycl-jit.dll", None),
            ("libc.so.6", None),
        ];
        for (name, version) in cases {
            assert_eq!(runtime_version(&name.into()), version, "{name}");
        }
    }
}
