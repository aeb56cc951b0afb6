//! Adds images to an object, or writes them as a stand-alone container.

use fatbundle_format::Location;
use fatbundle_unbundler::files::FileRef;
use std::path::{Path, PathBuf};

use crate::edit::object as rewrite;
use crate::output::{self, Content, Inputs};
use fatbundle_format::container::{
    Attributes, Compression, Container, Format, bundle_sections, cuda, mic, offload, whole,
};
use fatbundle_format::gpu::{Model, Target};
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::require_relocatable;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::stream::Method;
use fatbundle_format::{Error, Image, Kind, Name, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::verify::target_mismatch;
use fatbundle_unbundler::{Context, Entry, Inventory};

use crate::edit::{self, Change, Changes, Permissions};
use crate::replace::require_no_loss;
use crate::{Finding, Report};

/// The container that images are packed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PackFormat {
    /// A clang bundle: in an object, a section for each target.
    Clang,
    /// LLVM's offload binary, which its new driver reads.
    OffloadBinary,
    /// `.micobj`, or the image record of a Xeon Phi program.
    Mic,
    /// `.gfxobj`.
    Gfx,
    /// NVIDIA's fatbin, for targets such as `sm_90` and `compute_90`.
    CudaFatbin,
}

/// What to pack.
#[derive(Clone, Debug, Default)]
pub struct Pack {
    /// The object, archive or container to add to. Without one, a stand-alone container is written.
    pub host: Option<PathBuf>,
    /// The member of an archive; `NAME#2` is the second of that name.
    pub member: Option<Name>,
    images: Vec<(Name, PathBuf)>,
    /// By default the targets `mic`, `gfx` and `sm_90` or the like get their own formats, and all others clang's.
    pub format: Option<PackFormat>,
    /// Whether to compress the bundle.
    pub compress: bool,
    /// The version of the compressed bundle: by default 2, or 3 beyond 4 GiB.
    pub compress_version: Option<u16>,
    /// What the change may cost.
    pub permissions: Permissions,
    /// What the work runs in.
    pub context: Context,
}

impl Pack {
    /// Adds the image in `file`. One that the host has for the same target id is replaced.
    pub fn add_image(&mut self, target: impl Into<Name>, file: impl Into<PathBuf>) -> &mut Self {
        self.images.push((target.into(), file.into()));
        self
    }

    /// Writes `output`, whole or not at all. It may be the host.
    pub fn write(&self, output: impl AsRef<Path>) -> Result<Report> {
        let output = output.as_ref();
        let mut warnings = Vec::new();
        let images = self.load_images(&mut warnings)?;
        let mut inputs = Inputs::default();
        for (_, path) in &self.images {
            inputs.add(path);
        }

        if let Some(host) = &self.host {
            let host = Inventory::open_in(&self.context, host)?;
            host.require_whole()?;
            inputs.add_changed(host.path());
            let mut content = self.add_to(&host, images, &mut warnings)?;
            if host.entries().any(|entry| entry.is(Model::Cuda)) {
                let data = content.into_region(&self.context)?;
                let new = Inventory::of(&self.context, &host.file, data.clone())?;
                edit::require_no_newer_driver(&host, &new, self.permissions)?;
                content = data.into();
            }
            edit::write(
                &host,
                &inputs,
                output,
                content,
                self.permissions,
                &mut warnings,
            )?;
        } else if self.member.is_some() {
            return Err(Error::refused("--member needs an archive as the host"));
        } else {
            let content = self.stand_alone(images, output, &mut warnings)?;
            output::write(&self.context, &inputs, output, content)?;
        }
        Ok(Report {
            warnings,
            ..Report::default()
        })
    }

