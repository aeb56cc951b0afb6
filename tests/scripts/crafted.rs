//! Forms that no tool at hand writes, laid out byte by byte from their specifications.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use md5::{Digest, Md5};

const GPU: &[u8] = b"hip-amdgcn-amd-amdhsa--gfx90a";

const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const BUNDLE_HEADER_SIZE: usize = 32;
/// An entry has an offset, a size and the length of its id, and then the id.
const BUNDLE_ENTRY_SIZE: usize = 24;

/// The magic number of an offload binary, with the version in its upper half.
const OFFLOAD_VERSION_1: u64 = 0x1_ad10_ff10;
const OFFLOAD_VERSION_2: u64 = 0x2_ad10_ff10;
const OFFLOAD_HEADER_SIZE: usize = 32;
const OFFLOAD_ENTRY_SIZE: usize = 40;
const OFFLOAD_STRING_ENTRY_SIZE: usize = 24;
/// The first word of an entry for an OpenMP image of no particular kind.
const OPENMP_ENTRY: u64 = 1 << 16;

/// Writes the files that the scripts find in `$CRAFTED`.
pub fn write_all(folder: &Path) -> Result<()> {
    let inner = offload_version_2(&[("gfx90a", b"first"), ("gfx1100", b"second")]);
    let files = [
        ("row", bundles_in_a_row()?),
        ("outer", offload_version_2(&[("", &inner)])),
        ("inner", inner),
        ("odd-names.a", odd_names()),
    ];
    for (name, bytes) in files.into_iter().chain(beyond_the_limits()) {
        fs::write(folder.join(name), bytes)?;
    }
    Ok(())
}

/// Returns many bundles end to end, some of them with a magic number in the payload.
fn bundles_in_a_row() -> Result<Vec<u8>> {
    let tricky = zlib_version_1(&bundle(&[(GPU, b"CCOB\x02\0\x01\0 only by chance")]))?;
    let mut row = tricky.repeat(2);
    row.extend([0; 5000]);
    for name in ["plain", "v2", "v3"] {
        let path = format!("testdata/containers/{name}.bundle");
        row.extend(fs::read(xtask::repository().join(path))?);
    }
    Ok(row.repeat(12))
}

