//! `cargo xtask`: the project's development tasks.

mod bench;
mod corpus;
mod fuzz;
mod icc_layout;
mod install;
mod release;

use std::fs;

use anyhow::{Result, bail};
use xtask::{cargo, repository, run, toolchain_shell};

const USAGE: &str = "usage: cargo xtask TASK
  toolchains               install the real toolchains (Debian 12, as root, with micromamba and pip)
  test-toolchains [NAME]   install them, and run the tests that need them
  testdata                 rebuild testdata/ with them
  corpus [NAME]...         download shipped packages, and check them; `small` names those of CI
  release [FOLDER]         build the wheels and the archives for Linux and Windows into FOLDER, or dist/
  bench [--once] [TEXT]... measure the rows whose labels hold a TEXT; with no argument, all, for docs/benchmark.md
  fuzz [SECONDS]           fuzz every parser, SECONDS for each target";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments
        .iter()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .as_slice()
    {
        ["toolchains"] => install::all(),
        ["test-toolchains", filter @ ..] => {
            install::all()?;
            corpus::PACKAGES
                .iter()
                .filter(|package| package.is_small)
                .try_for_each(|package| package.fetch().map(drop))?;
            run(cargo()
                .args(["test", "--locked", "--test", "scripts", "--", "--ignored"])
                .args(filter))
        }
        ["bench", cases @ ..] => install::all().and_then(|()| bench::run(cases)),
        ["corpus", names @ ..] => install::all().and_then(|()| corpus::run(names)),
        ["fuzz"] => install::all().and_then(|()| fuzz::run(300)),
        ["fuzz", seconds] => install::all().and_then(|()| fuzz::run(seconds.parse()?)),
        ["release"] => release::build(&repository().join("dist")),
        ["release", folder] => release::build(folder.as_ref()),
        ["testdata"] => testdata(),
        ["icc-layout", host, device, output] => Ok(fs::write(
            output,
            icc_layout::fat_object(&fs::read(host)?, &fs::read(device)?)?,
        )?),
        _ => bail!(USAGE),
    }
}

fn testdata() -> Result<()> {
    install::all()?;
    let scratch = tempfile::tempdir()?;
    run(toolchain_shell(scratch.path(), "bash \"$SRC/../make.sh\"")
        .env("OUT", repository().join("testdata"))
        .env("XTASK", std::env::current_exe()?))
}
