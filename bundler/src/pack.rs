//! Adds images to an object, or writes them as a stand-alone container.

use std::path::{Path, PathBuf};

use fatbundle_format::container::compressed::Compression;
use fatbundle_format::container::{Attributes, Container, Format, bundle_sections, mic, offload, sections};
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::require_relocatable;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::target::Target;
use fatbundle_format::{Error, Image, Kind, Name, Result};
use fatbundle_unbundler::output::{self, Content};
use fatbundle_unbundler::{Inventory, Unit, input, rewrite};

use crate::{Report, Warnings, library};

/// The container that images are packed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PackFormat {
    /// A clang bundle: in an object, a section for each target.
    Clang,
    /// LLVM's offload binary, which its new driver reads.
    OffloadBinary,
    /// `.micobj`, or the image record of a Xeon Phi program.
    Mic,
    /// `.gfxobj`.
    Gfx,
}

/// What to pack.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pack {
    /// The object, archive or container to add to. Without one, a stand-alone container is written.
    pub host: Option<PathBuf>,
    /// The member of an archive; `NAME#2` is the second of that name.
    pub member: Option<Name>,
    images: Vec<(Name, PathBuf)>,
    /// By default the targets `mic` and `gfx` get their own formats, and all others clang's.
    pub format: Option<PackFormat>,
    /// Whether to compress the bundle.
    pub compress: bool,
    /// The version of the compressed bundle: by default 2, or 3 beyond 4 GiB.
    pub compress_version: Option<u16>,
}

impl Pack {
    /// Adds the image in `file`. One that the host has for the same target id is replaced.
    pub fn add_image(&mut self, target: impl Into<Name>, file: impl Into<PathBuf>) -> &mut Self {
        self.images.push((target.into(), file.into()));
        self
    }

    /// Writes `output`, whole or not at all. It may be the host.
    pub fn write(&self, output: impl AsRef<Path>) -> Result<Report> {
        let (output, mut warnings) = (output.as_ref(), Warnings::new());
        let images = self.load_images(output, &mut warnings)?;
        let content = match &self.host {
            Some(host) => {
                let inventory = Inventory::open_whole(host)?;
                let position = inventory.one_unit(self.member.as_ref(), |unit| unit.is_object)?;
                let unit = &inventory.units[position];
                let content = self
                    .add_to(unit, images, &mut warnings)
                    .map_err(|error| error.in_file(host).in_member(unit.name()))?;
                library::with_units(&inventory, [(position, content)].into(), &mut warnings)?
            }
            None if self.member.is_some() => return Err(Error::refused("--member needs an archive as the host")),
            None => self.stand_alone(images, output, &mut warnings)?,
        };
        output::write(output, content).map(|()| Report { warnings, ..Report::default() })
    }

    fn load_images(&self, output: &Path, warnings: &mut Warnings) -> Result<Vec<(PackFormat, Image)>> {
        let mut images: Vec<(PackFormat, Image)> = Vec::new();
        let mut slots = std::collections::HashSet::new();
        for (id, path) in &self.images {
            let (format, id) = self.format_and_id(id)?;
            let target = Target::of(&id);
            if !slots.insert((target.family().to_owned(), target.triple(), target.device())) {
                return Err(Error::refused(format!("two images are given for {id}")).hint("give each target once"));
            }
            if input::same_file(path, output) {
                return Err(Error::refused("the output would replace this image")
                    .hint("choose another output")
                    .in_file(path));
            }
            let image = Image::new(id, input::open(path)?);
            if target.model == "sycl" && image.kind()?.is_intel_aot() {
                warnings.push(format!(
                    "{} is a finished AOT image, which a SYCL link takes only as a registration object: see \
                     `fatbundle wrap`",
                    Name::of_path(path)
                ));
            }
            if format == PackFormat::Mic && image.kind()? != Kind::K1om {
                return Err(Error::refused("this is no K1OM file, so it cannot be a MIC image").in_file(path));
            }
            warnings.extend(fatbundle_unbundler::verify::target_mismatch(&image));
            images.push((format, image));
        }
        if images.is_empty() {
            Err(Error::refused("there is no image to pack").hint("give --image TARGET=FILE"))
        } else {
            Ok(images)
        }
    }

