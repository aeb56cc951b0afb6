//! Response files, as build systems write them.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Result};

use super::{system, text};
use crate::Context;

const MOST_FILES: usize = 1000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Quoting {
    #[default]
    Gnu,
    Windows,
}

impl Quoting {
    pub const NATIVE: Self = if system::WINDOWS {
        Self::Windows
    } else {
        Self::Gnu
    };

    /// Returns the path that `argument` names. Where Windows' rules apply, a backslash separates
    /// folders on every system.
    pub fn path(self, argument: &OsStr) -> PathBuf {
        if self == Self::Gnu || system::WINDOWS {
            return argument.into();
        }

        let mut bytes = argument.as_encoded_bytes().to_vec();
        for byte in &mut bytes {
            if *byte == b'\\' {
                *byte = b'/';
            }
        }
        system::os_string(bytes).into()
    }
}

/// Replaces each `@FILE` by the arguments in it.
pub fn expand(
    context: &Context,
    arguments: impl IntoIterator<Item = OsString>,
    quoting: Quoting,
) -> Result<Vec<OsString>> {
    let mut pending: Vec<OsString> = arguments.into_iter().collect();
    pending.reverse();
    let (mut expanded, mut files) = (Vec::new(), 0..MOST_FILES);
    while let Some(argument) = pending.pop() {
        let file = argument
            .as_encoded_bytes()
            .strip_prefix(b"@")
            .map(|file| quoting.path(&system::os_string(file.to_vec())));
        match file.filter(|file| file.exists() || !Path::new(&argument).exists()) {
            Some(file) if files.next().is_none() => {
                return Err(
                    Error::refused("response files include each other without end").in_file(&file),
                );
            }
            Some(file) => pending.extend(
                split(&text::read(context, &file)?, quoting)
                    .into_iter()
                    .rev()
                    .map(system::os_string),
            ),
            None => expanded.push(argument),
        }
    }
    Ok(expanded)
}

fn split(text: &[u8], quoting: Quoting) -> Vec<Vec<u8>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut rest = text.strip_suffix(b"\x1a").unwrap_or(text);
    while let Some((&byte, tail)) = rest.split_first() {
        rest = tail;
        if byte.is_ascii_whitespace()
            && (quote.is_none() || (quoting == Quoting::Windows && b"\r\n".contains(&byte)))
        {
            quote = None;
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (byte, quoting, rest.first()) {
            // Before a letter, a backslash is far more often a folder separator than a needless escape.
            (b'\\', Quoting::Gnu, Some(&next))
                if !next.is_ascii_alphanumeric() && next.is_ascii() && !b"._".contains(&next) =>
            {
                word.push(next);
                rest = &rest[1..];
            }
            (b'\\', Quoting::Windows, _) => {
                let run = 1 + rest.iter().take_while(|&&byte| byte == b'\\').count();
                let before_quote = rest.get(run - 1) == Some(&b'"');
                let escapes_quote = before_quote && run % 2 == 1;
                word.extend(
                    std::iter::repeat_n(b'\\', if before_quote { run / 2 } else { run })
                        .chain(escapes_quote.then_some(b'"')),
                );
                rest = &rest[run - 1 + usize::from(escapes_quote)..];
            }
            _ if quote == Some(byte) => quote = None,
            (b'"', ..) | (b'\'', Quoting::Gnu, _) if quote.is_none() => quote = Some(byte),
            _ => word.push(byte),
        }
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str, quoting: Quoting) -> Vec<String> {
        split(text.as_bytes(), quoting)
            .into_iter()
            .map(|word| String::from_utf8(word).unwrap())
            .collect()
    }

    #[test]
    fn gnu_quoting() {
        assert_eq!(
            words("a\\ b 'c d'\r\n\"e'f\" g\\\\h dir\\x.o", Quoting::Gnu),
            ["a b", "c d", "e'f", "g\\h", "dir\\x.o"]
        );
    }

    #[test]
    fn windows_quoting() {
        assert_eq!(
            words(r#""a b\c.obj" it's /OUT:"d e\\" f\"g"#, Quoting::Windows),
            [r"a b\c.obj", "it's", r"/OUT:d e\", "f\"g"]
        );
    }
}
