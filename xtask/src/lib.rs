//! What the development tasks and the toolchain tests share: where things are, and how to run them.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Returns the root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask lies inside the workspace")
}

/// Returns the folder of the installed toolchains: `FATBUNDLE_TOOLCHAINS`, or else
/// `~/.cache/fatbundle`.
pub fn toolchains() -> PathBuf {
    if let Some(folder) = env::var_os("FATBUNDLE_TOOLCHAINS") {
        return folder.into();
    }
    env::home_dir().unwrap_or_default().join(".cache/fatbundle")
}

/// Returns the folder that Cargo builds in.
pub fn target_folder() -> PathBuf {
    repository().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Returns a strict Bash that runs `script` in `folder`, with the definitions of `testdata/env.sh`.
pub fn toolchain_shell(folder: &Path, script: &str) -> Command {
    let mut bash = Command::new("bash");
    bash.args(["-euo", "pipefail", "-c"])
        .arg(format!(". \"$SRC/../env.sh\"\n{script}"))
        .current_dir(folder)
        .env("TOOLCHAINS", toolchains())
        .env("SRC", repository().join("testdata/src"));
    bash
}

/// Runs `command`, and fails unless it succeeds.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

/// Returns the Cargo that started us, set to run in the root of the checkout.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(repository());
    cargo
}
