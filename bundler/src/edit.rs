//! The one editor. Commands say what to change and where; this works out the new file.

use std::collections::BTreeMap;
use std::path::Path;

use fatbundle_format::archive::Member;
use fatbundle_format::container::{Attributes, Compression, Container, Format};
use fatbundle_format::container::{bundle_sections, cuda, offload, sycl, sycl_object};
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::Edit;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Kind, Location, Name, Region, Result, inspect};
use fatbundle_unbundler::io::output::{self, Content, Outputs};
use fatbundle_unbundler::io::{paths, system};
use fatbundle_unbundler::runtime::mic::companion_of;
use fatbundle_unbundler::runtime::sycl::symbol_table;
use fatbundle_unbundler::tree::{Form, Node};
use fatbundle_unbundler::{Context, Inventory, rewrite};

use crate::{Warnings, library, linked, wrap};

pub enum Change {
    /// Of an image or a member.
    Drop,
    /// The bytes of an image or a member. What its container says about an image stays, except its kind.
    Replace(Region),
    /// The image in another stored form.
    Store(Image),
    /// To a container.
    AddImage(Image),
    Compress(Compression),
    /// To a host.
    AddContainer(Container),
    EditHost(Edit),
    /// To an archive.
    AddMember(Member),
}

/// Changes, in the shape of the tree that they apply to.
#[derive(Default)]
pub struct Changes {
    here: Vec<Change>,
    /// By the position of a member, a container or an image.
    below: BTreeMap<usize, Changes>,
}

impl Changes {
    pub fn at(&mut self, location: &Location, change: Change) {
        let way = location
            .members
            .iter()
            .map(|step| &step.position)
            .chain(&location.inside);
        way.fold(self, |changes, position| {
            changes.below.entry(*position).or_default()
        })
        .here
        .push(change);
    }

    pub fn is_empty(&self) -> bool {
        self.here.is_empty() && self.below.is_empty()
    }

    /// The changed file. A thin archive becomes an ordinary one, also without changes.
    pub fn apply(self, inventory: &Inventory, warnings: &mut Warnings) -> Result<Content> {
        let kept = inventory
            .unread()
            .map(|unread| format!("{}, and stays as it is", unread.reason));
        warnings.extend(
            kept.filter(|warning| !warnings.contains(warning))
                .take(10)
                .collect::<Vec<_>>(),
        );
        Editor {
            context: &inventory.context,
            warnings,
        }
        .node(&inventory.root, self)
    }

    /// For commands that leave the MIC code beside a file alone.
    pub fn apply_to_host(self, inventory: &Inventory, warnings: &mut Warnings) -> Result<Content> {
        let companion =
            Some(companion_of(inventory.path())).filter(|path| !self.is_empty() && path.is_file());
        let warning = |path| {
            format!(
                "the MIC device code in {} is neither changed nor copied",
                Name::of_path(path)
            )
        };
        warnings.extend(companion.map(warning));
        self.apply(inventory, warnings)
    }

    fn take(&mut self, position: usize) -> Self {
        self.below.remove(&position).unwrap_or_default()
    }

    fn drops(&self) -> bool {
        self.here
            .iter()
            .any(|change| matches!(change, Change::Drop))
    }
}

struct Editor<'a> {
    context: &'a Context,
    warnings: &'a mut Warnings,
}

