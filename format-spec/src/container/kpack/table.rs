//! The header of an archive, and the MessagePack in which its table and a host's reference are written.

use rmpv::Value;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Error, ErrorKind, Result};

/// The bytes that an archive starts with.
pub(super) const MAGIC: [u8; 4] = *b"KPAK";
/// The one version that AMD's runtime takes.
pub(super) const VERSION: u32 = 1;

/// The key of the code objects, by module and then by GPU.
pub(super) const MODULES: &str = "toc";
/// The key of the GPUs for which the runtime looks into the archive.
pub(super) const GPUS: &str = "gfx_arches";
/// The key of the way in which the code objects are stored.
pub(super) const SCHEME: &str = "compression_scheme";
/// The scheme that stores them as they are.
pub(super) const PLAIN_SCHEME: &str = "none";
/// The scheme that stores each as a zstd frame.
pub(super) const ZSTD_SCHEME: &str = "zstd-per-kernel";
/// The key of the offset and the size of each code object that is stored as it is.
pub(super) const BLOBS: &str = "blobs";
/// The key of the offset of the zstd frames.
pub(super) const ZSTD_OFFSET: &str = "zstd_offset";
/// The key of the size of the zstd frames.
pub(super) const ZSTD_SIZE: &str = "zstd_size";
/// In a code object's row, the key of its position among the blobs or frames.
pub(super) const ORDINAL: &str = "ordinal";
/// In a code object's row, the key of its decompressed size.
pub(super) const ORIGINAL_SIZE: &str = "original_size";

/// The deepest that maps and arrays may nest. The table itself needs four levels.
const DEPTH: usize = 32;

/// The start of an archive.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Header {
    /// This is [`MAGIC`].
    pub magic: [u8; 4],
    /// This is [`VERSION`].
    pub version: U32,
    /// Where the table starts, which reaches to the end of the file.
    pub table_offset: U64,
}

/// Returns the value that `bytes` start with.
pub(super) fn parse(mut bytes: &[u8]) -> Result<Value> {
    rmpv::decode::read_value_with_max_depth(&mut bytes, DEPTH).map_err(|error| {
        Error::new(
            ErrorKind::Damaged,
            format!("this is no MessagePack ({error})"),
        )
    })
}

/// Returns `value` as MessagePack.
pub(super) fn to_bytes(value: &Value) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value)
        .map_err(|error| Error::io("write", &error.into()))?;
    Ok(bytes)
}

/// Returns what `key` has in `map`, as `convert` reads it.
pub(super) fn field<'a, T>(
    map: &'a Value,
    key: &str,
    convert: impl FnOnce(&'a Value) -> Option<T>,
) -> Result<T> {
    convert(&map[key]).ok_or_else(|| {
        Error::new(
            ErrorKind::Damaged,
            format!("`{key}` is missing, or of another type"),
        )
    })
}

/// Gives `key` this value in `map`. A key that is there keeps its place.
pub(super) fn set(map: &mut Value, key: &str, value: impl Into<Value>) {
    let Value::Map(pairs) = map else { return };
    match pairs.iter_mut().find(|(own, _)| own.as_str() == Some(key)) {
        Some((_, old)) => *old = value.into(),
        None => pairs.push((key.into(), value.into())),
    }
}
