//! Numbers and names as people read and type them.

use std::fmt;

use bytesize::ByteSize;
use fatbundle_format::Name;

/// Substitutions let a short mangled name stand for gigabytes of text, so this much is enough.
const LONGEST_DEMANGLED: usize = 1 << 16;

/// Returns a path as one word of a shell command, with no control character in it.
pub fn quote(path: &Name) -> String {
    let looks_like_option = path.starts_with(b"-") || path.starts_with(b"@");
    let prefix: &[u8] = if looks_like_option { b"./" } else { b"" };
    let word = Name::from([prefix, path].concat());

    let printed = word.to_string();
    match shlex::try_quote(&printed) {
        Ok(quoted) if printed.as_bytes() == word.as_bytes() => quoted.into_owned(),
        _ => format!("$'{}'", word.escape_ascii()),
    }
}

/// Returns a C++ name as its author wrote it.
///
/// A SYCL kernel is named after a type, so that type is shown.
pub fn demangle(name: &Name) -> String {
    let mangled = without_file_id(name).unwrap_or(name);
    if !mangled.starts_with(b"_Z") {
        return name.to_string();
    }
    let Ok(symbol) = cpp_demangle::Symbol::new(mangled) else {
        return name.to_string();
    };

    let mut text = BoundedText(String::new());
    let options = cpp_demangle::DemangleOptions::new();
    if symbol.structured_demangle(&mut text, &options).is_err() {
        return name.to_string();
    }
    let text = text.0.strip_prefix("typeinfo name for ").unwrap_or(&text.0);
    Name::from(text).to_string()
}

/// In relocatable code, nvcc stores a file's own kernel as `__nv_static_LENGTH_ID_NAME`.
fn without_file_id(name: &[u8]) -> Option<&[u8]> {
    let rest = name.strip_prefix(b"__nv_static_")?;
    let digits = memchr::memchr(b'_', rest)?;
    let length: usize = str::from_utf8(&rest[..digits]).ok()?.parse().ok()?;
    rest[digits + 1..].get(length..)?.strip_prefix(b"_")
}

struct BoundedText(String);

impl fmt::Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_DEMANGLED {
            return Err(fmt::Error);
        }
        Ok(())
    }
}

/// Returns a number with its noun, such as `3 kernels` or `1 kernel`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// Returns a size such as `1.5 MiB`.
pub fn bytes(count: u64) -> String {
    ByteSize(count).display().iec().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_name_stays_one_harmless_word() {
        assert_eq!(quote(&"libx.a".into()), "libx.a");
        assert_eq!(quote(&"a b;rm".into()), "'a b;rm'");
        assert_eq!(quote(&"-rf".into()), "./-rf");
        assert_eq!(quote(&"a\x1b'b".into()), r"$'a\x1b\'b'");
    }
}
