//! Reads an archive's table. No code object is decompressed.

use std::collections::HashSet;
use std::mem::offset_of;

use rmpv::Value;
use zerocopy::little_endian::U32;

use super::table::{self, Header, field};
use crate::container::attributes::KpackEntry;
use crate::container::image::refuse_overlaps;
use crate::container::{Attributes, Container, Format, Image};
use crate::gpu::{Model, Target};
use crate::stream::{self, Check, Method};
use crate::{Error, ErrorKind, Name, Region, Result, limits};

/// The most bytes in a table, which is held in memory. A row takes about a hundred.
const TABLE_BYTES: u64 = 16 << 20;

/// The code objects as they are stored, by their ordinals.
struct Blobs {
    stored: Vec<Region>,
    are_compressed: bool,
}

/// Decodes the archive that is all of `data`.
pub(super) fn decode(data: &Region) -> Result<Container> {
    let header: Header = data.record(0, "the kpack archive's header")?;
    if header.version != table::VERSION {
        let cause = format!("kpack archives of version {} are not known", header.version);
        return Err(data.unsupported(offset_of!(Header, version) as u64, cause));
    }
    let start = header.table_offset.get();
    data.slice(start, 1, "the kpack archive's table")?;
    let bytes = data.skip(start);
    bytes.check_limit(0, "the size of the table", bytes.len(), TABLE_BYTES)?;

    let container = table::parse(&bytes.read_all()?).and_then(|table| from_table(data, table));
    let container = container.map_err(|fault| match fault.offset() {
        Some(_) => fault,
        None => bytes.locate(0, fault.context("the kpack archive's table")),
    })?;
    Ok(container.stored_in(data.clone()))
}

fn from_table(data: &Region, mut table: Value) -> Result<Container> {
    let modules = field(&table, table::MODULES, Value::as_map)?;
    let blobs = read_blobs(data, &table)?;
    let listed = field(&table, table::GPUS, Value::as_array)?;
    let listed: HashSet<&str> = listed.iter().filter_map(Value::as_str).collect();

    let mut images = Vec::new();
    let mut name_bytes = 0;
    for (module, rows) in modules {
        let (Some(module), Some(rows)) = (module.as_str(), rows.as_map()) else {
            return Err(damaged("a module has no name, or no code objects"));
        };
        for (gpu, row) in rows {
            let Some(gpu) = gpu.as_str().filter(|gpu| listed.contains(gpu)) else {
                let module = Name::from(module);
                return Err(damaged(format!(
                    "{module} has code for a GPU that `{}` lacks, so the runtime does not find it",
                    table::GPUS
                )));
            };
            // Each image holds the name of its module.
            name_bytes += module.len() as u64;
            limits::check(
                "the size of the modules' names",
                name_bytes,
                4 * TABLE_BYTES,
            )?;
            images.push(read_image(module, gpu, row, &blobs)?);
        }
    }
    refuse_overlaps(images.iter().map(Image::as_stored))?;

    table::set(&mut table, table::MODULES, Value::Nil);
    if !blobs.are_compressed {
        table::set(&mut table, table::BLOBS, Value::Nil);
    }
    let mut container = Container::new(Format::KPACK, images);
    container.options.kpack_table = table::to_bytes(&table)?;
    container.check_limits()?;
    Ok(container)
}

fn damaged(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::Damaged, cause)
}

fn read_blobs(data: &Region, table: &Value) -> Result<Blobs> {
    let scheme = field(table, table::SCHEME, Value::as_str)?;
    let mut stored = Vec::new();
    match scheme {
        table::PLAIN_SCHEME => {
            for blob in field(table, table::BLOBS, Value::as_array)? {
                let offset = field(blob, "offset", Value::as_u64)?;
                stored.push(data.slice(
                    offset,
                    field(blob, "size", Value::as_u64)?,
                    "a code object",
                )?);
            }
        }
        table::ZSTD_SCHEME => {
            let offset = field(table, table::ZSTD_OFFSET, Value::as_u64)?;
            let size = field(table, table::ZSTD_SIZE, Value::as_u64)?;
            stored = read_frames(&data.slice(offset, size, "the compressed code objects")?)?;
        }
        other => {
            let cause = format!("the compression `{}` is not known", Name::from(other));
            return Err(Error::unsupported(cause));
        }
    }
    Ok(Blobs {
        stored,
        are_compressed: scheme == table::ZSTD_SCHEME,
    })
}

/// A count is followed by the frames, each behind its size.
fn read_frames(data: &Region) -> Result<Vec<Region>> {
    const FIELD_SIZE: u64 = size_of::<U32>() as u64;
    let count = u64::from(data.record::<U32>(0, "the number of frames")?);
    data.check_limit(0, "the number of frames", count, limits::ENTRIES)?;

    let mut frames = Vec::new();
    let mut offset = FIELD_SIZE;
    for _ in 0..count {
        let size = u64::from(data.record::<U32>(offset, "a frame's size")?);
        frames.push(data.slice(offset + FIELD_SIZE, size, "a frame")?);
        offset += FIELD_SIZE + size;
    }
    Ok(frames)
}

fn read_image(module: &str, gpu: &str, row: &Value, blobs: &Blobs) -> Result<Image> {
    let ordinal = field(row, table::ORDINAL, Value::as_u64)?;
    let Some(stored) = blobs.stored.get(ordinal as usize) else {
        return Err(damaged(format!("there is no code object {ordinal}")));
    };

    let id = Target::of(Model::Hip, format!("amdgcn-amd-amdhsa--{gpu}").as_bytes()).id;
    let mut image = Image::new(id, stored.clone());
    if blobs.are_compressed {
        let size = field(row, table::ORIGINAL_SIZE, Value::as_u64)?;
        image.data = stream::decompressed(stored.clone(), Method::Zstd, size, Check::Nothing)?;
        image.stored = Some(stored.clone());
    }
    Ok(image.with(Attributes::Kpack(Box::new(KpackEntry {
        module: module.into(),
        row: table::to_bytes(row)?,
    }))))
}