    fn format_and_id(&self, id: &Name) -> Result<(PackFormat, Name)> {
        let own = [("mic", PackFormat::Mic), ("gfx", PackFormat::Gfx)]
            .into_iter()
            .find(|(name, _)| id == name)
            .map(|(_, format)| format);
        let format = self.format.or(own).unwrap_or(PackFormat::Clang);
        let target = Target::of(id);
        match format {
            PackFormat::Mic | PackFormat::Gfx if own == Some(format) => Ok((format, id.clone())),
            PackFormat::Mic | PackFormat::Gfx => {
                Err(Error::refused(format!("this format has no place for the target {id}"))
                    .hint("name the target mic or gfx"))
            }
            _ if id.to_string().as_bytes() != id.as_bytes() => {
                Err(Error::refused(format!("the target {id} has unprintable characters")))
            }
            _ if target.model.is_empty() && target.arch.starts_with("spir64") => {
                Ok((format, format!("sycl-{}", target.triple()).into()))
            }
            _ if target.model.is_empty() || target.arch.is_empty() => Err(Error::refused(format!(
                "`{id}` is no target id"
            ))
            .hint("give the model and the triple, as in sycl-spir64-unknown-unknown or hip-amdgcn-amd-amdhsa--gfx90a")),
            _ => Ok((format, id.clone())),
        }
    }

    fn stand_alone(&self, images: Vec<(PackFormat, Image)>, output: &Path, warnings: &mut Warnings) -> Result<Content> {
        let is_program = |image: &Image| {
            Object::parse(&image.data).is_ok_and(|object| object.is_some_and(|object| object.is_linked()))
        };
        let format = match &images[..] {
            [(PackFormat::Mic, image)] if is_program(image) => {
                let platform = if output.extension().is_some_and(|extension| extension == "obj") {
                    Platform::Windows
                } else {
                    Platform::Linux
                };
                return self.add_to(&Unit::scan(platform.empty_object()?, None), images, warnings);
            }
            all if all.iter().all(|(format, _)| *format == PackFormat::Clang) => Format::Bundle,
            all if all.iter().all(|(format, _)| *format == PackFormat::OffloadBinary) => Format::OffloadBinary,
            _ => {
                return Err(Error::refused("MIC and GFX objects have no stand-alone container")
                    .hint("give the host object too"));
            }
        };
        let mut container = Container::new(format, images.into_iter().map(|(_, image)| image).collect());
        self.set_compression(&mut container)?;
        rewrite::stand_alone(&[container])
    }

    fn set_compression(&self, container: &mut Container) -> Result<()> {
        if !self.compress && self.compress_version.is_none() {
            return Ok(());
        }
        let consumer = match container.format {
            Format::Bundle | Format::TextBundle => {
                let size = container.images.iter().map(|image| image.data.len()).sum();
                container.options.compression = Some(Compression::new(self.compress_version, size));
                return Ok(());
            }
            Format::BundleSection => "compiler drivers take an object's bundle sections as they are",
            Format::OffloadBinary => "LLVM's linker wrapper does not decompress offload binaries",
            _ => "Intel's MIC and GFX tools know no compression",
        };
        Err(Error::refused(format!("a compressed image would not be accepted here: {consumer}"))
            .hint("leave out --compress, or write a stand-alone clang bundle"))
    }

