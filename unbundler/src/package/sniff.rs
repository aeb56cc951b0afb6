//! What a file is, by its first bytes.

use fatbundle_format::host::coff;
use fatbundle_format::image::bitcode;
use fatbundle_format::{Error, Region, Result, Source, archive, container};

/// How many bytes tell.
pub const HEAD: u64 = 512;

/// A file of which only the start is at hand.
struct Start(Vec<u8>);

impl Source for Start {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let bytes = self
            .0
            .get(offset as usize..)
            .and_then(|rest| rest.get(..buffer.len()));
        bytes
            .map(|bytes| buffer.copy_from_slice(bytes))
            .ok_or_else(|| Error::unsupported("more must be read"))
    }
}

/// Whether a file of `size` bytes may hold device code. The readers themselves are asked, so that none is forgotten.
pub(super) fn is_binary(head: &[u8], size: u64) -> bool {
    let is_read = || {
        let contents = container::scan(&Region::new(size, Start(head.into())), head);
        contents.object.is_some()
            || !contents.containers.is_empty()
            || !contents.problems.is_empty()
    };
    archive::is_archive(head)
        || bitcode::is_bitcode(head)
        || foreign(head, false).is_some()
        || is_read()
}

const SIGNATURES: &[(usize, &[u8], &str)] = &[
    (0, b"PK\x03\x04", "a zip file"),
    (0, b"\x1f\x8b", "compressed with gzip"),
    (4, b"1AY&SY", "compressed with bzip2"),
    (0, b"\xfd7zXZ\0", "compressed with xz"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (0, b"\xed\xab\xee\xdb", "an RPM package"),
    (257, b"ustar", "a tar file"),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive"),
    (0, b"hsqs", "a SquashFS image"),
    (0, b"MSCF\0\0\0\0", "a cabinet file"),
    (0, archive::THIN_MAGIC, "a thin archive inside another file"),
];

/// What the file that starts with `head` is, where no reader knew it. It must not pass for one without device code.
pub(crate) fn foreign(head: &[u8], is_member: bool) -> Option<&'static str> {
    let found = SIGNATURES
        .iter()
        .find(|(offset, magic, _)| head.get(*offset..).is_some_and(|at| at.starts_with(magic)));
    match found {
        Some((.., what)) => Some(what),
        None if archive::is_mach_o(head) => Some("a Mach-O file"),
        // Version 0 is a stub of an import library, which holds no code.
        None if let Some(header) = coff::anonymous_header(head) => {
            (header.version.get(object::LittleEndian) != 0)
                .then_some("an object of Microsoft's /GL")
        }
        None => (is_member
            && head
                .trim_ascii_end()
                .split_last()
                .is_some_and(|(_, start)| start.contains(&0)))
        .then_some("a binary member of an unknown format or machine"),
    }
}
