//! The containers that hold device images, and where host files keep them.
//!
//! A new format is a module here, and one line in `STREAMS` or `FINDERS`.

pub mod bundle;
pub mod bundle_sections;
pub mod compressed;
pub mod cuda;
pub mod entries;
pub mod mic;
pub mod offload;
mod offload_order;
pub mod sections;
pub mod sycl;
pub mod sycl_object;
pub mod text;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::host::Object;
use crate::image::{self, Details, Kind};
use crate::target::Target;
use crate::{Error, Name, Region, Result, limits, stream};

type Recogniser = fn(head: &[u8]) -> bool;
type Decoder = fn(&Region) -> Result<Container>;
type Finder = fn(&Object, &mut Contents) -> Result<()>;

/// The formats that announce themselves and know their own length, so that they can follow one another.
const STREAMS: &[(Recogniser, Decoder)] = &[
    (|head| head.starts_with(bundle::MAGIC), bundle::decode),
    (compressed::is_compressed, compressed::decode),
    (|head| head.starts_with(offload::MAGIC), offload::decode),
    (|head| head.starts_with(cuda::MAGIC), cuda::decode),
    (text::is_text_bundle, text::decode),
];

/// The ways in which an object or linked file carries device code.
const FINDERS: &[Finder] = &[sycl::find, bundle_sections::find, sections::find, mic::find];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// A section named after its one image.
    BundleSection,
    Bundle,
    TextBundle,
    OffloadBinary,
    SyclRegistration,
    /// Images that only a row of `.tgtimg`, or a loaded section's name, describes.
    ImageTable,
    CudaFatbin,
    /// K1OM objects in `.micobj`.
    MicObject,
    /// The device program of a fat program or library.
    MicImage,
    /// A device half that lies in a file of its own, beside the host's.
    MicCompanion,
    GfxObject,
    GfxBinary,
    /// Sections that are known to hold device code, in a form that is not decoded.
    Undecoded,
    /// The file is itself the image.
    Bare,
}

impl Format {
    /// The name used in listings.
    pub fn name(self) -> &'static str {
        match self {
            Self::BundleSection | Self::Bundle | Self::TextBundle => "clang-bundle",
            Self::OffloadBinary => "offload-binary",
            Self::SyclRegistration => "sycl-registration",
            Self::ImageTable => "image-table",
            Self::CudaFatbin => "cuda-fatbin",
            Self::MicObject | Self::MicImage | Self::MicCompanion => "mic",
            Self::GfxObject | Self::GfxBinary => "gfx",
            Self::Undecoded => "undecoded",
            Self::Bare => "none",
        }
    }
}

/// One device image: code for one target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Image {
    #[doc(hidden)]
    pub target: Name,
    #[doc(hidden)]
    pub data: Region,
    /// What the container holds in place of `data`, such as a compressed frame.
    #[doc(hidden)]
    pub stored: Option<Region>,
    #[doc(hidden)]
    pub attributes: Attributes,
    /// Where it lay in its section, if the host code may point at it.
    #[doc(hidden)]
    pub origin: Option<Range<u64>>,
}

/// What a container records about an image, besides its target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Attributes {
    #[default]
    None,
    Offload(offload::Entry),
    Sycl(Box<sycl::Record>),
    Cuda(cuda::Entry),
    /// The name in a MIC image's record.
    Mic(Name),
}

impl Image {
    /// The target id as stored, such as `sycl-spir64-unknown-unknown`, `sm_90` or `mic`.
    pub fn target(&self) -> &Name {
        &self.target
    }

    /// The image's bytes, decompressed.
    pub fn data(&self) -> &Region {
        &self.data
    }

    /// The form of the image. Inside a compressed bundle, this decompresses all that precedes it.
    pub fn kind(&self) -> Result<Kind> {
        self.kind_of_copy(&self.data)
    }

    /// The names of its kernels as stored; for MIC, the offload entries.
    pub fn kernels(&self) -> Result<Vec<Name>> {
        Ok(self.inspect()?.kernels.into_iter().map(|kernel| kernel.name).collect())
    }
}

#[doc(hidden)]
impl Image {
    pub fn new(target: Name, data: Region) -> Self {
        Self { target, data, stored: None, attributes: Attributes::None, origin: None }
    }

