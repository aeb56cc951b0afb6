//! Puts a file together from the rows of its manifest.

use std::collections::{HashMap, HashSet};

use fatbundle_format::archive::{Member, Style, base_name};
use fatbundle_format::container::{Container, Format, bundle_sections, withheld};
use fatbundle_format::{Error, Image, Location, Region, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::manifest::{ContainerRow, Host, ImageRow, Manifest};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::mic;

use crate::edit::object;
use crate::output::Content;
use crate::{library, wrap};

/// The place that a row without a "place" claims.
const FIRST_PLACE: (usize, usize, usize) = (0, 0, 0);
const LARGEST_ALIGNMENT: u64 = 1 << 30;

/// An image, with its position in its container.
struct PlacedImage {
    position: usize,
    image: Image,
}

/// The images of each container, by the positions of its unit and of itself.
type ImagesByContainer = HashMap<(usize, usize), Vec<PlacedImage>>;

/// Returns the MIC device code that lay in a file beside the source, if any did.
///
/// `images` are those of the manifest's rows.
pub(super) fn mic_companion(
    manifest: &Manifest,
    images: &[Image],
    warnings: &mut Vec<Finding>,
) -> Result<Option<Region>> {
    let mut rows: Vec<(&ImageRow, &Image)> = manifest.images.iter().zip(images).collect();
    rows.sort_by_key(|(row, _)| row.place);

    let mut halves = Vec::new();
    let mut had_companion = false;
    for (row, image) in rows {
        let Some(home) = container_of(manifest, row) else {
            continue;
        };
        had_companion |= home.format == Format::MIC_COMPANION;
        if home.format == Format::MIC_COMPANION || home.format == Format::MIC_OBJECT {
            let (unit, _, _) = row.place;
            let host_name = manifest.units[unit].member.as_deref().unwrap_or_default();
            let name = mic::companion_name(base_name(host_name));
            halves.push(Member::new(name, image.data.clone()));
        }
    }

    if !had_companion {
        return Ok(None);
    }
    if manifest.archive.is_none() {
        return Ok(halves.pop().map(|half| half.data));
    }
    library::encode(&manifest.context, &halves, Style::default(), warnings).map(Some)
}

/// Returns the file that `manifest` describes. `images` are those of its rows.
pub(super) fn file(
    manifest: &Manifest,
    images: Vec<Image>,
    warnings: &mut Vec<Finding>,
) -> Result<Content> {
    let context = &manifest.context;
    if manifest.units.is_empty() && manifest.archive.is_none() {
        return object::stand_alone(context, &[Container::new(Format::BUNDLE, images)]);
    }

    let mut images = sort_into_containers(manifest, images)?;
    let Some(style) = manifest.archive else {
        if manifest.units.len() > 1 {
            return Err(Error::refused("it has several units, but no archive"));
        }
        return unit(manifest, 0, &mut images);
    };

    let mut members = Vec::new();
    for (position, row) in manifest.units.iter().enumerate() {
        let content = unit(manifest, position, &mut images);
        let content = content.map_err(|error| error.in_member(row.member.as_ref()))?;
        let name = row.member.clone().unwrap_or_default();
        members.push(Member::new(name, content.into_region(context)?));
    }
    Ok(library::encode_changed(context, members, style, warnings)?.into())
}

fn container_of<'a>(manifest: &'a Manifest, row: &ImageRow) -> Option<&'a ContainerRow> {
    let (unit, container, _) = row.place;
    manifest.units.get(unit)?.containers.get(container)
}

fn sort_into_containers(manifest: &Manifest, images: Vec<Image>) -> Result<ImagesByContainer> {
    let mut sorted = ImagesByContainer::new();
    let mut taken = HashSet::new();
    for (row, image) in manifest.images.iter().zip(images) {
        let is_taken = !taken.insert(row.place);
        if is_taken && row.place == FIRST_PLACE && has_several_homes(manifest) {
            let cause = format!("nothing says where the image for {} belongs", row.target);
            let hint = "give it the \"place\" of a neighbour, with another last number";
            return Err(Error::refused(cause).hint(hint));
        }
        let Some(home) = container_of(manifest, row) else {
            let target = &row.target;
            let cause = format!("the image for {target} has a \"place\" that does not exist");
            return Err(Error::refused(cause));
        };

        let (unit, container, position) = row.place;
        let neighbours = sorted.entry((unit, container)).or_default();
        if let Some(first) = neighbours.first()
            && first.image.target() != image.target()
            && !stores_targets(home.format)
        {
            let cause = format!(
                "the image for {} is put into a {} container, which has no place for it",
                row.target, home.format.name
            );
            let hint = "add it afterwards with `fatbundle pack --image`";
            return Err(Error::refused(cause).hint(hint));
        }
        neighbours.push(PlacedImage { position, image });
    }
    Ok(sorted)
}