    fn load_images(&self, warnings: &mut Vec<Finding>) -> Result<Vec<(PackFormat, Image)>> {
        let mut images: Vec<(PackFormat, Image)> = Vec::new();
        let mut slots = std::collections::HashSet::new();
        for (id, path) in &self.images {
            let (format, id) = self.format_and_id(id)?;
            let target = Target::new(id.clone());
            if !slots.insert(target.slot()) {
                return Err(Error::refused(format!("two images are given for {id}"))
                    .hint("give each target once"));
            }
            let image = Image::new(id, input::open(&self.context, path)?);
            if target.model == Model::Sycl && image.kind()?.is_intel_aot() {
                warnings.push(codes::CHECK_THE_INPUT.says(format!(
                    "{} is a finished AOT image, which a SYCL link takes only as a registration object: see \
                     `fatbundle wrap`",
                    Name::of_path(path)
                )));
            }
            if format == PackFormat::Mic && image.kind()? != Kind::K1om {
                return Err(
                    Error::refused("this is no K1OM file, so it cannot be a MIC image")
                        .in_file(path),
                );
            }
            if let Ok(details) = image.inspect()
                && let Some(mismatch) = target_mismatch(&target, &details)
            {
                let loss = codes::FORCED.says(mismatch).at(&Location::of(path));
                self.permissions
                    .allow(loss, "name the image's own target", warnings)?;
            }
            images.push((format, image));
        }
        if images.is_empty() {
            Err(Error::refused("there is no image to pack").hint("give --image TARGET=FILE"))
        } else {
            Ok(images)
        }
    }

    fn format_and_id(&self, id: &Name) -> Result<(PackFormat, Name)> {
        let target = Target::new(id.clone());
        let own = [(Model::Mic, PackFormat::Mic), (Model::Gfx, PackFormat::Gfx)];
        let own = own
            .into_iter()
            .find(|(model, _)| target.model == *model)
            .map(|(_, format)| format);
        let own = own.or(
            (target.model == Model::Cuda && target.parts().arch.is_empty())
                .then_some(PackFormat::CudaFatbin),
        );
        let format = self.format.or(own).unwrap_or(PackFormat::Clang);
        let parts = target.parts();
        match format {
            PackFormat::Mic | PackFormat::Gfx | PackFormat::CudaFatbin if own == Some(format) => {
                Ok((format, id.clone()))
            }
            PackFormat::Mic | PackFormat::Gfx => {
                Err(Error::refused(format!("this format has no place for the target {id}"))
                    .hint("name the target mic or gfx"))
            }
            PackFormat::CudaFatbin => Err(Error::refused(format!("a CUDA fatbin has no place for the target {id}"))
                .hint("name a cubin's target as sm_90, and PTX's as compute_90")),
            _ if id.to_string().as_bytes() != id.as_bytes() => {
                Err(Error::refused(format!("the target {id} has unprintable characters")))
            }
            _ if parts.prefix.is_empty() && parts.arch.starts_with("spir64") => {
                Ok((format, Target::of(Model::Sycl, parts.triple().as_bytes()).id))
            }
            _ if parts.prefix.is_empty() || parts.arch.is_empty() => Err(Error::refused(format!(
                "`{id}` is no target id"
            ))
            .hint("give the model and the triple, as in sycl-spir64-unknown-unknown or hip-amdgcn-amd-amdhsa--gfx90a")),
            _ => Ok((format, id.clone())),
        }
    }

