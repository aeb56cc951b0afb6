//! Lays out offload binaries, byte for byte as LLVM does.

use std::collections::HashMap;

use zerocopy::IntoBytes;

use super::layout::{ENTRY_SIZE, EntryRow, HEADER_SIZE, Header, MAGIC, Version};
use crate::container::attributes::OffloadEntry;
use crate::container::{Attributes, Container, Image, cuda};
use crate::fields::Put;
use crate::image::{self, Kind};
use crate::plan::Plan;
use crate::{Error, Name, Region, Result, limits};

/// A binary, and the first image in it, start at a multiple of this.
const ALIGNMENT: u64 = 8;

/// An entry that is to be written, with the bytes that it describes.
struct Member {
    entry: OffloadEntry,
    data: Region,
}

/// Writes one binary of version 2, or a binary of version 1 for each image, end to end.
pub(super) fn encode(container: &Container) -> Result<Region> {
    container.check_limits()?;
    let version = version_of(container)?;
    let members = members_in_order(container)?;
    for member in &members {
        require_storable(&member.entry, version)?;
    }

    let members_in_each = match version {
        Version::One => 1,
        Version::Two => members.len().max(1),
    };
    let mut plan = Plan::default();
    for binary in members.chunks(members_in_each) {
        put_binary(&mut plan, binary, version);
    }
    Ok(plan.finish())
}

fn version_of(container: &Container) -> Result<Version> {
    let number = container.options.offload_version.unwrap_or(1);
    let Some(version) = Version::of(number) else {
        let cause = format!("offload binaries have the versions 1 and 2, not {number}");
        return Err(Error::refused(cause));
    };
    if version == Version::One && !container.options.metadata_entries.is_empty() {
        let cause = "an offload binary of version 1 cannot hold an entry without an image";
        return Err(Error::refused(cause));
    }
    Ok(version)
}

/// Puts each metadata entry back behind those of its preceding images that are left.
fn members_in_order(container: &Container) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    let mut images = container.images.iter().peekable();
    for metadata in &container.options.metadata_entries {
        for target in &metadata.follows {
            if let Some(image) = images.next_if(|image| image.target.id == *target) {
                members.push(member_for(image)?);
            }
        }
        members.push(Member {
            entry: metadata.entry.clone(),
            data: metadata.bytes.clone().into(),
        });
    }
    for image in images {
        members.push(member_for(image)?);
    }
    Ok(members)
}

fn member_for(image: &Image) -> Result<Member> {
    let entry = match &image.attributes {
        Attributes::Offload(entry) => entry.clone(),
        _ => OffloadEntry::for_target(&image.target, kind_of(&image.data)?)?,
    };
    Ok(Member {
        entry,
        data: image.data.clone(),
    })
}

fn kind_of(data: &Region) -> Result<Kind> {
    if data.starts_with(&cuda::MAGIC)? {
        return Ok(Kind::CudaFatbin);
    }
    image::kind_of(data)
}

fn require_storable(entry: &OffloadEntry, version: Version) -> Result<()> {
    for (key, value) in &entry.strings {
        limits::check_name("a key", key.len() as u64)?;
        limits::check_name("a value", value.len() as u64)?;
        if key.contains("\0") {
            let cause = format!("the key {key} holds a NUL, which would end it");
            return Err(Error::refused(cause));
        }
        if version == Version::One && value.contains("\0") {
            return Err(Error::unsupported(
                "this entry has binary values, which an offload binary of version 1 cannot hold",
            ));
        }
    }
    Ok(())
}

/// Appends the header, the entries, their rows of strings, the strings and the images.
fn put_binary(plan: &mut Plan, members: &[Member], version: Version) {
    let strings = SharedStrings::of(members);
    let pair_count: usize = members
        .iter()
        .map(|member| member.entry.strings.len())
        .sum();
    let string_rows_start = HEADER_SIZE + ENTRY_SIZE * members.len() as u64;
    let strings_start = string_rows_start + version.string_row_size() * pair_count as u64;
    let images_start = (strings_start + strings.bytes.len() as u64).next_multiple_of(ALIGNMENT);

    let mut entry_rows = Vec::new();
    let mut string_rows = Vec::new();
    let mut images_end = images_start;
    for Member { entry, data } in members {
        let row = EntryRow {
            image_kind: entry.image_kind.into(),
            offload_kind: entry.offload_kind.into(),
            flags: entry.flags.into(),
            strings: (string_rows_start + string_rows.len() as u64).into(),
            string_count: (entry.strings.len() as u64).into(),
            image: images_end.into(),
            image_size: data.len().into(),
        };
        entry_rows.raw(row.as_bytes());
        images_end += data.len();

        for (key, value) in &entry.strings {
            string_rows.u64(strings_start + strings.offsets[key]);
            string_rows.u64(strings_start + strings.offsets[value]);
            if version == Version::Two {
                string_rows.u64(value.len() as u64);
            }
        }
    }

    let size = images_end.next_multiple_of(ALIGNMENT);
    plan.bytes(header(version, size, members.len()).as_bytes());
    plan.bytes(&entry_rows);
    plan.bytes(&string_rows);
    plan.bytes(&strings.bytes);
    plan.align(ALIGNMENT);
    for member in members {
        plan.copy(&member.data);
    }
    plan.align(ALIGNMENT);
}

fn header(version: Version, size: u64, entries: usize) -> Header {
    let entry_count = match version {
        Version::One => ENTRY_SIZE,
        Version::Two => entries as u64,
    };
    Header {
        magic: MAGIC,
        version: (version as u32).into(),
        size: size.into(),
        entries: HEADER_SIZE.into(),
        entry_count: entry_count.into(),
    }
}

/// The keys and values of a binary. LLVM sorts them by their tails, so that one which ends another shares its bytes.
struct SharedStrings<'a> {
    bytes: Vec<u8>,
    offsets: HashMap<&'a Name, u64>,
}

impl<'a> SharedStrings<'a> {
    fn of(members: &'a [Member]) -> Self {
        let mut strings = Vec::new();
        for member in members {
            for (key, value) in &member.entry.strings {
                strings.push(key);
                strings.push(value);
            }
        }
        strings.sort_by(|a, b| b.iter().rev().cmp(a.iter().rev()));

        let mut bytes = vec![0];
        let mut offsets = HashMap::new();
        let mut last_stored: &[u8] = &[];
        for string in strings {
            if string.is_empty() {
                offsets.insert(string, 0);
                continue;
            }
            if !last_stored.ends_with(string) {
                bytes.c_string(string);
                last_stored = string;
            }
            let terminator = bytes.len() - 1;
            offsets.insert(string, (terminator - string.len()) as u64);
        }
        Self { bytes, offsets }
    }
}