/// Among several members or modules, the place of an image that states none would be a guess.
fn has_several_homes(manifest: &Manifest) -> bool {
    let containers = manifest.units.iter().flat_map(|unit| &unit.containers);
    let modules = containers.filter(|row| !row.format.one_target_each);
    manifest.units.len() > 1 || modules.count() > 1
}

fn stores_targets(format: Format) -> bool {
    format.signature.is_some()
        || format == Format::BUNDLE_SECTION
        || format == Format::SYCL_REGISTRATION
}

fn host_file(manifest: &Manifest, host: &Host) -> Result<Option<Region>> {
    match host {
        Host::File { file, sha256 } => manifest.open(file, sha256.as_deref()).map(Some),
        Host::NotExtracted => {
            let refusal = Error::refused("the host's code was not extracted");
            Err(refusal.hint("run `fatbundle extract` again with --host, or for a linked file use `fatbundle replace`"))
        }
        Host::None | Host::Registration { .. } => Ok(None),
    }
}

/// Returns the unit at `position`, and takes its images out of `images`.
fn unit(manifest: &Manifest, position: usize, images: &mut ImagesByContainer) -> Result<Content> {
    let row = &manifest.units[position];
    let host = host_file(manifest, &row.host)?;

    let mut containers = Vec::new();
    for (index, container_row) in row.containers.iter().enumerate() {
        if container_row.format == Format::MIC_COMPANION {
            continue;
        }
        if host.is_some() && container_row.section.is_none() {
            let cause = "a container in an object needs a \"section\"";
            return Err(Error::refused(cause));
        }
        let own_images = images.remove(&(position, index)).unwrap_or_default();
        let container = container(manifest, container_row, own_images)?;
        containers.extend(one_section_for_each_target(container));
    }
    containers.retain(|it| !it.images.is_empty() || it.format == Format::CUDA_FATBIN);

    if let Host::Registration { platform, anchors } = &row.host {
        let images: Vec<Image> = containers.into_iter().flat_map(|it| it.images).collect();
        return Ok(wrap::object(&images, *platform, None, anchors)?.into());
    }
    let Some(host) = host else {
        return object::stand_alone(&manifest.context, &containers);
    };
    if containers.is_empty() {
        return Ok(host.into());
    }

    let host = Unit::scan(Location::default(), host);
    if !host.is_host() {
        host.require_whole()?;
        return Err(Error::refused("its host file is no object"));
    }
    object::rewrite(&manifest.context, &host, &containers)
}

fn container(
    manifest: &Manifest,
    row: &ContainerRow,
    mut images: Vec<PlacedImage>,
) -> Result<Container> {
    if row.options.alignment > Some(LARGEST_ALIGNMENT) {
        return Err(Error::refused("a container's alignment is beyond 1 GiB"));
    }
    for entry in &row.host_entries {
        let data = match host_file(manifest, &entry.host)? {
            Some(data) => data,
            // In an object, the host's entry is one zero byte.
            None if row.format == Format::BUNDLE_SECTION => vec![0].into(),
            None => Region::default(),
        };
        images.push(PlacedImage {
            position: entry.position,
            image: Image::new(entry.target.clone(), data),
        });
    }
    images.sort_by_key(|placed| placed.position);

    let images = images.into_iter().map(|placed| placed.image).collect();
    let mut container = Container::new(row.format, images);
    container.section = row.section.clone();
    // No section has the number 0, so the section is found by its name.
    container.origin = row.range.clone().map(|range| (0, range));
    container.options = row.options.clone();
    Ok(container)
}

/// A bundle section is named after its target, so each target that an edited manifest puts there
/// gets a section of its own.
fn one_section_for_each_target(container: Container) -> Vec<Container> {
    if container.format != Format::BUNDLE_SECTION {
        return vec![container];
    }
    let mut sections = Vec::new();
    for images in container.images.chunk_by(|a, b| a.target() == b.target()) {
        let mut section = Some(bundle_sections::section_name(images[0].target()));
        if container.is_withheld() {
            section = section.as_ref().and_then(withheld::withheld_name);
        }
        sections.push(Container {
            section,
            images: images.to_vec(),
            ..container.clone()
        });
    }
    sections
}