    fn stand_alone(
        &self,
        images: Vec<(PackFormat, Image)>,
        output: &Path,
        warnings: &mut Vec<Finding>,
    ) -> Result<Content> {
        let format = match &images[..] {
            [(PackFormat::Mic, image)] if is_program(image) => {
                let is_windows = output
                    .extension()
                    .is_some_and(|extension| extension == "obj");
                let host = if is_windows {
                    Platform::Windows
                } else {
                    Platform::Linux
                }
                .empty_object()?;
                return self.add_to(
                    &Inventory::of(&self.context, &FileRef::on_disk(output), host)?,
                    images,
                    warnings,
                );
            }
            all if all.iter().all(|(format, _)| *format == PackFormat::Clang) => Format::BUNDLE,
            all if all
                .iter()
                .all(|(format, _)| *format == PackFormat::OffloadBinary) =>
            {
                Format::OFFLOAD_BINARY
            }
            all if all
                .iter()
                .all(|(format, _)| *format == PackFormat::CudaFatbin) =>
            {
                let method = self.compress.then_some(Method::Zstd);
                let entry = |(_, image): &(_, Image)| {
                    cuda::stored_with(&cuda::entry(&image.target, image.data.clone())?, method, 3)
                };
                let fatbin = Container::new(
                    Format::CUDA_FATBIN,
                    all.iter().map(entry).collect::<Result<_>>()?,
                );
                return rewrite::stand_alone(&self.context, &[fatbin]);
            }
            all if all
                .iter()
                .all(|(format, _)| ![PackFormat::Mic, PackFormat::Gfx].contains(format)) =>
            {
                return Err(
                    Error::refused("these targets belong in different containers")
                        .hint("pack each sort apart"),
                );
            }
            _ => {
                return Err(
                    Error::refused("MIC and GFX objects have no stand-alone container")
                        .hint("give the host object too"),
                );
            }
        };
        let mut container =
            Container::new(format, images.into_iter().map(|(_, image)| image).collect());
        container.options.compression = self.compression(&container, 0)?;
        rewrite::stand_alone(&self.context, &[container])
    }

    /// For `container` once it has grown by `added` bytes.
    fn compression(&self, container: &Container, added: u64) -> Result<Option<Compression>> {
        let size = container
            .images
            .iter()
            .map(|image| image.data.len())
            .sum::<u64>()
            + added;
        let consumer = match container.format {
            _ if !self.compress && self.compress_version.is_none() => return Ok(None),
            format if is_bundle(format) => {
                return Ok(Some(Compression::new(self.compress_version, size)));
            }
            format if format == Format::BUNDLE_SECTION => {
                "compiler drivers take an object's bundle sections as they are"
            }
            format if format == Format::OFFLOAD_BINARY => {
                "LLVM's linker wrapper does not decompress offload binaries"
            }
            format if format == Format::CUDA_FATBIN => {
                "an entry is compressed as its neighbours in the fatbin are"
            }
            _ => "Intel's MIC and GFX tools know no compression",
        };
        Err(Error::refused(format!(
            "a compressed image would not be accepted here: {consumer}"
        ))
        .hint("leave out --compress, or write a stand-alone clang bundle"))
    }

    fn add_to(
        &self,
        inventory: &Inventory,
        images: Vec<(PackFormat, Image)>,
        warnings: &mut Vec<Finding>,
    ) -> Result<Content> {
        let (unit, mut changes) = (
            inventory.one_unit(self.member.as_ref(), Unit::is_host)?,
            Changes::default(),
        );
        let (object, size) = (
            unit.object()?,
            images.iter().map(|(_, image)| image.data.len()).sum(),
        );
        let mut place = |(format, image): (PackFormat, Image)| {
            object.as_ref().map_or(Ok(()), require_relocatable)?;
            let is_old = |entry: &Entry| {
                entry.unit.location == unit.location
                    && entry.image().target.slot() == image.target.slot()
            };
            let old: Vec<Entry> = inventory.own_entries().into_iter().filter(is_old).collect();
            for old in &old {
                require_no_loss(old.image(), &image, self.permissions, warnings)?;
            }
            if let Some(home) = self.existing_home(&unit.containers, format, &image)? {
                let (container, location) = (&unit.containers[home], unit.location.at(&[home]));
                self.compression(container, size)?
                    .into_iter()
                    .for_each(|how| changes.at(&location, Change::Compress(how)));
                match container
                    .images
                    .iter()
                    .position(|old| old.target.slot() == image.target.slot())
                {
                    Some(slot) => changes.at(&location.at(&[slot]), Change::Replace(image.data)),
                    None => changes.at(&location, Change::AddImage(image)),
                }
                return Ok(());
            }
            let container = new_container(format, image, object.as_ref())?;
            self.compression(&container, 0)?;
            let gives_way = |old: &&Entry| {
                !old.container.loaded
                    && (format != PackFormat::Mic || old.container.format == container.format)
            };
            old.iter()
                .filter(gives_way)
                .for_each(|old| changes.at(&old.location(), Change::Drop));
            changes.at(&unit.location, Change::AddContainer(container));
            Ok(())
        };
        images
            .into_iter()
            .try_for_each(&mut place)
            .map_err(|error: Error| error.within(&unit.location))?;
        if unit
            .containers
            .iter()
            .any(|container| container.format == Format::SYCL_REGISTRATION)
        {
            warnings.push(codes::CHECK_THE_INPUT.says(
                "the host is a registration object, whose own images stay registered as they are",
            ));
        }
        changes.apply(inventory, warnings)
    }

