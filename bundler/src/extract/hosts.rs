//! Describes the units and their containers for the manifest, and on request writes the hosts.

use std::path::Path;

use fatbundle_format::container::{Container, Format, Options, sycl, sycl_object};
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::require_relocatable;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::io::file_names::FileNames;
use fatbundle_unbundler::manifest::{ContainerRow, Host, HostEntry, UnitRow};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::{Inventory, digest};

use super::names::HOST_PREFIX;
use crate::edit;
use crate::output::{Attributes, Outputs};

/// What a user can do where a host cannot be written.
pub(super) const HINT: &str = "leave out --host";

/// For each member of an archive, or for the one file, the position of its row in the manifest.
pub(super) struct UnitPositions(Vec<usize>);

impl UnitPositions {
    /// Returns the position of the row for `unit`, or for the member that it lies in.
    pub fn of(&self, unit: &Unit) -> usize {
        let member = unit.location.members.first();
        self.0[member.map_or(0, |step| step.position)]
    }
}

/// Makes the rows for the units of one file.
pub(super) struct HostWriter<'a> {
    /// The file.
    pub inventory: &'a Inventory,
    /// The only member to describe.
    pub member: Option<&'a Name>,
    /// Whether the hosts are written.
    pub writes_hosts: bool,
    /// Where they go.
    pub folder: &'a Path,
    /// Their files.
    pub outputs: Outputs,
    /// The names that they have got so far.
    pub names: FileNames,
}

impl HostWriter<'_> {
    /// Returns a row for each member that is wanted, or for the one file, whose name is `source`.
    pub fn describe(&mut self, source: &Name) -> Result<(Vec<UnitRow>, UnitPositions)> {
        let inventory = self.inventory;
        let mut units = std::slice::from_ref(&inventory.root);
        if inventory.is_archive() {
            units = &inventory.root.members;
        }

        let mut rows = Vec::new();
        let mut positions = UnitPositions(Vec::new());
        for unit in units {
            positions.0.push(rows.len());
            if self.wants(unit) {
                let row = self.unit_row(unit, unit.name().unwrap_or(source));
                rows.push(row.map_err(|error| error.in_member(unit.name()))?);
            }
        }

        for entry in inventory.entries() {
            if entry.is_in_mic_companion() && !entry.is_embedded() && self.wants(entry.owner) {
                let row = &mut rows[positions.of(entry.owner)];
                row.containers.push(companion_row());
            }
        }
        Ok((rows, positions))
    }

    fn wants(&self, unit: &Unit) -> bool {
        self.member
            .is_none_or(|member| unit.location.is_in_member(member))
    }

    fn unit_row(&mut self, unit: &Unit, name: &Name) -> Result<UnitRow> {
        let mut row = UnitRow {
            member: unit.name().cloned(),
            host: self.host_of(unit, name)?,
            containers: Vec::new(),
        };
        for container in declared_containers(unit) {
            row.containers.push(self.container_row(container, name)?);
        }
        Ok(row)
    }

    fn host_of(&mut self, unit: &Unit, name: &Name) -> Result<Host> {
        if declared_containers(unit).next().is_none() {
            return self.write(name, &unit.data);
        }
        if self.writes_hosts && has_any(unit, &[Format::UNDECODED]) {
            let cause = "its device code is in a form that cannot be taken out";
            return Err(Error::refused(cause).hint(HINT));
        }
        let Some(object) = unit.object()? else {
            return Ok(Host::None);
        };
        if !self.writes_hosts {
            return Ok(Host::NotExtracted);
        }
        if has_any(unit, &[Format::SYCL_REGISTRATION, Format::IMAGE_TABLE]) {
            return registration_host(unit, &object);
        }

        let context = &self.inventory.context;
        let bare = edit::object::rewrite(context, unit, &[]).map_err(|error| error.hint(HINT))?;
        self.write(name, &bare.into_region(context)?)
    }

    fn container_row(&mut self, container: &Container, name: &Name) -> Result<ContainerRow> {
        let mut row = ContainerRow {
            format: container.format,
            section: container.section.clone(),
            range: None,
            options: container.options.clone(),
            host_entries: Vec::new(),
        };
        if container.loaded
            && let Some((_, range)) = &container.origin
        {
            row.range = Some(range.clone());
        }

        for (position, image) in container.images.iter().enumerate() {
            if !image.is_host() {
                continue;
            }
            let mut host = Host::None;
            if !is_placeholder(container, image) {
                host = self.write(name, &image.data)?;
            }
            row.host_entries.push(HostEntry {
                position,
                target: image.target().clone(),
                host,
            });
        }
        Ok(row)
    }

    fn write(&mut self, name: &Name, data: &Region) -> Result<Host> {
        if !self.writes_hosts {
            return Ok(Host::NotExtracted);
        }
        let file = format!("{HOST_PREFIX}{}", self.names.unique(name));
        let path = self.folder.join(&file);
        self.outputs
            .stage_named(&path, data.clone(), Attributes::default())?;
        Ok(Host::File {
            file,
            sha256: Some(digest::sha256(data)?),
        })
    }
}

/// Returns the containers that do not lie among the host's own data.
fn declared_containers(unit: &Unit) -> impl Iterator<Item = &Container> + Clone {
    unit.containers.iter().filter(|container| !container.hidden)
}

fn has_any(unit: &Unit, formats: &[Format]) -> bool {
    declared_containers(unit).any(|container| formats.contains(&container.format))
}

/// An object that does nothing but register images is not kept, as it can be written anew.
fn registration_host(unit: &Unit, object: &Object) -> Result<Host> {
    require_relocatable(object).map_err(|error| error.hint(HINT))?;
    match sycl_object::anchors_if_pure(object, declared_containers(unit))? {
        Some(anchors) => Ok(Host::Registration {
            platform: Platform::of(object),
            anchors,
        }),
        None => Err(sycl::registered_images_are_fixed().hint(HINT)),
    }
}

/// Returns whether a bundle's entry for the host only stands for the object around it.
fn is_placeholder(container: &Container, image: &Image) -> bool {
    image.data.is_empty() || (container.format == Format::BUNDLE_SECTION && image.data.len() == 1)
}

fn companion_row() -> ContainerRow {
    ContainerRow {
        format: Format::MIC_COMPANION,
        section: None,
        range: None,
        options: Options::default(),
        host_entries: Vec::new(),
    }
}
