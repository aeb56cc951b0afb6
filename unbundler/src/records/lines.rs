//! Records with one file on each line: its name alone, or a digest and its name.

use fatbundle_format::Result;

use super::{Algorithm, Digest, Revision, Row};
use crate::io::system;

/// The lines start with digests by `algorithm`, if there is one. Other lines stay as they are.
pub(super) fn revise(
    text: &[u8],
    algorithm: Option<Algorithm>,
    decide: &mut dyn FnMut(&Row) -> Result<Revision>,
) -> Result<Option<Vec<u8>>> {
    let mut revised = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let revision = match row(line.trim_ascii_end(), algorithm) {
            Some(row) => decide(&row)?,
            None => Revision::Keep,
        };
        match revision {
            Revision::Remove => {}
            Revision::Change {
                digest: Some(digest),
                ..
            } => {
                let digits = hex::encode(digest.bytes);
                revised.extend(digits.as_bytes());
                revised.extend(line.get(digits.len()..).unwrap_or_default());
            }
            _ => revised.extend(line),
        }
    }
    Ok(Some(revised).filter(|revised| revised != text))
}

fn row(line: &[u8], algorithm: Option<Algorithm>) -> Option<Row> {
    let mut name = line;
    let mut digest = None;
    if let Some(algorithm) = algorithm {
        // A space follows the digits, and then another or, for a binary file, a star.
        let space = memchr::memchr(b' ', line)?;
        let bytes = hex::decode(&line[..space]).ok()?;
        digest = Some(Digest { algorithm, bytes });
        name = line.get(space + 2..)?;
    }
    Some(Row {
        name: system::path_from_bytes(name.strip_prefix(b"/").unwrap_or(name)),
        digest,
        size: None,
        is_link: false,
    })
}
