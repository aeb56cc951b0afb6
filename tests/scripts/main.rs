//! Runs each `tests/TIER/TOPIC/NAME.sh` as the test `TIER::TOPIC::NAME`. `tests/README.md` says how
//! to write one.
//!
//! Under the name of one of its [`COMMANDS`], this program is that command.

mod crafted;
mod json;
mod wheel;

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use libtest_mimic::{Arguments, Failed, Trial};

type Run = fn(&[String]) -> Result<()>;

/// The commands that the scripts get from the harness, so that they need no tool to be installed.
const COMMANDS: [(&str, Run); 2] = [("json", json::run), ("make_wheel", wheel::run)];

/// A script that hangs must fail with its name, and not hold up the others.
const TIMEOUT_SECONDS: &str = "1800";

/// A folder of topics, each of which is a folder of scripts.
#[derive(Clone, Copy)]
struct Tier {
    name: &'static str,
    needs_toolchains: bool,
}

const TIERS: [Tier; 2] = [
    Tier {
        name: "cli",
        needs_toolchains: false,
    },
    Tier {
        name: "toolchains",
        needs_toolchains: true,
    },
];

/// What all scripts are given.
#[derive(Clone)]
struct Setup {
    /// The folder of the files that [`crafted`] writes.
    crafted: PathBuf,
    /// The value of `PATH`, with `fatbundle` and the [`COMMANDS`] on it.
    search_path: OsString,
}

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = env::args().collect();
    for (name, run) in COMMANDS {
        if Path::new(&arguments[0]).ends_with(name) {
            run(&arguments[1..])?;
            return Ok(ExitCode::SUCCESS);
        }
    }

    let folder = tempfile::tempdir()?;
    let setup = Setup::write(folder.path())?;
    let mut trials = Vec::new();
    for tier in TIERS {
        trials.extend(trials_of(tier, &setup)?);
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

impl Setup {
    fn write(folder: &Path) -> Result<Self> {
        let crafted = folder.join("crafted");
        fs::create_dir(&crafted)?;
        crafted::write_all(&crafted)?;

        let commands = folder.join("bin");
        fs::create_dir(&commands)?;
        for (name, _) in COMMANDS {
            symlink(env::current_exe()?, commands.join(name))?;
        }

        let program = Path::new(env!("CARGO_BIN_EXE_fatbundle"));
        let built = program.parent().context("the program lies in no folder")?;
        let mut folders = vec![built.to_owned(), commands];
        folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        Ok(Self {
            crafted,
            search_path: env::join_paths(folders)?,
        })
    }
}

fn trials_of(tier: Tier, setup: &Setup) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for topic in children(&xtask::repository().join("tests").join(tier.name))? {
        if !topic.is_dir() {
            continue;
        }
        for script in children(&topic)? {
            if script.extension() != Some("sh".as_ref()) {
                continue;
            }
            let name = format!("{}::{}::{}", tier.name, stem(&topic), stem(&script));
            let setup = setup.clone();
            let trial = Trial::test(name, move || run_script(&script, tier, &setup));
            trials.push(trial.with_ignored_flag(tier.needs_toolchains));
        }
    }
    ensure!(!trials.is_empty(), "tests/{} holds no scripts", tier.name);
    Ok(trials)
}

fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    paths.sort();
    Ok(paths)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().display().to_string()
}

fn run_script(script: &Path, tier: Tier, setup: &Setup) -> Result<(), Failed> {
    let root = xtask::repository();
    let scratch = tempfile::tempdir()?;
    let output = Command::new("timeout")
        .args([TIMEOUT_SECONDS, "bash"])
        .arg(root.join("tests/common/run.sh"))
        .arg(script)
        .current_dir(&scratch)
        .env("PATH", &setup.search_path)
        .env("TIER", tier.name)
        .env("T", root.join("testdata"))
        .env("SRC", root.join("testdata/src"))
        .env("TESTS", root.join("tests"))
        .env("CRAFTED", &setup.crafted)
        .env("CACHE", env!("CARGO_TARGET_TMPDIR"))
        .env("TOOLCHAINS", xtask::toolchains())
        .output()?;
    if output.status.success() {
        return Ok(());
    }

    let printed = [output.stdout, output.stderr].concat();
    Err(String::from_utf8_lossy(&printed).into())
}
