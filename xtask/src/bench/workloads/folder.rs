//! A workload's folder, and the shell that runs in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use xtask::{repository, toolchain_shell};

/// The binary that is measured: `FATBUNDLE`, or else this checkout's.
pub fn program() -> PathBuf {
    let target =
        std::env::var_os("CARGO_TARGET_DIR").map_or(repository().join("target"), PathBuf::from);
    let program =
        std::env::var_os("FATBUNDLE").map_or(target.join("release/fatbundle"), PathBuf::from);
    std::path::absolute(&program).unwrap_or(program)
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        Ok(fs::read(self.path().join(name))?)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.path().join(name), contents)?)
    }

    pub fn shell(&self, script: &str) -> Command {
        let mut bash = toolchain_shell(self.path(), script);
        bash.env("FATBUNDLE", program());
        bash
    }

    pub fn run(&self, script: &str) -> Result<()> {
        xtask::run(&mut self.shell(script))
    }
}
