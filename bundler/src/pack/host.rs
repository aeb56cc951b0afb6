//! Adds images to an object, a member or a container that is there.

use fatbundle_format::container::{
    Attributes, Container, Format, bundle_sections, mic, offload, whole,
};
use fatbundle_format::gpu::Model;
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::require_relocatable;
use fatbundle_format::{Error, Image, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::{Entry, Finding, Inventory};

use super::images::NewImage;
use super::options::{Pack, PackFormat, is_bundle};
use crate::edit::{Change, Changes};
use crate::output::Content;
use crate::replace::require_no_loss;

/// Returns the file of `inventory` with `images` in it.
pub(super) fn add_images(
    pack: &Pack,
    inventory: &Inventory,
    images: Vec<NewImage>,
    warnings: &mut Vec<Finding>,
) -> Result<Content> {
    let unit = inventory.one_unit(pack.member.as_ref(), Unit::is_host)?;
    if unit.has(Format::SYCL_REGISTRATION) && !unit.is_linked() {
        let loss = codes::FORCED.says(
            "this is a registration object, so programs would still run its own images, and not \
             the new ones",
        );
        let otherwise = "swap an image with `fatbundle replace`";
        pack.permissions
            .allow(loss.at(&unit.location), otherwise, warnings)?;
    }

    let mut host = Host {
        pack,
        unit,
        object: unit.object()?,
        added_bytes: images.iter().map(|new| new.image.data.len()).sum(),
        changes: Changes::default(),
    };
    for new in images {
        host.add(new, warnings)
            .map_err(|error| error.within(&unit.location))?;
    }
    host.changes.apply(inventory, warnings)
}

/// The unit that takes the images.
struct Host<'a> {
    pack: &'a Pack,
    unit: &'a Unit,
    /// Its headers, unless it is a stand-alone container.
    object: Option<Object>,
    /// The size of all new images.
    added_bytes: u64,
    changes: Changes,
}

impl Host<'_> {
    fn add(&mut self, new: NewImage, warnings: &mut Vec<Finding>) -> Result<()> {
        if let Some(object) = &self.object {
            require_relocatable(object)?;
        }
        let mut replaced: Vec<Entry> = self.unit.entries().collect();
        replaced.retain(|old| has_same_slot(old.image(), &new.image));
        for old in &replaced {
            require_no_loss(old.image(), &new.image, self.pack.permissions, warnings)?;
        }

        if let Some(position) = self.existing_container(&new)? {
            return self.add_to_container(position, new.image);
        }

        let is_mic = new.format == PackFormat::Mic;
        let container = self.new_container(new)?;
        self.pack.compression(&container, 0)?;
        for old in replaced {
            // The device half of an object and a MIC program have one target, and both stay.
            let is_other_mic_form = is_mic && old.format() != container.format;
            if !old.container.loaded && !is_other_mic_form {
                self.changes.at(&old.location(), Change::Drop);
            }
        }
        self.changes
            .at(&self.unit.location, Change::AddContainer(container));
        Ok(())
    }

    fn add_to_container(&mut self, position: usize, image: Image) -> Result<()> {
        let container = &self.unit.containers[position];
        let location = self.unit.location.at(&[position]);
        if let Some(compression) = self.pack.compression(container, self.added_bytes)? {
            self.changes.at(&location, Change::Compress(compression));
        }

        let mut old_images = container.images.iter();
        match old_images.position(|old| has_same_slot(old, &image)) {
            Some(old) => self
                .changes
                .at(&location.at(&[old]), Change::Replace(image.data)),
            None => self.changes.at(&location, Change::AddImage(image)),
        }
        Ok(())
    }

    /// Returns the position of the container that is there and is the right place for `new`.
    fn existing_container(&self, new: &NewImage) -> Result<Option<usize>> {
        let containers = &self.unit.containers;
        let mut suitable: Vec<usize> = (0..containers.len()).collect();
        suitable.retain(|&position| self.suits(&containers[position], new));
        if suitable.len() > 1 {
            let cause = format!("several containers here could take {}", new.image.target);
            let hint = "choose the image with `fatbundle replace --index`";
            return Err(Error::refused(cause).hint(hint));
        }

        let may_join_offload_binaries =
            new.format != PackFormat::CudaFatbin && self.pack.format != Some(PackFormat::Clang);
        if suitable.is_empty() && may_join_offload_binaries {
            return Ok(containers.iter().rposition(is_stand_alone_offload_binary));
        }
        Ok(suitable.pop())
    }

    fn suits(&self, container: &Container, new: &NewImage) -> bool {
        match new.format {
            PackFormat::Mic => container.format == Format::MIC_IMAGE && new.is_mic_program(),
            PackFormat::CudaFatbin => container.format == Format::CUDA_FATBIN && !container.hidden,
            _ if container.format == Format::OFFLOAD_BINARY => {
                let mut old_images = container.images.iter();
                matches!(self.pack.format, None | Some(PackFormat::OffloadBinary))
                    && old_images.any(|old| has_same_slot(old, &new.image))
            }
            PackFormat::Clang if is_bundle(container.format) => {
                // HIP's runtime reads only the bundle that the host code points at.
                let is_registered = new.image.target.model == Model::Hip && container.loaded;
                container.section.is_none() || is_registered
            }
            _ => false,
        }
    }

    fn new_container(&self, new: NewImage) -> Result<Container> {
        let Some(object) = &self.object else {
            let cause = "the host is no ELF or COFF object, archive or container of this format";
            let hint = "to write a stand-alone container, leave it out";
            return Err(Error::refused(cause).hint(hint));
        };
        if new.image.is_host() {
            let refusal = Error::refused("the object itself is the host's code");
            return Err(refusal.hint("give only device images"));
        }

        match new.format {
            PackFormat::CudaFatbin => {
                let cause = "the object has no CUDA fatbin, and no code that would register one";
                let hint = "add to an object that nvcc compiled, or write a stand-alone fatbin";
                Err(Error::refused(cause).hint(hint))
            }
            PackFormat::Clang => Ok(bundle_sections::container(new.image)),
            PackFormat::OffloadBinary => Ok(in_section(
                Format::OFFLOAD_BINARY,
                offload::SECTION,
                new.image,
            )),
            PackFormat::Gfx => Ok(in_section(Format::GFX_OBJECT, whole::GFX_OBJECT, new.image)),
            PackFormat::Mic if new.is_mic_program() => {
                let [elf_section, coff_section] = mic::IMAGE_SECTIONS;
                let section = if object.is_elf() {
                    elf_section
                } else {
                    coff_section
                };
                let image = new.image.with(Attributes::Mic("offload".into()));
                Ok(in_section(Format::MIC_IMAGE, section, image))
            }
            PackFormat::Mic => {
                Object::parse(&new.image.data)?;
                Ok(in_section(
                    Format::MIC_OBJECT,
                    mic::OBJECT_SECTION,
                    new.image,
                ))
            }
        }
    }
}

fn has_same_slot(a: &Image, b: &Image) -> bool {
    a.target.slot() == b.target.slot()
}

fn is_stand_alone_offload_binary(container: &Container) -> bool {
    container.format == Format::OFFLOAD_BINARY && container.section.is_none()
}

fn in_section(format: Format, section: &str, image: Image) -> Container {
    Container {
        section: Some(section.into()),
        ..Container::new(format, vec![image])
    }
}