impl Editor<'_> {
    fn node(&mut self, node: &Node, mut changes: Changes) -> Result<Content> {
        let Form::Archive(style) = node.form else {
            return self
                .unit(node, changes)
                .map_err(|error| error.within(&node.location));
        };
        let mut members = Vec::new();
        for (position, member) in node.members.iter().enumerate() {
            match changes.take(position) {
                own if own.is_empty() => members.push(member.as_member()),
                own if own.drops() => {}
                own => members.push(Member {
                    data: self.node(member, own)?.into_region(self.context)?,
                    ..member.as_member()
                }),
            }
        }
        let added = |change| {
            if let Change::AddMember(member) = change {
                Some(member)
            } else {
                None
            }
        };
        members.extend(changes.here.into_iter().filter_map(added));
        Ok(library::encode_changed(self.context, members, style, self.warnings)?.into())
    }

    fn unit(&mut self, unit: &Node, mut changes: Changes) -> Result<Content> {
        if changes.is_empty() {
            return Ok(unit.data.clone().into());
        }
        let object = unit.object()?;
        if let Some(object) = object
            .as_ref()
            .filter(|object| object.is_linked() && changes.here.is_empty())
        {
            return self.linked(unit, object, changes).map(Content::from);
        }
        let is_registered =
            |&position: &usize| unit.containers[position].format == Format::SYCL_REGISTRATION;
        let registration_changes = changes.below.keys().any(is_registered);
        let mut containers = self.containers(&unit.containers, &mut changes)?;
        for change in changes.here {
            match (change, &object) {
                (Change::Replace(data), _) => return Ok(data.into()),
                (Change::EditHost(edit), Some(object)) => return Ok(edit.apply(object)?.into()),
                (Change::AddContainer(container), Some(_)) => containers.push(container),
                _ => return Err(Error::refused("this is no ELF or COFF object")),
            }
        }
        match &object {
            Some(object) if registration_changes => registration(object, &containers),
            Some(object) => {
                rewrite::rewrite(self.context, unit, &with_host_marker(containers, object))
            }
            None => rewrite::stand_alone(self.context, &containers),
        }
    }

    fn linked(&mut self, unit: &Node, object: &Object, changes: Changes) -> Result<Region> {
        let mut edits = BTreeMap::new();
        for (position, changes) in changes.below {
            let mut container = linked::changeable(&unit.containers[position])?.clone();
            let stays = |image: &usize| !changes.below.get(image).is_some_and(Changes::drops);
            let sources = (0..container.images.len()).filter(stays).collect();
            self.container(&mut container, changes)?;
            edits.insert(position, linked::Edited { container, sources });
        }
        linked::rewrite(self.context, unit, object, &edits, self.warnings)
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
        containers
            .retain(|container| !container.images.is_empty() || container.format.may_be_empty);
        Ok(containers)
    }

    fn container(&mut self, container: &mut Container, mut changes: Changes) -> Result<()> {
        if [Format::UNDECODED, Format::BARE].contains(&container.format) {
            return Err(Error::refused(
                "this device code is not in a container in which it could be changed",
            ));
        }
        for (position, image) in std::mem::take(&mut container.images)
            .into_iter()
            .enumerate()
        {
            match changes.take(position) {
                own if !own.drops() => container.images.push(self.image(image, own)?),
                _ if container.format == Format::OFFLOAD_BINARY && container.loaded => {
                    return Err(sycl::registered_images_are_fixed()
                        .hint("thin the objects before they are linked with -r"));
                }
                _ => {}
            }
        }
        for change in changes.here {
            match change {
                Change::AddImage(image)
                    if container.format == Format::CUDA_FATBIN && image.stored.is_none() =>
                {
                    container
                        .images
                        .push(cuda::beside(&image, &container.images)?)
                }
                Change::AddImage(image) => container.images.push(image),
                Change::Compress(compression) => container.options.compression = Some(compression),
                _ => return Err(Error::refused("this change does not apply to a container")),
            }
        }
        container.stored = None;
        Ok(())
    }

    fn image(&mut self, mut image: Image, mut changes: Changes) -> Result<Image> {
        let data = match changes.here.pop() {
            Some(Change::Store(image)) => return Ok(image),
            Some(Change::Replace(data)) => data,
            _ if changes.below.is_empty() => return Ok(image),
            _ => {
                let nested = self.containers(&image.nested()?, &mut changes)?;
                rewrite::stand_alone(self.context, &nested)?.into_region(self.context)?
            }
        };
        let (old_kind, kind) = (image.kind()?, inspect::kind(&data)?);
        match &mut image.attributes {
            Attributes::Offload(entry) if kind != old_kind => {
                entry.image_kind = offload::image_kind(kind)
            }
            Attributes::Cuda { .. } => return cuda::replaced(&image, data),
            _ if old_kind == Kind::K1om && kind != Kind::K1om => {
                return Err(Error::refused("a MIC image must be a K1OM file"));
            }
            _ => {}
        }
        (image.data, image.stored) = (data, None);
        Ok(image)
    }
}

/// A registration object is written anew, as its tables hold the images' sizes.
fn registration(object: &Object, containers: &[Container]) -> Result<Content> {
    let anchors = sycl_object::anchors_if_pure(object, containers.iter())?
        .ok_or_else(sycl::registered_images_are_fixed)?;
    let images: Vec<Image> = containers
        .iter()
        .flat_map(|container| container.images.clone())
        .collect();
    if images.is_empty() {
        let cause = "this registration object would be left without an image";
        return Err(Error::refused(cause).hint("keep one of its targets, or delete the member"));
    }
    Ok(wrap::object(&images, Platform::of(object), None, &anchors)?.into())
}

/// Intel's bundler spells the host's triple without LLVM's final dash.
fn with_host_marker(mut containers: Vec<Container>, object: &Object) -> Vec<Container> {
    let sections = containers
        .iter()
        .filter(|container| container.format == Format::BUNDLE_SECTION);
    let images = sections.flat_map(|container| &container.images);
    if !images.clone().any(Image::is_host) {
        let dash = if images.clone().any(symbol_table::needs_rows) {
            ""
        } else {
            "-"
        };
        containers.insert(
            0,
            bundle_sections::host_marker(format!("host-{}{dash}", object.triple()).into()),
        );
    }
    containers
}

/// Opens a file whose own device code is to be changed.
pub(crate) fn open(context: &Context, path: &Path) -> Result<Inventory> {
    editable(Inventory::open_in(context, path)?)
}

pub(crate) fn editable(inventory: Inventory) -> Result<Inventory> {
    let (path, companion) = (inventory.path(), companion_of(inventory.path()));
    inventory.problems().next().map_or(Ok(()), Err)?;
    inventory.require_known()?;
    if inventory.entries().next().is_none() && companion.is_file() {
        let cause = format!(
            "its only device code is the MIC code in {}",
            Name::of_path(companion)
        );
        return Err(Error::refused(cause)
            .hint("delete or replace that file")
            .in_file(path));
    }
    Ok(inventory)
}

/// Writes what became of the file at `path`, whose bytes were `old`. A program stays one that can be run.
pub(crate) fn write(
    context: &Context,
    (path, old): (&Path, &Region),
    output: &Path,
    new: Content,
) -> Result<()> {
    let is_untouched =
        matches!(&new, Content::Plain(new) if new.same_source(old) && new.len() == old.len());
    if is_untouched && paths::same_file(path, output) {
        return Ok(());
    }
    let mode = path
        .metadata()
        .ok()
        .filter(|input| input.is_file())
        .map(|input| system::ownership(&input)[2] & 0o777);
    let mode = mode.filter(|mode| mode & 0o111 != 0 && !paths::same_file(path, output));
    let mut outputs = Outputs::new(context);
    outputs.stage_with(
        output,
        new,
        output::Attributes {
            mode,
            ..Default::default()
        },
    )?;
    outputs.commit()
}
