//! Listing and unbundling, of single files and of archives.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use fatbundle_bundler::archiver;
use fatbundle_format::archive::{Member, Style, base_name};
use fatbundle_format::container::{Container, Format, bundle, bundle_sections, text};
use fatbundle_format::host::edit::Edit;
use fatbundle_format::target::{Gpu, Model, Parts, Target};
use fatbundle_format::{Error, ErrorKind, Image, Name, Region, Result, stream};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::io::file_names::safe_part;
use fatbundle_unbundler::io::output::Outputs;
use fatbundle_unbundler::tree::Node;

use super::ids;
use super::request::{FileType, Request};
use crate::compat::llvm_options::path;
use crate::console;
use crate::process::CONTEXT;

fn open(request: &Request) -> Result<Inventory> {
    let path = &request.inputs[0];
    let mut inventory = Inventory::open_declared(&CONTEXT, path)?;
    if request.takes_archive() && inventory.archive().is_none() {
        return Err(Error::refused("this is no archive").in_file(path));
    }
    if let (FileType::Text(comment), None, []) = (
        request.file_type,
        inventory.archive(),
        &inventory.root.containers[..],
    ) {
        let bundle = text::decode_with(&inventory.root.data, comment)?;
        std::sync::Arc::make_mut(&mut inventory.root)
            .containers
            .push(bundle);
    }
    Ok(inventory)
}

/// A driver that links relocatable device code must not be given the finished code in an object's `.hip_fatbin`.
fn entries(unit: &Node) -> impl Iterator<Item = &Image> {
    let is_bundle = |container: &&Container| container.format.name == Format::BUNDLE.name;
    unit.containers
        .iter()
        .filter(is_bundle)
        .filter(|container| !container.loaded || unit.is_linked())
        .flat_map(|container| &container.images)
}

pub(super) fn stored_ids(request: &Request) -> Result<Vec<Name>> {
    let (inventory, mut seen) = (open(request)?, HashSet::new());
    let registered = |unit| Node::images(unit).filter(|image| image.record().is_some());
    let all = inventory
        .units()
        .into_iter()
        .map(|unit| &**unit)
        .flat_map(|unit| entries(unit).chain(registered(unit)));
    Ok(all
        .map(Image::target)
        .filter(|id| seen.insert(*id))
        .cloned()
        .collect())
}

/// In an object, the host's entry stands for the object without its bundle sections.
fn contents(unit: &Node, image: &Image) -> Result<Region> {
    let is_marker = image.is_host()
        && image.data.len() < 4096
        && image.data.skip_zeros(0)? == image.data.len()
        && !unit.is_linked();
    let Some(object) = is_marker.then(|| unit.object()).transpose()?.flatten() else {
        return Ok(image.data.clone());
    };
    let is_bundle = |name: &Name| {
        name.starts_with(bundle::MAGIC) || name.starts_with(bundle_sections::SIZE_PREFIX)
    };
    let in_use: HashSet<usize> = unit
        .containers
        .iter()
        .filter(|container| container.loaded)
        .filter_map(|container| Some(container.origin.as_ref()?.0))
        .collect();
    Edit {
        remove: object
            .sections_where(is_bundle)
            .filter(|index| !in_use.contains(index))
            .collect(),
        ..Edit::default()
    }
    .apply(&object)
}

/// Remembers its verdict on each id, as a library repeats the same few.
struct Matcher<'a> {
    wanted: Target,
    hip_is_openmp: bool,
    verdicts: HashMap<&'a Name, bool>,
}

impl<'a> Matcher<'a> {
    fn new(request: &Request, id: &Name) -> Self {
        Self {
            wanted: Target::new(id.clone()),
            hip_is_openmp: request.options.has("hip-openmp-compatible"),
            verdicts: HashMap::new(),
        }
    }

    fn images(&mut self, candidates: impl Iterator<Item = &'a Image>) -> Vec<&'a Image> {
        let suits = |image: &&'a Image| {
            *self
                .verdicts
                .entry(image.target())
                .or_insert_with(|| ids::suits(&image.target, &self.wanted, self.hip_is_openmp))
        };
        let mut images: Vec<&Image> = candidates.filter(suits).collect();
        images.truncate(if self.wanted.model == Model::Host {
            1
        } else {
            images.len()
        });
        images
    }
}

fn missing(request: &Request, inventory: &Inventory, ids: &[&Name]) -> Result<()> {
    if ids.is_empty() || request.options.has("allow-missing-bundles") {
        return Ok(());
    }
    let present: std::collections::BTreeSet<&Name> = inventory
        .units()
        .into_iter()
        .map(|unit| &**unit)
        .flat_map(entries)
        .map(Image::target)
        .collect();
    let cause = format!(
        "Can't find bundles for {}; the ids present are: {}",
        Name::list(ids),
        Name::list(present)
    );
    Err(Error::new(ErrorKind::NoMatch, cause).in_file(inventory.path()))
}

pub(super) fn run(request: &Request) -> Result<()> {
    let inventory = open(request)?;
    crate::compat::common::require_distinct(request.outputs.iter().map(PathBuf::as_path))?;
    let mut outputs = Outputs::new(&CONTEXT);
    match inventory.archive() {
        Some(_) if request.takes_archive() => from_archive(request, &inventory, &mut outputs)?,
        Some(_)
            if inventory
                .units()
                .into_iter()
                .map(|unit| &**unit)
                .any(|unit| entries(unit).next().is_some()) =>
        {
            return Err(Error::refused("this is an archive")
                .hint("unbundle it with -type=a")
                .in_file(inventory.path()));
        }
        _ => from_file(request, &inventory, &mut outputs)?,
    }
    outputs.commit()
}

