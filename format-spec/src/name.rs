//! Names that come from files: any bytes, and always safe to print.

use std::borrow::{Borrow, Cow};
use std::fmt::{self, Write};
use std::ops::Deref;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A member, target, kernel or symbol name, byte for byte as stored.
///
/// `Display` escapes control characters and invalid UTF-8, so a name cannot steer a terminal.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Box<[u8]>);

impl Name {
    /// Returns the stored bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Returns the name as unescaped text, with invalid UTF-8 replaced.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    /// Returns the bytes of a path as a name.
    pub fn of_path(path: impl AsRef<Path>) -> Self {
        path.as_ref().as_os_str().as_encoded_bytes().into()
    }

    /// Tells whether `part` occurs anywhere in the name.
    pub fn contains(&self, part: &str) -> bool {
        memchr::memmem::find(self, part.as_bytes()).is_some()
    }

    /// Tells whether `typed` is the name, as it is stored or with the escapes that it is shown with.
    pub fn is_typed_as(&self, typed: &Self) -> bool {
        self == typed || (typed.contains("\\") && self.to_string().as_bytes() == typed.as_bytes())
    }

    /// Tells whether the name starts with one of `prefixes`.
    pub fn starts_with_any(&self, prefixes: &[impl AsRef<[u8]>]) -> bool {
        prefixes
            .iter()
            .any(|prefix| self.starts_with(prefix.as_ref()))
    }

    /// Joins names for a message, as in `a, b, c and 4 more`.
    pub fn list<T: fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
        const MOST_SHOWN: usize = 12;
        let mut names = names.into_iter();
        let shown: Vec<String> = names
            .by_ref()
            .take(MOST_SHOWN)
            .map(|name| name.to_string())
            .collect();
        let shown = shown.join(", ");

        match names.count() {
            0 if shown.is_empty() => "none".into(),
            0 => shown,
            more => format!("{shown} and {more} more"),
        }
    }
}

impl From<&[u8]> for Name {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl From<Vec<u8>> for Name {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl Deref for Name {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Name {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl PartialEq<&str> for Name {
    fn eq(&self, other: &&str) -> bool {
        *self.0 == *other.as_bytes()
    }
}

/// Tells whether a character changes the direction in which the text behind it is shown.
fn reorders_text(letter: char) -> bool {
    matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.iter().all(|byte| (b' '..=b'~').contains(byte)) {
            return f.pad(&self.text());
        }

        let mut text = String::with_capacity(self.len());
        for chunk in self.utf8_chunks() {
            for letter in chunk.valid().chars() {
                if letter.is_control() || reorders_text(letter) {
                    text.extend(letter.escape_default());
                } else {
                    text.push(letter);
                }
            }
            write!(text, "{}", chunk.invalid().escape_ascii())?;
        }
        f.pad(&text)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

/// A name in JSON: a string where the name is UTF-8, and `{"hex": "..."}` where it is not.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored<'a> {
    Text(Cow<'a, str>),
    Bytes {
        #[serde(with = "hex")]
        hex: Vec<u8>,
    },
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = match str::from_utf8(self) {
            Ok(text) => Stored::Text(text.into()),
            Err(_) => Stored::Bytes { hex: self.to_vec() },
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Stored::deserialize(deserializer)? {
            Stored::Text(text) => Ok(text.into_owned().into()),
            Stored::Bytes { hex } => Ok(hex.into()),
        }
    }
}
