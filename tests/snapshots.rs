//! Holds every command to the JSON and exit status that a release gave, as stored in `testdata/snapshots/`.
#![cfg(unix)]

use std::fs;
use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

/// Fields whose wording may change.
const PROSE: [&str; 3] = ["message", "fix", "error"];

/// Wrong results of a release, and the right status.
const CORRECTED: [(&str, i32); 6] = [
    // `--strict` passed what it had not read or could not decide.
    ("verify --json --strict testdata/containers/plain.bundle", 1),
    ("verify --json --strict testdata/containers/text.bundle", 1),
    ("verify --json --strict testdata/containers/v2.bundle", 1),
    ("verify --json --strict testdata/containers/v3.bundle", 1),
    (
        "verify --json --strict testdata/stored/schema-1/parts/host-fat.o",
        1,
    ),
    // This succeeded, and left a CUDA member without its device link.
    (
        "repair testdata/stored/schema-1/repaired.a --from testdata/sycl/good -o out",
        2,
    ),
];

const ADDED_NOTE: &str = "hip-runtime-needed";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    /// The arguments, with a space between each two.
    run: String,
    status: i32,
    stdout: Option<Value>,
    /// What `extract -o out` wrote to `out/manifest.json`.
    manifest: Option<Value>,
}

/// What `new` has lost or changed of `old`, which lies at `place`. Objects may gain fields.
fn differences(place: &str, old: &Value, new: &Value) -> Vec<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old
            .iter()
            .flat_map(|(key, old)| match new.get(key) {
                None => vec![format!("{place}.{key} is lost")],
                Some(new)
                    if PROSE.contains(&key.as_str()) && old.is_string() && new.is_string() =>
                {
                    Vec::new()
                }
                // A finding may gain advice.
                Some(new) if key == "fix" && new.is_string() => Vec::new(),
                Some(new) => differences(&format!("{place}.{key}"), old, new),
            })
            .collect(),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => (0..old.len())
            .flat_map(|at| differences(&format!("{place}[{at}]"), &old[at], &new[at]))
            .collect(),
        _ if old == new => Vec::new(),
        _ => vec![format!("{place} was {old} and is {new}")],
    }
}

fn replay(case: &Case) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(
        xtask::repository().join("testdata"),
        folder.path().join("testdata"),
    )
    .unwrap();
    // Without a search path, no result depends on the compilers of this machine.
    let output = Command::new(env!("CARGO_BIN_EXE_fatbundle"))
        .args(case.run.split(' '))
        .current_dir(&folder)
        .env_clear()
        .env("PATH", "")
        .output()
        .unwrap();
    let manifest = fs::read(folder.path().join("out/manifest.json")).unwrap_or_default();
    let status = CORRECTED
        .iter()
        .find(|(run, _)| *run == case.run)
        .map_or(case.status, |&(_, status)| status);
    let mut found = differences("status", &json!(status), &json!(output.status.code()));
    for (place, old, new) in [
        ("stdout", &case.stdout, output.stdout),
        ("manifest", &case.manifest, manifest),
    ] {
        let mut new = serde_json::from_slice(&new).unwrap_or_else(|_| json!("no JSON"));
        for file in new
            .get_mut("files")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            let findings = file.get_mut("findings").and_then(Value::as_array_mut);
            findings
                .into_iter()
                .for_each(|findings| findings.retain(|finding| finding["code"] != ADDED_NOTE));
        }
        found.extend(old.iter().flat_map(|old| differences(place, old, &new)));
    }
    found
        .iter()
        .map(|difference| format!("fatbundle {}: {difference}", case.run))
        .collect()
}

#[test]
fn every_command_answers_as_it_did_when_released() {
    let mut cases: Vec<Case> = Vec::new();
    for file in fs::read_dir(xtask::repository().join("testdata/snapshots")).unwrap() {
        let path = file.unwrap().path();
        if path
            .extension()
            .is_some_and(|extension| extension == "jsonl")
        {
            cases.extend(
                fs::read_to_string(path)
                    .unwrap()
                    .lines()
                    .map(|line| serde_json::from_str(line).unwrap()),
            );
        }
    }
    assert!(cases.len() > 500, "only {} cases were found", cases.len());
    let found: Vec<String> = cases.iter().flat_map(replay).collect();
    assert!(
        found.is_empty(),
        "{} differences:\n{}",
        found.len(),
        found.join("\n")
    );
}

#[test]
fn added_fields_and_new_wording_pass() {
    let old = json!({"files": [{"size": 1, "message": "", "fix": null}]});
    let new = json!({"files": [{"size": 1, "message": "other words", "fix": null, "added": 2}], "total": 1});
    assert_eq!(differences("", &old, &new), [""; 0]);
}

#[test]
fn lost_and_changed_fields_fail() {
    for (old, new, expected) in [
        (
            json!({"a": [{"b": null}]}),
            json!({"a": [{}]}),
            ".a[0].b is lost",
        ),
        (json!({"a": 1}), json!({"a": 2}), ".a was 1 and is 2"),
        (json!({"a": 1}), json!({"a": "1"}), r#".a was 1 and is "1""#),
        (
            json!({"code": "x"}),
            json!({"code": "y"}),
            r#".code was "x" and is "y""#,
        ),
        (
            json!({"a": [1]}),
            json!({"a": [1, 2]}),
            ".a was [1] and is [1,2]",
        ),
        (
            json!({"a": [1, 2]}),
            json!({"a": [1]}),
            ".a was [1,2] and is [1]",
        ),
        (json!({"message": ""}), json!({}), ".message is lost"),
        (
            json!({"fix": ""}),
            json!({"fix": null}),
            r#".fix was "" and is null"#,
        ),
        (
            json!({"error": null}),
            json!({"error": "x"}),
            r#".error was null and is "x""#,
        ),
    ] {
        assert_eq!(differences("", &old, &new), [expected]);
    }
}

#[test]
fn a_wrong_status_report_or_manifest_is_seen() {
    let wrong = || Some(json!({"schema": 0}));
    let run = "extract testdata/sycl/good -o out".into();
    assert_eq!(
        replay(&Case {
            run,
            status: 1,
            stdout: wrong(),
            manifest: wrong()
        })
        .len(),
        3
    );
}
