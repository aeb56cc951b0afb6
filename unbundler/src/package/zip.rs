//! Zip files: wheels, NuGet packages and jars. Each entry is a stream of its own, so any can be read at any time.

use std::io::{self, Read, Seek};
use std::path::PathBuf;

use fatbundle_format::{Error, Name, Region, Result, plan};
use rawzip::{CompressionMethod as Method, CreatorSystem, ReaderAt};
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::codec::{Codec, cut_short, damaged, failure};
use super::listing::{Format, Job, Listing, is_local, normal};
use super::packed_file::{Class, Content, PackedFile};
use super::sniff;
use crate::io::system;

pub const NAME: &str = "a zip file";
pub const FORMAT: Format = Format {
    compressible: false,
    matches,
    list,
};

pub const LOCAL_MAGIC: [u8; 4] = *b"PK\x03\x04";
pub const ENCRYPTED: u16 = 1;
/// The checksum and the sizes follow the data.
pub const HAS_DESCRIPTOR: u16 = 8;
pub const ZIP64_FIELD: u16 = 1;

/// What an entry's own header and the directory both say.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Common {
    pub version_needed: U16,
    pub flags: U16,
    pub method: U16,
    pub modified: U32,
    pub crc: U32,
    pub packed: U32,
    pub size: U32,
    pub name_len: U16,
    pub extra_len: U16,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct LocalHeader {
    pub magic: [u8; 4],
    pub common: Common,
}

impl LocalHeader {
    /// With the name and the extra fields.
    pub fn len(&self) -> u64 {
        size_of::<Self>() as u64
            + u64::from(self.common.name_len.get())
            + u64::from(self.common.extra_len.get())
    }
}

/// An entry as the directory describes it.
pub struct Record {
    pub name: PathBuf,
    pub is_folder: bool,
    pub is_link: bool,
    pub flags: u16,
    pub method: Method,
    pub crc: u32,
    pub size: u64,
    pub packed: u64,
    pub header_offset: u64,
    pub directory_offset: u64,
}

fn matches(head: &[u8], _: bool) -> bool {
    head.starts_with(&LOCAL_MAGIC) || head.starts_with(b"PK\x05\x06")
}

struct Positioned<'a>(&'a Region);

impl ReaderAt for Positioned<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut reader = self.0.reader();
        reader
            .seek(io::SeekFrom::Start(offset))
            .and_then(|_| reader.read(buffer))
    }
}

fn broken(error: rawzip::Error) -> Error {
    match error.into_kind() {
        rawzip::ErrorKind::IO(error) => failure(error),
        _ => {
            damaged("the zip file's directory is missing or corrupt, as when the file is cut short")
        }
    }
}

/// Visits the directory in order, and gives the file's comment.
pub fn directory(
    job: &Job,
    data: &Region,
    mut visit: impl FnMut(Record) -> Result<()>,
) -> Result<Region> {
    let mut buffer = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
    let located =
        rawzip::ZipLocator::new().locate_in_reader(Positioned(data), &mut buffer, data.len());
    let archive = located.map_err(|(_, error)| broken(error))?;
    job.spent.list(archive.entries_hint())?;
    let (mut entries, mut count) = (archive.entries(&mut buffer), 0);
    while let Some(entry) = entries.next_entry().map_err(broken)? {
        let mut name = entry.file_path().as_ref().to_vec();
        // PowerShell and old .NET part folders so.
        if entry.version_made_by().creator_system() != CreatorSystem::UNIX {
            name.iter_mut()
                .filter(|byte| **byte == b'\\')
                .for_each(|byte| *byte = b'/');
        }
        count += 1;
        visit(Record {
            is_folder: name.ends_with(b"/"),
            name: normal(&name),
            is_link: entry.mode().is_symlink(),
            flags: entry.flags().bits(),
            method: entry.compression_method(),
            crc: entry.crc32(),
            size: entry.uncompressed_size_hint(),
            packed: entry.compressed_size_hint(),
            header_offset: entry.local_header_offset(),
            directory_offset: entry.central_directory_offset(),
        })?;
    }
    if count < archive.entries_hint() {
        return Err(damaged(format!(
            "the zip file's directory has {count} of its {} entries",
            archive.entries_hint()
        )));
    }
    Ok(data
        .take(archive.end_offset())
        .skip(archive.comment().position()))
}

/// The ids and contents of extra fields.
pub fn extra_fields(mut bytes: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let ([id, len], rest) = <[U16; 2]>::read_from_prefix(bytes).ok()?;
        let (field, rest) = rest.split_at_checked(len.get().into())?;
        bytes = rest;
        Some((id.get(), field))
    })
}

/// Without a directory, the entries' own headers lead from one to the next, as far as they state their sizes.
fn salvage(data: &Region, offset: u64) -> Option<(Record, u64)> {
    let header: LocalHeader = data
        .record(offset, "the header")
        .ok()
        .filter(|header: &LocalHeader| header.magic == LOCAL_MAGIC)?;
    let common = header.common;
    let texts = data.read(offset, header.len(), "the header").ok()?;
    let (name, extra) = texts[size_of::<LocalHeader>()..].split_at(common.name_len.get().into());
    let large = extra_fields(extra)
        .find(|(id, _)| *id == ZIP64_FIELD)
        .and_then(|(_, field)| <[U64; 2]>::read_from_prefix(field).ok());
    let [size, packed] = large.map_or(
        [common.size.get().into(), common.packed.get().into()],
        |(sizes, _)| sizes.map(U64::get),
    );
    let record = Record {
        name: normal(name),
        is_folder: name.ends_with(b"/"),
        is_link: false,
        flags: common.flags.get(),
        method: common.method.get().into(),
        crc: common.crc.get(),
        size,
        packed,
        header_offset: offset,
        directory_offset: 0,
    };
    (record.flags & HAS_DESCRIPTOR == 0)
        .then_some((record, (offset + header.len()).saturating_add(packed)))
}

