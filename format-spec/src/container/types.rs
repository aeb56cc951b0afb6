//! Containers, and what a container format must provide.

use std::ops::Range;

use serde::{Serialize, Serializer};

use super::attributes::Attributes;
use super::image::Image;
use super::options::Options;
use crate::gpu::Model;
use crate::host::Object;
use crate::image::Kind;
use crate::limits::Budget;
use crate::{Error, Name, Region, Result, limits, plan};

/// A kind of container. Each module defines its own as a constant, and `registry` lists them.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// Its name in manifests. Two formats are equal if this is.
    pub id: &'static str,
    /// Its name in listings.
    pub name: &'static str,
    /// How it is recognised, if it announces itself and knows its own length, so that it can follow another.
    pub signature: Option<Signature>,
    /// The sections that hold nothing but such containers.
    pub sections: &'static [&'static str],
    /// Adds the containers that a host carries in any other way.
    pub find: Option<fn(&Object, &mut Contents) -> Result<()>>,
    /// How it is found among a host's own data.
    pub hidden: Option<Hidden>,
    /// Writes a container, without the compression that its options may ask for.
    pub encode: fn(&Container) -> Result<Region>,
    /// Whether each target has a container to itself, so that neighbours make up one module.
    pub one_target_each: bool,
    /// Whether a device link takes it as input, where it is not yet part of the program.
    pub feeds_device_link: bool,
    /// Whether it stays without images, as the host code points at it or it holds something else.
    pub may_be_empty: bool,
}

/// How a format that announces itself is recognised and read.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    /// Tells whether such a container starts here. It is given at least the first 64 bytes, or all of a shorter file.
    pub matches: fn(&[u8]) -> bool,
    /// Reads the container that the bytes start with.
    pub decode: fn(&Region) -> Result<Container>,
    /// What it is called as an image of another container; `Opaque` where it is not looked into there.
    pub kind: Kind,
}

/// How a format is found where no section name gives it away.
#[derive(Clone, Copy, Debug)]
pub struct Hidden {
    /// The bytes that such a container starts with.
    pub needle: &'static [u8],
    /// Reads the container at a needle. It returns `None` where the needle is there by chance.
    pub decode: fn(&Candidate) -> Result<Option<Container>>,
}

/// A place among a host's data at which a needle was found.
pub struct Candidate<'a> {
    /// The host.
    pub object: &'a Object,
    /// The index of the section.
    pub section: usize,
    /// The needle's offset in that section.
    pub offset: u64,
    /// What is left for the work on needles that may be there by chance.
    pub budget: &'a Budget,
}

impl Candidate<'_> {
    /// Returns the bytes from the needle to the end of its section.
    pub(super) fn rest(&self) -> Region {
        self.object.section_data(self.section).skip(self.offset)
    }

    /// Records that the stored bytes of `container` lie in this section.
    pub(super) fn place(&self, container: Container) -> Container {
        container.placed(self.object, self.section)
    }
}

impl Format {
    /// Returns a format whose images just lie end to end.
    pub const fn named(id: &'static str) -> Self {
        Self {
            id,
            name: id,
            signature: None,
            sections: &[],
            find: None,
            hidden: None,
            encode: join_images,
            one_target_each: false,
            feeds_device_link: false,
            may_be_empty: false,
        }
    }

    /// Returns a format whose images just lie end to end, and that listings name after its model.
    pub const fn of(model: Model, id: &'static str) -> Self {
        Self {
            name: model.name(),
            ..Self::named(id)
        }
    }
}

fn join_images(container: &Container) -> Result<Region> {
    Ok(plan::join(container.images.iter().map(|image| &image.data)))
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

/// Device images that are stored together, such as one fatbin or one bundle.
#[derive(Clone, Debug)]
pub struct Container {
    /// The form in which it is stored.
    pub format: Format,
    /// The name of the section that holds it.
    pub section: Option<Name>,
    /// Whether that section is part of the running program.
    pub loaded: bool,
    /// Whether it lies among the host's own data, where any instruction may hold its address.
    pub hidden: bool,
    /// Whether it is a file of a zip or tar archive among that data. Such an archive stays as it is.
    pub archived: bool,
    /// The bytes as they lie in the file; `None` once the container has been changed.
    pub stored: Option<Region>,
    /// The section's number, and the range in it, that it came from.
    pub origin: Option<(usize, Range<u64>)>,
    /// How it is written.
    pub options: Options,
    /// Its images, the entries for the host included.
    pub images: Vec<Image>,
}

impl Container {
    /// Returns a container that is not stored anywhere yet.
    pub fn new(format: Format, images: Vec<Image>) -> Self {
        Self {
            format,
            section: None,
            loaded: false,
            hidden: false,
            archived: false,
            stored: None,
            origin: None,
            options: Options::default(),
            images,
        }
    }

    /// Records the bytes that it was read from.
    pub fn stored_in(self, stored: Region) -> Self {
        Self {
            stored: Some(stored),
            ..self
        }
    }

    /// Records that the stored bytes lie in the section `index` of `object`.
    pub(super) fn placed(mut self, object: &Object, index: usize) -> Self {
        let section_data = object.section_data(index);
        // After `clang -r`, the host code points at the images in its offload binaries.
        for image in &mut self.images {
            if matches!(image.attributes, Attributes::Offload(_)) {
                image.origin = Some(offsets_in(&section_data, &image.data));
            }
        }

        let offsets = match &self.stored {
            Some(stored) => offsets_in(&section_data, stored),
            None => 0..0,
        };
        self.origin = Some((index, offsets));
        self.section = Some(object.sections[index].name.clone());
        self.loaded = object.sections[index].loaded;
        self
    }

    /// Fails if it has more images or longer target ids than the limits allow.
    pub(super) fn check_limits(&self) -> Result<()> {
        limits::check(
            "the number of images",
            self.images.len() as u64,
            limits::ENTRIES,
        )?;
        for image in &self.images {
            limits::check_name("a target id", image.target.id.len() as u64)?;
        }
        Ok(())
    }

    /// Returns what it counts for under the limit on images. One without images costs as much as one with one.
    pub(super) fn entry_count(&self) -> u64 {
        self.images.len().max(1) as u64
    }

    /// Returns its images, without the entries for the host.
    pub fn device_images(&self) -> impl Iterator<Item = &Image> {
        self.images.iter().filter(|image| !image.is_host())
    }

    /// Returns the bytes that it takes in its file: all of it, or each image of one that lies in no single place.
    pub fn stored_regions(&self) -> Vec<&Region> {
        match &self.stored {
            Some(stored) => vec![stored],
            None => self.images.iter().map(Image::as_stored).collect(),
        }
    }
}

/// Returns where `part` lies in `whole`, which must hold it.
pub(super) fn offsets_in(whole: &Region, part: &Region) -> Range<u64> {
    part.start() - whole.start()..part.end() - whole.start()
}

/// What one file or archive member holds.
#[derive(Default)]
pub struct Contents {
    /// The ELF, COFF or PE file around the containers.
    pub object: Option<Object>,
    /// The containers that could be read, in the order of their places.
    pub containers: Vec<Container>,
    /// Why anything else could not be read.
    pub problems: Vec<Error>,
}

impl Contents {
    /// Records a fault and goes on, so that one damaged section does not hide the others.
    pub(super) fn note(&mut self, result: Result<()>) {
        if let Err(problem) = result {
            self.problems.push(problem);
        }
    }

    /// Adds a container whose stored bytes lie in the section `index` of `object`.
    pub(super) fn add_placed(&mut self, container: Container, object: &Object, index: usize) {
        self.containers.push(container.placed(object, index));
    }
}
