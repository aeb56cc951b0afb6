//! One entry of a zip file.

use std::path::PathBuf;

use fatbundle_format::{Error, Region, Result, plan};
use rawzip::CompressionMethod;

use super::headers::{ENCRYPTED, LOCAL_MAGIC, LocalHeader};
use crate::package::codec::Codec;
use crate::package::faults::{cut_short, damaged, is_local};
use crate::package::packed_file::{Class, PackedFile, Place, Storage};

/// In a zip file, a version and a length precede the settings of an LZMA stream.
const LZMA_PREFIX_BYTES: u64 = 4;
const LZMA_SETTINGS_BYTES: u64 = 5;

/// An entry as the directory describes it.
pub struct ZipEntry {
    /// The name that it stands for.
    pub name: PathBuf,
    /// Whether it is a folder.
    pub is_folder: bool,
    /// Whether it is a symbolic link, whose data is what it leads to.
    pub is_link: bool,
    /// Whether its mode lets anybody run it.
    pub is_executable: bool,
    /// Its general-purpose flags.
    pub flags: u16,
    /// Its compression.
    pub method: CompressionMethod,
    /// The CRC-32 of the file.
    pub crc: u32,
    /// The bytes of the file.
    pub size: u64,
    /// The bytes of its stream.
    pub packed: u64,
    /// Where its own header starts.
    pub header_offset: u64,
    /// Where the directory describes it.
    pub directory_offset: u64,
}

impl ZipEntry {
    /// Returns where it lies.
    pub fn place(&self) -> Place {
        Place {
            stream: 0,
            offset: self.header_offset,
        }
    }

    /// Returns its own header in the zip file `data`, and the stream behind that.
    pub fn stored(&self, data: &Region) -> Result<(LocalHeader, Region)> {
        let rest = data.skip(self.header_offset);
        let header: LocalHeader = match rest.record(0, "the header") {
            Err(fault) if is_local(&fault) => return Err(cut_short()),
            other => other?,
        };
        if header.magic != LOCAL_MAGIC {
            return Err(damaged("its header is not where the directory says"));
        }

        let stream = rest.slice(header.full_len(), self.packed, "the data");
        Ok((header, stream.map_err(|_| cut_short())?))
    }

    /// Returns it as a file of the zip file `data`. Its class is yet to be found.
    pub fn file(&self, data: &Region) -> Result<PackedFile> {
        if self.flags & ENCRYPTED != 0 {
            let error = Error::unsupported("it is encrypted");
            return Err(error.hint("unpack the package, and name the folder"));
        }
        let (_, mut stored) = self.stored(data)?;
        let codec = self.codec()?;
        if codec == Codec::Lzma {
            stored = self.as_lzma_file(&stored);
        }

        Ok(PackedFile {
            size: self.size,
            packed: Some(self.packed),
            class: Class::Plain,
            storage: Storage::OwnStream {
                stored,
                codec,
                crc: self.crc,
            },
            place: Some(self.place()),
        })
    }

    fn codec(&self) -> Result<Codec> {
        match self.method {
            CompressionMethod::STORE => Ok(Codec::Stored),
            CompressionMethod::DEFLATE => Ok(Codec::Deflate),
            CompressionMethod::DEFLATE64 => Ok(Codec::Deflate64),
            CompressionMethod::BZIP2 => Ok(Codec::Bzip2),
            CompressionMethod::ZSTD => Ok(Codec::Zstd),
            CompressionMethod::XZ => Ok(Codec::Xz),
            CompressionMethod::LZMA => Ok(Codec::Lzma),
            other => Err(Error::unsupported(format!(
                "it is compressed by method {other}, which is not read"
            ))),
        }
    }

    /// An LZMA file has the size behind its settings, where a zip file leaves it out.
    fn as_lzma_file(&self, stored: &Region) -> Region {
        let settings = stored.skip(LZMA_PREFIX_BYTES).take(LZMA_SETTINGS_BYTES);
        let size = Region::from(self.size.to_le_bytes().to_vec());
        let stream = stored.skip(LZMA_PREFIX_BYTES + LZMA_SETTINGS_BYTES);
        plan::join([&settings, &size, &stream])
    }
}
