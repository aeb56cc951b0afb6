//! A zip file keeps its untouched entries byte for byte, and gets a new directory.

use fatbundle_format::plan::Plan;
use fatbundle_format::{Error, Region, Result};
use rawzip::CompressionMethod as Method;
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::change::{NewFile, PackedChanges};
use fatbundle_unbundler::package::Job;
use fatbundle_unbundler::package::zip::{
    Common, LocalHeader, Record, ZIP64_FIELD, directory, extra_fields,
};
use fatbundle_unbundler::package::{Codec, damaged};

const UTF8_NAME: u16 = 1 << 11;
const DEFLATE_VERSION: u16 = 20;
const ZIP64_VERSION: u16 = 45;
/// In place of a number that is in the zip64 field.
const ELSEWHERE: u64 = u32::MAX as u64;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct DirectoryHeader {
    magic: [u8; 4],
    made_by: U16,
    common: Common,
    comment_len: U16,
    disk: U16,
    internal_attributes: U16,
    external_attributes: U32,
    offset: U32,
}

#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct End {
    magic: [u8; 4],
    disks: [U16; 2],
    counts: [U16; 2],
    directory_len: U32,
    directory_offset: U32,
    comment_len: U16,
}

/// With the record that points at it.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct End64 {
    magic: [u8; 4],
    rest_len: U64,
    versions: [U16; 2],
    disks: [U32; 2],
    counts: [U64; 2],
    directory_len: U64,
    directory_offset: U64,
    locator_magic: [u8; 4],
    locator_disk: U32,
    own_offset: U64,
    disk_count: U32,
}

fn short(number: u64) -> U32 {
    (number.min(ELSEWHERE) as u32).into()
}

fn describe(common: &mut Common, new: &NewFile) {
    let method = if new.codec == Codec::Stored {
        Method::STORE
    } else {
        Method::DEFLATE
    };
    (common.method, common.crc) = (method.as_u16().into(), new.crc.into());
    (common.flags, common.version_needed) = (
        (common.flags.get() & UTF8_NAME).into(),
        DEFLATE_VERSION.into(),
    );
}

/// Sets the sizes, and gives the extra fields with a zip64 field where one is needed.
fn set_sizes(
    common: &mut Common,
    [size, packed]: [u64; 2],
    offset: Option<u64>,
    old_fields: &[u8],
) -> Result<Vec<u8>> {
    let is_large = size.max(packed) >= ELSEWHERE;
    [common.size, common.packed] =
        [size, packed].map(|number| short(if is_large { ELSEWHERE } else { number }));
    let large = [size, packed]
        .into_iter()
        .filter(|_| is_large)
        .chain(offset.filter(|&offset| offset >= ELSEWHERE));
    let large = Vec::from_iter(large.flat_map(u64::to_le_bytes));
    if !large.is_empty() {
        common.version_needed = common.version_needed.max(ZIP64_VERSION.into());
    }
    let own = (!large.is_empty()).then_some((ZIP64_FIELD, &large[..]));
    let fields = own
        .into_iter()
        .chain(extra_fields(old_fields).filter(|(id, _)| *id != ZIP64_FIELD));
    let bytes = Vec::from_iter(fields.flat_map(|(id, field)| {
        [[id, field.len() as u16].map(U16::new).as_bytes(), field].concat()
    }));
    common.extra_len = u16::try_from(bytes.len())
        .map_err(|_| Error::unsupported("an entry's extra fields are full"))?
        .into();
    Ok(bytes)
}

/// The name and the extra fields at the start of `rest`, and what follows them.
fn texts(rest: Region, common: &Common) -> Result<(Region, Vec<u8>, Region)> {
    let (name_len, extra_len) = (
        common.name_len.get().into(),
        u64::from(common.extra_len.get()),
    );
    Ok((
        rest.take(name_len),
        rest.read(name_len, extra_len, "the extra fields")?,
        rest.skip(name_len + extra_len),
    ))
}

