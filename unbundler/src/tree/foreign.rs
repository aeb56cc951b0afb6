//! Files that may hold device code, in a form that is not read. They must not pass for files without any.

use fatbundle_format::archive;
use fatbundle_format::host::coff;

const SIGNATURES: &[(usize, &[u8], &str)] = &[
    (0, b"PK\x03\x04", "a zip file"),
    (0, b"\x1f\x8b", "compressed with gzip"),
    (0, b"BZh", "compressed with bzip2"),
    (0, b"\xfd7zXZ\0", "compressed with xz"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (0, b"\xed\xab\xee\xdb", "an RPM package"),
    (257, b"ustar", "a tar file"),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive"),
    (0, b"hsqs", "a SquashFS image"),
    (0, b"MSCF\0\0\0\0", "a cabinet file"),
    (0, archive::THIN_MAGIC, "a thin archive inside another file"),
];

/// What the file that starts with `head` is, where no reader knew it.
pub(super) fn describe(head: &[u8], is_member: bool) -> Option<&'static str> {
    let found =
        SIGNATURES.iter().find(|(offset, magic, _)| head.get(*offset..).is_some_and(|at| at.starts_with(magic)));
    match found {
        Some((.., what)) => Some(what),
        None if archive::is_mach_o(head) => Some("a Mach-O file"),
        // Version 0 is a stub of an import library, which holds no code.
        None if let Some(header) = coff::anonymous_header(head) => {
            (header.version.get(object::LittleEndian) != 0).then_some("an object of Microsoft's /GL")
        }
        None => (is_member && head.trim_ascii_end().split_last().is_some_and(|(_, start)| start.contains(&0)))
            .then_some("a binary member of an unknown format or machine"),
    }
}
