//! Truncated and changed files give errors: no panic, no hang, and no wrong bytes where there is a checksum.

use std::fs;
use std::path::{Path, PathBuf};

use fatbundle_format::{ErrorKind, Region, images};
use fatbundle_unbundler::{Inventory, input};

use crate::common::{run, testdata};

#[path = "../../fuzz/exercise.rs"]
mod exercise;

/// The files that real tools made, and any in `fuzzed/`.
fn samples() -> Vec<PathBuf> {
    let is_sample = |path: &PathBuf| {
        path.parent()
            .is_some_and(|folder| folder != testdata() && !folder.ends_with("src") && !folder.ends_with("snapshots"))
    };
    input::walk(&[testdata()]).into_iter().map(|found| found.path).filter(is_sample).collect()
}

#[test]
fn no_damage_makes_anything_panic() {
    let samples = samples();
    assert!(samples.len() > 50);
    fatbundle_unbundler::parallel::map(&samples, |path| {
        let (bytes, mut random) = (fs::read(path).unwrap(), fastrand::Rng::with_seed(7));
        exercise::file(&bytes);
        for _ in 0..20 {
            exercise::file(&bytes[..random.usize(..bytes.len())]);
        }
        // Tables lie at the two ends of most files.
        for round in 0..80 {
            let (mut changed, span) = (bytes.clone(), bytes.len().min([256, 2048, usize::MAX][round % 3]));
            let offset = if random.bool() { random.usize(..span) } else { bytes.len() - 1 - random.usize(..span) };
            changed[offset] = [0, 0xff, 0x80, random.u8(..)][round % 4];
            exercise::file(&changed);
        }
    });
}

#[test]
fn a_compressed_bundle_never_gives_wrong_bytes() {
    let contents = |bytes: Vec<u8>| {
        images(bytes)?.iter().map(|image| image.data().to_vec()).collect::<fatbundle_format::Result<Vec<_>>>()
    };
    for name in ["v2", "v3"] {
        let bytes = fs::read(testdata().join(format!("containers/{name}.bundle"))).unwrap();
        let right = contents(bytes.clone()).unwrap();
        for bit in 32..bytes.len() * 8 {
            let mut changed = bytes.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            assert!(contents(changed).ok().is_none_or(|found| found == right), "{name}, bit {bit}");
        }
    }
}

#[test]
fn every_truncation_of_a_library_or_container_is_noticed() {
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
        let whole = Region::from(fs::read(testdata().join(name)).unwrap());
        // The last byte of an archive may be padding.
        for len in (64..whole.len() - 1).step_by(if whole.len() > 20_000 { 7 } else { 1 }) {
            let fault = Inventory::of(Path::new(name), whole.take(len))
                .map_or_else(Some, |inventory| inventory.problems().next());
            assert!(
                fault.is_some_and(|fault| fault.kind() == ErrorKind::Damaged && fault.offset().is_some()),
                "{name} cut to {len}"
            );
        }
    }
}

#[test]
fn the_error_names_file_member_and_offset_and_the_other_files_go_on() {
    run(r#"
        head -c 3000 $T/sycl/scale.o > cut.o; ar rcS lib.a $T/hip/kernel.o cut.o
        status 2 fatbundle list lib.a $T/sycl/good; says "lib.a(cut.o): at offset 0x" gfx90a sycl-spir64
        status 2 fatbundle extract lib.a -o never; absent never
        finds damaged lib.a; says cut.o
        cp $T/hip/kernel-compressed.o wrong.o; flip wrong.o $(($(offset_of CCOB wrong.o) + 25))
        status 0 fatbundle list wrong.o; status 2 fatbundle list --hash wrong.o; says hash
        status 2 fatbundle extract wrong.o --index 0 -o never; absent never
        status 2 fatbundle thin wrong.o --keep gfx90a -o never; absent never
    "#);
}
