//! Forms that no tool at hand writes, laid out byte by byte from their specifications.

use std::io::Write;

use md5::Digest;

pub const GPU: &str = "hip-amdgcn-amd-amdhsa--gfx90a";

pub fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn bundle(entries: &[(&[u8], &[u8])]) -> Vec<u8> {
    let mut offset = 32 + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    let mut bytes = [b"__CLANG_OFFLOAD_BUNDLE__".to_vec(), words(&[entries.len() as u64])].concat();
    for (id, image) in entries {
        bytes.extend([words(&[offset as u64, image.len() as u64, id.len() as u64]), id.to_vec()].concat());
        offset += image.len();
    }
    entries.iter().for_each(|(_, image)| bytes.extend(*image));
    bytes
}

/// A compressed bundle of version 1 with zlib, stored without compression so that the payload shows through.
pub fn zlib_version_1(raw: &[u8]) -> Vec<u8> {
    let header = [b"CCOB\x01\0\0\0", &(raw.len() as u32).to_le_bytes()[..], &md5::Md5::digest(raw)[..8]].concat();
    let mut encoder = flate2::write::ZlibEncoder::new(header, flate2::Compression::none());
    encoder.write_all(raw).unwrap();
    encoder.finish().unwrap()
}

/// An offload binary of version 2, with an OpenMP entry for each architecture and image.
pub fn offload_version_2(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let tail_start = 32 + entries.len() * (40 + 48);
    let (mut rows, mut strings, mut tail) = (Vec::new(), Vec::new(), Vec::new());
    let mut put = |bytes: &[u8]| {
        tail.extend([bytes, &[0]].concat());
        (tail_start + tail.len() - bytes.len() - 1) as u64
    };
    for (arch, image) in entries {
        rows.extend(words(&[
            1 << 16,
            (32 + entries.len() * 40 + strings.len()) as u64,
            2,
            put(image),
            image.len() as u64,
        ]));
        for (key, value) in [("triple", "amdgcn-amd-amdhsa"), ("arch", arch)] {
            strings.extend(words(&[put(key.as_bytes()), put(value.as_bytes()), value.len() as u64]));
        }
    }
    let header = words(&[0x2_ad10_ff10, (tail_start + tail.len()) as u64, 32, entries.len() as u64]);
    [header, rows, strings, tail].concat()
}

/// A GNU archive without an index, whose names may be anything.
pub fn archive(members: &[(&[u8], &[u8])]) -> Vec<u8> {
    let header =
        |name: &str, size: usize| format!("{name:16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644).into_bytes();
    let (mut names, mut body) = (Vec::new(), Vec::new());
    for (name, data) in members {
        body.extend([&header(&format!("/{}", names.len()), data.len()), *data, &b"\n"[..data.len() % 2]].concat());
        names.extend([name, &b"/\n"[..]].concat());
    }
    names.resize(names.len().next_multiple_of(2), b'\n');
    [b"!<arch>\n".to_vec(), header("//", names.len()), names, body].concat()
}