    pub fn with(self, attributes: Attributes) -> Self {
        Self { attributes, ..self }
    }

    pub fn is_host(&self) -> bool {
        self.target.starts_with(b"host-")
    }

    pub fn parsed_target(&self) -> Target {
        Target::of(&self.target)
    }

    pub fn is_compressed(&self) -> bool {
        stream::is_compressed(&self.data)
    }

    pub fn record(&self) -> Option<&sycl::Record> {
        match &self.attributes {
            Attributes::Sycl(record) => Some(record),
            _ => None,
        }
    }

    pub fn inspect(&self) -> Result<Details> {
        self.inspect_copy(&self.data)
    }

    /// `data` holds the same bytes as the image, in a place that is cheaper to read.
    pub fn kind_of_copy(&self, data: &Region) -> Result<Kind> {
        match &self.attributes {
            Attributes::Cuda(entry) => Ok(entry.kind()),
            _ => image::kind(data),
        }
    }

    pub fn inspect_copy(&self, data: &Region) -> Result<Details> {
        let mut details = if self.target == "gfx" { image::inspect_gfx(data)? } else { image::inspect(data)? };
        match &self.attributes {
            Attributes::Cuda(entry) if details.kind == Kind::Opaque => details.kind = entry.kind(),
            Attributes::Sycl(record) if details.kind == Kind::Opaque => {
                details.kernels = record.names().map(|name| image::Kernel { name: name.clone(), size: 0 }).collect();
            }
            _ => {}
        }
        Ok(details)
    }
}

#[derive(Clone, Debug)]
pub struct Container {
    pub format: Format,
    /// The name of the section that holds it.
    pub section: Option<Name>,
    /// Whether that section is part of the running program.
    pub loaded: bool,
    /// The bytes as they lie in the file; `None` once the container has been changed.
    pub stored: Option<Region>,
    /// The section's number, and the range in it, that it came from.
    pub origin: Option<(usize, Range<u64>)>,
    pub options: Options,
    /// Host entries included.
    pub images: Vec<Image>,
}

/// How a container is written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<compressed::Compression>,
    /// Of each image in a binary bundle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alignment: Option<u64>,
    /// What starts a comment in a text bundle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

impl Container {
    pub fn new(format: Format, images: Vec<Image>) -> Self {
        Self { format, section: None, loaded: false, stored: None, origin: None, options: Options::default(), images }
    }

    pub fn stored_in(self, stored: Region) -> Self {
        Self { stored: Some(stored), ..self }
    }

    /// Records that the stored bytes lie in a section of `object`.
    pub(crate) fn placed(mut self, object: &Object, index: usize) -> Self {
        let base = object.section_data(index).start();
        let range = |region: &Region| region.start() - base..region.end() - base;
        for image in self.images.iter_mut().filter(|_| self.format == Format::OffloadBinary) {
            image.origin = Some(range(&image.data));
        }
        let origin = Some((index, self.stored.as_ref().map_or(0..0, range)));
        let section = &object.sections[index];
        Self { section: Some(section.name.clone()), loaded: section.loaded, origin, ..self }
    }

    pub fn device_images(&self) -> impl Iterator<Item = &Image> {
        self.images.iter().filter(|image| !image.is_host())
    }

    /// Without the compression that its options may ask for.
    pub fn encode(&self) -> Result<Region> {
        match self.format {
            Format::Bundle => Ok(bundle::encode(&self.images, self.options.alignment.unwrap_or(1))),
            Format::TextBundle => text::encode(&self.images, self.options.comment.as_deref().unwrap_or("//")),
            Format::OffloadBinary => offload::encode(&self.images),
            Format::CudaFatbin => cuda::encode(&self.images),
            Format::MicImage => Ok(crate::plan::join(&self.images.iter().map(mic::encode_record).collect::<Vec<_>>())),
            Format::SyclRegistration | Format::ImageTable => Err(registered_images_are_fixed()),
            _ => Ok(crate::plan::join(self.images.iter().map(|image| &image.data))),
        }
    }
}

