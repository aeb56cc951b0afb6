//! Laws 1 to 3: what status 0 means, and what it does not depend on.

use std::os::unix::fs::symlink;

use proptest::prelude::*;

use crate::driver::{self, some_gpus};
use crate::fatbin::libraries;
use crate::packages::{self, Member};
use crate::tool::{Scratch, cases, of_all_files};

/// A file that is named like a library, and of which nothing can be said.
fn unreadable_files() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        Just(Vec::new()),
        Just(b"<html>404</html>".to_vec()),
        Just(b"\xcf\xfa\xed\xfe\x07\0\0\x01\0\0\0\0".to_vec()),
        Just(b"7z\xbc\xaf\x27\x1c\0\x04 and more".to_vec()),
        (libraries(), 24..400_usize).prop_map(|(library, end)| library.bytes()[..end].to_vec()),
    ]
}

fn any_files() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        3 => libraries().prop_map(|library| library.bytes()),
        1 => unreadable_files(),
    ]
}

/// Writes `file` in every wrapping, and returns their names.
fn wrap(scratch: &Scratch, file: &[u8]) -> [&'static str; 9] {
    let members = [Member::new("lib/a.so", file)];
    let zip = packages::zip(&members);
    scratch.write("folder/lib/a.so", file);
    scratch.write("a.zip", &zip);
    scratch.write("a.tar.gz", packages::gzip(&packages::tar(&members)));
    scratch.write("nested.tar", packages::tar(&[Member::new("a.zip", &zip)]));
    scratch.write("image.tar", packages::docker_archive(&members));
    for (link, target) in [
        ("links/a.so", "folder/lib/a.so"),
        ("linked/lib", "folder/lib"),
    ] {
        std::fs::create_dir(scratch.path(link).parent().unwrap()).unwrap();
        symlink(scratch.path(target), scratch.path(link)).unwrap();
    }
    [
        "folder/lib/a.so",
        "folder",
        "links",
        "linked",
        "a.zip",
        "a.zip!lib/a.so",
        "a.tar.gz",
        "nested.tar",
        "image.tar",
    ]
}

/// Returns the codes of the findings that fail a file, and not all that a path holds.
fn failing_codes(scratch: &Scratch, path: &str, gpus: &str) -> Vec<String> {
    let report = scratch.json(&format!("fatbundle verify {path} --runs-on {gpus}"));
    let mut findings = of_all_files(&report, "findings");
    findings.retain(|it| it["severity"] != "note");
    findings.retain(|it| !it["message"].as_str().unwrap().starts_with("no file has"));
    assert!(findings.is_empty() || report["passed"] == false);
    let mut codes: Vec<String> = findings.iter().map(|it| it["code"].to_string()).collect();
    codes.sort();
    codes.dedup();
    codes
}

proptest! {
    #![proptest_config(cases(96))]

    #[test]
    fn status_0_means_that_it_runs(library in libraries(), gpus in some_gpus()) {
        let scratch = Scratch::new();
        scratch.write("a.so", library.bytes());
        let runs = gpus.iter().all(|&gpu| driver::is_whole_on(&library.modules, gpu));
        let status = scratch.status(&format!("fatbundle verify a.so --runs-on {}", driver::list(&gpus)));
        prop_assert_eq!(status, i32::from(!runs));
    }
}

proptest! {
    #![proptest_config(cases(20))]

    #[test]
    fn what_was_not_read_never_gives_0(library in libraries(), unreadable in unreadable_files()) {
        let scratch = Scratch::new();
        let members = [Member::new("a.so", &library.bytes()), Member::new("b.so", &unreadable)];
        for member in &members {
            scratch.write(&format!("folder/{}", member.name), &member.bytes);
        }
        scratch.write("both.zip", packages::zip(&members));

        prop_assert_eq!(scratch.status("fatbundle verify folder/a.so"), 0);
        prop_assert_eq!(scratch.status("fatbundle verify folder"), 1);
        prop_assert_eq!(scratch.status("fatbundle verify both.zip"), 1);
    }

    #[test]
    fn a_changed_byte_in_a_wheel_never_gives_0(library in libraries(), changed in 0..2_usize) {
        let scratch = Scratch::new();
        let mut members = vec![Member::new("a.so", &library.bytes()), Member::new("a.py", b"pass")];
        members.push(packages::record_of(&members));
        scratch.write("good.whl", packages::zip(&members));
        *members[changed].bytes.last_mut().unwrap() ^= 1;
        scratch.write("bad.whl", packages::zip(&members));

        prop_assert_eq!(scratch.status("fatbundle verify good.whl"), 0);
        prop_assert_eq!(scratch.status("fatbundle verify bad.whl"), 1);
    }

    #[test]
    fn the_wrapping_does_not_matter(file in any_files(), gpus in some_gpus()) {
        let scratch = Scratch::new();
        let gpus = driver::list(&gpus);
        let [named, wrappings @ ..] = wrap(&scratch, &file);
        let status = scratch.status(&format!("fatbundle verify {named} --runs-on {gpus}"));
        let codes = failing_codes(&scratch, named, &gpus);
        for path in wrappings {
            let command = format!("fatbundle verify {path} --runs-on {gpus}");
            prop_assert_eq!(scratch.status(&command), status, "{}", path);
            prop_assert_eq!(&failing_codes(&scratch, path, &gpus), &codes, "{}", path);
        }
    }

    #[test]
    fn one_more_input_mends_nothing(file in any_files(), other in libraries(), gpus in some_gpus()) {
        let scratch = Scratch::new();
        let gate = format!("fatbundle verify --runs-on {}", driver::list(&gpus));
        scratch.write("both/a.so", &file);
        scratch.write("both/b.so", other.bytes());
        scratch.write("dist/empty.whl", packages::zip(&[Member::new("a.py", b"pass")]));
        scratch.write("dist/other.whl", packages::zip(&[Member::new("b.so", &other.bytes())]));

        let alone = scratch.status(&format!("{gate} both/a.so"));
        for paths in ["both/a.so both/b.so", "both/b.so both/a.so", "both"] {
            prop_assert!(scratch.status(&format!("{gate} {paths}")) >= alone, "{}", paths);
        }
        for paths in ["dist/empty.whl", "dist/other.whl dist/empty.whl", "dist"] {
            prop_assert_eq!(scratch.status(&format!("{gate} {paths}")), 1, "{}", paths);
        }
    }
}
