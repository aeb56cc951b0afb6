//! AOTriton's kernel storage, version 2: a directory and AMD code objects, in one xz stream.

use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use super::image::refuse_overlaps;
use super::{Container, Format, Image, Signature};
use crate::bytes::HEAD_SIZE;
use crate::gpu::Label;
use crate::image::{Kind, own_target};
use crate::stream::{self, Check, Method};
use crate::{Error, Region, Result, limits};

const MAGIC: &[u8] = b"AKS2";
/// What stands before the processor in the id that we give a code object.
const TRIPLE: &str = "amdgcn-amd-amdhsa-";
/// The most bytes in a directory, which is held in memory. A row takes a few hundred.
const DIRECTORY_BYTES: u64 = 16 << 20;

impl Format {
    /// AOTriton's file of kernels.
    pub const AKS2: Self = Self {
        signature: Some(Signature {
            matches: |head| head.starts_with(MAGIC),
            decode,
            kind: Kind::Opaque,
        }),
        encode: |_| {
            Err(Error::unsupported(
                "AOTriton's files are read, and not written",
            ))
        },
        ..Self::named("aks2")
    };
}

#[derive(FromBytes)]
#[repr(C)]
struct Header {
    _magic: [u8; 4],
    /// The size of the directory and the images together.
    raw_size: U32,
    count: U32,
    directory_size: U32,
}

/// A row of the directory. The image's name follows it.
#[derive(FromBytes)]
#[repr(C)]
struct Row {
    _shared_memory_and_threads: [U32; 2],
    /// Where the image lies behind the directory.
    offset: U32,
    /// This is 0 for a kernel that did not compile.
    size: U32,
    name_size: U32,
}

fn decode(data: &Region) -> Result<Container> {
    let header: Header = data.record(0, "the AKS2 header")?;
    let raw_size = header.raw_size.into();
    data.check_limit(0, "the decompressed size", raw_size, limits::LOADED_BYTES)?;
    data.check_limit(
        0,
        "the size of the directory",
        header.directory_size.into(),
        DIRECTORY_BYTES,
    )?;

    let stored = data.skip(size_of::<Header>() as u64);
    let raw = stream::decompressed(stored, Method::Xz, raw_size, Check::Nothing)?;
    let images = read_images(&header, &raw);
    stream::release(&raw);
    Ok(Container::new(Format::AKS2, images?).stored_in(data.clone()))
}

fn read_images(header: &Header, raw: &Region) -> Result<Vec<Image>> {
    let directory = raw
        .slice(0, header.directory_size.into(), "the directory")?
        .loaded()?;
    let all_images = raw.skip(directory.len());

    let mut named = Vec::new();
    let mut offset = 0;
    for _ in 0..header.count.get() {
        let row: Row = directory.record(offset, "a row of the directory")?;
        offset += size_of::<Row>() as u64;
        let name = directory.read(offset, row.name_size.into(), "an image's name")?;
        offset += name.len() as u64;
        if row.size != 0 {
            named.push((
                name,
                all_images.slice(row.offset.into(), row.size.into(), "the image")?,
            ));
        }
    }
    refuse_overlaps(named.iter().map(|(_, data)| data))?;

    // In this order, looking at the images takes one pass through the stream.
    named.sort_by_key(|(_, data)| data.start());
    let mut images = Vec::new();
    for (name, data) in named {
        images.push(Image::new(
            format!("{TRIPLE}-{}", processor(&name, &data)?),
            data,
        ));
    }
    Ok(images)
}

/// An image's name ends with its processor, which spares decompressing it. Early names do not.
fn processor(name: &[u8], data: &Region) -> Result<String> {
    if let Some((label @ Label::Amd(_), _)) = Label::find(&String::from_utf8_lossy(name))
        && let Some(gpu) = label.gpu()
    {
        return Ok(gpu.to_string());
    }
    let head = data.head(HEAD_SIZE)?;
    if crate::image::device_kind(&head) != Some(Kind::AmdCodeObject) {
        return Err(data.damaged(0, "the image is no AMD code object"));
    }
    own_target::of_elf_header(Kind::AmdCodeObject, &head)
}