pub fn write(job: &Job, data: &Region, changes: &PackedChanges) -> Result<Region> {
    let mut records = Vec::new();
    let comment = directory(job, data, |record| {
        records.push(record);
        Ok(())
    })?;
    let change = |record: &Record| {
        changes
            .get(&(0, record.header_offset))
            .map(|change| change.new.as_ref())
    };
    let mut order = Vec::from_iter(0..records.len());
    order.sort_by_key(|&position| records[position].header_offset);
    let ends = order
        .iter()
        .skip(1)
        .map(|&next| records[next].header_offset)
        .chain(records.first().map(|first| first.directory_offset));
    let (mut plan, mut offsets) = (Plan::default(), vec![0; records.len()]);
    for (&position, end) in order.iter().zip(ends) {
        let (record, own) = (&records[position], data.take(end));
        let (mut header, _) = record
            .stored(&own)
            .map_err(|_| damaged("its entries overlap"))?;
        offsets[position] = plan.offset();
        match change(record) {
            None => plan.copy(&own.skip(record.header_offset)),
            Some(None) => {}
            Some(Some(new)) => {
                let (name, fields, _) = texts(
                    own.skip(record.header_offset + size_of::<LocalHeader>() as u64),
                    &header.common,
                )?;
                describe(&mut header.common, new);
                let fields = set_sizes(
                    &mut header.common,
                    [new.size, new.stored.len()],
                    None,
                    &fields,
                )?;
                plan.bytes(&[header.as_bytes(), &name.read_all()?, &fields].concat());
                plan.copy(&new.stored);
            }
        }
    }
    let (start, mut count) = (plan.offset(), 0);
    for (record, offset) in records
        .iter()
        .zip(offsets)
        .filter(|(record, _)| !matches!(change(record), Some(None)))
    {
        let mut header: DirectoryHeader = data.record(record.directory_offset, "the directory")?;
        let (name, fields, rest) = texts(
            data.skip(record.directory_offset + size_of::<DirectoryHeader>() as u64),
            &header.common,
        )?;
        let new = change(record)
            .flatten()
            .inspect(|new| describe(&mut header.common, new));
        let sizes = new.map_or([record.size, record.packed], |new| {
            [new.size, new.stored.len()]
        });
        let fields = set_sizes(&mut header.common, sizes, Some(offset), &fields)?;
        (header.offset, header.disk, count) = (short(offset), U16::ZERO, count + 1);
        plan.bytes(
            &[
                header.as_bytes(),
                &name.read_all()?,
                &fields,
                &rest.head(header.comment_len.get().into())?,
            ]
            .concat(),
        );
    }
    finish(plan, start, count, &comment)
}

fn finish(mut plan: Plan, start: u64, count: u64, comment: &Region) -> Result<Region> {
    let len = plan.offset() - start;
    if count >= u16::MAX.into() || start.max(len) >= ELSEWHERE {
        let end = End64 {
            magic: *b"PK\x06\x06",
            rest_len: ((std::mem::offset_of!(End64, locator_magic)
                - std::mem::offset_of!(End64, versions)) as u64)
                .into(),
            versions: [ZIP64_VERSION.into(); 2],
            disks: Default::default(),
            counts: [count.into(); 2],
            directory_len: len.into(),
            directory_offset: start.into(),
            locator_magic: *b"PK\x06\x07",
            locator_disk: U32::ZERO,
            own_offset: plan.offset().into(),
            disk_count: 1.into(),
        };
        plan.bytes(end.as_bytes());
    }
    let end = End {
        magic: *b"PK\x05\x06",
        disks: Default::default(),
        counts: [(count.min(u16::MAX.into()) as u16).into(); 2],
        directory_len: short(len),
        directory_offset: short(start),
        comment_len: (comment.len() as u16).into(),
    };
    plan.bytes(end.as_bytes());
    plan.copy(comment);
    Ok(plan.finish())
}
