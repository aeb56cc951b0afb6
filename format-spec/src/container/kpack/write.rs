//! Writes an archive that was read, with other code objects. All else in its table stays.

use std::collections::BTreeSet;

use rmpv::Value;
use zerocopy::IntoBytes;

use super::table::{self, Header, field};
use crate::container::attributes::KpackEntry;
use crate::container::{Attributes, Container, Image, compressed};
use crate::plan::{self, Plan};
use crate::{Error, Region, Result};

/// AMD's packer starts the code objects here.
const BLOBS_START: u64 = 64;

/// Lays out the archive as AMD's packer does.
pub(super) fn encode(container: &Container) -> Result<Region> {
    container.check_limits()?;
    let mut table = table::parse(&container.options.kpack_table)?;
    let mut body = Plan::default();
    body.pad_to(BLOBS_START);
    if field(&table, table::SCHEME, Value::as_str)? == table::ZSTD_SCHEME {
        add_frames(&container.images, &mut body, &mut table)?;
    } else {
        add_blobs(&container.images, &mut body, &mut table);
    }

    // The runtime looks no further than the first archive that lists a GPU.
    let gpus: BTreeSet<&str> = container.images.iter().map(gpu_of).collect();
    let gpus: Vec<Value> = gpus.into_iter().map(Value::from).collect();
    table::set(&mut table, table::GPUS, gpus);
    table::set(&mut table, table::MODULES, modules(&container.images)?);

    let header = Header {
        magic: table::MAGIC,
        version: table::VERSION.into(),
        table_offset: body.offset().into(),
    };
    body.bytes(&table::to_bytes(&table)?);
    Ok(plan::patch(&body.finish(), 0, header.as_bytes()))
}

fn add_frames(images: &[Image], body: &mut Plan, table: &mut Value) -> Result<()> {
    body.bytes(&(images.len() as u32).to_le_bytes());
    for image in images {
        let frame = match &image.stored {
            Some(frame) => frame.clone(),
            None => compressed::zstd_frame(&image.data)?,
        };
        let Ok(size) = u32::try_from(frame.len()) else {
            return Err(Error::unsupported("a code object passes 4 GiB"));
        };
        body.bytes(&size.to_le_bytes());
        body.copy(&frame);
    }
    table::set(table, table::ZSTD_OFFSET, BLOBS_START);
    table::set(table, table::ZSTD_SIZE, body.offset() - BLOBS_START);
    Ok(())
}

fn add_blobs(images: &[Image], body: &mut Plan, table: &mut Value) {
    let mut blobs = Vec::new();
    for image in images {
        blobs.push(Value::Map(vec![
            ("offset".into(), body.offset().into()),
            ("size".into(), image.data.len().into()),
        ]));
        body.copy(&image.data);
    }
    table::set(table, table::BLOBS, blobs);
}

/// Returns the GPU as the table spelled it, which is how the runtime compares it.
fn gpu_of(image: &Image) -> &str {
    let id = std::str::from_utf8(&image.target.id).unwrap_or_default();
    id.split_once("--").map_or(id, |(_, gpu)| gpu)
}

fn entry_of(image: &Image) -> Result<&KpackEntry> {
    match &image.attributes {
        Attributes::Kpack(entry) => Ok(entry),
        _ => Err(Error::refused(
            "a kpack archive takes only images that name their host",
        )),
    }
}

/// The images of one module follow one another.
fn modules(images: &[Image]) -> Result<Value> {
    let mut modules: Vec<(Value, Value)> = Vec::new();
    for (ordinal, image) in images.iter().enumerate() {
        let entry = entry_of(image)?;
        let mut row = table::parse(&entry.row)?;
        table::set(&mut row, table::ORDINAL, ordinal);
        table::set(&mut row, table::ORIGINAL_SIZE, image.data.len());

        let name = Value::from(entry.module.text());
        match modules.last_mut() {
            Some((last, Value::Map(rows))) if *last == name => {
                rows.push((gpu_of(image).into(), row))
            }
            _ => modules.push((name, Value::Map(vec![(gpu_of(image).into(), row)]))),
        }
    }
    Ok(Value::Map(modules))
}
