//! Forms that no tool at hand writes, laid out byte by byte from their specifications.

use std::fs;
use std::io::Write;
use std::path::Path;

use md5::Digest;

const GPU: &str = "hip-amdgcn-amd-amdhsa--gfx90a";

/// Writes the files that the scripts find in `$CRAFTED`.
pub fn write_all(folder: &Path) {
    let write = |name: &str, bytes: Vec<u8>| fs::write(folder.join(name), bytes).unwrap();

    // Bundles in a row, two of them with a magic number in the payload.
    let tricky = zlib_version_1(&bundle(&[(
        GPU.as_bytes(),
        b"CCOB\x02\0\x01\0 only by chance",
    )]));
    let real = ["plain", "v2", "v3"].map(|name| {
        fs::read(xtask::repository().join(format!("testdata/containers/{name}.bundle"))).unwrap()
    });
    write(
        "row",
        [tricky.clone(), tricky, vec![0; 5000], real.concat()]
            .concat()
            .repeat(12),
    );

    let inner = offload_version_2(&[("gfx90a", b"first"), ("gfx1100", b"second")]);
    write("outer", offload_version_2(&[("", &inner)]));
    write("inner", inner);

    write("odd-names.a", odd_names());

    // Claims beyond the limits.
    let magic = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    write("count", [magic.clone(), words(&[1 << 60])].concat());
    write("id", [magic.clone(), words(&[1, 0, 0, 1 << 40])].concat());
    write(
        "overlap",
        [
            magic,
            words(&[5000]),
            words(&[200_000, 100_000, 0]).repeat(5000),
            vec![1; 200_000],
        ]
        .concat(),
    );
    write(
        "bomb",
        [
            b"CCOB\x03\0\x01\0".to_vec(),
            words(&[64, 1 << 50, 0]),
            vec![1; 32],
        ]
        .concat(),
    );
    write(
        "nested",
        (0..20).fold(b"core".to_vec(), |inner, _| {
            bundle(&[(GPU.as_bytes(), &inner)])
        }),
    );
    write(
        "strings",
        words(&[0x1_ad10_ff10, 80, 32, 40, 0, 72, 1 << 59, 0, 0, 0]),
    );
}

/// An archive whose member names and target ids are unfit for a file system, a terminal or a shell.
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
    let bundles: Vec<Vec<u8>> = names
        .iter()
        .enumerate()
        .map(|(number, name)| {
            bundle(&[
                (&[b"hip-", *name].concat(), &[number as u8]),
                (b"host-x86_64", b"h"),
            ])
        })
        .collect();
    let members: Vec<(&[u8], &[u8])> = names
        .iter()
        .copied()
        .zip(bundles.iter().map(Vec::as_slice))
        .collect();
    archive(&members)
}

fn words(values: &[u64]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

fn bundle(entries: &[(&[u8], &[u8])]) -> Vec<u8> {
    let mut offset = 32 + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    let mut bytes = [
        b"__CLANG_OFFLOAD_BUNDLE__".to_vec(),
        words(&[entries.len() as u64]),
    ]
    .concat();
    for (id, image) in entries {
        bytes.extend(
            [
                words(&[offset as u64, image.len() as u64, id.len() as u64]),
                id.to_vec(),
            ]
            .concat(),
        );
        offset += image.len();
    }
    entries.iter().for_each(|(_, image)| bytes.extend(*image));
    bytes
}

/// A compressed bundle of version 1 with zlib, stored without compression so that the payload shows through.
fn zlib_version_1(raw: &[u8]) -> Vec<u8> {
    let header = [
        b"CCOB\x01\0\0\0",
        &(raw.len() as u32).to_le_bytes()[..],
        &md5::Md5::digest(raw)[..8],
    ]
    .concat();
    let mut encoder = flate2::write::ZlibEncoder::new(header, flate2::Compression::none());
    encoder.write_all(raw).unwrap();
    encoder.finish().unwrap()
}

/// An offload binary of version 2, with an OpenMP entry for each architecture and image.
fn offload_version_2(entries: &[(&str, &[u8])]) -> Vec<u8> {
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
            strings.extend(words(&[
                put(key.as_bytes()),
                put(value.as_bytes()),
                value.len() as u64,
            ]));
        }
    }
    let header = words(&[
        0x2_ad10_ff10,
        (tail_start + tail.len()) as u64,
        32,
        entries.len() as u64,
    ]);
    [header, rows, strings, tail].concat()
}

/// A GNU archive without an index, whose names may be anything.
fn archive(members: &[(&[u8], &[u8])]) -> Vec<u8> {
    let header = |name: &str, size: usize| {
        format!("{name:16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644).into_bytes()
    };
    let (mut names, mut body) = (Vec::new(), Vec::new());
    for (name, data) in members {
        body.extend(
            [
                &header(&format!("/{}", names.len()), data.len()),
                *data,
                &b"\n"[..data.len() % 2],
            ]
            .concat(),
        );
        names.extend([name, &b"/\n"[..]].concat());
    }
    names.resize(names.len().next_multiple_of(2), b'\n');
    [
        b"!<arch>\n".to_vec(),
        header("//", names.len()),
        names,
        body,
    ]
    .concat()
}
