//! Runs each target in `fuzz/` under libFuzzer.
//!
//! The seeds are the files in `testdata/`, and those that `fuzz/seeds.sh` makes.

use std::fs;
use std::process::Command;

use anyhow::Result;
use xtask::{cargo, repository, toolchain_shell, toolchains};

use crate::install;

const CARGO_FUZZ: &str = "cargo-fuzz@0.13.2";

/// A target, and the folders of `testdata/` whose files it starts from.
const TARGETS: &[(&str, &[&str])] = &[
    (
        "files",
        &[
            "sycl", "openmp", "hip", "cuda", "mic", "host", "stores", "fuzzed",
        ],
    ),
    (
        "images",
        &["images", "containers", "cuda", "stores", "fuzzed"],
    ),
    ("packages", &["fuzzed"]),
    ("splits", &["stored/split", "hip", "fuzzed"]),
    ("texts", &[]),
    ("edits", &["sycl", "hip", "cuda", "fuzzed"]),
];

/// Fuzzes each target for so many `seconds`.
pub fn run(seconds: u32) -> Result<()> {
    install::all()?;
    let tools = toolchains().join("cargo-fuzz");
    xtask::run(
        cargo()
            .args(["install", "--quiet", "--locked", "--debug", CARGO_FUZZ])
            .arg("--root")
            .arg(&tools),
    )?;

    let corpora = repository().join("fuzz/corpus");
    fs::create_dir_all(&corpora)?;
    let make_seeds = "bash \"$SRC/../../fuzz/seeds.sh\"";
    xtask::run(&mut toolchain_shell(&corpora, make_seeds))?;

    for (target, seeds) in TARGETS {
        let corpus = corpora.join(target);
        fs::create_dir_all(&corpus)?;

        let mut fuzz = Command::new(tools.join("bin/cargo-fuzz"));
        // Without a sanitizer this runs on stable Rust, and the libraries have no unsafe code.
        fuzz.current_dir(repository())
            .args(["fuzz", "run", "--sanitizer=none", "--codegen-units=16"])
            .arg(target)
            .arg(corpus);
        for name in *seeds {
            let folder = repository().join("testdata").join(name);
            if folder.exists() {
                fuzz.arg(folder);
            }
        }
        fuzz.arg("--")
            .arg(format!("-max_total_time={seconds}"))
            .args(["-max_len=65536", "-timeout=10", "-malloc_limit_mb=512"]);
        xtask::run(&mut fuzz)?;
    }
    Ok(())
}
