//! Truncated and changed files give errors: no panic, no hang, and no wrong bytes where there is a
//! checksum.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use fatbundle_format::{Error, ErrorKind, Result};
use fatbundle_unbundler::Inventory;
use walkdir::WalkDir;

use crate::scratch::{Scratch, sample, testdata};

#[path = "../../fuzz/exercise.rs"]
mod exercise;

const THREADS: usize = 4;

/// Tables lie at the two ends of most files, so a byte is changed within one of these distances
/// from an end.
const DISTANCES: [usize; 3] = [256, 2048, usize::MAX];

/// Returns the files in `testdata` that real tools made, and any in `fuzzed/`.
fn samples() -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in WalkDir::new(testdata()).min_depth(2) {
        let path = entry.unwrap().into_path();
        let folder = path.parent().unwrap();
        if path.is_file() && !folder.ends_with("src") && !folder.ends_with("snapshots") {
            files.push(path);
        }
    }
    files
}

fn exercise_with_damage(bytes: &[u8]) {
    exercise::file(bytes);
    exercise::package(bytes);

    let mut random = Rng::with_seed(7);
    for _ in 0..20 {
        exercise::file(&bytes[..random.usize(..bytes.len())]);
    }

    for round in 0..80 {
        let span = bytes.len().min(DISTANCES[round % DISTANCES.len()]);
        let offset = if random.bool() {
            random.usize(..span)
        } else {
            bytes.len() - 1 - random.usize(..span)
        };
        let values = [0, 0xff, 0x80, random.u8(..)];

        let mut changed = bytes.to_vec();
        changed[offset] = values[round % values.len()];
        exercise::file(&changed);
    }
}

#[test]
fn no_damage_makes_anything_panic() {
    let samples = samples();
    assert!(samples.len() > 50);

    std::thread::scope(|threads| {
        for share in samples.chunks(samples.len().div_ceil(THREADS)) {
            threads.spawn(move || {
                for path in share {
                    exercise_with_damage(&fs::read(path).unwrap());
                }
            });
        }
    });
}

fn image_contents(bytes: Vec<u8>) -> Result<Vec<Vec<u8>>> {
    fatbundle_format::images(bytes)?
        .iter()
        .map(|image| image.data().to_vec())
        .collect()
}

#[test]
fn a_compressed_bundle_never_gives_wrong_bytes() {
    /// Without its magic number, the file is simply no bundle.
    const MAGIC_BITS: usize = 32;

    for name in ["containers/v2.bundle", "containers/v3.bundle"] {
        let bytes = sample(name);
        let right = image_contents(bytes.clone()).unwrap();
        for bit in MAGIC_BITS..bytes.len() * 8 {
            let mut changed = bytes.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            if let Ok(found) = image_contents(changed) {
                assert!(found == right, "{name}, bit {bit}");
            }
        }
    }
}

fn first_fault(path: &Path) -> Option<Error> {
    match Inventory::open(path) {
        Ok(inventory) => inventory.problems().next(),
        Err(fault) => Some(fault),
    }
}

#[test]
fn every_truncation_of_a_library_or_container_is_noticed() {
    let names = [
        "sycl/libscale.a",
        "sycl/fill.lib",
        "sycl/scale.o",
        "sycl/fill.obj",
        "sycl/good",
        "containers/plain.bundle",
        "containers/v3.bundle",
        "cuda/zstd.fatbin",
    ];
    let scratch = Scratch::default();
    let path = scratch.path("cut");
    for name in names {
        scratch.copy(name, "cut");
        let file = File::options().write(true).open(&path).unwrap();
        let whole = file.metadata().unwrap().len() as usize;
        let step = if whole > 20_000 { 7 } else { 1 };

        // The last byte of an archive may be padding.
        for len in (64..whole - 1).step_by(step).rev() {
            file.set_len(len as u64).unwrap();
            let Some(fault) = first_fault(&path) else {
                panic!("{name} cut to {len} has no fault");
            };
            assert_eq!(fault.kind(), ErrorKind::Damaged, "{name} cut to {len}");
            assert!(fault.offset().is_some(), "{name} cut to {len}");
        }
    }
}
