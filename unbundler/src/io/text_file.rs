//! Text files, as people and their tools save them.

use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use fatbundle_format::{Error, Region, Result};

use super::input;
use crate::Context;

/// Reads a text file on disk, and returns it in UTF-8. See [`decode`].
pub fn read(context: &Context, path: &Path) -> Result<Vec<u8>> {
    decode(&input::open(context, path)?).map_err(|error| error.in_file(path))
}

/// Returns a text in UTF-8. It may be stored as UTF-8, or as UTF-16 with a byte-order mark.
///
/// Bytes that are not UTF-8 stay, as they may be file names.
pub fn decode(data: &Region) -> Result<Vec<u8>> {
    let bytes = data.read_all()?;
    let mut text = Vec::new();
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(&bytes[..])
        .read_to_end(&mut text)
        .map_err(|error| Error::io("read", &error))?;

    if text.contains(&0) {
        let cause = "this text holds zero bytes, as UTF-16 without a byte-order mark does";
        return Err(Error::refused(cause).hint("save it as UTF-8"));
    }
    Ok(text)
}
