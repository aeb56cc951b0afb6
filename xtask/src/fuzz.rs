//! Runs each target in `fuzz/` under libFuzzer, with `testdata/` and what `fuzz/seeds.sh` makes for seeds.

use std::fs;

use anyhow::Result;
use xtask::{cargo, repository, toolchain_shell, toolchains};

const CARGO_FUZZ: &str = "cargo-fuzz@0.13.2";

/// A target, and the folders of `testdata/` whose files it starts from.
const TARGETS: &[(&str, &[&str])] = &[
    (
        "files",
        &["sycl", "openmp", "hip", "cuda", "mic", "host", "fuzzed"],
    ),
    ("images", &["images", "containers", "cuda", "fuzzed"]),
    ("packages", &["fuzzed"]),
    ("texts", &[]),
    ("edits", &["sycl", "hip", "cuda", "fuzzed"]),
];

pub fn run(seconds: u32) -> Result<()> {
    let (root, tools) = (repository(), toolchains().join("cargo-fuzz"));
    xtask::run(
        cargo()
            .args([
                "install", "--quiet", "--locked", "--debug", CARGO_FUZZ, "--root",
            ])
            .arg(&tools),
    )?;
    let corpora = root.join("fuzz/corpus");
    fs::create_dir_all(&corpora)?;
    xtask::run(&mut toolchain_shell(
        &corpora,
        "bash \"$SRC/../../fuzz/seeds.sh\"",
    ))?;
    for (target, seeds) in TARGETS {
        let corpus = corpora.join(target);
        fs::create_dir_all(&corpus)?;
        let mut fuzz = std::process::Command::new(tools.join("bin/cargo-fuzz"));
        // Without a sanitizer this runs on stable Rust, and there is no unsafe code for one to watch.
        fuzz.current_dir(root)
            .args([
                "fuzz",
                "run",
                "--sanitizer=none",
                "--codegen-units=16",
                target,
            ])
            .arg(corpus);
        fuzz.args(
            seeds
                .iter()
                .map(|folder| root.join("testdata").join(folder))
                .filter(|folder| folder.exists()),
        );
        xtask::run(fuzz.args([
            "--",
            &format!("-max_total_time={seconds}"),
            "-max_len=65536",
            "-timeout=10",
            "-malloc_limit_mb=512",
        ]))?;
    }
    Ok(())
}
