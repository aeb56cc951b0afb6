//! Lists the files of a zip file.

use std::path::Path;

use fatbundle_format::{Name, Region, Result};

use super::directory::{read_directory, salvage};
use super::entry::ZipEntry;
use super::headers::{END_MAGIC, LOCAL_MAGIC};
use crate::io::system;
use crate::package::faults::{damaged, is_local};
use crate::package::listing::Listing;
use crate::package::packed_file::{Class, PackedFile, Storage};
use crate::package::reading::Reading;
use crate::package::sniff;

/// An entry that is marked as a link and has more bytes is taken for a file.
const LONGEST_LINK: u64 = 4096;

/// Returns whether `head` starts a zip file.
pub fn matches(head: &[u8]) -> bool {
    head.starts_with(&LOCAL_MAGIC) || head.starts_with(&END_MAGIC)
}

/// Returns whether `head` starts a script behind which a zip file may lie, as in a Python zipapp.
///
/// Only the end of the file can tell.
pub fn may_follow_script(head: &[u8], size: u64) -> bool {
    if !head.starts_with(b"#!") {
        return false;
    }
    size > head.len() as u64 || memchr::memmem::find(head, &END_MAGIC).is_some()
}

/// Adds the files of the zip file `data` to `listing`.
pub fn list(reading: &Reading, data: &Region, listing: &mut Listing) -> Result<()> {
    let mut entries = find_entries(reading, data, listing)?;
    entries.retain(|entry| !entry.is_folder);

    let context = &reading.context;
    let files = context.map(&entries, |entry| examine(reading, data, entry));
    let mut named = Vec::with_capacity(entries.len());
    for (entry, file) in entries.into_iter().zip(files) {
        let file = match file {
            Err(fault) if is_local(&fault) => PackedFile::fault(entry.size, fault),
            other => other?,
        };
        named.push((entry.name, file));
    }
    // The entries are nearly in order, so sorting takes fewer comparisons than inserting each.
    listing.entries.append(&mut named.into_iter().collect());
    Ok(())
}

/// Returns the entries of the directory or, where that is lost, those that can be found without it.
fn find_entries(reading: &Reading, data: &Region, listing: &mut Listing) -> Result<Vec<ZipEntry>> {
    let mut entries = Vec::new();
    let read = read_directory(reading, data, |entry| {
        listing.count_entry(&entry.name, 0)?;
        entries.push(entry);
        Ok(())
    });
    let Err(fault) = read else {
        return Ok(entries);
    };
    listing.keep_damage(Err(fault))?;

    if entries.is_empty() {
        let mut offset = 0;
        while let Some((entry, next_offset)) = salvage(data, offset) {
            listing.count_entry(&entry.name, 0)?;
            entries.push(entry);
            offset = next_offset;
        }
    }
    Ok(entries)
}

/// Returns the file or link that `entry` is, and reads its first bytes for that.
fn examine(reading: &Reading, data: &Region, entry: &ZipEntry) -> Result<PackedFile> {
    let mut file = entry.file(data)?;
    if entry.is_link && entry.size <= LONGEST_LINK {
        let target = file.unpack(&reading.context)?.read_all()?;
        return Ok(PackedFile::link(system::path_from_bytes(&target)));
    }

    let head = match &file.storage {
        Storage::OwnStream { stored, codec, .. } if !stored.is_empty() => codec.head(stored)?,
        _ => Vec::new(),
    };
    if head.len() as u64 != entry.size.min(sniff::HEAD) {
        return Err(damaged("its size is not what the package says"));
    }
    file.class = (reading.classify)(&head, entry.size);

    // Damage to a library's first bytes must not make it pass for a text.
    let is_spoilt = entry.size <= sniff::HEAD && crc32fast::hash(&head) != entry.crc;
    let is_suspect = file.class == Class::Plain && (is_spoilt || may_name_binary(&entry.name));
    if file.class != Class::Plain || is_suspect {
        reading.allowance.unpack(entry.size)?;
    }
    if is_suspect {
        file.check(&reading.context)?;
    }
    Ok(file)
}

/// Returns whether a binary could have this name. A program's name has no ending.
fn may_name_binary(path: &Path) -> bool {
    let Some(ending) = path.extension() else {
        return true;
    };
    sniff::is_named_like_binary(path)
        || ending.eq_ignore_ascii_case("lib")
        || ending.eq_ignore_ascii_case("obj")
        || Name::of_path(path.file_name().unwrap_or_default()).contains(".so.")
}
