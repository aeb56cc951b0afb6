//! Looks into an image, and into the containers and images that it holds in turn.

use foldhash::HashSet;

use crate::bytes::HEAD_SIZE;
use crate::container::cuda::EntryHeader;
use crate::container::{self, Container, Image};
use crate::gpu::Model;
use crate::image::{self, Details, Kernel, Kind, intel_archive};
use crate::limits::{self, Budget};
use crate::{Name, Region, Result, stream};

/// The images inside an image may be compressed, so the budget counts so many times its size.
const EXPANSION: u64 = 64;
/// What looking into an image costs, however small it is.
const LEAST_COST: u64 = 256;

impl Image {
    /// Returns the form of the image. Inside a compressed bundle, this decompresses all that precedes it.
    pub fn kind(&self) -> Result<Kind> {
        match EntryHeader::of(self) {
            Some(header) => Ok(header.kind()),
            None => kind(&self.data),
        }
    }

    /// Returns the names of its kernels as stored; for MIC, the offload entries.
    pub fn kernels(&self) -> Result<Vec<Name>> {
        let kernels = self.inspect()?.kernels;
        Ok(kernels.into_iter().map(|kernel| kernel.name).collect())
    }

    /// Parses the whole image, so this also checks its structure.
    pub fn inspect(&self) -> Result<Details> {
        let budget = Budget::for_size(self.data.len().saturating_mul(EXPANSION));
        let details = inspect(&self.data_to_inspect()?, 0, &budget)?;
        if self.target.model == Model::Gfx && details.kind != Kind::Visa {
            return Ok(Details {
                kind: details.kind,
                ..image::visa_within(&self.data)?
            });
        }
        if details.kind == Kind::Opaque {
            return Ok(self.details_from_container());
        }
        Ok(details)
    }

    /// Returns what its container says about an image that is not decoded.
    fn details_from_container(&self) -> Details {
        let mut details = Details::default();
        // What is labelled as a cubin or as PTX, and is neither, must not pass for one without kernels.
        if let Some(header) = EntryHeader::of(self)
            && !header.promises_plain_code()
        {
            details.kind = header.kind();
        }
        if let Some(record) = self.record() {
            let kernels = record.names().map(|name| Kernel::new(name.clone(), 0));
            details.kernels = kernels.collect();
        }
        details
    }

    /// Returns its bytes for a parser.
    ///
    /// A cubin or PTX is loaded in any case, so its first bytes need not be decompressed ahead to learn its kind.
    pub(crate) fn data_to_parse(&self) -> Result<Region> {
        let stated = EntryHeader::of(self).map(|header| header.kind());
        if matches!(stated, Some(Kind::Cubin | Kind::Ptx)) {
            stream::seekable(&self.data)
        } else {
            Ok(self.data.clone())
        }
    }

    /// Of a cubin only the tables are read, which lie at its start and its end. PTX is read in full.
    fn data_to_inspect(&self) -> Result<Region> {
        match EntryHeader::of(self).map(|header| header.kind()) {
            Some(Kind::Cubin) => stream::for_tables(&self.data),
            Some(Kind::Ptx) => stream::seekable(&self.data),
            _ => Ok(self.data.clone()),
        }
    }

    /// Returns the containers that the image consists of, if it is such.
    pub fn nested(&self) -> Result<Vec<Container>> {
        if EntryHeader::of(self).is_some() || container_kind(&self.data.head(HEAD_SIZE)?).is_none()
        {
            return Ok(Vec::new());
        }
        container::decode_all(&stream::seekable(&self.data)?)
    }
}

/// Returns the kind of the container that starts with `head`, if it is one that is looked into as an image.
fn container_kind(head: &[u8]) -> Option<Kind> {
    let kind = container::signature(head)?.kind;
    (kind != Kind::Opaque).then_some(kind)
}

/// Returns the form of an image, which may be a container. This reads little more than the first bytes.
pub fn kind(data: &Region) -> Result<Kind> {
    let head = data.head(image::KIND_HEAD_SIZE)?;
    match container_kind(&head) {
        Some(kind) => Ok(kind),
        None => Ok(image::kind_with_head(data, &head)),
    }
}

/// `depth` counts the images around `data`.
fn inspect(data: &Region, depth: u32, budget: &Budget) -> Result<Details> {
    data.check_limit(
        0,
        "the nesting of containers",
        depth.into(),
        limits::NESTING.into(),
    )?;
    budget
        .spend(data.len().max(LEAST_COST))
        .map_err(|error| data.locate(0, error))?;
    let kind = kind(data)?;
    if kind == Kind::Opaque {
        return Ok(Details::default());
    }

    let data = match kind {
        Kind::Cubin => stream::for_tables(data)?,
        _ => stream::seekable(data)?,
    };
    let mut details = if kind == Kind::IntelGpuArchive {
        inspect_archive(&data, depth, budget)?
    } else if container_kind(&data.head(HEAD_SIZE)?).is_some() {
        inspect_containers(&data, depth, budget)?
    } else {
        image::parse(kind, &data)?
    };

    details.kind = kind;
    drop_repeated(&mut details.kernels);
    details.devices.sort();
    details.devices.dedup();
    Ok(details)
}

/// Keeps the first kernel of each name.
fn drop_repeated(kernels: &mut Vec<Kernel>) {
    let mut seen = HashSet::default();
    let mut is_first = Vec::with_capacity(kernels.len());
    for kernel in kernels.iter() {
        is_first.push(seen.insert(&kernel.name));
    }
    let mut is_first = is_first.into_iter();
    kernels.retain(|_| is_first.next() == Some(true));
}

/// Each member is named after its device, except for the padding and the portable code.
fn inspect_archive(data: &Region, depth: u32, budget: &Budget) -> Result<Details> {
    let mut details = Details::default();
    for member in intel_archive::members(data)? {
        details.absorb(inspect(&member.data, depth + 1, budget)?);
        if member.name != "generic_ir" {
            details.devices.push(member.name.to_string());
        }
    }
    Ok(details)
}

fn inspect_containers(data: &Region, depth: u32, budget: &Budget) -> Result<Details> {
    let mut details = Details::default();
    for container in container::decode_all(data)? {
        for image in container.device_images() {
            details.absorb(inspect(&image.data, depth + 1, budget)?);
            details.devices.push(image.target.short());
        }
        for image in &container.images {
            stream::verify(&image.data)?;
        }
    }
    Ok(details)
}
