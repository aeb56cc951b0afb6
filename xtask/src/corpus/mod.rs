//! Runs the product on what people ship.

mod packages;

use anyhow::{Result, bail, ensure};
use xtask::toolchain_shell;

pub use self::packages::PACKAGES;
use self::packages::Package;
use crate::{install, program};

const CHECK: &str = r#"fatbundle() { "$FATBUNDLE" "$@"; }; . "$SRC/../../tests/corpus/check.sh""#;

/// Checks the packages with these `names`. `small` stands for those that CI checks, and no name for
/// all.
pub fn run(names: &[&str]) -> Result<()> {
    let chosen: Vec<&Package> = PACKAGES
        .iter()
        .filter(|package| is_chosen(package, names))
        .collect();
    if chosen.is_empty() {
        let known: Vec<&str> = PACKAGES.iter().map(|package| package.name).collect();
        bail!("the packages are {known:?}");
    }
    install::all()?;
    program::build()?;

    let mut failed = Vec::new();
    for package in chosen {
        let status = toolchain_shell(&package.fetch()?, CHECK)
            .env("FATBUNDLE", program::path())
            .status()?;
        if !status.success() {
            failed.push(package.name);
        }
    }
    ensure!(failed.is_empty(), "these packages failed: {failed:?}");
    Ok(())
}

fn is_chosen(package: &Package, names: &[&str]) -> bool {
    match names {
        [] => true,
        ["small"] => package.is_small,
        _ => names.contains(&package.name),
    }
}
