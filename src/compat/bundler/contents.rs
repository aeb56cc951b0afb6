//! What the bundler sees in its input.

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::container::{Format, bundle, bundle_sections, text};
use fatbundle_format::gpu::{Model, Target};
use fatbundle_format::host::edit::Edit;
use fatbundle_format::{Error, ErrorKind, Image, Name, Region, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::model::Unit;

use super::ids;
use super::request::{FileType, Request};
use crate::process::CONTEXT;

/// A host's entry in an object is a few zeros. One of this size is real contents.
const LONGEST_HOST_MARKER: u64 = 4096;

/// Opens the one input of `request`.
pub fn open(request: &Request) -> Result<Inventory> {
    let path = &request.inputs[0];
    let mut inventory = Inventory::open_declared(&CONTEXT, path)?;
    let is_archive = inventory.archive().is_some();
    if request.takes_archive() && !is_archive {
        return Err(Error::refused("this is no archive").in_file(path));
    }

    if let FileType::Text(comment) = request.file_type
        && !is_archive
        && inventory.root.containers.is_empty()
    {
        let bundle = text::decode_with(&inventory.root.data, comment)?;
        inventory.root.add_container(bundle);
    }
    Ok(inventory)
}

/// Returns the entries of the bundles in one file or member.
///
/// A driver that links relocatable device code must not be given the finished code in an object's
/// `.hip_fatbin`, so that is left out.
pub fn entries(unit: &Unit) -> impl Iterator<Item = &Image> {
    unit.containers
        .iter()
        .filter(|container| container.format.name == Format::BUNDLE.name)
        .filter(|container| !container.loaded || unit.is_linked())
        .filter(|container| !container.is_withheld())
        .flat_map(|container| &container.images)
}

/// Returns the id of each entry and of each registered image, once and in the order of the file.
pub fn stored_ids(inventory: &Inventory) -> Vec<Name> {
    let mut seen = HashSet::new();
    let mut ids = Vec::new();
    for unit in inventory.units() {
        let registered = unit.images().filter(|image| image.record().is_some());
        for image in entries(unit).chain(registered) {
            if seen.insert(image.target()) {
                ids.push(image.target().clone());
            }
        }
    }
    ids
}

/// Returns the bytes that unbundling gives for an entry of `unit`.
///
/// In an object, the host's entry stands for the object without its bundle sections.
pub fn unbundled(unit: &Unit, image: &Image) -> Result<Region> {
    let is_marker = image.is_host()
        && !unit.is_linked()
        && image.data.len() < LONGEST_HOST_MARKER
        && image.data.skip_zeros(0)? == image.data.len();
    if !is_marker {
        return Ok(image.data.clone());
    }
    let Some(object) = unit.object()? else {
        return Ok(image.data.clone());
    };

    let mut in_use = HashSet::new();
    for container in &unit.containers {
        if container.loaded
            && let Some(origin) = &container.origin
        {
            in_use.insert(origin.0);
        }
    }
    let sections = object.sections_where(is_bundle_section);
    let edit = Edit {
        remove: sections.filter(|index| !in_use.contains(index)).collect(),
        ..Edit::default()
    };
    edit.apply(&object)
}

fn is_bundle_section(name: &Name) -> bool {
    name.starts_with(bundle::MAGIC) || name.starts_with(bundle_sections::SIZE_PREFIX)
}

/// Fails if there are `missing` ids, unless the request allows that.
pub fn refuse_missing(request: &Request, inventory: &Inventory, missing: &[&Name]) -> Result<()> {
    if missing.is_empty() || request.options.has("allow-missing-bundles") {
        return Ok(());
    }

    let mut present = BTreeSet::new();
    for unit in inventory.units() {
        present.extend(entries(unit).map(Image::target));
    }
    let cause = format!(
        "Can't find bundles for {}; the ids present are: {}",
        Name::list(missing),
        Name::list(present)
    );
    Err(Error::new(ErrorKind::NoMatch, cause).in_file(inventory.path()))
}

/// Picks the entries that suit one target.
pub struct Matcher<'a> {
    wanted: Target,
    hip_is_openmp: bool,
    /// The verdict on each id is remembered, as a library repeats the same few.
    verdicts: HashMap<&'a Name, bool>,
}

impl<'a> Matcher<'a> {
    /// Makes the matcher for the target `id` of `request`.
    pub fn new(request: &Request, id: &Name) -> Self {
        Self {
            wanted: Target::new(id.clone()),
            hip_is_openmp: request.options.has("hip-openmp-compatible"),
            verdicts: HashMap::new(),
        }
    }

    /// Returns the `candidates` that suit the target. For a host, only the first counts.
    pub fn suitable(&mut self, candidates: impl IntoIterator<Item = &'a Image>) -> Vec<&'a Image> {
        let mut images = Vec::new();
        for image in candidates {
            let suits = *self
                .verdicts
                .entry(image.target())
                .or_insert_with(|| ids::suits(&image.target, &self.wanted, self.hip_is_openmp));
            if suits {
                images.push(image);
            }
        }
        if self.wanted.model == Model::Host {
            images.truncate(1);
        }
        images
    }
}
