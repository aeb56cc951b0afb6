//! What a file is, by its first bytes.

use std::path::Path;

use fatbundle_format::host::coff;
use fatbundle_format::image::bitcode;
use fatbundle_format::{Error, Region, Result, Source, archive, container};

/// So many of a file's first bytes tell what it is.
pub const HEAD: u64 = 512;

/// A file of which only the start is at hand.
struct Start(Vec<u8>);

impl Source for Start {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let rest = self.0.get(offset as usize..).unwrap_or_default();
        let Some(bytes) = rest.get(..buffer.len()) else {
            return Err(Error::unsupported("more must be read"));
        };
        buffer.copy_from_slice(bytes);
        Ok(())
    }
}

/// Returns whether the file of `size` bytes that starts with `head` may hold device code.
///
/// The readers themselves are asked, so that none is forgotten.
pub fn is_binary(head: &[u8], size: u64) -> bool {
    if archive::is_archive(head) || bitcode::is_bitcode(head) || foreign(head, false).is_some() {
        return true;
    }
    let contents = container::scan(&Region::new(size, Start(head.into())), head);
    contents.object.is_some() || !contents.containers.is_empty() || !contents.problems.is_empty()
}

/// The bytes by which a format is known.
struct Signature {
    offset: usize,
    magic: &'static [u8],
    description: &'static str,
}

impl Signature {
    const fn at(offset: usize, magic: &'static [u8], description: &'static str) -> Self {
        Self {
            offset,
            magic,
            description,
        }
    }

    fn is_in(&self, head: &[u8]) -> bool {
        let rest = head.get(self.offset..).unwrap_or_default();
        rest.starts_with(self.magic)
    }
}

const FOREIGN_SIGNATURES: &[Signature] = &[
    Signature::at(0, b"PK\x03\x04", "a zip file"),
    Signature::at(0, b"\x1f\x8b", "compressed with gzip"),
    Signature::at(4, b"1AY&SY", "compressed with bzip2"),
    Signature::at(0, b"\xfd7zXZ\0", "compressed with xz"),
    Signature::at(0, b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    Signature::at(0, b"\xed\xab\xee\xdb", "an RPM package"),
    Signature::at(257, b"ustar", "a tar file"),
    Signature::at(0, b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive"),
    Signature::at(0, b"hsqs", "a SquashFS image"),
    Signature::at(0, b"MSCF\0\0\0\0", "a cabinet file"),
    Signature::at(0, archive::THIN_MAGIC, "a thin archive inside another file"),
];

/// Returns what the file that starts with `head` is, where no reader knew it.
///
/// Such a file must not pass for one without device code.
pub(crate) fn foreign(head: &[u8], is_member: bool) -> Option<&'static str> {
    if let Some(signature) = FOREIGN_SIGNATURES.iter().find(|it| it.is_in(head)) {
        return Some(signature.description);
    }
    if archive::is_mach_o(head) {
        return Some("a Mach-O file");
    }
    if let Some(header) = coff::anonymous_header(head) {
        // Version 0 is a stub of an import library, which holds no code.
        if header.version.get(object::LittleEndian) == 0 {
            return None;
        }
        return Some("an object of Microsoft's /GL");
    }
    if is_member && !is_text(head) {
        return Some("a binary member of an unknown format or machine");
    }
    None
}

/// A text has no zero byte, except perhaps one that ends it.
fn is_text(head: &[u8]) -> bool {
    match head.trim_ascii_end().split_last() {
        Some((_, before_last)) => !before_last.contains(&0),
        None => true,
    }
}

/// The endings of packages that are published by themselves.
const PACKAGE_ENDINGS: [&str; 2] = ["whl", "conda"];

/// The endings that no text has. `.obj` and `.lib` are also those of meshes and circuits.
const BINARY_ENDINGS: [&str; 11] = [
    "so", "dll", "pyd", "exe", "a", "o", "cubin", "fatbin", "hsaco", "co", "spv",
];

fn ends_in_any(name: &str, endings: &[&str]) -> bool {
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    endings
        .iter()
        .any(|known| ending.eq_ignore_ascii_case(known))
}

/// Returns whether `path` is named like a wheel or a conda package.
pub fn is_named_like_package(path: &Path) -> bool {
    ends_in_any(&path.to_string_lossy(), &PACKAGE_ENDINGS)
}

/// Returns whether `path` is named like a library, a program, a device image or a package.
pub fn is_named_like_binary(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let without_version = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    let is_shared_library = name.starts_with("lib") && without_version.ends_with(".so");
    is_shared_library || ends_in_any(&name, &BINARY_ENDINGS) || is_named_like_package(path)
}

/// Returns whether a text that starts with `head` is a linker script, as `libc.so` is.
pub fn is_linker_script(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head).replace(char::is_whitespace, "");
    ["GROUP(", "INPUT(", "OUTPUT_FORMAT(", "GNUldscript"]
        .iter()
        .any(|sign| text.contains(sign))
}