fn list(job: &Job, data: &Region, listing: &mut Listing) -> Result<()> {
    listing.format = NAME;
    let mut records = Vec::new();
    let read = directory(job, data, |record| {
        listing
            .count(record.name.as_os_str().len())
            .map(|()| records.push(record))
    });
    let mut next = (read.is_err() && records.is_empty()).then_some(0);
    listing.survive(read.map(drop))?;
    while let Some((record, end)) = next.and_then(|offset| salvage(data, offset)) {
        listing.count(record.name.as_os_str().len())?;
        records.push(record);
        next = Some(end);
    }
    records.retain(|record| !record.is_folder);
    let entries = job
        .context
        .map(&records, |record| examine(job, data, record));
    for (record, entry) in records.into_iter().zip(entries) {
        let entry = entry.or_else(|fault| {
            if is_local(&fault) {
                Ok(PackedFile::fault(record.size, fault))
            } else {
                Err(fault)
            }
        })?;
        listing.entries.insert(record.name, entry);
    }
    Ok(())
}

impl Record {
    /// The entry's own header, and the stream behind it.
    pub fn stored(&self, data: &Region) -> Result<(LocalHeader, Region)> {
        let rest = data.skip(self.header_offset);
        let header = rest
            .record::<LocalHeader>(0, "the header")
            .map_err(|error| if is_local(&error) { cut_short() } else { error })?;
        if header.magic != LOCAL_MAGIC {
            return Err(damaged("its header is not where the directory says"));
        }
        Ok((
            header,
            rest.slice(header.len(), self.packed, "the data")
                .map_err(|_| cut_short())?,
        ))
    }

    pub fn entry(&self, data: &Region) -> Result<PackedFile> {
        if self.flags & ENCRYPTED != 0 {
            return Err(Error::unsupported("it is encrypted")
                .hint("unpack the package, and name the folder"));
        }
        let (_, stored) = self.stored(data)?;
        let (stored, codec) = match self.method {
            Method::STORE => (stored, Codec::Stored),
            Method::DEFLATE => (stored, Codec::Deflate),
            Method::BZIP2 => (stored, Codec::Bzip2),
            Method::ZSTD => (stored, Codec::Zstd),
            Method::XZ => (stored, Codec::Xz),
            // A version and a length precede the five bytes of settings, and the size is left out behind them.
            Method::LZMA => {
                let size = Region::from(self.size.to_le_bytes().to_vec());
                (
                    plan::join([&stored.skip(4).take(5), &size, &stored.skip(9)]),
                    Codec::Lzma,
                )
            }
            other => {
                return Err(Error::unsupported(format!(
                    "it is compressed by method {other}, which is not read"
                )));
            }
        };
        let content = Content::Checked(stored, codec, self.crc);
        Ok(PackedFile {
            size: self.size,
            packed: Some(self.packed),
            class: Class::Plain,
            content,
            place: Some((0, self.header_offset)),
        })
    }
}

fn examine(job: &Job, data: &Region, record: &Record) -> Result<PackedFile> {
    const LONGEST_LINK: u64 = 4096;
    let mut entry = record.entry(data)?;
    let Content::Checked(stored, codec, crc) = &entry.content else {
        return Ok(entry);
    };
    if record.is_link && entry.size <= LONGEST_LINK {
        return Ok(PackedFile::link(system::path_from_bytes(
            &entry.unpack(&job.context)?.read_all()?,
        )));
    }
    let head = if stored.is_empty() {
        Vec::new()
    } else {
        codec.head(stored)?
    };
    if head.len() as u64 != entry.size.min(sniff::HEAD) {
        return Err(damaged("its size is not what the package says"));
    }
    let is_spoilt = entry.size <= sniff::HEAD && crc32fast::hash(&head) != *crc;
    entry.class = (job.classify)(&head, entry.size);
    // Damage to a library's first bytes must not make it pass for a text.
    let is_suspect = entry.class == Class::Plain && (is_spoilt || has_binary_name(&record.name));
    if entry.class != Class::Plain || is_suspect {
        job.spent.unpack(entry.size)?;
    }
    if is_suspect {
        entry.check(&job.context).map(|()| entry)
    } else {
        Ok(entry)
    }
}

fn has_binary_name(path: &std::path::Path) -> bool {
    const ENDINGS: [&str; 13] = [
        "so", "dll", "pyd", "exe", "a", "lib", "o", "obj", "cubin", "fatbin", "hsaco", "co", "spv",
    ];
    let name = Name::of_path(path.file_name().unwrap_or_default());
    name.contains(".so.")
        || path.extension().is_none_or(|ending| {
            ENDINGS
                .iter()
                .any(|known| ending.eq_ignore_ascii_case(known))
        })
}
