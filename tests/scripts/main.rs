//! Runs each `tests/TIER/TOPIC/NAME.sh` as the test `TIER::TOPIC::NAME`. `tests/README.md` says how to write one.

mod crafted;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};

/// Each folder of topics, and whether its scripts need the real toolchains.
const TIERS: [(&str, bool); 2] = [("cli", false), ("toolchains", true)];

fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths
}

fn run(script: &Path, tier: &str, crafted: &Path) -> Result<(), Failed> {
    let (root, scratch) = (xtask::repository(), tempfile::tempdir()?);
    let ours = Path::new(env!("CARGO_BIN_EXE_fatbundle"))
        .parent()
        .unwrap()
        .to_owned();
    let search = env::join_paths(
        [ours]
            .into_iter()
            .chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())),
    )?;
    let output = Command::new("timeout")
        // A script that hangs must fail with its name, and not hold up the others.
        .args(["1800", "bash"])
        .arg(root.join("tests/common/run.sh"))
        .arg(script)
        .current_dir(&scratch)
        .env("PATH", search)
        .env("TIER", tier)
        .env("T", root.join("testdata"))
        .env("SRC", root.join("testdata/src"))
        .env("TESTS", root.join("tests"))
        .env("CRAFTED", crafted)
        .env("CACHE", env!("CARGO_TARGET_TMPDIR"))
        .env("TOOLCHAINS", xtask::toolchains())
        .output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

fn main() -> ExitCode {
    let crafted = tempfile::tempdir().unwrap();
    crafted::write_all(crafted.path());
    let mut trials = Vec::new();
    for (tier, needs_toolchains) in TIERS {
        let before = trials.len();
        for topic in children(&xtask::repository().join("tests").join(tier))
            .iter()
            .filter(|path| path.is_dir())
        {
            for script in children(topic)
                .into_iter()
                .filter(|path| path.extension().is_some_and(|end| end == "sh"))
            {
                let [topic, name] =
                    [topic, &script].map(|path| path.file_stem().unwrap().display().to_string());
                let crafted = crafted.path().to_owned();
                let trial = Trial::test(format!("{tier}::{topic}::{name}"), move || {
                    run(&script, tier, &crafted)
                });
                trials.push(trial.with_ignored_flag(needs_toolchains));
            }
        }
        assert!(trials.len() > before, "tests/{tier} holds no scripts");
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
