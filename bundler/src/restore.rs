//! Rebuilds an object, archive or container from what `extract` wrote.

use fatbundle_unbundler::Inventory;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::edit::object as rewrite;
use crate::output::{Content, Inputs, Outputs};
use fatbundle_format::archive::{Member, Style, base_name};
use fatbundle_format::container::{Container, Format, bundle_sections};
use fatbundle_format::{Error, Image, Location, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::manifest::{ContainerRow, Host, Manifest, UnitRow};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::mic;

use crate::{Finding, companion, library, wrap};

/// The images of each unit's containers, with their positions.
type Placed = HashMap<(usize, usize), Vec<(usize, Image)>>;

pub fn write(context: &Context, manifest: &Path, output: &Path) -> Result<Vec<Finding>> {
    let (mut manifest, mut warnings) = (Manifest::read(context, manifest)?, Vec::new());
    if let Some(row) = manifest
        .images
        .iter()
        .find(|row| row.embedded && row.sha256.is_none())
    {
        let cause = format!(
            "{} is a copy of bytes in its host's file, so a change to it cannot be packed",
            Name::from(&*row.file)
        );
        return Err(Error::refused(cause)
            .hint("use `fatbundle replace`")
            .in_file(&manifest.path));
    }
    manifest.images.retain(|row| !row.embedded);
    let images = manifest.load_images()?;
    let mut inputs = Inputs::default();
    inputs.add(&manifest.path);
    for row in &manifest.images {
        inputs.add(&manifest.path_of(&row.file)?);
    }
    let mut outputs = Outputs::from_inputs(context, &inputs);
    if manifest.partial {
        require_nothing_lost(&manifest, output)?;
        warnings.push(codes::CHECK_THE_INPUT.says(format!(
            "only a part of {} was extracted, so the output holds only that part",
            Name::from(manifest.source.as_str())
        )));
    }
    if let Some(companion) = companion(&manifest, &images, &mut warnings)? {
        companion::require_place(context, output, manifest.archive.is_some())?;
        outputs.stage(&mic::companion_of(output), companion)?;
    }
    outputs.stage(
        output,
        rebuild(&manifest, images, &mut warnings).map_err(|error| error.in_file(&manifest.path))?,
    )?;
    outputs.commit().map(|()| warnings)
}

/// Refuses to put a part of a file in the place of one that has more members or images.
fn require_nothing_lost(manifest: &Manifest, output: &Path) -> Result<()> {
    if !output.is_file() {
        return Ok(());
    }
    let Ok(old) = Inventory::open_in(&manifest.context, output) else {
        return Ok(());
    };
    let images = old.entries().filter(|entry| !entry.is_embedded()).count();
    if images <= manifest.images.len() && old.root.members.len() <= manifest.units.len() {
        return Ok(());
    }
    let refusal =
        Error::refused("the manifest has only a part of this file, so the rest would be lost");
    let hint = "put one image back with `fatbundle replace`, or name another output";
    Err(refusal.hint(hint).in_file(output))
}

/// The MIC device code that lay in a file beside the source.
fn companion(
    manifest: &Manifest,
    images: &[Image],
    warnings: &mut Vec<Finding>,
) -> Result<Option<Region>> {
    let (mut halves, mut has_separate) = (Vec::new(), false);
    let mut rows: Vec<_> = manifest.images.iter().zip(images).collect();
    rows.sort_by_key(|(row, _)| row.place);
    for (row, image) in rows {
        let unit = manifest.units.get(row.place.0);
        let format = unit
            .and_then(|unit| unit.containers.get(row.place.1))
            .map(|container| container.format);
        has_separate |= format == Some(Format::MIC_COMPANION);
        if [Some(Format::MIC_COMPANION), Some(Format::MIC_OBJECT)].contains(&format) {
            let host = unit
                .and_then(|unit| unit.member.as_deref())
                .unwrap_or_default();
            halves.push(Member::new(
                mic::companion_name(base_name(host)),
                image.data.clone(),
            ));
        }
    }
    match manifest.archive {
        _ if !has_separate => Ok(None),
        Some(_) => {
            library::encode(&manifest.context, &halves, Style::default(), warnings).map(Some)
        }
        None => Ok(halves.pop().map(|half| half.data)),
    }
}

fn rebuild(
    manifest: &Manifest,
    images: Vec<Image>,
    warnings: &mut Vec<Finding>,
) -> Result<Content> {
    if manifest.units.is_empty() && manifest.archive.is_none() {
        return rewrite::stand_alone(&manifest.context, &[Container::new(Format::BUNDLE, images)]);
    }
    let (mut placed, mut taken) = (Placed::new(), HashSet::new());
    for (row, image) in manifest.images.iter().zip(images) {
        let (unit, container, position) = row.place;
        // A row without a "place" claims the first. Among several members or modules, that would be a guess.
        let homes = || {
            manifest
                .units
                .iter()
                .flat_map(|unit| &unit.containers)
                .filter(|row| !row.format.one_target_each)
        };
        if !taken.insert(row.place)
            && row.place == (0, 0, 0)
            && (manifest.units.len() > 1 || homes().count() > 1)
        {
            return Err(Error::refused(format!(
                "nothing says where the image for {} belongs",
                row.target
            ))
            .hint("give it the \"place\" of a neighbour, with another last number"));
        }
        if manifest
            .units
            .get(unit)
            .is_none_or(|unit| container >= unit.containers.len())
        {
            return Err(Error::refused(format!(
                "the image for {} has a \"place\" that does not exist",
                row.target
            )));
        }
        let home = &manifest.units[unit].containers[container];
        let neighbours = placed
            .get(&(unit, container))
            .map_or(&[][..], Vec::as_slice);
        let names_targets = home.format.signature.is_some()
            || [Format::BUNDLE_SECTION, Format::SYCL_REGISTRATION].contains(&home.format);
        if !names_targets
            && neighbours
                .first()
                .is_some_and(|(_, first)| first.target() != image.target())
        {
            let cause = format!(
                "the image for {} is put into a {} container, which has no place for it",
                row.target, home.format.name
            );
            return Err(
                Error::refused(cause).hint("add it afterwards with `fatbundle pack --image`")
            );
        }
        placed
            .entry((unit, container))
            .or_default()
            .push((position, image));
    }
    let mut build = |(position, row): (usize, &UnitRow)| {
        unit(manifest, position, row, &mut placed)
            .map_err(|error| error.in_member(row.member.as_ref()))
    };
    match (manifest.archive, &manifest.units[..]) {
        (None, [only]) => build((0, only)),
        (None, _) => Err(Error::refused("it has several units, but no archive")),
        (Some(style), rows) => {
            let member = |(position, row): (usize, &UnitRow)| {
                Ok(Member::new(
                    row.member.clone().unwrap_or_default(),
                    build((position, row))?.into_region(&manifest.context)?,
                ))
            };
            Ok(library::encode_changed(
                &manifest.context,
                rows.iter().enumerate().map(member).collect::<Result<_>>()?,
                style,
                warnings,
            )?
            .into())
        }
    }
}

fn host_file(manifest: &Manifest, host: &Host) -> Result<Option<Region>> {
    match host {
        Host::File { file, sha256 } => manifest.open(file, sha256.as_deref()).map(Some),
        Host::NotExtracted => Err(Error::refused("the host's code was not extracted")
            .hint("run `fatbundle extract` again with --host")),
        Host::None | Host::Registration { .. } => Ok(None),
    }
}

fn unit(
    manifest: &Manifest,
    position: usize,
    row: &UnitRow,
    placed: &mut Placed,
) -> Result<Content> {
    let host = host_file(manifest, &row.host)?.map(|data| Unit::scan(Location::default(), data));
    let mut containers = Vec::new();
    for (index, container_row) in row
        .containers
        .iter()
        .enumerate()
        .filter(|(_, row)| row.format != Format::MIC_COMPANION)
    {
        containers.push(container(
            manifest,
            container_row,
            placed.remove(&(position, index)).unwrap_or_default(),
            host.as_ref(),
        )?);
    }
    containers = containers.into_iter().flat_map(one_section_each).collect();
    containers.retain(|container| {
        !container.images.is_empty() || (container.format == Format::CUDA_FATBIN)
    });
    match (host, &row.host) {
        (_, Host::Registration { platform, anchors }) => {
            let images: Vec<Image> = containers
                .into_iter()
                .flat_map(|container| container.images)
                .collect();
            Ok(wrap::object(&images, *platform, None, anchors)?.into())
        }
        (Some(host), _) if containers.is_empty() => Ok(host.data.into()),
        (Some(host), _) if !host.is_host() => host
            .require_whole()
            .and(Err(Error::refused("its host file is no object"))),
        (Some(host), _) => rewrite::rewrite(&manifest.context, &host, &containers),
        (None, _) => rewrite::stand_alone(&manifest.context, &containers),
    }
}

fn container(
    manifest: &Manifest,
    row: &ContainerRow,
    mut images: Vec<(usize, Image)>,
    host: Option<&Unit>,
) -> Result<Container> {
    for entry in &row.host_entries {
        let marker = || Region::from(vec![0; usize::from(row.format == Format::BUNDLE_SECTION)]);
        images.push((
            entry.position,
            Image::new(
                entry.target.clone(),
                host_file(manifest, &entry.host)?.unwrap_or_else(marker),
            ),
        ));
    }
    if row
        .options
        .alignment
        .is_some_and(|alignment| alignment > 1 << 30)
    {
        return Err(Error::refused("a container's alignment is beyond 1 GiB"));
    }
    if host.is_some() && row.section.is_none() {
        return Err(Error::refused(
            "a container in an object needs a \"section\"",
        ));
    }
    images.sort_by_key(|(position, _)| *position);
    let mut container = Container::new(
        row.format,
        images.into_iter().map(|(_, image)| image).collect(),
    );
    // No section has the number 0, so the section is found by its name.
    (container.section, container.origin) = (
        row.section.clone(),
        row.range.clone().map(|range| (0, range)),
    );
    container.options = row.options.clone();
    Ok(container)
}

/// A bundle section is named after its target, so each target that an edited manifest puts there gets its own.
fn one_section_each(container: Container) -> Vec<Container> {
    if container.format != Format::BUNDLE_SECTION {
        return vec![container];
    }
    let section = |image: &Image| Some(bundle_sections::section_name(image.target()));
    let runs = container.images.chunk_by(|a, b| a.target() == b.target());
    runs.map(|run| Container {
        section: section(&run[0]),
        images: run.to_vec(),
        ..container.clone()
    })
    .collect()
}
