//! The extended headers of POSIX tar files.
//!
//! The tar crate parts them at line ends, which the value of an extended attribute may hold.

use fatbundle_format::Result;

use crate::package::faults::damaged;

/// One key of an extended header, with its value.
#[derive(Clone)]
pub struct PaxRecord {
    /// The key, such as `path` or `SCHILY.xattr.user.note`.
    pub key: Vec<u8>,
    /// The value, which may be any bytes.
    pub value: Vec<u8>,
    /// The whole record as it is stored: `LENGTH KEY=VALUE` and a line end.
    pub stored: Vec<u8>,
}

/// Returns the records of an extended header.
pub(super) fn parse(mut text: &[u8]) -> Result<Vec<PaxRecord>> {
    let mut records = Vec::new();
    while text.first().is_some_and(|&byte| byte != 0) {
        let record = first_record(text).ok_or_else(|| damaged("an extended header is corrupt"))?;
        text = &text[record.stored.len()..];
        records.push(record);
    }
    Ok(records)
}

fn first_record(text: &[u8]) -> Option<PaxRecord> {
    let space = memchr::memchr(b' ', text)?;
    let len = usize::try_from(number(&text[..space])?).ok()?;
    let stored = text.get(..len)?;

    let pair = stored.get(space + 1..)?.strip_suffix(b"\n")?;
    let equals = memchr::memchr(b'=', pair)?;
    Some(PaxRecord {
        key: pair[..equals].into(),
        value: pair[equals + 1..].into(),
        stored: stored.into(),
    })
}

/// Returns the value of `key`. Of several, the last counts.
pub(super) fn value<'a>(records: &'a [PaxRecord], key: &str) -> Option<&'a [u8]> {
    let record = records.iter().rfind(|it| it.key == key.as_bytes())?;
    Some(&record.value)
}

/// Reads a decimal number.
pub(super) fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_hold_line_ends() {
        let records = parse(b"12 a=x\n\ny=z\n11 size=42\n").unwrap();
        assert_eq!(value(&records, "a").unwrap(), b"x\n\ny=z");
        assert_eq!(value(&records, "size").and_then(number), Some(42));
    }

    #[test]
    fn a_wrong_length_is_damage() {
        for text in ["0 a=b\n", "5 a=b\n", "99 a=b\n", "x a=b\n"] {
            assert!(parse(text.as_bytes()).is_err(), "{text}");
        }
    }
}
