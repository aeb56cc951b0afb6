//! Law 4: a write changes only what was asked.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;

use crate::fatbin::{Code, Library, modules_in};
use crate::packages::{self, Member, RECORD};
use crate::tool::{Scratch, cases};
use crate::trees::{Snapshot, trees};

/// Every command that makes `out` from the library `in.so`.
const WRITERS: [&str; 6] = [
    "thin in.so --for h100 -o out",
    "repair in.so -o out",
    "replace in.so --image sm_80=sm_80.cubin -o out",
    "pack in.so --image sm_80=sm_80.cubin -o out",
    "extract in.so -o out",
    "size in.so --html out",
];

/// Checks that `new` is `old` with only the code for an H100, or is the same where it has no code.
fn assert_thinned(name: &str, old: &[u8], new: &[u8]) {
    let modules = modules_in(old).len();
    if modules == 0 {
        assert!(old == new, "{name} has changed");
        return;
    }
    assert_eq!(
        modules_in(new),
        vec![vec![Code::Cubin(90)]; modules],
        "{name}"
    );
}

/// Checks that the members have kept their order and all else, but for the code of other GPUs.
pub fn assert_same_but_thinned(before: &[Member], after: &[Member]) {
    assert_eq!(before.len(), after.len());
    for (old, new) in before.iter().zip(after) {
        assert_eq!(
            (&old.name, old.mode, old.stamp),
            (&new.name, new.mode, new.stamp)
        );
        if old.name == RECORD {
            assert_eq!(new.bytes, packages::record_of(after).bytes);
        } else {
            assert_thinned(&old.name, &old.bytes, &new.bytes);
        }
    }
}

/// Returns the files that the record of `members` lists, as they now are in `snapshot`.
fn listed(members: &[Member], snapshot: &Snapshot) -> Vec<Member> {
    let names = members.iter().map(|member| &member.name);
    names
        .map(|name| Member::new(name, &snapshot.bytes[Path::new(name)]))
        .collect()
}

fn one_library() -> Vec<u8> {
    let modules = vec![vec![Code::Cubin(80), Code::Cubin(90)]];
    Library {
        modules,
        is_linked: false,
    }
    .bytes()
}

proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn a_folder_keeps_all_but_its_device_code(tree in trees(), output in select(&["in", "out"][..])) {
        let scratch = Scratch::new();
        tree.write_to(&scratch.path("in"));
        scratch.write(&format!("in/{RECORD}"), packages::record_of(&tree.members()).bytes);
        let before = Snapshot::of(&scratch.path("in"));

        scratch.run(&format!("fatbundle thin in --for h100 -o {output}"));
        let after = Snapshot::of(&scratch.path(output));
        prop_assert_eq!(&before.facts, &after.facts);
        for (name, old) in before.bytes.iter().filter(|(name, _)| *name != Path::new(RECORD)) {
            assert_thinned(&name.to_string_lossy(), old, &after.bytes[name]);
            if *old == after.bytes[name] {
                prop_assert_eq!(before.times[name], after.times[name]);
            }
        }
        let record = packages::record_of(&listed(&tree.members(), &after));
        prop_assert_eq!(&after.bytes[Path::new(RECORD)], &record.bytes);
        prop_assert!(output == "in" || Snapshot::of(&scratch.path("in")) == before);
    }

    #[test]
    fn a_folder_with_one_bad_file_is_not_changed_at_all(
        tree in trees(),
        output in select(&["in", "out"][..]),
        is_damaged in any::<bool>(),
    ) {
        let scratch = Scratch::new();
        tree.write_to(&scratch.path("in"));
        let mut bad = Member::new("lib/last.so", &one_library());
        scratch.write(&format!("in/{RECORD}"), packages::record_of(&[bad.clone()]).bytes);
        if is_damaged {
            bad.bytes.truncate(100);
        } else {
            // It is whole, but no longer what the record says.
            bad.bytes.extend(one_library());
        }
        scratch.write("in/lib/last.so", bad.bytes);
        let before = Snapshot::of(&scratch.path(""));

        prop_assert_eq!(scratch.status(&format!("fatbundle thin in --for h100 -o {output}")), 2);
        prop_assert!(Snapshot::of(&scratch.path("")) == before);
    }

    #[test]
    fn a_package_keeps_all_but_its_device_code(tree in trees()) {
        let scratch = Scratch::new();
        let mut members = tree.members();
        members.push(packages::record_of(&members));
        let wheel = packages::zip(&members);
        let tar = packages::gzip(&packages::tar(&members));
        scratch.write("a.whl", &wheel);
        scratch.write("a.tgz", &tar);
        scratch.write("nested.zip", packages::zip(&[Member::new("a.tgz", &tar)]));
        for name in ["a.whl", "a.tgz", "nested.zip"] {
            scratch.run(&format!("fatbundle thin {name} --for h100 -o {name}"));
        }

        assert_same_but_thinned(&members, &packages::unzip(&scratch.read("a.whl")));
        assert_same_but_thinned(&members, &packages::untar(&packages::gunzip(&scratch.read("a.tgz"))));
        prop_assert!(packages::unzip(&scratch.read("nested.zip"))[0].bytes == scratch.read("a.tgz"));
    }

    #[test]
    fn nobody_gains_access(
        command in select(&WRITERS[..]),
        mode in select(&[0o600, 0o640, 0o700, 0o750, 0o400][..]),
    ) {
        let scratch = Scratch::new();
        scratch.write("in.so", one_library());
        scratch.run("fatbundle extract in.so --target sm_80 -o parts");
        let mut parts = Snapshot::of(&scratch.path("parts")).bytes.into_values();
        scratch.write("sm_80.cubin", parts.next().unwrap());
        fs::set_permissions(scratch.path("in.so"), Permissions::from_mode(mode)).unwrap();

        scratch.run(&format!("fatbundle {command}"));
        let output = scratch.path("out").metadata().unwrap().mode();
        prop_assert_eq!(output & 0o066 & !mode, 0, "the output has the mode {:o}", output);
    }
}

#[test]
fn no_command_replaces_the_package_of_its_input() {
    let scratch = Scratch::new();
    let wheel = packages::zip(&[
        Member::new("in.so", &one_library()),
        Member::new("a.py", b""),
    ]);
    scratch.write("a.whl", &wheel);
    scratch.run("fatbundle extract a.whl!in.so --target sm_80 -o parts");
    let mut parts = Snapshot::of(&scratch.path("parts")).bytes.into_values();
    scratch.write("sm_80.cubin", parts.next().unwrap());

    for command in WRITERS {
        let command = command
            .replace("in.so", "a.whl!in.so")
            .replace("out", "a.whl");
        assert_eq!(
            scratch.status(&format!("fatbundle {command}")),
            2,
            "{command}"
        );
        assert!(scratch.read("a.whl") == wheel, "{command}");
    }
}
