//! Holds the commands in `testdata/snapshots/` to the exit statuses and JSON that are stored there.
//!
//! `UPDATE_SNAPSHOTS=1 cargo test --test snapshots` stores what they give now.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

const UPDATE: &str = "UPDATE_SNAPSHOTS";

/// A line with a command starts so.
const PROMPT: &str = "$ ";

/// This stands between a command and its exit status.
const ARROW: &str = " -> ";

/// The wording of these fields may change, so only their presence is stored.
const PROSE: [&str; 3] = ["message", "fix", "error"];

/// Of a long string of hexadecimal digits, only so many are stored.
const HEX_DIGITS: usize = 16;

#[test]
fn every_command_answers_as_its_snapshot_says() {
    let is_update = std::env::var_os(UPDATE).is_some();
    let mut checked = 0;
    let mut report = String::new();
    for entry in fs::read_dir(xtask::repository().join("testdata/snapshots")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension() != Some("txt".as_ref()) {
            continue;
        }

        let stored = fs::read_to_string(&path).unwrap();
        let outcome = replay(&stored);
        if is_update {
            fs::write(&path, outcome.text).unwrap();
        } else {
            report += &outcome.differences;
        }
        checked += outcome.commands;
    }

    assert!(checked > 0, "no snapshot was found");
    assert!(
        report.is_empty(),
        "{report}\nIf that is right, run this test with {UPDATE}=1 and review the change."
    );
}

/// What the commands of one file of snapshots give now.
#[derive(Default)]
struct Replayed {
    commands: usize,
    /// The file as it would be written now.
    text: String,
    /// The lines that have changed, each below its command.
    differences: String,
}

fn replay(stored: &str) -> Replayed {
    let mut outcome = Replayed::default();
    let lines: Vec<&str> = stored.lines().collect();
    for old in lines.chunk_by(|_, next| !next.starts_with(PROMPT)) {
        let heading = old[0].strip_prefix(PROMPT).expect("a command comes first");
        let command = heading.split(ARROW).next().unwrap();
        let snapshot = take_snapshot(command);

        let new: Vec<&str> = snapshot.lines().collect();
        if new != old {
            outcome.differences += &format!("\nfatbundle {command}\n");
            outcome.differences += &lines_only_in(old, &new, '-');
            outcome.differences += &lines_only_in(&new, old, '+');
        }
        outcome.text += &snapshot;
        outcome.commands += 1;
    }
    outcome
}

fn lines_only_in(lines: &[&str], others: &[&str], mark: char) -> String {
    let mut text = String::new();
    for line in lines {
        if !others.contains(line) {
            text += &format!("{mark} {line}\n");
        }
    }
    text
}

/// Runs `fatbundle` with these arguments, which single spaces separate.
fn take_snapshot(command: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let testdata = xtask::repository().join("testdata");
    symlink(testdata, folder.path().join("testdata")).unwrap();

    // Without a search path, no result depends on the compilers of this machine.
    let output = Command::new(env!("CARGO_BIN_EXE_fatbundle"))
        .args(command.split(' '))
        .current_dir(&folder)
        .env_clear()
        .env("PATH", "")
        .output()
        .unwrap();
    let Some(status) = output.status.code() else {
        panic!("fatbundle {command} ended with {}", output.status);
    };

    let mut text = format!("{PROMPT}{command}{ARROW}{status}\n");
    if let Ok(report) = serde_json::from_slice(&output.stdout) {
        describe("", &report, &mut text);
    }
    if let Some(manifest) = read_json(&folder.path().join("out/manifest.json")) {
        describe("manifest", &manifest, &mut text);
    }
    text
}

fn read_json(path: &Path) -> Option<Value> {
    Some(serde_json::from_slice(&fs::read(path).ok()?).unwrap())
}

/// Adds a line to `text` for each object in `value`, with its place and its simple fields.
fn describe(place: &str, value: &Value, text: &mut String) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                describe(&format!("{place}[{index}]"), item, text);
            }
        }
        Value::Object(fields) => {
            *text += &format!("  {}", if place.is_empty() { "." } else { place });
            for (key, value) in fields {
                if !holds_objects(value) {
                    *text += &format!(" {key}={}", short_form(key, value));
                }
            }
            text.push('\n');

            for (key, value) in fields {
                if holds_objects(value) {
                    describe(&format!("{place}.{key}"), value, text);
                }
            }
        }
        simple => *text += &format!("  {place} {simple}\n"),
    }
}

fn holds_objects(value: &Value) -> bool {
    match value {
        Value::Object(_) => true,
        Value::Array(items) => items.iter().any(holds_objects),
        _ => false,
    }
}

fn short_form(key: &str, value: &Value) -> String {
    let Value::String(text) = value else {
        return value.to_string();
    };
    if PROSE.contains(&key) {
        return "\"…\"".into();
    }
    if text.len() > HEX_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return format!("\"{}…\"", &text[..HEX_DIGITS]);
    }
    value.to_string()
}

#[test]
fn each_object_is_one_line_without_its_prose() {
    let report = json!({
        "schema": 1,
        "files": [{
            "error": null,
            "fix": "words",
            "names": ["a"],
            "sum": {"sha256": "0".repeat(64)},
        }],
    });
    let mut text = String::new();
    describe("", &report, &mut text);

    let expected = [
        r#"  . schema=1"#,
        r#"  .files[0] error=null fix="…" names=["a"]"#,
        r#"  .files[0].sum sha256="0000000000000000…""#,
    ];
    assert_eq!(text.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_wrong_status_report_or_manifest_is_seen() {
    let commands = "$ list --json testdata/sycl/good\n$ extract testdata/sycl/good -o out\n";
    let right = replay(commands).text;
    assert_eq!(replay(&right).differences, "");

    for (true_part, wrong_part) in [
        (" -> 0", " -> 1"),
        (". schema=1", ". schema=2"),
        ("partial=false", "partial=true"),
    ] {
        let differences = replay(&right.replacen(true_part, wrong_part, 1)).differences;
        assert!(differences.contains(wrong_part), "{differences}");
    }
}
