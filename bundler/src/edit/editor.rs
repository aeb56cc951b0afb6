//! Applies [`Changes`] to a file.

use std::collections::BTreeMap;
use std::path::Path;

use fatbundle_format::archive::Style;
use fatbundle_format::container::{Attributes, Container, Format};
use fatbundle_format::container::{bundle_sections, cuda, offload, sycl, sycl_object};
use fatbundle_format::host::Object;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Kind, Region, Result, inspect};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::model::{Form, SideRole, Unit};
use fatbundle_unbundler::runtime::sycl::symbol_table;
use fatbundle_unbundler::{Context, Finding, Inventory};

use super::{Change, Changes, object};
use crate::output::Content;
use crate::{library, linked, wrap};

/// How many parts that were not read get a warning each.
const MOST_UNREAD_WARNINGS: usize = 10;

/// Opens a file whose device code is to be changed, with its side files.
pub fn open(context: &Context, path: &Path) -> Result<Inventory> {
    let inventory = Inventory::open_in(context, path)?;
    require_editable(&inventory)?;
    Ok(inventory)
}

/// Fails unless the file is of a known format, whole, and more than the host of code in other files.
pub fn require_editable(inventory: &Inventory) -> Result<()> {
    inventory.require_whole()?;
    inventory.require_known()?;
    if let Some(archives) = inventory.side_file(SideRole::Kpack)
        && inventory.own_entries().is_empty()
    {
        let error = Error::refused(format!(
            "its device code was moved to {}",
            archives.file.path
        ));
        return Err(error
            .hint("name such an archive, or the folder that holds both")
            .in_file(inventory.path()));
    }
    if let Some(companion) = inventory.side_file(SideRole::MicCompanion)
        && inventory.own_entries().is_empty()
    {
        let path = &companion.file.path;
        let error = Error::refused(format!("its only device code is the MIC code in {path}"));
        return Err(error
            .hint("delete or replace that file")
            .in_file(inventory.path()));
    }
    Ok(())
}

impl Changes {
    /// Returns the changed file. A thin archive becomes an ordinary one, also without changes.
    pub fn apply(self, inventory: &Inventory, warnings: &mut Vec<Finding>) -> Result<Content> {
        let _span = tracing::info_span!("edit", path = %inventory.path()).entered();
        let units = inventory.units().into_iter();
        for unread in units
            .flat_map(|unit| &unit.unread)
            .take(MOST_UNREAD_WARNINGS)
        {
            let message = format!("{}, and stays as it is", unread.reason.description());
            let warning = codes::LEFT_AS_IT_IS
                .says(message)
                .at(unread.reason.location());
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }

        let mut editor = Editor {
            context: &inventory.context,
            warnings,
        };
        editor.unit(&inventory.root, self)
    }
}

struct Editor<'a> {
    context: &'a Context,
    warnings: &'a mut Vec<Finding>,
}

