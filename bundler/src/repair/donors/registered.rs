//! What the record of a finished SYCL image says about its ties to other images.

use fatbundle_format::container::attributes::Property;
use fatbundle_format::{FilePath, Image, Name};

/// A property's bytes start with their own length in bits, in so many bytes.
const LENGTH_SIZE: usize = 8;
/// Behind that, a device global has four bytes for its size, and then its flag for image scope.
const IMAGE_SCOPE_OFFSET: usize = LENGTH_SIZE + 4;

/// A finished SYCL image, and where it comes from.
#[derive(Clone)]
pub struct DonorImage {
    /// The donor that has it.
    pub donor: FilePath,
    /// The image, with its record.
    pub image: Image,
}

/// Something that the runtime takes from one image for another.
#[derive(PartialEq, Eq, Hash)]
pub enum Dependency<'a> {
    /// A function of this name.
    Symbol(&'a Name),
    /// The virtual functions in the set of this name.
    VirtualFunctions(&'a [u8]),
}

/// Returns what `image` needs of other images.
pub fn needs_of(image: &Image) -> Vec<Dependency<'_>> {
    dependencies(image, "SYCL/imported symbols", "uses-virtual-functions-set")
}

/// Returns what `image` has for other images.
pub fn supplies_of(image: &Image) -> Vec<Dependency<'_>> {
    dependencies(image, "SYCL/exported symbols", "virtual-functions-set")
}

fn dependencies<'a>(image: &'a Image, symbols: &str, sets: &str) -> Vec<Dependency<'a>> {
    let mut found = Vec::new();
    for symbol in properties(image, symbols) {
        found.push(Dependency::Symbol(&symbol.name));
    }
    for property in properties(image, "SYCL/virtual functions") {
        if property.name == sets {
            let list = property.bytes.get(LENGTH_SIZE..).unwrap_or_default();
            let names = list.split(|byte| b",\0".contains(byte));
            let names = names.filter(|name| !name.is_empty());
            found.extend(names.map(Dependency::VirtualFunctions));
        }
    }
    found
}

fn properties<'a>(image: &'a Image, set_name: &str) -> Vec<&'a Property> {
    let Some(record) = image.record() else {
        return Vec::new();
    };
    let sets = record.property_sets.iter();
    let named = sets.filter(|set| set.name == set_name);
    named.flat_map(|set| &set.properties).collect()
}

/// Returns the ids of the device globals that lie in `image` itself.
///
/// The runtime keeps every other one in memory that all images share.
pub fn image_scope_variables(image: &Image) -> Vec<&Name> {
    let mut globals = properties(image, "SYCL/device globals");
    globals.retain(|it| {
        it.bytes
            .get(IMAGE_SCOPE_OFFSET)
            .is_some_and(|&flag| flag != 0)
    });
    globals.into_iter().map(|global| &global.name).collect()
}