fn from_file(request: &Request, inventory: &Inventory, outputs: &mut Outputs) -> Result<()> {
    let (unit, mut found) = (
        Some(&*inventory.root).filter(|_| inventory.archive().is_none()),
        Vec::new(),
    );
    let mut by_processor: HashMap<&str, Vec<&Image>> = HashMap::new();
    unit.into_iter().flat_map(entries).for_each(|image| {
        by_processor
            .entry(image.target.parts().processor)
            .or_default()
            .push(image)
    });
    for id in &request.targets {
        let candidates = by_processor
            .get(Parts::of_name(id).processor)
            .into_iter()
            .flatten()
            .copied();
        let mut images = Matcher::new(request, id).images(candidates);
        if images.iter().any(|image| ids::is_same(image.target(), id)) {
            images.retain(|image| ids::is_same(image.target(), id));
        }
        if images
            .iter()
            .skip(1)
            .any(|image| image.target() == images[0].target())
        {
            let cause = format!(
                "it holds {} images for {id}, which one output cannot take",
                images.len()
            );
            return Err(Error::refused(cause)
                .hint("use the objects from before they were joined, or `fatbundle extract`")
                .in_file(inventory.path()));
        }
        found.push(
            unit.zip(images.first())
                .map(|(unit, image)| contents(unit, image))
                .transpose()?,
        );
    }
    missing(
        request,
        inventory,
        &request
            .targets
            .iter()
            .zip(&found)
            .filter(|(_, data)| data.is_none())
            .map(|(id, _)| id)
            .collect::<Vec<_>>(),
    )?;
    // A file without any of the bundles is taken for the host's own.
    let is_plain = found.iter().all(Option::is_none);
    let fallback = |id: &Name| {
        if is_plain && id.starts_with(b"host-") {
            inventory.root.data.clone()
        } else {
            Region::default()
        }
    };
    let mut files: Vec<(&PathBuf, Region)> = request
        .outputs
        .iter()
        .zip(
            found
                .into_iter()
                .zip(&request.targets)
                .map(|(data, id)| data.unwrap_or_else(|| fallback(id))),
        )
        .collect();
    files.sort_by_key(|(_, data)| stream::is_compressed(data).then(|| data.start()));
    outputs.stage_all(&files)
}

/// The name that LLVM gives it: the member's stem, the id, the stem again, and an extension by the device.
fn member_name(member: &Name, id: &Name) -> Name {
    let gpu = Target::new(id.clone()).gpu;
    let (name, id) = (
        Name::from(base_name(member)),
        id.text().replace([':', '/', '\\', '\n', '\0'], "_"),
    );
    let name = name.text();
    let (stem, extension) = name
        .rfind('.')
        .map_or((&*name, ""), |dot| name.split_at(dot));
    let extension = match gpu {
        Some(Gpu::Amd(_)) => ".bc",
        Some(Gpu::Nvidia(_)) => ".cubin",
        _ => extension,
    };
    format!("{stem}-{id}{stem}{extension}").into()
}

fn from_archive(request: &Request, inventory: &Inventory, outputs: &mut Outputs) -> Result<()> {
    let excluded = request.options.list("excluded-targets");
    let is_excluded = |unit: &&Node| {
        entries(unit).any(|image| excluded.iter().any(|id| ids::is_same(id, image.target())))
    };
    for unit in inventory
        .units()
        .into_iter()
        .map(|unit| &**unit)
        .filter(|_| request.options.has("check-input-archive"))
    {
        ids::refuse_conflicts(entries(unit).map(Image::target))
            .map_err(|error| error.in_file(inventory.path()).in_member(unit.name()))?;
    }
    for (id, output) in request.targets.iter().zip(&request.outputs) {
        let (mut matcher, mut members, mut any_excluded) =
            (Matcher::new(request, id), Vec::new(), false);
        for unit in inventory.root.members.iter().map(|unit| &**unit) {
            let images = matcher.images(entries(unit));
            if is_excluded(&unit) {
                any_excluded |= !images.is_empty();
                continue;
            }
            for image in images {
                let data = contents(unit, image)?;
                members.push(Member::new(
                    member_name(unit.name().unwrap_or(id), image.target()),
                    data,
                ));
            }
        }
        missing(
            request,
            inventory,
            &Vec::from_iter((members.is_empty() && !any_excluded).then_some(id)),
        )?;
        match (request.file_type, &members[..]) {
            (FileType::ArchiveToList, _) => {
                let list = stage_as_files(request, inventory, &members, outputs)?;
                outputs.stage(output, list)?;
            }
            (FileType::ArchiveToObject, [] | [_]) => outputs.stage(
                output,
                members.pop().map(|member| member.data).unwrap_or_default(),
            )?,
            (FileType::ArchiveToObject, _) => {
                return Err(Error::refused(format!("several members have {id}"))
                    .hint("use -type=aoo")
                    .in_file(inventory.path()));
            }
            _ => {
                outputs.stage(
                    output,
                    archiver::encode(&CONTEXT, &members, Style::default())?,
                )?;
            }
        }
    }
    Ok(())
}

/// Gives the list of the files, which the driver removes once it has read them.
fn stage_as_files(
    request: &Request,
    inventory: &Inventory,
    members: &[Member],
    outputs: &mut Outputs,
) -> Result<Vec<u8>> {
    let folder = request
        .options
        .last("base-temp-dir")
        .map_or_else(std::env::temp_dir, path);
    let stem = safe_part(
        &inventory
            .path()
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy(),
        100,
    );
    let mut list = Vec::new();
    for member in members {
        let temporary = outputs.stage_unnamed(&folder, member.data.clone())?;
        let file = folder.join(format!("{stem}-{}.o", temporary.random_part()));
        list.extend(Name::of_path(&file).iter().chain(b"\n"));
        outputs.name(temporary, file);
    }
    Ok(list)
}
