//! The two headers of a zip file's entry: its own, and that in the directory.

use fatbundle_format::plan::Plan;
use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::package::Codec;
use fatbundle_unbundler::package::zip::ZipEntry;
use fatbundle_unbundler::package::zip::headers::{
    HAS_DESCRIPTOR, LOCAL_MAGIC, LocalHeader, SharedFields, ZIP64_FIELD, extra_fields,
};
use rawzip::CompressionMethod;
use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::edit::package::change::{AddedFile, FileMode, NewFile};

const DIRECTORY_MAGIC: [u8; 4] = *b"PK\x01\x02";

/// The flag of an entry whose name is in UTF-8.
const UTF8_NAME: u16 = 1 << 11;

const DEFLATE_VERSION: u16 = 20;

/// The version of the format that brought numbers of 64 bits, times ten.
pub(super) const ZIP64_VERSION: u16 = 45;

/// Says in the upper byte of `made_by` that the attributes are a Unix mode.
const MADE_ON_UNIX: u16 = 3 << 8;

/// The earliest time that the format has: the start of 1980.
const EARLIEST_TIME: u32 = 0x0021_0000;

/// Stands in a field of 32 bits for a number that is in a zip64 record.
pub(super) const IN_ZIP64: u64 = u32::MAX as u64;

/// Starts what the directory says about an entry.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct DirectoryHeader {
    magic: [u8; 4],
    made_by: U16,
    fields: SharedFields,
    comment_len: U16,
    disk: U16,
    internal_attributes: U16,
    external_attributes: U32,
    offset: U32,
}

/// All that the directory says about an entry.
pub(super) struct Described {
    header: DirectoryHeader,
    name: Vec<u8>,
    extra: Vec<u8>,
    comment: Vec<u8>,
    size: u64,
    packed: u64,
    /// Where its own header starts in the file.
    pub offset: u64,
}

impl Described {
    /// Reads what the directory of the zip file `data` says about `entry`.
    pub(super) fn read(data: &Region, entry: &ZipEntry) -> Result<Self> {
        let header: DirectoryHeader = data.record(entry.directory_offset, "the directory")?;
        let name_len = usize::from(header.fields.name_len.get());
        let extra_len = usize::from(header.fields.extra_len.get());
        let texts_len = name_len + extra_len + usize::from(header.comment_len.get());

        let texts_start = entry.directory_offset + size_of::<DirectoryHeader>() as u64;
        let mut name = data.read(texts_start, texts_len as u64, "the directory")?;
        let mut extra = name.split_off(name_len);
        let comment = extra.split_off(extra_len);
        Ok(Self {
            header,
            name,
            extra,
            comment,
            size: entry.size,
            packed: entry.packed,
            offset: entry.header_offset,
        })
    }

    /// Describes a new file. It gets no time of its own, so that the result is always the same.
    pub(super) fn of_added(file: &AddedFile) -> Self {
        let mode: u32 = match file.mode {
            FileMode::Plain => 0o100644,
            FileMode::Executable => 0o100755,
        };
        let mut header = DirectoryHeader::new_zeroed();
        header.magic = DIRECTORY_MAGIC;
        header.made_by.set(MADE_ON_UNIX | DEFLATE_VERSION);
        header.external_attributes.set(mode << 16);
        header.fields.modified.set(EARLIEST_TIME);
        if !file.name.is_ascii() {
            header.fields.flags.set(UTF8_NAME);
        }

        let mut described = Self {
            header,
            name: file.name.clone().into(),
            extra: Vec::new(),
            comment: Vec::new(),
            size: 0,
            packed: 0,
            offset: 0,
        };
        described.set_contents(&file.contents);
        described
    }

    /// Returns how many bytes at the start of the old file its offsets do not count.
    ///
    /// There are such bytes where a script was put before a finished zip file.
    pub(super) fn uncounted_prefix(&self) -> u64 {
        self.offset.saturating_sub(self.header.offset.get().into())
    }

