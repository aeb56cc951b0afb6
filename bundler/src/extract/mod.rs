//! Writes a file's images, and on request its hosts, to a folder with a manifest.

mod folder;
pub mod places;

use std::path::{Path, PathBuf};

use fatbundle_format::container::{Container, Format, Options, sycl, sycl_object};
use fatbundle_format::host::edit::require_relocatable;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::image::Details;
use fatbundle_format::{Error, ErrorKind, Image, Kind, Name, Region, Result, stream};

use self::folder::Folder;
use crate::edit::object as rewrite;
use crate::output::{Attributes, Inputs, Outputs};
use fatbundle_unbundler::digest;
use fatbundle_unbundler::io::file_names::{FileNames, safe_part};
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::kernels::disassemble::disassemble;
use fatbundle_unbundler::manifest::{
    self, ContainerRow, Description, Host, HostEntry, ImageRow, Manifest, UnitRow,
};
use fatbundle_unbundler::model::{SideRole, Unit, examine};
use fatbundle_unbundler::{Context, Entry, Inventory, Selection, wording};

/// What to take out of a file.
#[derive(Clone, Debug, Default)]
pub struct Extraction {
    /// The images to write.
    pub selection: Selection,
    /// Whether to write the host objects too, without their device code.
    pub host: bool,
    /// Whether to write SPIR-V text beside each module.
    pub disassemble: bool,
}

/// What an extraction wrote.
#[derive(Clone, Debug)]
pub struct Extracted {
    /// The images' files, in the order of their indexes.
    pub images: Vec<PathBuf>,
    /// What is wrong with images that were written all the same.
    pub damage: Vec<Error>,
    /// The files of an earlier extraction that are still in the folder.
    pub stale: Vec<PathBuf>,
}

impl Extraction {
    /// Writes the images and `manifest.json` to `folder`, all or nothing.
    pub fn run(&self, inventory: &Inventory, folder: impl AsRef<Path>) -> Result<Extracted> {
        let folder = folder.as_ref();
        inventory
            .problems()
            .next()
            .map_or_else(|| inventory.require_known(), Err)?;
        if folder.starts_with("-") {
            return Err(
                Error::refused("the images cannot go to standard output").hint("name a folder")
            );
        }
        if self.host && inventory.side_file(SideRole::KernelLibrary).is_some() {
            let refusal = Error::refused("the host's code cannot be taken out of a linked file");
            return Err(refusal.hint("leave out --host").in_file(inventory.path()));
        }
        let entries = self.selection.apply(inventory)?;
        if entries.is_empty() && !self.host {
            return Err(self.selection.nothing_matches(inventory));
        }
        let folder = Folder::open(&inventory.context, folder, inputs_of(inventory))?;
        let (manifest, damage) = self
            .write(inventory, &entries, &folder)
            .map_err(|error| error.in_file(inventory.path()))?;
        let images = manifest
            .images
            .iter()
            .map(|row| folder.name.join(&row.file))
            .collect();
        Ok(Extracted {
            images,
            damage,
            stale: folder.finish(&manifest)?,
        })
    }

    fn write(
        &self,
        inventory: &Inventory,
        entries: &[Entry],
        folder: &Folder,
    ) -> Result<(Manifest, Vec<Error>)> {
        let source = Name::of_path(inventory.path().file_name());
        let context = &inventory.context;
        let units = if inventory.archive().is_some() {
            &inventory.root.members[..]
        } else {
            std::slice::from_ref(&inventory.root)
        };
        let mut hosts = Hosts {
            context,
            outputs: folder.outputs(),
            names: FileNames::default(),
            folder: folder.path(),
            wanted: self.host,
        };
        let mut manifest = Manifest {
            schema: manifest::SCHEMA,
            source: source.text().into(),
            archive: inventory.archive(),
            partial: entries.len() < inventory.entries().count()
                || (self.selection.member.is_some() && units.len() > 1),
            ..Manifest::default()
        };
        let mut unit_rows = Vec::new();
        for unit in units {
            unit_rows.push(manifest.units.len());
            if self
                .selection
                .member
                .as_ref()
                .is_none_or(|member| unit.location.is_in_member(member))
            {
                manifest.units.push(
                    hosts
                        .unit_row(unit, unit.name().unwrap_or(&source))
                        .map_err(|error| error.in_member(unit.name()))?,
                );
            }
        }
        manifest.platform = entries
            .first()
            .map(|entry| entry.owner.object())
            .transpose()?
            .flatten()
            .filter(|object| object.is_x86_64())
            .map(|object| Platform::of(&object));

        let digits = inventory
            .entries()
            .count()
            .saturating_sub(1)
            .to_string()
            .len();
        let images: Vec<&Image> = entries.iter().map(|entry| entry.image()).collect();
        let write_group = |group: &Vec<usize>| {
            let mut outputs = folder.outputs();
            let write = |&position: &usize| {
                let entry = &entries[position];
                self.write_image(
                    context,
                    entry,
                    entry.member().unwrap_or(&source),
                    digits,
                    folder.path(),
                    &mut outputs,
                )
            };
            let rows = group.iter().map(write).collect::<Result<Vec<_>>>();
            let first = &entries[group[0]];
            let checked = rows.and_then(|rows| {
                stream::verify(&first.image().data)
                    .and(outputs.settle())
                    .map(|()| (rows, outputs))
            });
            checked.map_err(|error| error.in_member(first.member()))
        };
        let (mut outputs, mut damage) = (hosts.outputs, Vec::new());
        for group in context.map(&examine::by_stream(&images), write_group) {
            let (rows, staged) = group?;
            for (row, fault) in rows {
                manifest.images.push(row);
                damage.extend(fault);
            }
            outputs.absorb(staged)?;
        }
        manifest.images.sort_by_key(|row| row.description.index);
        for row in &mut manifest.images {
            row.place.0 = unit_rows[row.place.0];
        }
        add_companion_rows(&mut manifest, inventory, &unit_rows, &self.selection);
        if manifest.partial {
            // What `thin` has noted holds only for all the images.
            for container in manifest
                .units
                .iter_mut()
                .flat_map(|unit| &mut unit.containers)
            {
                container.options.note = None;
            }
        }
        outputs.stage_named(
            &folder.path().join(manifest::FILE_NAME),
            manifest.encode()?,
            Attributes::default(),
        )?;
        outputs.commit().map(|()| (manifest, damage))
    }

