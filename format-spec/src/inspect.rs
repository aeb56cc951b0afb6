//! Looks into an image, and into the containers and images that it holds in turn.

use std::collections::HashSet;

use crate::container::cuda::EntryHeader;
use crate::container::{self, Container, Image};
use crate::gpu::Model;
use crate::image::{self, Details, Kernel, Kind};
use crate::limits::{self, Budget};
use crate::{Name, Region, Result, archive, stream};

impl Image {
    /// The form of the image. Inside a compressed bundle, this decompresses all that precedes it.
    pub fn kind(&self) -> Result<Kind> {
        EntryHeader::of(self).map_or_else(|| kind(&self.data), |entry| Ok(entry.kind()))
    }

    /// The names of its kernels as stored; for MIC, the offload entries.
    pub fn kernels(&self) -> Result<Vec<Name>> {
        Ok(self
            .inspect()?
            .kernels
            .into_iter()
            .map(|kernel| kernel.name)
            .collect())
    }

    /// Parses the whole image, so this also checks its structure.
    #[doc(hidden)]
    pub fn inspect(&self) -> Result<Details> {
        let mut details = inspect(
            &self.data_to_parse()?,
            0,
            &Budget::for_size(self.data.len().saturating_mul(64)),
        )?;
        if self.target.model == Model::Gfx && details.kind != Kind::Visa {
            details = Details {
                kind: details.kind,
                ..image::visa_within(&self.data)?
            };
        } else if details.kind == Kind::Opaque {
            details.kind = EntryHeader::of(self).map_or(Kind::Opaque, |entry| entry.kind());
            let registered = self.record().into_iter().flat_map(|record| record.names());
            details.kernels = registered
                .map(|name| Kernel {
                    name: name.clone(),
                    size: 0,
                })
                .collect();
        }
        Ok(details)
    }

    /// A cubin is loaded in any case, so its first bytes need not be decompressed ahead to learn its kind.
    pub(crate) fn data_to_parse(&self) -> Result<Region> {
        let is_cubin = EntryHeader::of(self).is_some_and(|entry| entry.kind() == Kind::Cubin);
        if is_cubin {
            stream::seekable(&self.data)
        } else {
            Ok(self.data.clone())
        }
    }

    /// The containers that the image consists of, if it is such.
    #[doc(hidden)]
    pub fn nested(&self) -> Result<Vec<Container>> {
        let is_container =
            EntryHeader::of(self).is_none() && container_kind(&self.data.head(64)?).is_some();
        if is_container {
            container::decode_all(&stream::seekable(&self.data)?)
        } else {
            Ok(Vec::new())
        }
    }
}

fn container_kind(head: &[u8]) -> Option<Kind> {
    container::signature(head)
        .map(|signature| signature.kind)
        .filter(|kind| *kind != Kind::Opaque)
}

/// Reads little more than the first bytes.
pub fn kind(data: &Region) -> Result<Kind> {
    let head = data.head(512)?;
    Ok(container_kind(&head).unwrap_or_else(|| image::kind(data, &head)))
}

fn inspect(data: &Region, depth: u32, budget: &Budget) -> Result<Details> {
    limits::check(
        "the nesting of containers",
        depth.into(),
        limits::NESTING.into(),
    )
    .and_then(|()| budget.spend(data.len().max(256)))
    .map_err(|error| data.locate(0, error))?;
    let (kind, mut details) = (kind(data)?, Details::default());
    if kind == Kind::Opaque {
        return Ok(details);
    }
    let data = &stream::seekable(data)?;
    if kind == Kind::IntelGpuArchive {
        for member in archive::decode(data)?
            .members
            .iter()
            .filter(|member| !member.name.starts_with(b"pad_"))
        {
            details.absorb(inspect(&member.data, depth + 1, budget)?);
            details
                .devices
                .extend((member.name != "generic_ir").then(|| member.name.to_string()));
        }
    } else if container_kind(&data.head(64)?).is_some() {
        for container in container::decode_all(data)? {
            for image in container.device_images() {
                details.absorb(inspect(&image.data, depth + 1, budget)?);
                details.devices.push(image.target.short());
            }
            container
                .images
                .iter()
                .try_for_each(|image| stream::verify(&image.data))?;
        }
    } else {
        details = image::parse(kind, data)?;
    }
    let mut seen = HashSet::new();
    details
        .kernels
        .retain(|kernel| seen.insert(kernel.name.clone()));
    details.devices.sort();
    details.devices.dedup();
    Ok(Details { kind, ..details })
}