pub fn registered_images_are_fixed() -> Error {
    Error::refused(
        "these images are registered by tables and code in the same object, so they cannot be changed in place",
    )
    .hint("extract them, and make a new registration object with `fatbundle wrap --manifest`")
}

/// What one file or archive member holds.
#[derive(Default)]
pub struct Contents {
    /// The ELF, COFF or PE file around the containers.
    pub object: Option<Object>,
    pub containers: Vec<Container>,
    pub problems: Vec<Error>,
}

impl Contents {
    /// Goes on after a fault, so that one damaged section does not hide the others.
    pub(crate) fn attempt(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(problem) = read(self) {
            self.problems.push(problem);
        }
    }
}

/// Reads headers and tables, and no image.
pub fn scan(data: &Region) -> Contents {
    let mut contents = Contents::default();
    contents.attempt(|contents| {
        let head = data.head(64)?;
        if STREAMS.iter().any(|(recognises, _)| recognises(&head)) {
            return decode_each(data, |container| contents.containers.push(container));
        }
        let object = if image::device_kind(&head).is_some() { None } else { Object::parse_with_head(data, &head)? };
        match &object {
            Some(object) => FINDERS.iter().for_each(|find| contents.attempt(|contents| find(object, contents))),
            None => contents.containers.extend(bare_image(data)?),
        }
        contents
            .containers
            .sort_by_key(|container| container.origin.as_ref().map(|(section, range)| (*section, range.start)));
        contents.object = object;
        Ok(())
    });
    contents
}

fn bare_image(data: &Region) -> Result<Option<Container>> {
    let target = match image::kind(data)? {
        Kind::K1om => Object::parse(data).map(|_| "mic".into())?,
        Kind::Visa => "gfx".into(),
        Kind::Spirv => "spir64".into(),
        Kind::Zebin | Kind::IntelGpuLegacy | Kind::IntelGpuArchive => "spir64_gen".into(),
        Kind::CpuAot => "spir64_x86_64".into(),
        Kind::Cubin | Kind::Ptx => "nvptx64".into(),
        Kind::AmdCodeObject => image::inspect(data)?.devices.pop().unwrap_or("amdgcn".into()),
        Kind::LlvmBitcode => match image::inspect(data).ok().and_then(|details| details.arch) {
            Some(arch) if ["spir", "amdgcn", "nvptx"].iter().any(|device| arch.starts_with(device)) => arch,
            _ => return sections::in_host_bitcode(data),
        },
        _ => return Ok(None),
    };
    Ok(Some(Container::new(Format::Bare, vec![Image::new(String::into(target), data.clone())]).stored_in(data.clone())))
}

/// Decodes containers that follow one another, with or without zeros between them.
pub(crate) fn decode_each(data: &Region, mut found: impl FnMut(Container)) -> Result<()> {
    let (mut offset, mut entries) = (data.skip_zeros(0)?, 0);
    while offset < data.len() {
        let rest = data.skip(offset);
        let head = rest.head(64)?;
        let Some((_, decode)) = STREAMS.iter().find(|(recognises, _)| recognises(&head)) else {
            return Err(rest.damaged(0, "a container should start here, but the bytes match no known format"));
        };
        let container = decode(&rest)?;
        entries += container.images.len().max(1) as u64;
        limits::check("the number of images", entries, limits::ENTRIES).map_err(|error| rest.locate(0, error))?;
        offset = data.skip_zeros(offset + container.stored.as_ref().map_or(rest.len(), Region::len))?;
        found(container);
    }
    Ok(())
}

pub fn decode_all(data: &Region) -> Result<Vec<Container>> {
    let mut containers = Vec::new();
    decode_each(data, |container| containers.push(container))?;
    Ok(containers)
}

/// Images that share bytes could make a small file cost any amount of work.
pub(crate) fn refuse_overlaps<'a>(regions: impl Iterator<Item = &'a Region>) -> Result<()> {
    let mut regions: Vec<&Region> = regions.filter(|region| !region.is_empty()).collect();
    regions.sort_by_key(|region| region.start());
    let overlap = regions.windows(2).find(|pair| pair[1].start() < pair[0].end());
    overlap.map_or(Ok(()), |pair| Err(pair[1].damaged(0, "two images overlap")))
}
