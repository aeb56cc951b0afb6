//! Laws 2, 5 and 6 on a store: files that are alternatives for different GPUs.

use std::collections::BTreeSet;
use std::fs;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::tool::{Scratch, cases};

const GPUS: [&str; 5] = ["gfx90a", "gfx1100", "gfx1101", "gfx1102", "gfx942"];
const TARGETS: [&str; 4] = ["gfx90a", "gfx1100", "gfx1101", "gfx11-generic"];

/// Ways to put the target in a file's path, where it takes the place of `@`.
const LAYOUTS: [&str; 3] = ["k/gemm_@.hsaco", "k/@/gemm.co", "k/amd-@/a/Gemm-@-1.hsaco"];

fn loads(gpu: &str, target: &str) -> bool {
    gpu == target || (target == "gfx11-generic" && gpu.starts_with("gfx11"))
}

fn loaded_by<'a>(gpu: &str, targets: &[&'a str]) -> BTreeSet<&'a str> {
    let own = targets.iter().filter(|target| loads(gpu, target));
    own.copied().collect()
}

fn code_for(target: &str) -> Vec<u8> {
    fs::read(xtask::repository().join(format!("testdata/stores/{target}.hsaco"))).unwrap()
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn a_thinned_store_serves_each_gpu_wholly_or_not_at_all(
        targets in subsequence(&TARGETS[..], 1..=TARGETS.len()),
        layout in select(&LAYOUTS[..]),
        gpu in select(&GPUS[..]),
    ) {
        let scratch = Scratch::new();
        for target in &targets {
            scratch.write(&layout.replace('@', target), code_for(target));
        }
        scratch.run("tar cf k.tar k");

        let is_served = !loaded_by(gpu, &targets).is_empty();
        for input in ["k", "k.tar"] {
            let status = scratch.status(&format!("fatbundle verify {input} --runs-on {gpu}"));
            prop_assert_eq!(status == 0, is_served, "{}", input);
        }
        if !is_served {
            return Ok(());
        }

        let promise = scratch.json(&format!("fatbundle size k --for {gpu}"));
        scratch.run(&format!("fatbundle thin k --for {gpu} -o k"));
        let mut kept = Vec::new();
        let mut saving = 0;
        for &target in &targets {
            match fs::read(scratch.path(&layout.replace('@', target))) {
                Ok(bytes) => {
                    prop_assert!(bytes == code_for(target));
                    kept.push(target);
                }
                Err(_) => saving += code_for(target).len(),
            }
        }
        prop_assert_eq!(&promise["total"]["saving"], saving);

        for other in GPUS {
            let left = loaded_by(other, &kept);
            if other == gpu || !left.is_empty() {
                prop_assert_eq!(left, loaded_by(other, &targets), "{}", other);
            }
        }
        prop_assert!(kept.iter().all(|target| target[..5] == gpu[..5]));
    }
}
