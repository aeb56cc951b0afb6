//! Truncated and changed files give errors: no panic, no hang, and no wrong bytes where there is a checksum.

use std::fs;
use std::path::{Path, PathBuf};

use fatbundle_format::{ErrorKind, images};
use fatbundle_unbundler::Inventory;

use crate::scratch::{Scratch, testdata};

#[path = "../../fuzz/exercise.rs"]
mod exercise;

/// The files below `folder` that real tools made, and any in `fuzzed/`.
fn samples(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let (folders, mut files): (Vec<_>, Vec<_>) = paths.partition(|path| path.is_dir());
    if folder == testdata() || folder.ends_with("src") || folder.ends_with("snapshots") {
        files.clear();
    }
    files.extend(folders.iter().flat_map(|folder| samples(folder)));
    files
}

#[test]
fn no_damage_makes_anything_panic() {
    let samples = samples(&testdata());
    assert!(samples.len() > 50);
    let damage = |path: &PathBuf| {
        let (bytes, mut random) = (fs::read(path).unwrap(), fastrand::Rng::with_seed(7));
        exercise::file(&bytes);
        exercise::package(&bytes);
        for _ in 0..20 {
            exercise::file(&bytes[..random.usize(..bytes.len())]);
        }
        // Tables lie at the two ends of most files.
        for round in 0..80 {
            let (mut changed, span) = (
                bytes.clone(),
                bytes.len().min([256, 2048, usize::MAX][round % 3]),
            );
            let offset = if random.bool() {
                random.usize(..span)
            } else {
                bytes.len() - 1 - random.usize(..span)
            };
            changed[offset] = [0, 0xff, 0x80, random.u8(..)][round % 4];
            exercise::file(&changed);
        }
    };
    std::thread::scope(|threads| {
        for share in samples.chunks(samples.len().div_ceil(4)) {
            threads.spawn(|| share.iter().for_each(damage));
        }
    });
}

#[test]
fn a_compressed_bundle_never_gives_wrong_bytes() {
    let contents = |bytes: Vec<u8>| {
        images(bytes)?
            .iter()
            .map(|image| image.data().to_vec())
            .collect::<fatbundle_format::Result<Vec<_>>>()
    };
    for name in ["v2", "v3"] {
        let bytes = fs::read(testdata().join(format!("containers/{name}.bundle"))).unwrap();
        let right = contents(bytes.clone()).unwrap();
        for bit in 32..bytes.len() * 8 {
            let mut changed = bytes.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            assert!(
                contents(changed).ok().is_none_or(|found| found == right),
                "{name}, bit {bit}"
            );
        }
    }
}

#[test]
fn every_truncation_of_a_library_or_container_is_noticed() {
    let scratch = Scratch::default();
    for name in [
        "sycl/libscale.a",
        "sycl/fill.lib",
        "sycl/scale.o",
        "sycl/fill.obj",
        "sycl/good",
        "containers/plain.bundle",
        "containers/v3.bundle",
        "cuda/zstd.fatbin",
    ] {
        scratch.copy(name, "cut");
        let file = fs::File::options()
            .write(true)
            .open(scratch.path("cut"))
            .unwrap();
        let whole = file.metadata().unwrap().len() as usize;
        // The last byte of an archive may be padding.
        for len in (64..whole - 1)
            .step_by(if whole > 20_000 { 7 } else { 1 })
            .rev()
        {
            file.set_len(len as u64).unwrap();
            let fault = Inventory::open(scratch.path("cut"))
                .map_or_else(Some, |inventory| inventory.problems().next());
            assert!(
                fault.is_some_and(
                    |fault| fault.kind() == ErrorKind::Damaged && fault.offset().is_some()
                ),
                "{name} cut to {len}"
            );
        }
    }
}
