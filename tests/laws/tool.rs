//! Runs the real binary in a scratch folder, and sets up the property tests.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

/// Returns the settings for a test with this many cases.
pub fn cases(number: u32) -> Config {
    Config {
        cases: number,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    }
}

/// A temporary folder in which commands run.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Writes the file `name`, and makes the folders that it needs.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// Runs one program with its arguments, which spaces separate.
    pub fn output(&self, command: &str) -> Output {
        self.output_of(&command.split_whitespace().collect::<Vec<_>>())
    }

    pub fn output_of(&self, words: &[&str]) -> Output {
        let program = match words[0] {
            "fatbundle" => env!("CARGO_BIN_EXE_fatbundle"),
            other => other,
        };
        let mut command = Command::new(program);
        command.args(&words[1..]).current_dir(&self.0);
        command.output().unwrap()
    }

    pub fn status(&self, command: &str) -> i32 {
        self.output(command).status.code().expect("no signal")
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn run(&self, command: &str) {
        let output = self.output(command);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{command}: {errors}");
    }

    /// Returns the JSON that a command prints, whatever its status.
    #[track_caller]
    pub fn json(&self, command: &str) -> Value {
        let output = self.output(&format!("{command} --json"));
        let errors = String::from_utf8_lossy(&output.stderr);
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{command}: {errors}"))
    }
}

/// Returns the items of `field` in all files of a report.
pub fn of_all_files<'a>(report: &'a Value, field: &str) -> Vec<&'a Value> {
    let files = report["files"].as_array().unwrap().iter();
    files
        .filter_map(|file| file[field].as_array())
        .flatten()
        .collect()
}