impl Editor<'_> {
    fn unit(&mut self, unit: &Unit, changes: Changes) -> Result<Content> {
        match unit.form {
            Form::Archive(style) => self.archive(unit, style, changes),
            _ if changes.is_empty() => Ok(unit.data.clone().into()),
            _ => self
                .file(unit, changes)
                .map_err(|error| error.within(&unit.location)),
        }
    }

    fn archive(&mut self, archive: &Unit, style: Style, mut changes: Changes) -> Result<Content> {
        let mut members = Vec::new();
        for (position, unit) in archive.members.iter().enumerate() {
            let own = changes.take(position);
            if own.drops() {
                continue;
            }
            let mut member = unit.as_member();
            if !own.is_empty() {
                member.data = self.unit(unit, own)?.into_region(self.context)?;
            }
            members.push(member);
        }

        for change in changes.here {
            if let Change::AddMember(member) = change {
                members.push(member);
            }
        }
        Ok(library::encode_changed(self.context, members, style, self.warnings)?.into())
    }

    fn file(&mut self, unit: &Unit, mut changes: Changes) -> Result<Content> {
        if unit.split.is_some() {
            let refusal = Error::refused("a library that was split cannot be changed in its parts");
            return Err(refusal.hint("join it first, by giving `fatbundle repair --from` the host wheel, or the library or folder outside any package"));
        }
        let host = unit.object()?;
        if let Some(host) = &host
            && host.is_linked()
            && changes.here.is_empty()
        {
            return Ok(self.linked(unit, host, changes)?.into());
        }

        let mut changed = changes
            .below
            .keys()
            .map(|&position| &unit.containers[position]);
        let changes_registration = changed.any(|it| it.format == Format::SYCL_REGISTRATION);
        let mut containers = self.containers(&unit.containers, &mut changes)?;
        for change in changes.here {
            match (change, &host) {
                (Change::Replace(data), _) => return Ok(data.into()),
                (Change::EditHost(edit), Some(host)) => return Ok(edit.apply(host)?.into()),
                (Change::AddContainer(container), Some(_)) => containers.push(container),
                _ => return Err(Error::refused("this is no ELF or COFF object")),
            }
        }

        match &host {
            Some(host) if changes_registration => registration_object(host, &containers),
            Some(host) => object::rewrite(self.context, unit, &with_host_marker(containers, host)),
            None => object::stand_alone(self.context, &containers),
        }
    }

    fn linked(&mut self, unit: &Unit, host: &Object, changes: Changes) -> Result<Region> {
        let mut edits = BTreeMap::new();
        for (position, mut changes) in changes.below {
            let promises = changes
                .here
                .extract_if(.., |it| matches!(it, Change::KnownToBeMovable));
            let is_known_to_be_movable = promises.count() > 0;
            let mut container = linked::changeable(&unit.containers[position])?.clone();
            let mut sources: Vec<usize> = (0..container.images.len()).collect();
            sources.retain(|image| !changes.below.get(image).is_some_and(Changes::drops));
            self.container(&mut container, changes)?;
            edits.insert(
                position,
                linked::Edited {
                    container,
                    sources,
                    is_known_to_be_movable,
                },
            );
        }
        linked::rewrite(self.context, unit, host, &edits, self.warnings)
    }

    fn containers(&mut self, old: &[Container], changes: &mut Changes) -> Result<Vec<Container>> {
        let mut containers = old.to_vec();
        for (position, changes) in std::mem::take(&mut changes.below) {
            if containers[position].hidden {
                let cause =
                    "this device code lies among an object's own data, where it cannot be changed";
                return Err(Error::refused(cause).hint("change the linked file"));
            }
            self.container(&mut containers[position], changes)?;
        }
        containers.retain(|it| !it.images.is_empty() || it.format.may_be_empty);
        Ok(containers)
    }

    fn container(&mut self, container: &mut Container, mut changes: Changes) -> Result<()> {
        if container.format == Format::UNDECODED || container.format == Format::BARE {
            let cause = "this device code is not in a container in which it could be changed";
            return Err(Error::refused(cause));
        }

        for (position, image) in std::mem::take(&mut container.images)
            .into_iter()
            .enumerate()
        {
            let own = changes.take(position);
            if !own.drops() {
                container.images.push(self.image(image, own)?);
            } else if container.format == Format::OFFLOAD_BINARY && container.loaded {
                let fixed = sycl::registered_images_are_fixed();
                return Err(fixed.hint("thin the objects before they are linked with -r"));
            }
        }

        for change in changes.here {
            match change {
                Change::AddImage(mut image) => {
                    if container.format == Format::CUDA_FATBIN && image.stored.is_none() {
                        image = cuda::beside(&image, &container.images)?;
                    }
                    container.images.push(image);
                }
                Change::Compress(compression) => container.options.compression = Some(compression),
                Change::Note(note) => container.options.note = note,
                _ => return Err(Error::refused("this change does not apply to a container")),
            }
        }
        container.stored = None;
        Ok(())
    }

    fn image(&mut self, image: Image, mut changes: Changes) -> Result<Image> {
        match changes.here.pop() {
            Some(Change::Store(new)) => Ok(new),
            Some(Change::Replace(data)) => with_data(image, data),
            _ if changes.below.is_empty() => Ok(image),
            _ => {
                let nested = self.containers(&image.nested()?, &mut changes)?;
                let data = object::stand_alone(self.context, &nested)?.into_region(self.context)?;
                with_data(image, data)
            }
        }
    }
}

/// Returns `image` with other bytes.
fn with_data(mut image: Image, data: Region) -> Result<Image> {
    let old_kind = image.kind()?;
    let new_kind = inspect::kind(&data)?;
    match &mut image.attributes {
        Attributes::Cuda { .. } => return cuda::replaced(&image, data),
        Attributes::Offload(entry) if new_kind != old_kind => {
            entry.image_kind = offload::image_kind(new_kind);
        }
        _ if old_kind == Kind::K1om && new_kind != Kind::K1om => {
            return Err(Error::refused("a MIC image must be a K1OM file"));
        }
        _ => {}
    }
    image.data = data;
    image.stored = None;
    Ok(image)
}

/// A registration object is written anew, as its tables hold the images' sizes.
fn registration_object(old: &Object, containers: &[Container]) -> Result<Content> {
    let anchors = sycl_object::anchors_if_pure(old, containers.iter())?;
    let anchors = anchors.ok_or_else(sycl::registered_images_are_fixed)?;
    let images: Vec<Image> = containers.iter().flat_map(|it| it.images.clone()).collect();
    if images.is_empty() {
        let cause = "this registration object would be left without an image";
        return Err(Error::refused(cause).hint("keep one of its targets, or delete the member"));
    }
    Ok(wrap::object(&images, Platform::of(old), None, &anchors)?.into())
}

/// Adds the host's own entry to a bundle of sections that has none.
fn with_host_marker(mut containers: Vec<Container>, host: &Object) -> Vec<Container> {
    let sections = containers
        .iter()
        .filter(|it| it.format == Format::BUNDLE_SECTION);
    let images: Vec<&Image> = sections.flat_map(|container| &container.images).collect();
    if images.iter().any(|image| image.is_host()) {
        return containers;
    }

    // Intel's bundler spells the host's triple without LLVM's final dash.
    let is_intels = images.into_iter().any(symbol_table::needs_rows);
    let dash = if is_intels { "" } else { "-" };
    let id = format!("host-{}{dash}", host.triple());
    containers.insert(0, bundle_sections::host_marker(id.into()));
    containers
}