/// Returns small files that claim more than any reader should believe, each with its name.
fn beyond_the_limits() -> [(&'static str, Vec<u8>); 6] {
    let count = [BUNDLE_MAGIC, &words(&[1 << 60])].concat();
    let id = [BUNDLE_MAGIC, &words(&[1, 0, 0, 1 << 40])].concat();

    let mut overlap = [BUNDLE_MAGIC, &words(&[5000])].concat();
    overlap.extend(words(&[200_000, 100_000, 0]).repeat(5000));
    overlap.extend(vec![1; 200_000]);

    let mut bomb = b"CCOB\x03\0\x01\0".to_vec();
    bomb.extend(words(&[64, 1 << 50, 0]));
    bomb.extend([1; 32]);

    let mut nested = b"core".to_vec();
    for _ in 0..20 {
        nested = bundle(&[(GPU, &nested)]);
    }

    let strings = words(&[OFFLOAD_VERSION_1, 80, 32, 40, 0, 72, 1 << 59, 0, 0, 0]);
    [
        ("count", count),
        ("id", id),
        ("overlap", overlap),
        ("bomb", bomb),
        ("nested", nested),
        ("strings", strings),
    ]
}

/// Returns an archive whose member names and target ids are unfit for a file system, a terminal or
/// a shell.
fn odd_names() -> Vec<u8> {
    let long = "n".repeat(5000);
    let names: [&[u8]; 9] = [
        b"../../up.o",
        b"/abs.o",
        b"..\\..\\up.o",
        b"NUL",
        b"x.o",
        b"X.O",
        b"\xff\xfe.o",
        b"\x1b]0;t\x07$(touch pwned);'.o",
        long.as_bytes(),
    ];

    let mut members = Vec::new();
    for (number, name) in names.into_iter().enumerate() {
        let id = [b"hip-", name].concat();
        let contents = bundle(&[(&id, &[number as u8]), (b"host-x86_64", b"h")]);
        members.push((name, contents));
    }
    archive(&members)
}

fn words(values: &[u64]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

/// Returns a binary bundle with an entry for each id and image.
fn bundle(entries: &[(&[u8], &[u8])]) -> Vec<u8> {
    let mut offset = BUNDLE_HEADER_SIZE;
    for (id, _) in entries {
        offset += BUNDLE_ENTRY_SIZE + id.len();
    }

    let mut bytes = [BUNDLE_MAGIC, &words(&[entries.len() as u64])].concat();
    for &(id, image) in entries {
        bytes.extend(words(&[offset as u64, image.len() as u64, id.len() as u64]));
        bytes.extend(id);
        offset += image.len();
    }
    for &(_, image) in entries {
        bytes.extend(image);
    }
    bytes
}

/// Returns a compressed bundle of version 1 with zlib. It is stored without compression, so that
/// the payload shows through.
fn zlib_version_1(raw: &[u8]) -> Result<Vec<u8>> {
    let mut header = b"CCOB\x01\0\0\0".to_vec();
    header.extend((raw.len() as u32).to_le_bytes());
    header.extend(&Md5::digest(raw)[..8]);

    let mut encoder = ZlibEncoder::new(header, Compression::none());
    encoder.write_all(raw)?;
    Ok(encoder.finish()?)
}

/// The strings and images that follow the tables of an offload binary.
struct Heap {
    start: usize,
    bytes: Vec<u8>,
}

impl Heap {
    /// Adds `bytes` with a zero behind them, and returns their offset in the file.
    fn put(&mut self, bytes: &[u8]) -> u64 {
        let offset = self.end();
        self.bytes.extend(bytes);
        self.bytes.push(0);
        offset
    }

    fn end(&self) -> u64 {
        (self.start + self.bytes.len()) as u64
    }
}

/// Returns an offload binary of version 2, with an OpenMP entry for each architecture and image.
fn offload_version_2(images: &[(&str, &[u8])]) -> Vec<u8> {
    let strings_start = OFFLOAD_HEADER_SIZE + images.len() * OFFLOAD_ENTRY_SIZE;
    let mut heap = Heap {
        start: strings_start + images.len() * 2 * OFFLOAD_STRING_ENTRY_SIZE,
        bytes: Vec::new(),
    };

    let mut entries = Vec::new();
    let mut strings = Vec::new();
    for &(arch, image) in images {
        let own_strings = (strings_start + strings.len()) as u64;
        let offset = heap.put(image);
        let size = image.len() as u64;
        entries.extend(words(&[OPENMP_ENTRY, own_strings, 2, offset, size]));

        for (key, value) in [("triple", "amdgcn-amd-amdhsa"), ("arch", arch)] {
            let key_offset = heap.put(key.as_bytes());
            let value_offset = heap.put(value.as_bytes());
            strings.extend(words(&[key_offset, value_offset, value.len() as u64]));
        }
    }

    let entries_start = OFFLOAD_HEADER_SIZE as u64;
    let count = images.len() as u64;
    let header = words(&[OFFLOAD_VERSION_2, heap.end(), entries_start, count]);
    [header, entries, strings, heap.bytes].concat()
}

/// Returns a GNU archive without an index, whose names may be anything.
fn archive(members: &[(&[u8], Vec<u8>)]) -> Vec<u8> {
    let mut names = Vec::new();
    let mut body = Vec::new();
    for (name, contents) in members {
        body.extend(member(&format!("/{}", names.len()), contents));
        names.extend(*name);
        names.extend(b"/\n");
    }
    names.resize(names.len().next_multiple_of(2), b'\n');
    [b"!<arch>\n".to_vec(), member("//", &names), body].concat()
}

fn member(name: &str, contents: &[u8]) -> Vec<u8> {
    let size = contents.len();
    let header = format!("{name:16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644);
    let mut bytes = [header.as_bytes(), contents].concat();
    bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    bytes
}
