//! The directory at the end of a zip file, and what can be found without it.

use std::io::{self, Read};

use fatbundle_format::{Error, Region, Result};
use rawzip::{CreatorSystem, ReaderAt, ZipArchive, ZipFileHeaderRecord, ZipLocator};
use zerocopy::FromBytes;
use zerocopy::little_endian::U64;

use super::entry::ZipEntry;
use super::headers::{HAS_DESCRIPTOR, LOCAL_MAGIC, LocalHeader, ZIP64_FIELD, extra_fields};
use crate::package::faults::{damaged, from_decoder, is_local};
use crate::package::listing::normal;
use crate::package::reading::Reading;

/// The bits of a Unix mode that let the owner, the group or others run a file.
const EXECUTE_BITS: u32 = 0o111;

/// Lets rawzip read a region.
struct Positioned<'a>(&'a Region);

impl ReaderAt for Positioned<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.skip(offset).reader().read(buffer)
    }
}

fn from_rawzip(error: rawzip::Error) -> Error {
    match error.into_kind() {
        rawzip::ErrorKind::IO(error) => from_decoder(error),
        _ => {
            damaged("the zip file's directory is missing or corrupt, as when the file is cut short")
        }
    }
}

fn new_buffer() -> Vec<u8> {
    vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE]
}

fn locate<'a>(data: &'a Region, buffer: &mut [u8]) -> Result<ZipArchive<Positioned<'a>>> {
    let located = ZipLocator::new().locate_in_reader(Positioned(data), buffer, data.len());
    located.map_err(|(_, error)| from_rawzip(error))
}

/// Returns whether `data` ends with the directory of a zip file, whatever it starts with.
pub fn ends(data: &Region) -> Result<bool> {
    match locate(data, &mut new_buffer()) {
        Ok(archive) => Ok(archive.end_offset() == data.len()),
        Err(fault) if is_local(&fault) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Hands `visit` the entries of the zip file `data` in order, and returns the file's comment.
pub fn read_directory(
    reading: &Reading,
    data: &Region,
    mut visit: impl FnMut(ZipEntry) -> Result<()>,
) -> Result<Region> {
    let mut buffer = new_buffer();
    let archive = locate(data, &mut buffer)?;
    let stated_count = archive.entries_hint();
    reading.allowance.list(stated_count)?;

    let mut entries = archive.entries(&mut buffer);
    let mut count = 0;
    while let Some(header) = entries.next_entry().map_err(from_rawzip)? {
        count += 1;
        visit(entry_of(&header))?;
    }
    if count < stated_count {
        return Err(damaged(format!(
            "the zip file's directory has {count} of its {stated_count} entries"
        )));
    }

    let up_to_end = data.take(archive.end_offset());
    Ok(up_to_end.skip(archive.comment().position()))
}

fn entry_of(header: &ZipFileHeaderRecord) -> ZipEntry {
    let mut name = header.file_path().as_ref().to_vec();
    if header.version_made_by().creator_system() != CreatorSystem::UNIX {
        // PowerShell and old .NET part folders with backslashes.
        for byte in name.iter_mut().filter(|byte| **byte == b'\\') {
            *byte = b'/';
        }
    }
    ZipEntry {
        is_folder: name.ends_with(b"/"),
        name: normal(&name),
        is_link: header.mode().is_symlink(),
        is_executable: header.mode().permissions() & EXECUTE_BITS != 0,
        flags: header.flags().bits(),
        method: header.compression_method(),
        crc: header.crc32(),
        size: header.uncompressed_size_hint(),
        packed: header.compressed_size_hint(),
        header_offset: header.local_header_offset(),
        directory_offset: header.central_directory_offset(),
    }
}

/// Returns the entry whose own header is at `offset`, and where the next one starts.
///
/// Without a directory, the headers lead from one to the next, as far as they state their sizes.
pub(super) fn salvage(data: &Region, offset: u64) -> Option<(ZipEntry, u64)> {
    let header: LocalHeader = data.record(offset, "the header").ok()?;
    let fields = header.fields;
    if header.magic != LOCAL_MAGIC || fields.flags.get() & HAS_DESCRIPTOR != 0 {
        return None;
    }
    let whole_header = data.read(offset, header.full_len(), "the header").ok()?;
    let texts = &whole_header[size_of::<LocalHeader>()..];
    let (name, extra) = texts.split_at(fields.name_len.get().into());

    let mut entry = ZipEntry {
        name: normal(name),
        is_folder: name.ends_with(b"/"),
        is_link: false,
        is_executable: false,
        flags: fields.flags.get(),
        method: fields.method.get().into(),
        crc: fields.crc.get(),
        size: fields.size.get().into(),
        packed: fields.packed.get().into(),
        header_offset: offset,
        directory_offset: 0,
    };
    if let Some(field) = extra_fields(extra).iter().find(|it| it.id == ZIP64_FIELD)
        && let Ok(([size, packed], _)) = <[U64; 2]>::read_from_prefix(field.data)
    {
        entry.size = size.get();
        entry.packed = packed.get();
    }

    let next_offset = (offset + header.full_len()).saturating_add(entry.packed);
    Some((entry, next_offset))
}
