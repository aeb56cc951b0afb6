//! `cargo xtask`: the project's development tasks.

mod bench;
mod corpus;
mod fuzz;
mod icc_layout;
mod install;
mod little_endian;
mod loader;
mod products;
mod program;
mod release;

use std::fs;

use anyhow::{Result, bail};
use xtask::{cargo, repository, run, toolchain_shell};

const USAGE: &str = "usage: cargo xtask TASK
  toolchains               install the real toolchains (Debian 12, as root, with micromamba and pip)
  test-toolchains [NAME]   install them, and run the tests that need them
  testdata                 rebuild testdata/ with them
  loader [--check]         rebuild the loader that `split` puts into hosts, or check that it matches its source
  corpus [NAME]...         download shipped packages, and check them; `small` names those of CI
  products PCI.IDS         rewrite the table of GPU products from the list of the PCI ID Project
  release [FOLDER]         build the wheels and the archives for Linux and Windows into FOLDER, or dist/
  bench [--once] [TEXT]... measure the rows whose labels hold a TEXT; with no argument, all, for docs/benchmark.md
  fuzz [SECONDS]           fuzz every parser, SECONDS for each target";

const DEFAULT_FUZZ_SECONDS: u32 = 300;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match &words[..] {
        ["toolchains"] => install::all(),
        ["test-toolchains", filter @ ..] => test_toolchains(filter),
        ["testdata"] => testdata(),
        ["loader"] => loader::rebuild(),
        ["loader", "--check"] => loader::check(),
        ["corpus", names @ ..] => corpus::run(names),
        ["products", list] => products::write(list.as_ref()),
        ["release"] => release::build(&repository().join("dist")),
        ["release", folder] => release::build(folder.as_ref()),
        ["bench", arguments @ ..] => bench::run(arguments),
        ["fuzz"] => fuzz::run(DEFAULT_FUZZ_SECONDS),
        ["fuzz", seconds] => fuzz::run(seconds.parse()?),
        // `testdata/make.sh` runs this.
        ["icc-layout", host, device, output] => {
            let object = icc_layout::fat_object(&fs::read(host)?, &fs::read(device)?)?;
            Ok(fs::write(output, object)?)
        }
        _ => bail!(USAGE),
    }
}

fn test_toolchains(filter: &[&str]) -> Result<()> {
    install::all()?;
    for package in corpus::PACKAGES {
        if package.is_small {
            package.fetch()?;
        }
    }
    run(cargo()
        .args(["test", "--locked", "--test", "scripts", "--", "--ignored"])
        .args(filter))
}

fn testdata() -> Result<()> {
    install::all()?;
    let scratch = tempfile::tempdir()?;
    run(toolchain_shell(scratch.path(), "bash \"$SRC/../make.sh\"")
        .env("OUT", repository().join("testdata"))
        .env("XTASK", std::env::current_exe()?))
}
