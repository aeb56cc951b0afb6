//! Response files, as build systems write them.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Result};

use super::{system, text_file};
use crate::Context;

/// The most response files that one command may read.
const MOST_FILES: usize = 1000;

/// Old Windows programs end a text file with this byte.
const END_OF_FILE: &[u8] = b"\x1a";

/// The rules by which a response file is split into arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    /// Single and double quotes enclose an argument, and a backslash escapes the next character.
    Gnu,
    /// Double quotes enclose an argument, and a backslash is special only before one.
    Windows,
}

impl Quoting {
    /// The rules of the system that the program runs on.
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

/// Replaces each `@FILE` among the `arguments` by the arguments in that file, at any depth.
pub fn expand(
    context: &Context,
    arguments: impl IntoIterator<Item = OsString>,
    quoting: Quoting,
) -> Result<Vec<OsString>> {
    let mut pending: Vec<OsString> = arguments.into_iter().collect();
    pending.reverse();

    let mut expanded = Vec::new();
    let mut files_read = 0;
    while let Some(argument) = pending.pop() {
        let Some(file) = response_file(&argument, quoting) else {
            expanded.push(argument);
            continue;
        };
        files_read += 1;
        if files_read > MOST_FILES {
            let error = Error::refused("response files include each other without end");
            return Err(error.in_file(&file));
        }

        let words = split(&text_file::read(context, &file)?, quoting);
        pending.extend(words.into_iter().rev().map(system::os_string));
    }
    Ok(expanded)
}

/// As in GNU's and LLVM's tools, `@x` is the name of a file itself where there is no file `x`.
fn response_file(argument: &OsStr, quoting: Quoting) -> Option<PathBuf> {
    let name = argument.as_encoded_bytes().strip_prefix(b"@")?;
    let file = quoting.path(&system::os_string(name.to_vec()));
    if !file.exists() && Path::new(argument).exists() {
        return None;
    }
    Some(file)
}

fn split(text: &[u8], quoting: Quoting) -> Vec<Vec<u8>> {
    let mut rest = text.strip_suffix(END_OF_FILE).unwrap_or(text);
    let mut words = Vec::new();
    loop {
        rest = rest.trim_ascii_start();
        if rest.is_empty() {
            return words;
        }
        words.push(match quoting {
            Quoting::Gnu => take_gnu_word(&mut rest),
            Quoting::Windows => take_windows_word(&mut rest),
        });
    }
}

fn take_gnu_word(rest: &mut &[u8]) -> Vec<u8> {
    let mut word = Vec::new();
    let mut open_quote = None;
    while let Some(&byte) = rest.split_off_first() {
        if byte == b'\\' && rest.first().is_some_and(|&next| can_be_escaped(next)) {
            word.extend(rest.split_off_first());
        } else if open_quote == Some(byte) {
            open_quote = None;
        } else if open_quote.is_some() {
            word.push(byte);
        } else if byte == b'"' || byte == b'\'' {
            open_quote = Some(byte);
        } else if byte.is_ascii_whitespace() {
            break;
        } else {
            word.push(byte);
        }
    }
    word
}

/// No tool escapes a letter. The backslash in `dir\x.o` stays, so that `dirx.o` is not taken.
fn can_be_escaped(byte: u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric() && byte != b'.' && byte != b'_'
}

/// The end of a line ends a word, even between quotes.
fn take_windows_word(rest: &mut &[u8]) -> Vec<u8> {
    let mut word = Vec::new();
    let mut is_quoted = false;
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            b'\\' => take_backslashes(rest, &mut word),
            b'"' => is_quoted = !is_quoted,
            b'\r' | b'\n' => break,
            _ if byte.is_ascii_whitespace() && !is_quoted => break,
            _ => word.push(byte),
        }
    }
    word
}

/// Reads a run of backslashes, whose first is already taken from `rest`. Before a quote, each pair
/// stands for one backslash, and an odd one escapes the quote.
fn take_backslashes(rest: &mut &[u8], word: &mut Vec<u8>) {
    let more = rest.iter().take_while(|&&byte| byte == b'\\').count();
    *rest = &rest[more..];
    let count = 1 + more;
    if !rest.starts_with(b"\"") {
        word.resize(word.len() + count, b'\\');
        return;
    }

    word.resize(word.len() + count / 2, b'\\');
    if count % 2 == 1 {
        word.extend(rest.split_off_first());
    }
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