    fn write_image(
        &self,
        context: &Context,
        entry: &Entry,
        owner: &Name,
        digits: usize,
        folder: &Path,
        outputs: &mut Outputs,
    ) -> Result<(ImageRow, Option<Error>)> {
        let mut image = examine::at_hand(entry.image())?;
        // One that is too large for memory is decompressed once, into its file, and looked into there.
        let staged = image
            .is_compressed()
            .then(|| outputs.stage_unnamed(folder, image.data.clone()))
            .transpose()?;
        if let Some(file) = &staged {
            image.data = input::open(context, file)?;
        }
        let (image, data, inspected) = (&image, image.data.clone(), image.inspect());
        // An image that does not parse is still worth having, as it may be the one under investigation.
        let fault = inspected
            .as_ref()
            .err()
            .filter(|fault| fault.kind() == ErrorKind::Damaged)
            .cloned();
        let details = inspected.unwrap_or_else(|_| Details {
            kind: image.kind().unwrap_or_default(),
            ..Details::default()
        });
        let name = format!(
            "{:0digits$}-{}.{}",
            entry.index,
            describe(image, owner, &details),
            details.kind.extension()
        );
        let fault = fault.map(|fault| {
            fault
                .context(format_args!("{name} is damaged"))
                .within(&entry.unit.location)
        });
        match staged {
            Some(file) => outputs.name(file, folder.join(&name))?,
            None => {
                outputs.stage_named(&folder.join(&name), data.clone(), Attributes::default())?
            }
        }
        if self.disassemble && details.kind == Kind::Spirv {
            outputs.stage_named(
                &folder.join(format!("{name}asm")),
                disassemble(&data)?,
                Attributes::default(),
            )?;
        }
        let description = Description {
            index: entry.index,
            member: entry.member().cloned(),
            container: entry.container_name().into(),
            kind: details.kind.name().into(),
            size: data.len(),
            kernels: details.kernel_names().cloned().collect(),
        };
        let range = image.origin.clone().filter(|_| entry.container.loaded);
        let (target, sha256) = (image.target().clone(), Some(digest::sha256(&data)?));
        let row = ImageRow {
            file: name,
            target,
            sha256,
            description,
            place: place_of(*entry),
            embedded: entry.is_embedded(),
            range,
            attributes: image.attributes.clone(),
        };
        Ok((row, fault))
    }
}

fn inputs_of(inventory: &Inventory) -> Inputs {
    let mut inputs = Inputs::default();
    inputs.add(inventory.path());
    for side_file in &inventory.side_files {
        inputs.add(&side_file.file.path);
    }
    inputs
}

fn member_position(unit: &Unit) -> usize {
    unit.location
        .members
        .first()
        .map_or(0, |step| step.position)
}

/// A half in a MIC companion counts as one more container of its host.
fn place_of(entry: Entry) -> (usize, usize, usize) {
    let unit = member_position(entry.owner);
    if entry.is_in_mic_companion() {
        let own = entry.owner.containers.iter().filter(|it| !it.hidden);
        return (unit, own.count(), 0);
    }
    (unit, entry.container_position(), entry.position())
}

