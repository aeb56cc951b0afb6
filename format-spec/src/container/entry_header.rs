//! The headers of zip and tar entries, which show that an image is a file of an archive.

use memchr::memmem;

use crate::{Region, Result};

/// The local file header of a zip, as in section 4.3.7 of PKWARE's APPNOTE.
const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
const ZIP_HEADER_SIZE: usize = 30;
const ZIP_LENGTHS_OFFSET: usize = 26;
/// A name and an extra field follow that header, each with a length of 16 bits.
const LONGEST_HEADER: u64 = ZIP_HEADER_SIZE as u64 + 2 * u16::MAX as u64;

const TAR_HEADER_SIZE: usize = 512;
const TAR_MAGIC: &[u8] = b"ustar";
const TAR_MAGIC_OFFSET: usize = 257;

/// Returns whether `bytes` end with the header of an entry of a zip or tar archive.
pub(super) fn is_at_end_of(bytes: &Region) -> Result<bool> {
    let start = bytes.len().saturating_sub(LONGEST_HEADER);
    let tail = bytes.skip(start).to_vec()?;
    let mut signatures = memmem::find_iter(&tail, ZIP_SIGNATURE);
    Ok(ends_with_tar_header(&tail) || signatures.any(|at| is_zip_header(&tail[at..])))
}

fn ends_with_tar_header(bytes: &[u8]) -> bool {
    let header = bytes.last_chunk::<TAR_HEADER_SIZE>();
    header.is_some_and(|header| header[TAR_MAGIC_OFFSET..].starts_with(TAR_MAGIC))
}

/// Returns whether `bytes` are one header with its name and extra field, and no more.
fn is_zip_header(bytes: &[u8]) -> bool {
    let Some(lengths) = bytes.get(ZIP_LENGTHS_OFFSET..ZIP_HEADER_SIZE) else {
        return false;
    };
    let name = u16::from_le_bytes([lengths[0], lengths[1]]);
    let extra = u16::from_le_bytes([lengths[2], lengths[3]]);
    bytes.len() == ZIP_HEADER_SIZE + usize::from(name) + usize::from(extra)
}
