//! Containers and their images, and what a container format must provide.

use std::ops::Range;

use serde::{Deserialize, Serialize, Serializer};

use super::attributes::{Attributes, MetadataEntry, Record};
use crate::gpu::{Model, Target};
use crate::host::Object;
use crate::image::Kind;
use crate::{Error, Name, Region, Result, limits, plan, stream};

/// A kind of container. Each module defines its own as a constant, and `registry` lists them.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// Its name in manifests.
    pub id: &'static str,
    /// Its name in listings.
    pub name: &'static str,
    /// For a format that announces itself and knows its own length, so that it can follow another.
    pub signature: Option<Signature>,
    /// The sections that hold nothing but such containers.
    pub sections: &'static [&'static str],
    /// Any other way in which a host carries it.
    pub find: Option<fn(&Object, &mut Contents) -> Result<()>>,
    /// How it is found among a host's own data.
    pub hidden: Option<Hidden>,
    /// Leaves out the compression that the container's options may ask for.
    pub encode: fn(&Container) -> Result<Region>,
    /// Whether each target has a container to itself, so that neighbours make up one module.
    pub one_target_each: bool,
    /// Whether a device link takes it as input, where it is not yet part of the program.
    pub feeds_device_link: bool,
    /// Whether it stays without images, as the host code points at it.
    pub may_be_empty: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Signature {
    /// Is given at least the first 64 bytes, or all of a shorter file.
    pub matches: fn(&[u8]) -> bool,
    pub decode: fn(&Region) -> Result<Container>,
    /// What it is called as an image of another container; `Opaque` where it is not looked into there.
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug)]
pub struct Hidden {
    pub needle: &'static [u8],
    /// Is given the section and offset of the needle. `None` where those bytes are there by chance.
    pub decode: fn(&Object, usize, u64) -> Option<Container>,
}

impl Format {
    /// The file is itself the image.
    pub const BARE: Self = Self {
        name: "none",
        ..Self::named("bare")
    };

    /// A format whose images just lie end to end.
    pub const fn named(id: &'static str) -> Self {
        Self {
            id,
            name: id,
            signature: None,
            sections: &[],
            find: None,
            hidden: None,
            encode: |container| Ok(plan::join(container.images.iter().map(|image| &image.data))),
            one_target_each: false,
            feeds_device_link: false,
            may_be_empty: false,
        }
    }

    /// The same, for a format that listings name after its model.
    pub const fn of(model: Model, id: &'static str) -> Self {
        Self {
            name: model.name(),
            ..Self::named(id)
        }
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Serialize for Format {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id)
    }
}

/// One device image: code for one target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Image {
    #[doc(hidden)]
    pub target: Target,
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

impl Image {
    /// The target id as stored, such as `sycl-spir64-unknown-unknown`, `sm_90` or `mic`.
    pub fn target(&self) -> &Name {
        &self.target.id
    }

    /// The image's bytes, decompressed.
    pub fn data(&self) -> &Region {
        &self.data
    }
}

#[doc(hidden)]
impl Image {
    pub fn new(id: impl Into<Name>, data: Region) -> Self {
        Self {
            target: Target::new(id),
            data,
            stored: None,
            attributes: Attributes::None,
            origin: None,
        }
    }

    pub fn with(self, attributes: Attributes) -> Self {
        Self { attributes, ..self }
    }

    pub fn is_host(&self) -> bool {
        self.target.model == Model::Host
    }

    pub fn is_compressed(&self) -> bool {
        stream::is_compressed(&self.data)
    }

    pub fn as_stored(&self) -> &Region {
        self.stored.as_ref().unwrap_or(&self.data)
    }

    pub fn record(&self) -> Option<&Record> {
        match &self.attributes {
            Attributes::Sycl(record) => Some(record),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Container {
    pub format: Format,
    /// The name of the section that holds it.
    pub section: Option<Name>,
    /// Whether that section is part of the running program.
    pub loaded: bool,
    /// Whether it lies among the host's own data, where any instruction may hold its address.
    pub hidden: bool,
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
    pub compression: Option<Compression>,
    /// Of each image in a binary bundle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alignment: Option<u64>,
    /// One line of text that a CUDA fatbin or a binary bundle carries, and that no runtime loads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// What starts a comment in a text bundle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// Whether a text bundle has text outside its markers, which writing it again would lose.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_outer_text: bool,
    /// What the header of a CUDA fatbin holds behind the fields that are known.
    #[serde(with = "hex", skip_serializing_if = "Vec::is_empty")]
    pub header_tail: Vec<u8>,
    /// Whether a SYCL registration has the records of upstream's clang, which are read but not written.
    #[serde(skip)]
    pub has_upstream_records: bool,
    /// The version of an offload binary. `None` stands for version 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offload_version: Option<u32>,
    /// The entries of an offload binary that describe no image.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub metadata_entries: Vec<MetadataEntry>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Compression {
    pub version: u16,
    #[serde(default = "default_level")]
    pub level: i32,
}

pub(super) fn default_level() -> i32 {
    3
}

impl Compression {
    /// Version 2 is the one that every bundler with compression reads; only 3 holds more than 4 GiB.
    pub fn new(version: Option<u16>, raw_size: u64) -> Self {
        Self {
            version: version.unwrap_or(if raw_size < 0xff00_0000 { 2 } else { 3 }),
            level: default_level(),
        }
    }
}

impl Container {
    pub fn new(format: Format, images: Vec<Image>) -> Self {
        Self {
            format,
            section: None,
            loaded: false,
            hidden: false,
            stored: None,
            origin: None,
            options: Options::default(),
            images,
        }
    }

    pub fn stored_in(self, stored: Region) -> Self {
        Self {
            stored: Some(stored),
            ..self
        }
    }

    /// Records that the stored bytes lie in a section of `object`.
    pub(crate) fn placed(mut self, object: &Object, index: usize) -> Self {
        let base = object.section_data(index).start();
        let range = |region: &Region| region.start() - base..region.end() - base;
        for image in self
            .images
            .iter_mut()
            .filter(|image| matches!(image.attributes, Attributes::Offload(_)))
        {
            image.origin = Some(range(&image.data));
        }
        let origin = Some((index, self.stored.as_ref().map_or(0..0, range)));
        let section = &object.sections[index];
        Self {
            section: Some(section.name.clone()),
            loaded: section.loaded,
            origin,
            ..self
        }
    }

    /// Fails if it could not be read again once it is written.
    pub(super) fn check_limits(&self) -> Result<()> {
        let count = self.images.len() as u64;
        limits::check("the number of images", count, limits::ENTRIES)?;
        for image in &self.images {
            limits::check_name("a target id", image.target.id.len() as u64)?;
        }
        Ok(())
    }

    pub fn device_images(&self) -> impl Iterator<Item = &Image> {
        self.images.iter().filter(|image| !image.is_host())
    }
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

/// Images that share bytes could make a small file cost any amount of work.
pub(crate) fn refuse_overlaps<'a>(regions: impl Iterator<Item = &'a Region>) -> Result<()> {
    let mut regions: Vec<&Region> = regions.filter(|region| !region.is_empty()).collect();
    regions.sort_by_key(|region| region.start());
    let overlap = regions
        .windows(2)
        .find(|pair| pair[1].start() < pair[0].end());
    overlap.map_or(Ok(()), |pair| Err(pair[1].damaged(0, "two images overlap")))
}
