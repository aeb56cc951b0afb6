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
    /// The stored bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The name as unescaped text, with invalid UTF-8 replaced.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    #[doc(hidden)]
    pub fn of_path(path: impl AsRef<Path>) -> Self {
        path.as_ref().as_os_str().as_encoded_bytes().into()
    }

    #[doc(hidden)]
    pub fn contains(&self, part: &str) -> bool {
        memchr::memmem::find(self, part.as_bytes()).is_some()
    }

    /// `a, b, c and 4 more`, for messages.
    #[doc(hidden)]
    pub fn list<T: fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
        const SHOWN: usize = 12;
        let mut names = names.into_iter();
        let shown = names
            .by_ref()
            .take(SHOWN)
            .map(|name| name.to_string())
            .collect::<Vec<_>>()
            .join(", ");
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

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::with_capacity(self.len());
        for chunk in self.utf8_chunks() {
            for letter in chunk.valid().chars() {
                let reorders_text =
                    matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
                if letter.is_control() || reorders_text {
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

/// A string where the name is UTF-8, and `{"hex": "..."}` where it is not.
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
        str::from_utf8(self)
            .map_or_else(
                |_| Stored::Bytes { hex: self.to_vec() },
                |text| Stored::Text(text.into()),
            )
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Stored::deserialize(deserializer)? {
            Stored::Text(text) => text.into_owned().into(),
            Stored::Bytes { hex } => hex.into(),
        })
    }
}
