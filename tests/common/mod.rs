//! Runs the real binary in a scratch folder, as a user would.

use std::path::{Path, PathBuf};
use std::process::Command;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_fatbundle");

pub fn testdata() -> PathBuf {
    xtask::repository().join("testdata")
}

pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(tempfile::tempdir().unwrap())
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Runs a Bash script that has `fatbundle` on its path, `$T` for `testdata/`, and the functions of
    /// `assertions.sh` and `testdata/env.sh`. Gives what it printed.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let traced = format!(
            "set -E; trap 'echo \"FAILED: $BASH_COMMAND\" >&2' ERR\n. \"$T/../tests/common/assertions.sh\"\n{script}"
        );
        let mut bash: Command = xtask::toolchain_shell(self.path(), &traced);
        let search = format!("{}:{}", Path::new(PROGRAM).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let output =
            bash.env("PATH", search).env("T", testdata()).env("CACHE", env!("CARGO_TARGET_TMPDIR")).output().unwrap();
        let [printed, complained] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        assert!(output.status.success(), "{printed}\n{complained}");
        printed
    }

    #[track_caller]
    pub fn json(&self, script: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(script)).unwrap()
    }
}

#[track_caller]
pub fn run(script: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.run(script);
    scratch
}

/// The commands in a document's `console` blocks, as a script that also checks the output shown below each.
pub fn script_of_document(document: &str, tag: &str) -> String {
    let text = std::fs::read_to_string(xtask::repository().join(document)).unwrap();
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let mut script = String::from("ln -s \"$T\" testdata\n");
    let opening = format!("```console{tag}\n");
    for line in text.split(&opening).skip(1).flat_map(|block| block.split("```").next().unwrap().lines()) {
        script += &match line.strip_prefix("$ ") {
            Some(command) if command.contains("# fails") => format!("crashes eval {}\n", quoted(command)),
            Some(command) if command.starts_with("export ") => format!("{command}\n"),
            Some(command) => format!("status 0 eval {}\n", quoted(command)),
            None => line
                .split("...")
                .filter(|part| !part.trim().is_empty())
                .map(|part| format!("says {}\n", quoted(part.trim())))
                .collect(),
        };
    }
    assert!(script.lines().count() > 1, "{document} has no such commands");
    script
}
