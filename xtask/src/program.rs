//! The `fatbundle` that the benchmark and the corpus run.

use std::path::{self, PathBuf};

use anyhow::{Result, ensure};
use xtask::{cargo, run, target_folder};

/// This variable names another binary than that of this checkout.
const VARIABLE: &str = "FATBUNDLE";

/// Returns the absolute path of the program.
pub fn path() -> PathBuf {
    match std::env::var_os(VARIABLE) {
        Some(named) => path::absolute(&named).unwrap_or(named.into()),
        None => target_folder().join("release/fatbundle"),
    }
}

/// Builds the program, unless another binary is named.
pub fn build() -> Result<()> {
    if std::env::var_os(VARIABLE).is_none() {
        run(cargo().args(["build", "--release", "--locked"]))?;
    }
    ensure!(path().is_file(), "{} is no program", path().display());
    Ok(())
}