/// `unit_rows` has the row of each member.
fn add_companion_rows(
    manifest: &mut Manifest,
    inventory: &Inventory,
    unit_rows: &[usize],
    selection: &Selection,
) {
    for entry in inventory.entries().filter(|it| it.is_in_mic_companion()) {
        let location = &entry.owner.location;
        if selection
            .member
            .iter()
            .all(|name| location.is_in_member(name))
            && !entry.is_embedded()
        {
            let row = &mut manifest.units[unit_rows[member_position(entry.owner)]];
            row.containers.push(ContainerRow {
                format: Format::MIC_COMPANION,
                section: None,
                range: None,
                options: Options::default(),
                host_entries: Vec::new(),
            });
        }
    }
}

/// The member or file, the target, and the kernel where there is just one.
fn describe(image: &Image, owner: &Name, details: &Details) -> String {
    let owner = owner.text();
    let stem = owner
        .rsplit(['/', '\\'])
        .next()
        .and_then(|name| name.split('.').find(|part| !part.is_empty()))
        .unwrap_or_default();
    let kernel = if let [only] = &details.kernels[..] {
        wording::demangle(&only.name)
    } else {
        String::new()
    };
    let kernel = kernel
        .split(['<', '('])
        .next()
        .and_then(|name| name.rsplit("::").next())
        .unwrap_or_default();
    let parts = [
        safe_part(stem, 40),
        safe_part(&image.target.short(), 40),
        safe_part(kernel, 60),
    ];
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}

struct Hosts<'a> {
    context: &'a Context,
    outputs: Outputs,
    names: FileNames,
    folder: &'a Path,
    wanted: bool,
}

impl Hosts<'_> {
    fn write(
        &mut self,
        name: &Name,
        data: impl FnOnce(&Context) -> Result<Region>,
    ) -> Result<Host> {
        if !self.wanted {
            return Ok(Host::NotExtracted);
        }
        let (file, data) = (
            format!("host-{}", self.names.unique(name)),
            data(self.context)?,
        );
        self.outputs.stage_named(
            &self.folder.join(&file),
            data.clone(),
            Attributes::default(),
        )?;
        Ok(Host::File {
            file,
            sha256: Some(digest::sha256(&data)?),
        })
    }

    fn unit_row(&mut self, unit: &Unit, name: &Name) -> Result<UnitRow> {
        let own = || unit.containers.iter().filter(|container| !container.hidden);
        let has = |formats: &[Format]| own().any(|container| formats.contains(&container.format));
        let host = match unit
            .object()?
            .filter(|_| self.wanted && own().next().is_some())
        {
            _ if self.wanted && has(&[Format::UNDECODED]) => {
                return Err(Error::refused(
                    "its device code is in a form that cannot be taken out",
                )
                .hint("leave out --host"));
            }
            Some(object) if has(&[Format::SYCL_REGISTRATION, Format::IMAGE_TABLE]) => {
                require_relocatable(&object).map_err(|error| error.hint("leave out --host"))?;
                let anchors = sycl_object::anchors_if_pure(&object, own())?;
                let anchors = anchors
                    .ok_or_else(|| sycl::registered_images_are_fixed().hint("leave out --host"))?;
                Host::Registration {
                    platform: Platform::of(&object),
                    anchors,
                }
            }
            Some(_) => self.write(name, |context| {
                rewrite::rewrite(context, unit, &[])
                    .map_err(|error| error.hint("leave out --host"))?
                    .into_region(context)
            })?,
            None if !unit.is_host() && own().next().is_some() => Host::None,
            None => self.write(name, |_| Ok(unit.data.clone()))?,
        };
        let containers = unit
            .containers
            .iter()
            .filter(|container| !container.hidden)
            .map(|container| self.container_row(container, name))
            .collect::<Result<_>>()?;
        Ok(UnitRow {
            member: unit.name().cloned(),
            host,
            containers,
        })
    }

    fn container_row(&mut self, container: &Container, name: &Name) -> Result<ContainerRow> {
        let mut host_entries = Vec::new();
        for (position, image) in container
            .images
            .iter()
            .enumerate()
            .filter(|(_, image)| image.is_host())
        {
            let is_marker = image.data.is_empty()
                || (container.format == Format::BUNDLE_SECTION && image.data.len() == 1);
            let host = if is_marker {
                Host::None
            } else {
                self.write(name, |_| Ok(image.data.clone()))?
            };
            host_entries.push(HostEntry {
                position,
                target: image.target().clone(),
                host,
            });
        }
        let range = container
            .origin
            .clone()
            .filter(|_| container.loaded)
            .map(|(_, range)| range);
        Ok(ContainerRow {
            format: container.format,
            section: container.section.clone(),
            range,
            options: container.options.clone(),
            host_entries,
        })
    }
}
