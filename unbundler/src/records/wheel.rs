//! A wheel's `RECORD`: a CSV file whose rows are a path, a digest and a size.

use base64::Engine;
use base64::engine::general_purpose::{URL_SAFE_NO_PAD, URL_SAFE_NO_PAD_INDIFFERENT};
use csv::{ByteRecord, ReaderBuilder, WriterBuilder};
use fatbundle_format::{Error, ErrorKind, Name, Result};

use super::{Algorithm, Digest, Revision, Row};
use crate::io::system;

/// The rows that stay keep their bytes, and every row keeps its line end.
pub(super) fn revise(
    text: &[u8],
    decide: &mut dyn FnMut(&Row) -> Result<Revision>,
) -> Result<Option<Vec<u8>>> {
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(text);
    let mut fields = ByteRecord::new();
    let mut revised = Vec::new();
    let mut done = 0;

    while reader.read_byte_record(&mut fields).map_err(invalid)? {
        let start = fields.position().map_or(0, |at| at.byte() as usize);
        let start = start + line_ends(text[start..].iter());
        let end = reader.position().byte() as usize;
        let end = end - line_ends(text[start..end].iter().rev());

        match decide(&row(&fields))? {
            Revision::Keep => {}
            Revision::Remove => {
                revised.extend(&text[done..start]);
                done = end + line_ends(text[end..].iter());
            }
            Revision::Change {
                digest, new_size, ..
            } => {
                revised.extend(&text[done..start]);
                revised.extend(line(&fields[0], digest.as_ref(), Some(new_size))?);
                done = end;
            }
        }
    }

    if done == 0 {
        return Ok(None);
    }
    revised.extend(&text[done..]);
    Ok(Some(revised))
}

/// Adds the row of the file `name` to the end of the record `text`.
///
/// `contents` are its digest and its size, which the record's own row lacks.
pub fn add_row(text: &mut Vec<u8>, name: &str, contents: Option<(&Digest, u64)>) -> Result<()> {
    let first_line = text.split_inclusive(|&byte| byte == b'\n').next();
    let line_end: &[u8] = match first_line {
        Some([.., b'\r', b'\n']) => b"\r\n",
        _ => b"\n",
    };
    if !text.is_empty() && !text.ends_with(b"\n") {
        text.extend(line_end);
    }

    let digest = contents.map(|(digest, _)| digest);
    let size = contents.map(|(_, size)| size);
    text.extend(line(name.as_bytes(), digest, size)?);
    text.extend(line_end);
    Ok(())
}

/// Returns the record `text` as it is once the folder `old` at the wheel's top is named `new`.
///
/// Neither name may need quotes.
pub fn with_folder_renamed(text: &[u8], old: &str, new: &str) -> Vec<u8> {
    let mut renamed = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let (quote, name) = line.split_at(usize::from(line.starts_with(b"\"")));
        match name.strip_prefix(old.as_bytes()) {
            Some(rest @ [b'/' | b'\\', ..]) => {
                renamed.extend(quote);
                renamed.extend(new.as_bytes());
                renamed.extend(rest);
            }
            _ => renamed.extend(line),
        }
    }
    renamed
}

fn line_ends<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    bytes.take_while(|byte| b"\r\n".contains(byte)).count()
}

fn invalid(error: impl ToString) -> Error {
    let cause = format!("it is no CSV file: {}", Name::from(error.to_string()));
    Error::new(ErrorKind::Damaged, cause)
}

fn row(fields: &ByteRecord) -> Row {
    // Some tools on Windows part folders with backslashes.
    let mut name = fields[0].to_vec();
    for byte in name.iter_mut().filter(|byte| **byte == b'\\') {
        *byte = b'/';
    }
    let digest = String::from_utf8_lossy(fields.get(1).unwrap_or_default());
    let size = String::from_utf8_lossy(fields.get(2).unwrap_or_default());
    Row {
        name: system::path_from_bytes(&name),
        digest: parse_digest(&digest),
        size: size.trim().parse().ok(),
        is_link: false,
    }
}

/// The specification asks for base64. Some build scripts write hexadecimal digits, which are as
/// telling. A digest in neither form stays empty, and so matches no file.
fn parse_digest(field: &str) -> Option<Digest> {
    let (name, digits) = field.trim().split_once('=')?;
    let bytes = hex::decode(digits)
        .ok()
        .or_else(|| URL_SAFE_NO_PAD_INDIFFERENT.decode(digits).ok());
    Some(Digest {
        algorithm: Algorithm::named(name)?,
        bytes: bytes.unwrap_or_default(),
    })
}

fn line(name: &[u8], digest: Option<&Digest>, size: Option<u64>) -> Result<Vec<u8>> {
    let digest = digest.map_or(String::new(), |digest| {
        let digits = URL_SAFE_NO_PAD.encode(&digest.bytes);
        format!("{}={digits}", digest.algorithm.name())
    });
    let mut writer = WriterBuilder::new().from_writer(Vec::new());
    let size = size.map_or(String::new(), |size| size.to_string());
    let fields = [name, digest.as_bytes(), size.as_bytes()];
    writer.write_record(fields).map_err(invalid)?;

    let mut line = writer.into_inner().map_err(invalid)?;
    line.pop();
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_rows_and_all_line_ends_stay() {
        let text = "a.py,,\r\n\"b,c.so\",sha256=AA,1\r\n\r\nd\\e.co,sha256=AA,1\r\n\"f.py\",,";
        let revised = revise(text.as_bytes(), &mut |row| {
            Ok(match row.name.to_str().unwrap() {
                "b,c.so" => Revision::Change {
                    digest: Some(Digest {
                        algorithm: Algorithm::Sha256,
                        bytes: vec![255; 2],
                    }),
                    old_size: 1,
                    new_size: 7,
                },
                "d/e.co" => Revision::Remove,
                _ => Revision::Keep,
            })
        });
        let revised = String::from_utf8(revised.unwrap().unwrap()).unwrap();
        assert_eq!(
            revised,
            "a.py,,\r\n\"b,c.so\",sha256=__8,7\r\n\r\n\"f.py\",,"
        );
    }
}
