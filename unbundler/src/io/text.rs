//! Text for people: files as they save them, and names as they read and type them.

use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;

use fatbundle_format::{Name, Result};

use super::input;
use crate::Context;

/// A text file in UTF-8. Bytes that are not UTF-8 stay, as they may be file names.
pub fn read(context: &Context, path: &Path) -> Result<Vec<u8>> {
    let (bytes, mut text) = (input::open(context, path)?.read_all()?, Vec::new());
    // Stored manifests and response files may be UTF-16 without a mark. Both start with ASCII.
    let unmarked = [encoding_rs::UTF_16BE, encoding_rs::UTF_16LE]
        .into_iter()
        .zip(&bytes)
        .find(|(_, byte)| **byte == 0);
    let mut options = encoding_rs_io::DecodeReaderBytesBuilder::new();
    options
        .encoding(unmarked.map(|(encoding, _)| encoding))
        .utf8_passthru(true)
        .strip_bom(true);
    let read = options.build(&bytes[..]).read_to_end(&mut text);
    read.map(|_| text)
        .map_err(|error| fatbundle_format::Error::io("read", &error).in_file(path))
}

/// A path as one word of a shell command, with no control character in it.
pub fn quote(path: impl AsRef<OsStr>) -> String {
    let bytes = path.as_ref().as_encoded_bytes();
    let name = Name::from(
        [
            if bytes.starts_with(b"-") || bytes.starts_with(b"@") {
                &b"./"[..]
            } else {
                b""
            },
            bytes,
        ]
        .concat(),
    );
    let text = name.to_string();
    match shlex::try_quote(&text) {
        Ok(quoted) if text.as_bytes() == name.as_bytes() => quoted.into_owned(),
        _ => format!("$'{}'", name.escape_ascii()),
    }
}

/// A C++ name as its author wrote it. A SYCL kernel is named after a type, so that type is shown.
pub fn demangle(name: &Name) -> String {
    let options = cpp_demangle::DemangleOptions::new();
    let symbol = name
        .starts_with(b"_Z")
        .then(|| cpp_demangle::Symbol::new(name.as_bytes()).ok())
        .flatten();
    let mut text = Bounded(String::new());
    match symbol.map(|symbol| symbol.structured_demangle(&mut text, &options)) {
        Some(Ok(())) => {
            Name::from(text.0.strip_prefix("typeinfo name for ").unwrap_or(&text.0)).to_string()
        }
        _ => name.to_string(),
    }
}

/// Substitutions let a short mangled name stand for gigabytes of text.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 1 << 16 {
            Err(std::fmt::Error)
        } else {
            Ok(())
        }
    }
}

/// `3 kernels`, `1 kernel`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `1.5 MiB`.
pub fn bytes(count: u64) -> String {
    let unit = (count.max(1).ilog2() / 10).min(4);
    match unit {
        0 => format!("{count} B"),
        _ => {
            format!(
                "{:.1} {}iB",
                count as f64 / (1_u64 << (10 * unit)) as f64,
                ["K", "M", "G", "T"][unit as usize - 1]
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_name_stays_one_harmless_word() {
        assert_eq!(quote("libx.a"), "libx.a");
        assert_eq!(quote("a b;rm"), "'a b;rm'");
        assert_eq!(quote("-rf"), "./-rf");
        assert_eq!(quote("a\x1b'$(x)"), r"$'a\x1b\'$(x)'");
    }

    #[test]
    fn a_kernel_is_shown_as_its_type() {
        assert_eq!(demangle(&"_ZTS11ScaleKernel".into()), "ScaleKernel");
        assert_eq!(demangle(&"_Z5shiftPii".into()), "shift(int*, int)");
        assert_eq!(demangle(&"_Znonsense".into()), "_Znonsense");
    }
}
