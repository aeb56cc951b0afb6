//! Runs the real binary in a scratch folder, as a user would.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

/// Returns the folder of the sample files.
pub fn testdata() -> PathBuf {
    xtask::repository().join("testdata")
}

/// Returns the bytes of the file `name` in `testdata`.
pub fn sample(name: &str) -> Vec<u8> {
    fs::read(testdata().join(name)).unwrap()
}

/// Returns the items of a JSON array.
#[track_caller]
pub fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

/// Returns the value of a JSON number.
#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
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
    /// Returns the path of the file `name` in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Returns the bytes of the file `name`.
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Writes the file `name`, and makes the folders that it needs.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Copies the file `from` in `testdata` to the file `name`.
    pub fn copy(&self, from: &str, name: &str) {
        self.write(name, sample(from));
    }

    /// Runs one program with its arguments, which spaces separate. There is no shell.
    pub fn output(&self, command: &str) -> Output {
        let mut words = command.split_whitespace();
        let program = match words.next().unwrap() {
            "fatbundle" => env!("CARGO_BIN_EXE_fatbundle"),
            other => other,
        };
        Command::new(program)
            .args(words)
            .current_dir(&self.0)
            .output()
            .unwrap()
    }

    /// Runs a command that must end with `status`, and returns what it printed.
    #[track_caller]
    pub fn run(&self, status: i32, command: &str) -> String {
        let output = self.output(command);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{command}: {errors}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command that must end with `status`, and returns the JSON that it printed.
    #[track_caller]
    pub fn json(&self, status: i32, command: &str) -> Value {
        serde_json::from_str(&self.run(status, command)).unwrap()
    }
}
