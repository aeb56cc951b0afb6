//! Runs the product on what people ship.

mod packages;

use anyhow::{Result, ensure};
use xtask::{cargo, repository, toolchain_shell};

pub use self::packages::PACKAGES;

/// `small` stands for the packages that CI checks, and no name for all.
pub fn run(names: &[&str]) -> Result<()> {
    let chosen = Vec::from_iter(PACKAGES.iter().filter(|package| {
        names.is_empty()
            || names.contains(&package.name)
            || (names == ["small"] && package.is_small)
    }));
    ensure!(
        !chosen.is_empty(),
        "the packages are {:?}",
        Vec::from_iter(PACKAGES.iter().map(|package| package.name))
    );
    let binary = match std::env::var_os("FATBUNDLE") {
        Some(path) => std::path::absolute(path)?,
        None => xtask::run(cargo().args(["build", "--locked", "--release"]))
            .map(|()| repository().join("target/release/fatbundle"))?,
    };
    let mut failed = Vec::new();
    for package in chosen {
        let script = r#"fatbundle() { "$FATBUNDLE" "$@"; }; . "$SRC/../../tests/corpus/check.sh""#;
        let status = toolchain_shell(&package.fetch()?, script)
            .env("FATBUNDLE", &binary)
            .status()?;
        failed.extend((!status.success()).then_some(package.name));
    }
    ensure!(failed.is_empty(), "these packages failed: {failed:?}");
    Ok(())
}
