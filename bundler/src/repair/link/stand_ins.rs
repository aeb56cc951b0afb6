//! Objects that hold the unlinked code of a member, and none of its host code.

use fatbundle_format::container::{Container, Format, bundle_sections, offload};
use fatbundle_format::host::Object;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Image, Location, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::model::Unit;

use crate::edit::object;

/// Returns objects for `platform` with the `wanted` images of `unit`, where a driver finds them.
///
/// There is one for each object that `ld -r` has merged into `unit`.
pub(super) fn of(
    context: &Context,
    unit: &Unit,
    platform: Platform,
    wanted: impl Fn(&Image) -> bool,
) -> Result<Vec<Region>> {
    let empty = platform.empty_object()?;
    let host_id = format!("host-{}", Object::parse_host(&empty)?.triple());

    let mut objects: Vec<Vec<Container>> = Vec::new();
    for container in &unit.containers {
        if container.loaded || !container.device_images().any(&wanted) {
            continue;
        }
        if container.format == Format::OFFLOAD_BINARY {
            objects.resize_with(objects.len().max(1), Vec::new);
            objects[0].push(Container {
                origin: None,
                section: Some(offload::SECTION.into()),
                ..container.clone()
            });
        } else if container.format == Format::BUNDLE_SECTION {
            for (position, image) in container.device_images().enumerate() {
                if position == objects.len() {
                    objects.push(vec![bundle_sections::host_marker(host_id.as_str().into())]);
                }
                objects[position].push(bundle_sections::container(image.clone()));
            }
        }
    }

    let host = Unit::scan(Location::default(), empty);
    let mut stand_ins = Vec::new();
    for containers in objects {
        stand_ins.push(object::rewrite(context, &host, &containers)?.into_region(context)?);
    }
    Ok(stand_ins)
}