    fn add_to(&self, unit: &Unit, images: Vec<(PackFormat, Image)>, warnings: &mut Warnings) -> Result<Content> {
        let object = unit.object()?;
        object.as_ref().map_or(Ok(()), require_relocatable)?;
        let mut containers = unit.containers.clone();
        for (format, image) in images {
            let target = image.parsed_target();
            let replaced = unit.images().filter(|old| old.parsed_target().same_slot(&target));
            warnings.extend(replaced.filter_map(|old| crate::images::kernels_lost(old, &image)));
            let position = match (self.existing_home(&containers, format, &image)?, &object) {
                (Some(position), _) => {
                    crate::images::put(&mut containers[position], image)?;
                    position
                }
                (None, Some(object)) if !image.is_host() => {
                    let mut container = new_container(format, image, object)?;
                    let is_replaced = |old: &Container, image: &Image| {
                        (!old.loaded || old.format == Format::MicImage)
                            && image.parsed_target().same_slot(&target)
                            && (format != PackFormat::Mic || old.format == container.format)
                    };
                    crate::images::remove(&mut containers, |old, _, image| is_replaced(old, image))?;
                    container.origin = unit
                        .containers
                        .iter()
                        .find(|old| old.format == Format::MicImage && container.format == old.format)
                        .and_then(|old| old.origin.clone());
                    containers.push(container);
                    containers.len() - 1
                }
                (None, Some(_)) => {
                    return Err(Error::refused("the object itself is the host's code").hint("give only device images"));
                }
                (None, None) => {
                    return Err(Error::refused(
                        "the host is no ELF or COFF object, archive or container of this format",
                    )
                    .hint("to write a stand-alone container, leave it out"));
                }
            };
            self.set_compression(&mut containers[position])?;
        }
        if let Some(object) = &object {
            add_host_marker(&mut containers, object);
            if containers.iter().any(|container| container.format == Format::SyclRegistration) {
                warnings.push("the host is a registration object, whose own images stay registered as they are".into());
            }
        }
        rewrite::rewrite(unit, &containers)
    }

    /// The container that is already there and is the right place for `image`.
    fn existing_home(&self, containers: &[Container], format: PackFormat, image: &Image) -> Result<Option<usize>> {
        let target = image.parsed_target();
        let suits = |container: &Container| match container.format {
            // HIP's runtime reads only the bundle that the host code points at.
            Format::Bundle | Format::TextBundle => {
                format == PackFormat::Clang
                    && (container.section.is_none() || (target.family() == "hip" && container.loaded))
            }
            Format::OffloadBinary => {
                let has_slot = container.images.iter().any(|old| old.parsed_target().same_slot(&target));
                has_slot && self.format.is_none_or(|format| format == PackFormat::OffloadBinary)
            }
            _ => false,
        };
        let is_package = |container: &Container| {
            container.format == Format::OffloadBinary
                && container.section.is_none()
                && self.format != Some(PackFormat::Clang)
        };
        match (0..containers.len()).filter(|&position| suits(&containers[position])).collect::<Vec<_>>()[..] {
            [] => Ok(containers.iter().rposition(is_package)),
            [one] => Ok(Some(one)),
            _ => Err(Error::refused(format!("several containers here could take {}", image.target))
                .hint("choose the image with `fatbundle replace --index`")),
        }
    }
}

fn new_container(format: PackFormat, image: Image, host: &Object) -> Result<Container> {
    let (format, section, attributes) = match format {
        PackFormat::Clang => return Ok(bundle_sections::container(image)),
        PackFormat::OffloadBinary => (Format::OffloadBinary, offload::SECTION, Attributes::None),
        PackFormat::Gfx => (Format::GfxObject, sections::GFX_OBJECT, Attributes::None),
        PackFormat::Mic => match Object::parse(&image.data)? {
            Some(program) if program.is_linked() => {
                (Format::MicImage, mic::IMAGE_SECTIONS[usize::from(!host.is_elf())], Attributes::Mic("offload".into()))
            }
            _ => (Format::MicObject, mic::OBJECT_SECTION, Attributes::None),
        },
    };
    Ok(Container { section: Some(section.into()), ..Container::new(format, vec![image.with(attributes)]) })
}

/// Intel's bundler spells the host's triple without LLVM's final dash.
fn add_host_marker(containers: &mut Vec<Container>, object: &Object) {
    let images = || {
        containers
            .iter()
            .filter(|container| container.format == Format::BundleSection)
            .flat_map(|container| &container.images)
    };
    if !images().any(Image::is_host) {
        let dash = if images().any(rewrite::needs_symbol_rows) { "" } else { "-" };
        containers.insert(0, bundle_sections::host_marker(format!("host-{}{dash}", object.triple()).into()));
    }
}
