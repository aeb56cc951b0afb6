//! Runs the real binary in a scratch folder, as a user would.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

pub fn testdata() -> PathBuf {
    xtask::repository().join("testdata")
}

/// A temporary folder with a link to `testdata` in it.
pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(testdata(), scratch.path("testdata")).unwrap();
        scratch
    }
}

impl Scratch {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn copy(&self, sample: &str, name: &str) {
        self.write(name, fs::read(testdata().join(sample)).unwrap());
    }

    /// Runs one program with its arguments, which spaces separate. There is no shell.
    pub fn output(&self, command: &str) -> Output {
        let mut words = command.split_whitespace();
        let program = words.next().unwrap();
        let program = if program == "fatbundle" {
            env!("CARGO_BIN_EXE_fatbundle")
        } else {
            program
        };
        Command::new(program)
            .args(words)
            .current_dir(&self.0)
            .output()
            .unwrap()
    }

    /// What the command printed. It must end with `status`.
    #[track_caller]
    pub fn run(&self, status: i32, command: &str) -> String {
        let output = self.output(command);
        assert_eq!(
            output.status.code(),
            Some(status),
            "{command}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, status: i32, command: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(status, command)).unwrap()
    }
}
