//! What the development tasks and the toolchain tests share: where things are, and how to run them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask lies inside the workspace")
}

/// The folder of the installed toolchains: `FATBUNDLE_TOOLCHAINS`, else `~/.cache/fatbundle`.
pub fn toolchains() -> PathBuf {
    std::env::var_os("FATBUNDLE_TOOLCHAINS").map_or_else(
        || {
            std::env::home_dir()
                .unwrap_or_default()
                .join(".cache/fatbundle")
        },
        PathBuf::from,
    )
}

/// A strict Bash that runs `script` in `folder` with the definitions of `testdata/env.sh`.
pub fn toolchain_shell(folder: &Path, script: &str) -> Command {
    let mut bash = Command::new("bash");
    bash.args([
        "-euo",
        "pipefail",
        "-c",
        &format!(". \"$SRC/../env.sh\"\n{script}"),
    ])
    .current_dir(folder)
    .env("TOOLCHAINS", toolchains())
    .env("SRC", repository().join("testdata/src"));
    bash
}

/// Runs `command` and fails unless it succeeds.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

/// The Cargo that started us, in the root of the checkout.
pub fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(repository());
    cargo
}