    /// The container that is already there and is the right place for `image`.
    fn existing_home(
        &self,
        containers: &[Container],
        format: PackFormat,
        image: &Image,
    ) -> Result<Option<usize>> {
        let target = &image.target;
        let suits = |container: &Container| match format {
            PackFormat::Mic => container.format == Format::MIC_IMAGE && is_program(image),
            PackFormat::CudaFatbin => container.format == Format::CUDA_FATBIN && !container.hidden,
            _ if container.format == Format::OFFLOAD_BINARY => {
                let has_slot = container
                    .images
                    .iter()
                    .any(|old| old.target.slot() == target.slot());
                has_slot
                    && self
                        .format
                        .is_none_or(|format| format == PackFormat::OffloadBinary)
            }
            // HIP's runtime reads only the bundle that the host code points at.
            PackFormat::Clang if is_bundle(container.format) => {
                container.section.is_none() || (target.model == Model::Hip && container.loaded)
            }
            _ => false,
        };
        let is_package = |container: &Container| {
            container.format == Format::OFFLOAD_BINARY
                && container.section.is_none()
                && self.format != Some(PackFormat::Clang)
        };
        match (0..containers.len())
            .filter(|&position| suits(&containers[position]))
            .collect::<Vec<_>>()[..]
        {
            [] => Ok(containers
                .iter()
                .rposition(is_package)
                .filter(|_| format != PackFormat::CudaFatbin)),
            [one] => Ok(Some(one)),
            _ => Err(Error::refused(format!(
                "several containers here could take {}",
                image.target
            ))
            .hint("choose the image with `fatbundle replace --index`")),
        }
    }
}

fn is_bundle(format: Format) -> bool {
    [Format::BUNDLE, Format::TEXT_BUNDLE].contains(&format)
}

fn is_program(image: &Image) -> bool {
    Object::parse(&image.data).is_ok_and(|object| object.is_some_and(|object| object.is_linked()))
}

fn new_container(format: PackFormat, image: Image, host: Option<&Object>) -> Result<Container> {
    let Some(host) = host else {
        let cause = "the host is no ELF or COFF object, archive or container of this format";
        return Err(Error::refused(cause).hint("to write a stand-alone container, leave it out"));
    };
    let (format, section, attributes) = match format {
        _ if image.is_host() => {
            return Err(Error::refused("the object itself is the host's code")
                .hint("give only device images"));
        }
        PackFormat::CudaFatbin => {
            let cause = "the object has no CUDA fatbin, and no code that would register one";
            return Err(Error::refused(cause)
                .hint("add to an object that nvcc compiled, or write a stand-alone fatbin"));
        }
        PackFormat::Clang => return Ok(bundle_sections::container(image)),
        PackFormat::OffloadBinary => (Format::OFFLOAD_BINARY, offload::SECTION, Attributes::None),
        PackFormat::Gfx => (Format::GFX_OBJECT, whole::GFX_OBJECT, Attributes::None),
        PackFormat::Mic if is_program(&image) => (
            Format::MIC_IMAGE,
            mic::IMAGE_SECTIONS[usize::from(!host.is_elf())],
            Attributes::Mic("offload".into()),
        ),
        PackFormat::Mic => Object::parse(&image.data)
            .map(|_| (Format::MIC_OBJECT, mic::OBJECT_SECTION, Attributes::None))?,
    };
    Ok(Container {
        section: Some(section.into()),
        ..Container::new(format, vec![image.with(attributes)])
    })
}
