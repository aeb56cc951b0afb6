//! A device image, as its container holds it.

use std::ops::Range;

use super::attributes::{Attributes, Record};
use crate::gpu::{Model, Target};
use crate::{Name, Region, Result, stream};

/// One device image: code for one target.
#[derive(Clone, Debug)]
pub struct Image {
    /// What it is for.
    pub target: Target,
    /// Its bytes, decompressed.
    pub data: Region,
    /// What the container holds in place of `data`, such as a compressed frame.
    pub stored: Option<Region>,
    /// What else the container says about it.
    pub attributes: Attributes,
    /// Where it lay in its section, if the host code may point at it.
    pub origin: Option<Range<u64>>,
}

impl Image {
    /// Returns an image for the target `id`, about which nothing else is known.
    pub fn new(id: impl Into<Name>, data: Region) -> Self {
        Self {
            target: Target::new(id),
            data,
            stored: None,
            attributes: Attributes::None,
            origin: None,
        }
    }

    /// Returns the image with these attributes.
    pub fn with(self, attributes: Attributes) -> Self {
        Self { attributes, ..self }
    }

    /// Returns the target id as stored, such as `sycl-spir64-unknown-unknown`, `sm_90` or `mic`.
    pub fn target(&self) -> &Name {
        &self.target.id
    }

    /// Returns the image's bytes, decompressed.
    pub fn data(&self) -> &Region {
        &self.data
    }

    /// Tells whether this is a bundle's entry for the host, and no device code.
    pub fn is_host(&self) -> bool {
        self.target.model == Model::Host
    }

    /// Tells whether reading it means decompressing it, alone or with its whole container.
    pub fn is_compressed(&self) -> bool {
        stream::is_compressed(&self.data)
    }

    /// Returns the bytes that its container holds for it.
    pub fn as_stored(&self) -> &Region {
        self.stored.as_ref().unwrap_or(&self.data)
    }

    /// Returns how many bytes it takes in its container. Images that are compressed together share
    /// those bytes in proportion to their sizes.
    pub fn stored_size(&self) -> u64 {
        if self.stored.is_none()
            && let Some(stream) = stream::origin(&self.data)
        {
            let share = u128::from(stream.stored.len()) * u128::from(self.data.len());
            return (share / u128::from(stream.size.max(1))) as u64;
        }
        self.as_stored().len()
    }

    /// Returns the name of the module that an image of a kpack archive belongs to.
    pub fn kpack_module(&self) -> Option<&Name> {
        match &self.attributes {
            Attributes::Kpack(entry) => Some(&entry.module),
            _ => None,
        }
    }

    /// Returns the record of an image that is registered with the SYCL runtime.
    pub fn record(&self) -> Option<&Record> {
        match &self.attributes {
            Attributes::Sycl(record) => Some(record),
            _ => None,
        }
    }
}

/// Fails if two of the regions share bytes, since such images could make a small file cost any amount of work.
pub(super) fn refuse_overlaps<'a>(regions: impl Iterator<Item = &'a Region>) -> Result<()> {
    let mut regions: Vec<&Region> = regions.filter(|region| !region.is_empty()).collect();
    regions.sort_by_key(|region| region.start());
    for pair in regions.windows(2) {
        if pair[1].start() < pair[0].end() {
            return Err(pair[1].damaged(0, "two images overlap"));
        }
    }
    Ok(())
}