    /// Gives the entry other bytes.
    pub(super) fn set_contents(&mut self, new: &NewFile) {
        let method = if new.codec == Codec::Stored {
            CompressionMethod::STORE
        } else {
            CompressionMethod::DEFLATE
        };
        let fields = &mut self.header.fields;
        fields.method.set(method.as_u16());
        fields.crc.set(new.crc);
        fields.flags.set(fields.flags.get() & UTF8_NAME);
        fields.version_needed.set(DEFLATE_VERSION);
        self.size = new.size;
        self.packed = new.stored.len();
    }

    /// Moves the entry from the folder `old` to `new`, and returns whether it lay there.
    pub(super) fn rename_folder(&mut self, old: &str, new: &str) -> bool {
        let Some(rest @ [b'/' | b'\\', ..]) = self.name.strip_prefix(old.as_bytes()) else {
            return false;
        };
        self.name = [new.as_bytes(), rest].concat();
        true
    }

    /// Starts the entry at the end of `plan`. `extra` are the extra fields of its own old header.
    pub(super) fn write_local_header(&mut self, plan: &mut Plan, extra: &[u8]) -> Result<()> {
        self.offset = plan.offset();
        // The header states the checksum and the sizes, so nothing follows the data.
        let flags = &mut self.header.fields.flags;
        flags.set(flags.get() & !HAS_DESCRIPTOR);

        let (fields, extra) = self.settle(extra, None)?;
        let header = LocalHeader {
            magic: LOCAL_MAGIC,
            fields,
        };
        plan.bytes(&[header.as_bytes(), &self.name, &extra].concat());
        Ok(())
    }

    /// Adds its part of the directory to `plan`. Offsets count from `base`.
    pub(super) fn write_to_directory(&self, plan: &mut Plan, base: u64) -> Result<()> {
        let offset = self.offset - base;
        let (fields, extra) = self.settle(&self.extra, Some(offset))?;
        let header = DirectoryHeader {
            fields,
            disk: U16::ZERO,
            offset: narrow(offset),
            ..self.header
        };
        plan.bytes(&[header.as_bytes(), &self.name, &extra, &self.comment].concat());
        Ok(())
    }

    /// Returns the fields of a header, and its extra fields with a zip64 field where one is needed.
    ///
    /// Only the directory states an `offset`.
    fn settle(&self, old_extra: &[u8], offset: Option<u64>) -> Result<(SharedFields, Vec<u8>)> {
        let mut fields = self.header.fields;
        fields.size = narrow(self.size);
        fields.packed = narrow(self.packed);

        let mut zip64 = Vec::new();
        if self.size.max(self.packed) >= IN_ZIP64 {
            fields.size = narrow(IN_ZIP64);
            fields.packed = narrow(IN_ZIP64);
            zip64.extend(self.size.to_le_bytes());
            zip64.extend(self.packed.to_le_bytes());
        }
        if let Some(offset @ IN_ZIP64..) = offset {
            zip64.extend(offset.to_le_bytes());
        }

        let mut extra = Vec::new();
        if !zip64.is_empty() {
            fields.version_needed = fields.version_needed.max(ZIP64_VERSION.into());
            add_extra_field(&mut extra, ZIP64_FIELD, &zip64);
        }
        for field in extra_fields(old_extra) {
            if field.id != ZIP64_FIELD {
                add_extra_field(&mut extra, field.id, field.data);
            }
        }
        fields.name_len = length(&self.name, "name")?;
        fields.extra_len = length(&extra, "extra fields")?;
        Ok((fields, extra))
    }
}

/// Returns `number` for a field of 32 bits, or else the sign that it is in a zip64 record.
pub(super) fn narrow(number: u64) -> U32 {
    (number.min(IN_ZIP64) as u32).into()
}

fn add_extra_field(extra: &mut Vec<u8>, id: u16, data: &[u8]) {
    extra.extend(id.to_le_bytes());
    extra.extend((data.len() as u16).to_le_bytes());
    extra.extend(data);
}

fn length(bytes: &[u8], what: &str) -> Result<U16> {
    match u16::try_from(bytes.len()) {
        Ok(len) => Ok(len.into()),
        Err(_) => Err(Error::unsupported(format!(
            "a zip file has no room for the {what} of an entry"
        ))),
    }
}
