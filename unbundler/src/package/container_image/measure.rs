//! Measures the layers of a container image.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::layer::Layer;
use super::sizes::{ContainerImageSizes, LayerSizes, LibraryCopy, RepeatedLibrary};
use crate::package::listing::Listing;
use crate::package::packed_file::{Class, Place};

/// A layer that has been listed.
pub(super) struct StackedLayer<'a> {
    pub number: usize,
    pub layer: &'a Layer,
    pub stored: u64,
    /// The stream in which its files have their places.
    pub stream: u64,
    pub files: &'a Listing,
}

/// Measures the image whose `layers` leave the `visible` files.
///
/// The stream of each visible file is the position of its layer among `layers`.
pub(super) fn image(
    folder: &Path,
    layers: &[StackedLayer],
    visible: &Listing,
) -> ContainerImageSizes {
    let visible: HashSet<Place> = visible.entries.values().filter_map(|it| it.place).collect();
    let mut sizes = ContainerImageSizes {
        folder: folder.into(),
        ..ContainerImageSizes::default()
    };
    let mut libraries = BTreeMap::new();
    for (position, layer) in (0..).zip(layers) {
        sizes
            .layers
            .push(measure_layer(layer, position, &visible, &mut libraries));
    }

    for (name, copies) in libraries {
        if copies.len() > 1 {
            sizes.repeated.push(RepeatedLibrary { name, copies });
        }
    }
    sizes.repeated.sort_by_key(|it| Reverse(it.further_bytes()));
    sizes
}

/// Also adds the layer's shared libraries to `libraries`.
fn measure_layer(
    layer: &StackedLayer,
    position: u64,
    visible: &HashSet<Place>,
    libraries: &mut BTreeMap<String, Vec<LibraryCopy>>,
) -> LayerSizes {
    let mut sizes = LayerSizes {
        number: layer.number,
        title: layer.layer.title.clone(),
        created_by: layer.layer.created_by.clone(),
        stored: layer.stored,
        files: 0,
        hidden: 0,
    };
    let mut counted = HashSet::new();
    for (path, file) in &layer.files.entries {
        let Some(place) = file.place.filter(|place| counted.insert(*place)) else {
            continue;
        };
        let is_hidden = !visible.contains(&Place {
            stream: position,
            ..place
        });
        sizes.files += file.size;
        if is_hidden {
            sizes.hidden += file.size;
        }

        if file.class == Class::Binary
            && let Some(name) = library_name(path)
        {
            libraries.entry(name).or_default().push(LibraryCopy {
                path: path.clone(),
                layer: layer.number,
                size: file.size,
                is_hidden,
            });
        }
    }
    sizes
}

/// Returns the name of a shared library without its version.
///
/// Python's extensions are left out, as unrelated packages name theirs alike.
fn library_name(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_str()?;
    let unversioned = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    if name.starts_with("lib") && unversioned.ends_with(".so") {
        return Some(unversioned.into());
    }
    let lowercase = name.to_lowercase();
    lowercase.ends_with(".dll").then_some(lowercase)
}
