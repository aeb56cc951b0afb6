//! A workload's folder, and the shell that runs in it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::toolchain_shell;

use crate::program;

/// A temporary folder for the files of one workload.
pub struct Folder(tempfile::TempDir);

impl Folder {
    /// Makes an empty folder, which is removed when this is dropped.
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    /// Returns the path of the folder.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Returns the bytes of the file `name`.
    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        Ok(fs::read(self.path().join(name))?)
    }

    /// Writes the file `name`.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.path().join(name), contents)?)
    }

    /// Returns a Bash that runs `script` in the folder, with the toolchains and `$FATBUNDLE`.
    pub fn shell(&self, script: &str) -> Command {
        let mut bash = toolchain_shell(self.path(), script);
        bash.env("FATBUNDLE", program::path());
        bash
    }

    /// Runs `script` in that shell, and fails unless it succeeds.
    pub fn run(&self, script: &str) -> Result<()> {
        xtask::run(&mut self.shell(script))
    }
}
