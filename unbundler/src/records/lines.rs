//! Records with one file on each line: its name alone, or a digest and its name.

use std::path::Path;

use fatbundle_format::Result;

use super::{Algorithm, Digest, Revision, Row};
use crate::io::system;

const TAGGED_START: &[u8] = b" (";
const TAGGED_END: &[u8] = b") = ";

/// The lines start with digests by `algorithm`, if there is one. Other lines stay as they are.
///
/// A line that has only a digest is about the file `subject`.
pub(super) fn revise(
    text: &[u8],
    algorithm: Option<Algorithm>,
    subject: &Path,
    decide: &mut dyn FnMut(&Row) -> Result<Revision>,
) -> Result<Option<Vec<u8>>> {
    let mut revised = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let Some((row, digits_at)) = row(line.trim_ascii_end(), algorithm, subject) else {
            revised.extend(line);
            continue;
        };
        match decide(&row)? {
            Revision::Remove => {}
            Revision::Change {
                digest: Some(digest),
                ..
            } => {
                let digits = hex::encode(digest.bytes);
                revised.extend(&line[..digits_at]);
                revised.extend(digits.as_bytes());
                revised.extend(line.get(digits_at + digits.len()..).unwrap_or_default());
            }
            _ => revised.extend(line),
        }
    }
    Ok(Some(revised).filter(|revised| revised != text))
}

/// Returns the row in `line`, and where the digits of its digest start.
fn row(line: &[u8], algorithm: Option<Algorithm>, subject: &Path) -> Option<(Row, usize)> {
    let mut row = Row {
        name: subject.into(),
        digest: None,
        size: None,
        is_link: false,
    };
    let Some(algorithm) = algorithm else {
        row.name = system::path_from_bytes(line.strip_prefix(b"/").unwrap_or(line));
        return Some((row, 0));
    };

    let space = memchr::memchr(b' ', line).unwrap_or(line.len());
    let mut digits = 0..space;
    if line[space..].starts_with(TAGGED_START) {
        // That is the form `SHA256 (NAME) = DIGITS`.
        let end = memchr::memmem::rfind(line, TAGGED_END)?;
        row.name = system::path_from_bytes(line.get(space + TAGGED_START.len()..end)?);
        digits = end + TAGGED_END.len()..line.len();
    } else if space < line.len() {
        // A space follows the digits, and then another or, for a binary file, a star.
        row.name = system::path_from_bytes(line.get(space + 2..)?);
    }

    let bytes = hex::decode(&line[digits.clone()])
        .ok()
        .filter(|it| !it.is_empty())?;
    row.digest = Some(Digest { algorithm, bytes });
    Some((row, digits.start))
}
