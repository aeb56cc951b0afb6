//! Clang's compressed bundle, versions 1 to 3.

use std::io::{self, Seek, SeekFrom, Write};
use std::mem::offset_of;
use std::sync::Arc;

use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32, U64};
use zstd::stream::raw::CParameter;

use super::options::DEFAULT_LEVEL;
use super::{Compression, Container, Format, Hidden, Signature, bundle, text};
use crate::bytes::HEAD_SIZE;
use crate::bytes::digest::Md5;
use crate::fields::Put;
use crate::image::Kind;
use crate::stream::{self, Check, Method};
use crate::{Error, Region, Result, limits};

const MAGIC: &[u8] = b"CCOB";
const METHOD_ZLIB: u16 = 0;
const METHOD_ZSTD: u16 = 1;
const HASH_SIZE: u64 = 8;
/// What errors call the header.
const HEADER: &str = "the compressed bundle's header";

/// So many bytes are compressed at a time.
const CHUNK: u64 = 512 << 10;
/// Images for related GPUs repeat each other over long distances. This is the most that decoders accept by default.
const WINDOW_LOG: u32 = limits::ZSTD_WINDOW_BYTES.ilog2();
/// Below this, starting threads costs more than they save.
const THREADED_BYTES: u64 = 2 << 20;
/// So many bytes go to each thread at a time.
const JOB_BYTES: u32 = 4 << 20;
/// The level at which a SYCL image is compressed.
const SYCL_LEVEL: i32 = 10;

impl Format {
    /// Decodes to the bundle inside, with its compression among the options.
    pub(super) const COMPRESSED_BUNDLE: Self = Self {
        signature: Some(Signature {
            matches: |head| head.starts_with(MAGIC),
            decode,
            kind: Kind::ClangBundle,
        }),
        sections: &[],
        hidden: Some(Hidden {
            needle: MAGIC,
            decode: |candidate| Ok(bundle::among_data(candidate, decode(&candidate.rest()))),
        }),
        ..Self::BUNDLE
    };
}

/// The start of the header. The sizes follow, in a width that depends on the version, and then the hash.
#[derive(FromBytes)]
#[repr(C)]
struct Start {
    _magic: [u8; 4],
    version: U16,
    method: U16,
}

const SIZES_FIELD: u64 = size_of::<Start>() as u64;

struct Sizes {
    /// The size of the header and the compressed bytes together.
    total: u64,
    /// The size of the bundle inside.
    raw: u64,
}

fn decode(data: &Region) -> Result<Container> {
    let start: Start = data.record(0, HEADER)?;
    let version = start.version.get();
    let Some(header_size) = header_size(version) else {
        let cause = format!("compressed bundles of version {version} are not known");
        return Err(data.unsupported(offset_of!(Start, version) as u64, cause));
    };
    let method = match start.method.get() {
        METHOD_ZLIB => Method::Zlib,
        METHOD_ZSTD => Method::Zstd,
        other => {
            let cause = format!("{other} is no compression method");
            return Err(data.damaged(offset_of!(Start, method) as u64, cause));
        }
    };
    let hash = data.record(header_size - HASH_SIZE, HEADER)?;
    let sizes = read_sizes(data, version, header_size, method)?;
    if sizes.total <= header_size {
        let cause = "the compressed bundle claims to be no longer than its header";
        return Err(data.damaged(SIZES_FIELD, cause));
    }

    let stored = data.slice(0, sizes.total, "the compressed bundle")?;
    let raw = stream::decompressed(
        stored.skip(header_size),
        method,
        sizes.raw,
        Check::Md5(hash),
    )?;
    let inner = decode_inner(&raw);
    stream::release(&raw);
    let mut container = inner?.stored_in(stored);

    let table_size = bundle::table_size(&container.images);
    let limit = limits::compressed_table_bytes(sizes.total);
    data.check_limit(0, "the size of the bundle's table", table_size, limit)?;
    container.options.compression = Some(Compression::new(Some(version), sizes.raw));
    Ok(container)
}

fn header_size(version: u16) -> Option<u64> {
    let sizes = match version {
        1 => size_of::<U32>(),
        2 => size_of::<[U32; 2]>(),
        3 => size_of::<[U64; 2]>(),
        _ => return None,
    };
    Some(SIZES_FIELD + sizes as u64 + HASH_SIZE)
}

fn read_sizes(data: &Region, version: u16, header_size: u64, method: Method) -> Result<Sizes> {
    match version {
        1 => {
            // This version does not state where it ends.
            let raw = data.record::<U32>(SIZES_FIELD, HEADER)?.into();
            let total = header_size + stream::stored_len(&data.skip(header_size), method, raw)?;
            Ok(Sizes { total, raw })
        }
        2 => {
            let [total, raw] = data.record::<[U32; 2]>(SIZES_FIELD, HEADER)?;
            Ok(Sizes {
                total: total.into(),
                raw: raw.into(),
            })
        }
        _ => {
            let [total, raw] = data.record::<[U64; 2]>(SIZES_FIELD, HEADER)?;
            Ok(Sizes {
                total: total.into(),
                raw: raw.into(),
            })
        }
    }
}

