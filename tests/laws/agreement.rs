//! Law 6: all commands agree.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::Value;

use crate::driver::{self, some_gpus};
use crate::fatbin::libraries;
use crate::tool::{Scratch, cases, of_all_files};

/// Returns the index and the target of each row.
fn images<'a>(rows: impl IntoIterator<Item = &'a Value>) -> BTreeSet<(u64, String)> {
    let rows = rows.into_iter();
    rows.map(|row| (row["index"].as_u64().unwrap(), row["target"].to_string()))
        .collect()
}

fn texts(rows: &[&Value], field: &str) -> BTreeSet<String> {
    rows.iter()
        .map(|row| row[field].as_str().unwrap().into())
        .collect()
}

proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn size_promises_what_thin_saves(library in libraries(), gpus in some_gpus()) {
        let scratch = Scratch::new();
        let gpus = driver::list(&gpus);
        scratch.write("a.so", library.bytes());
        let report = scratch.json(&format!("fatbundle size a.so --for {gpus}"));

        let before = scratch.read("a.so").len();
        scratch.output(&format!("fatbundle thin a.so --for {gpus} -o a.so"));
        prop_assert_eq!(&report["total"]["saving"], before - scratch.read("a.so").len());
    }

    #[test]
    fn all_commands_see_the_same_images(library in libraries(), gpus in some_gpus()) {
        let scratch = Scratch::new();
        scratch.write("a.so", library.bytes());
        scratch.output(&format!("fatbundle thin a.so --for {} -o a.so", driver::list(&gpus)));

        let listed = images(of_all_files(&scratch.json("fatbundle list a.so"), "images"));
        let kernels = scratch.json("fatbundle kernels a.so");
        prop_assert_eq!(&images(of_all_files(&kernels, "kernels")), &listed);

        scratch.run("fatbundle extract a.so -o parts");
        let manifest: Value = serde_json::from_slice(&scratch.read("parts/manifest.json")).unwrap();
        prop_assert_eq!(&images(manifest["images"].as_array().unwrap()), &listed);

        let sizes = scratch.json("fatbundle size a.so");
        let counts = of_all_files(&sizes, "targets").into_iter().map(|it| it["images"].as_u64().unwrap());
        prop_assert_eq!(counts.sum::<u64>(), listed.len() as u64);
    }

    #[test]
    fn gpus_and_verify_give_one_answer(library in libraries(), gpus in some_gpus()) {
        let scratch = Scratch::new();
        scratch.write("a.so", library.bytes());
        let report = scratch.json(&format!("fatbundle gpus a.so --gpu {}", driver::list(&gpus)));

        for row in report["gpus"].as_array().unwrap() {
            let gpu = row["gpu"].as_str().unwrap();
            let verdict = scratch.json(&format!("fatbundle verify a.so --runs-on {gpu}"));
            let codes = texts(&of_all_files(&verdict, "findings"), "code");
            prop_assert_eq!(codes.contains("gpu-unsupported"), row["answer"] == "no");
            prop_assert_eq!(codes.contains("gpu-partial"), row["answer"] == "partial");
            prop_assert_eq!(codes.contains("gpu-needs-jit"), row["modules"]["jit"] != 0);
        }
    }
}

proptest! {
    #![proptest_config(cases(6))]

    #[test]
    fn a_name_that_one_command_prints_every_option_takes(library in libraries()) {
        let scratch = Scratch::new();
        scratch.write("a.so", library.bytes());
        let report = scratch.json("fatbundle kernels a.so");
        let kernels = of_all_files(&report, "kernels");
        let takes = |command: &str, value: &str| {
            let mut words: Vec<&str> = command.split(' ').collect();
            words.push(value);
            let output = scratch.output_of(&words);
            output.stderr.is_empty() && !output.stdout.is_empty()
        };

        for name in &texts(&kernels, "name") | &texts(&kernels, "demangled") {
            for command in ["list a.so --kernel", "kernels a.so --kernel", "verify a.so --ignore-kernel"] {
                prop_assert!(takes(&format!("fatbundle {command}"), &name), "{} {}", command, name);
            }
        }
        for target in &texts(&kernels, "target") | &texts(&kernels, "device") {
            for command in [
                "list a.so --target",
                "kernels a.so --target",
                "gpus a.so --gpu",
                "size a.so --for",
                "verify a.so --runs-on",
                "verify a.so --require-target",
            ] {
                prop_assert!(takes(&format!("fatbundle {command}"), &target), "{} {}", command, target);
            }
        }
    }
}
