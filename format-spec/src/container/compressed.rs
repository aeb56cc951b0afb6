//! Clang's compressed bundle, versions 1 to 3.

use std::io::{Seek, SeekFrom, Write};
use std::sync::Arc;

use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32, U64};
use zstd::stream::raw::CParameter;

use super::types::default_level;
use super::{Compression, Container, Format, Signature, bundle, text};
use crate::digest::Md5;
use crate::fields::Put;
use crate::image::Kind;
use crate::stream::{self, Check, Method};
use crate::{Error, Region, Result, limits};

const MAGIC: &[u8] = b"CCOB";
const CHUNK: u64 = 512 << 10;
/// Images for related GPUs repeat each other over long distances. This is the most that decoders accept by default.
const WINDOW_LOG: u32 = 27;
/// Below this, starting threads costs more than they save.
const THREADED_BYTES: u64 = 2 << 20;
const JOB_BYTES: u32 = 4 << 20;

impl Format {
    /// Decodes to the bundle inside, with its compression among the options.
    pub(super) const COMPRESSED_BUNDLE: Self = Self {
        signature: Some(Signature {
            matches: |head| head.starts_with(MAGIC),
            decode,
            kind: Kind::ClangBundle,
        }),
        sections: &[],
        ..Self::BUNDLE
    };
}

/// The sizes follow, in a width that depends on the version, and then the hash.
#[derive(FromBytes)]
#[repr(C)]
struct Header {
    _magic: [u8; 4],
    version: U16,
    method: U16,
}

fn decode(data: &Region) -> Result<Container> {
    const WHAT: &str = "the compressed bundle's header";
    let header: Header = data.record(0, WHAT)?;
    let (version, sizes) = (header.version.get(), size_of::<Header>() as u64);
    let header_size = match version {
        1 => 20,
        2 => 24,
        3 => 32,
        _ => {
            return Err(data.unsupported(
                4,
                format!("compressed bundles of version {version} are not known"),
            ));
        }
    };
    let method = match header.method.get() {
        0 => Method::Zlib,
        1 => Method::Zstd,
        other => return Err(data.damaged(6, format!("{other} is no compression method"))),
    };
    let hash = data.record(header_size - 8, WHAT)?;
    let [total, raw_size] = match version {
        1 => {
            let raw_size = data.record::<U32>(sizes, WHAT)?.into();
            [
                header_size + stream::stored_len(&data.skip(header_size), method, raw_size)?,
                raw_size,
            ]
        }
        2 => data.record::<[U32; 2]>(sizes, WHAT)?.map(u64::from),
        _ => data.record::<[U64; 2]>(sizes, WHAT)?.map(u64::from),
    };
    if total <= header_size {
        return Err(data.damaged(
            8,
            "the compressed bundle claims to be no longer than its header",
        ));
    }
    let stored = data.slice(0, total, "the compressed bundle")?;
    let raw = stream::decompressed(stored.skip(header_size), method, raw_size, Check::Md5(hash))?;
    let head = raw.head(64)?;
    let inner = match &head {
        head if head.starts_with(bundle::MAGIC) => bundle::decode(&raw),
        head if text::is_text_bundle(head) => text::decode(&raw),
        _ => Err(raw.damaged(0, "the compressed bundle holds no bundle")),
    };
    stream::release(&raw);
    let mut container = inner?.stored_in(stored);
    let table = container
        .images
        .iter()
        .map(|image| 24 + image.target().len() as u64)
        .sum();
    limits::check(
        "the size of the bundle's table",
        table,
        limits::compressed_table_bytes(total),
    )
    .map_err(|error| data.locate(0, error))?;
    container.options.compression = Some(Compression::new(Some(version), raw_size));
    Ok(container)
}

fn header(version: u16, total: u64, raw_size: u64, hash: [u8; 8]) -> Result<Vec<u8>> {
    let mut header = MAGIC.to_vec();
    header.u16(version).u16(1);
    match version {
        1 | 2 if total.max(raw_size) > u32::MAX.into() => {
            let cause =
                format!("a compressed bundle of version {version} cannot hold more than 4 GiB");
            return Err(Error::refused(cause).hint("ask for version 3"));
        }
        1 => header.u32(raw_size as u32),
        2 => header.u32(total as u32).u32(raw_size as u32),
        3 => header.u64(total).u64(raw_size),
        _ => {
            return Err(Error::refused(format!(
                "compressed bundles have the versions 1 to 3, not {version}"
            )));
        }
    }
    .raw(&hash);
    Ok(header)
}

/// Streams `raw` into `output`, and then goes back to complete the header.
///
/// The bytes do not depend on the number of cores. `advance` is told of each piece of `raw`, and may stop the work.
pub fn encode(
    raw: &Region,
    compression: Compression,
    output: &mut (impl Write + Seek),
    threads: usize,
    advance: &dyn Fn(u64) -> Result<()>,
) -> Result<()> {
    let failed = |error| Error::io("write", &error);
    let start = output.stream_position().map_err(failed)?;
    output
        .write_all(&header(compression.version, 0, raw.len(), [0; 8])?)
        .map_err(failed)?;
    let mut encoder = zstd::Encoder::new(&mut *output, compression.level).map_err(failed)?;
    let mut parameters = vec![
        CParameter::EnableLongDistanceMatching(true),
        CParameter::WindowLog(WINDOW_LOG),
    ];
    if compression.level <= default_level() {
        // On machine code this saves a fifth of the time, and costs one percent in size.
        parameters.extend([
            CParameter::LdmHashRateLog(8),
            CParameter::LdmBucketSizeLog(2),
            CParameter::OverlapSizeLog(3),
        ]);
    }
    if raw.len() >= THREADED_BYTES {
        parameters.extend([
            CParameter::NbWorkers(threads as u32),
            CParameter::JobSize(JOB_BYTES),
        ]);
    }
    parameters
        .into_iter()
        .try_for_each(|parameter| encoder.set_parameter(parameter))
        .map_err(failed)?;
    encoder
        .set_pledged_src_size(Some(raw.len()))
        .map_err(failed)?;
    let mut hasher = Md5::default();
    for offset in (0..raw.len()).step_by(CHUNK as usize) {
        let chunk = Arc::new(raw.skip(offset).head(CHUNK)?);
        hasher.update(chunk.clone());
        encoder.write_all(&chunk).map_err(failed)?;
        advance(chunk.len() as u64)?;
    }
    encoder.finish().map_err(failed)?;
    stream::verify(raw)?;
    let end = output.stream_position().map_err(failed)?;
    let header = header(compression.version, end - start, raw.len(), hasher.finish())?;
    output
        .seek(SeekFrom::Start(start))
        .and_then(|_| output.write_all(&header))
        .map_err(failed)?;
    output.seek(SeekFrom::Start(end)).map(drop).map_err(failed)
}

/// One zstd frame that states its size, as SYCL stores a compressed image.
pub fn zstd_frame(data: &Region) -> Result<Region> {
    Ok(zstd::bulk::compress(&data.to_vec()?, 10)
        .map_err(|error| Error::io("compress", &error))?
        .into())
}