fn decode_inner(raw: &Region) -> Result<Container> {
    let head = raw.head(HEAD_SIZE)?;
    if head.starts_with(bundle::MAGIC) {
        bundle::decode(raw)
    } else if text::is_text_bundle(&head) {
        text::decode(raw)
    } else {
        Err(raw.damaged(0, "the compressed bundle holds no bundle"))
    }
}

fn header(version: u16, sizes: &Sizes, hash: [u8; 8]) -> Result<Vec<u8>> {
    if header_size(version).is_none() {
        let cause = format!("compressed bundles have the versions 1 to 3, not {version}");
        return Err(Error::refused(cause));
    }
    if version < 3 && sizes.total.max(sizes.raw) > u32::MAX.into() {
        let cause = format!("a compressed bundle of version {version} cannot hold more than 4 GiB");
        return Err(Error::refused(cause).hint("ask for version 3"));
    }

    let mut header = MAGIC.to_vec();
    header.u16(version).u16(METHOD_ZSTD);
    match version {
        1 => header.u32(sizes.raw as u32),
        2 => header.u32(sizes.total as u32).u32(sizes.raw as u32),
        _ => header.u64(sizes.total).u64(sizes.raw),
    };
    header.raw(&hash);
    Ok(header)
}

/// Streams the bundle `raw` into `output`, and then goes back to complete the header.
///
/// The bytes do not depend on the number of cores. `advance` is told of each piece of `raw`, and may stop the work.
pub fn encode(
    raw: &Region,
    compression: Compression,
    output: &mut (impl Write + Seek),
    threads: usize,
    advance: &dyn Fn(u64) -> Result<()>,
) -> Result<()> {
    let mut sizes = Sizes {
        total: 0,
        raw: raw.len(),
    };
    let start = output.stream_position().map_err(cannot_write)?;
    let draft = header(compression.version, &sizes, [0; 8])?;
    output.write_all(&draft).map_err(cannot_write)?;

    let mut encoder =
        new_encoder(&mut *output, compression.level, raw.len(), threads).map_err(cannot_write)?;
    let mut hasher = Md5::default();
    for offset in (0..raw.len()).step_by(CHUNK as usize) {
        let chunk = Arc::new(raw.skip(offset).head(CHUNK)?);
        hasher.update(chunk.clone());
        encoder.write_all(&chunk).map_err(cannot_write)?;
        advance(chunk.len() as u64)?;
    }
    encoder.finish().map_err(cannot_write)?;
    stream::verify(raw)?;

    let end = output.stream_position().map_err(cannot_write)?;
    sizes.total = end - start;
    let complete = header(compression.version, &sizes, hasher.finish())?;
    output.seek(SeekFrom::Start(start)).map_err(cannot_write)?;
    output.write_all(&complete).map_err(cannot_write)?;
    output.seek(SeekFrom::Start(end)).map_err(cannot_write)?;
    Ok(())
}

fn cannot_write(error: io::Error) -> Error {
    Error::io("write", &error)
}

fn new_encoder<W: Write>(
    output: W,
    level: i32,
    raw_size: u64,
    threads: usize,
) -> io::Result<zstd::Encoder<'static, W>> {
    let mut encoder = zstd::Encoder::new(output, level)?;
    encoder.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
    encoder.set_parameter(CParameter::WindowLog(WINDOW_LOG))?;
    if level <= DEFAULT_LEVEL {
        // On machine code this saves a fifth of the time, and costs one percent in size.
        encoder.set_parameter(CParameter::LdmHashRateLog(8))?;
        encoder.set_parameter(CParameter::LdmBucketSizeLog(2))?;
        encoder.set_parameter(CParameter::OverlapSizeLog(3))?;
    }
    if raw_size >= THREADED_BYTES {
        encoder.set_parameter(CParameter::NbWorkers(threads as u32))?;
        encoder.set_parameter(CParameter::JobSize(JOB_BYTES))?;
    }
    encoder.set_pledged_src_size(Some(raw_size))?;
    Ok(encoder)
}

/// Returns `data` as one zstd frame that states its size, which is how SYCL stores a compressed image.
pub fn zstd_frame(data: &Region) -> Result<Region> {
    let frame = zstd::bulk::compress(&data.to_vec()?, SYCL_LEVEL)
        .map_err(|error| Error::io("compress", &error))?;
    Ok(frame.into())
}
