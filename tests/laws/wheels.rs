//! Wheels that get further files, and new ones: `RECORD` is right, and the bytes are always the same.

use std::num::NonZeroUsize;
use std::path::Path;

use fatbundle_bundler::edit::wheel::{Metadata, NewWheel, WheelName};
use fatbundle_bundler::edit::{FileEdit, FileMode, PackageEdit, Permissions};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::files::FileRef;
use proptest::prelude::*;

use crate::packages::{self, Member, RECORD};
use crate::tool::cases;

fn new_members() -> impl Strategy<Value = Vec<Member>> {
    let contents = (prop::collection::vec(any::<u8>(), 0..99), any::<bool>());
    prop::collection::btree_map("(new|größe)/[a-z ]{1,3}", contents, 0..5).prop_map(|files| {
        let mut members = Vec::new();
        for (name, (bytes, is_program)) in files {
            let mut member = Member::new(&name, &bytes);
            if is_program {
                member.mode = 0o755;
            }
            members.push(member);
        }
        members
    })
}

fn mode_of(member: &Member) -> FileMode {
    match member.mode {
        0o755 => FileMode::Executable,
        _ => FileMode::Plain,
    }
}

fn sorted_lines(text: &[u8]) -> Vec<&str> {
    let mut lines: Vec<&str> = str::from_utf8(text).unwrap().lines().collect();
    lines.sort();
    lines
}

/// Returns the files of `wheel` but its record, which must be the last and list them all.
fn checked_members(wheel: &[u8]) -> Vec<Member> {
    let mut members = packages::unzip(wheel);
    let record = members.pop().unwrap();
    assert_eq!(record.name, RECORD);
    let expected = packages::record_of(&members);
    assert_eq!(sorted_lines(&record.bytes), sorted_lines(&expected.bytes));
    members
}

fn new_wheel<'a>(threads: usize, members: impl Iterator<Item = &'a Member>) -> Vec<u8> {
    let context = Context::with_threads(NonZeroUsize::new(threads).unwrap());
    let name = WheelName::of_file(Path::new("demo-1.0-py3-none-linux_x86_64.whl")).unwrap();
    let wheel = NewWheel::new(&context, name);
    for member in members {
        let data = member.bytes.clone().into();
        wheel.add(&member.name, &data, mode_of(member)).unwrap();
    }
    let data = wheel.finish(Metadata::new("demo", "1.0")).unwrap();
    data.read_all().unwrap()
}

fn edit_of_old_wheel() -> PackageEdit {
    let mut members = vec![Member::new("old/a", b"a"), Member::new("old/b", b"b")];
    members.push(packages::record_of(&members));
    let file = FileRef::planned(Path::new("a.whl"), packages::zip(&members).into());
    PackageEdit::new(&file.open_package(&Context::default()).unwrap().unwrap())
}

proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn a_new_wheel_lists_its_files_whatever_their_order(members in new_members()) {
        let wheel = new_wheel(1, members.iter());
        prop_assert!(wheel == new_wheel(3, members.iter().rev()));

        let mut found = checked_members(&wheel);
        let metadata = found.split_off(members.len());
        prop_assert_eq!(found, members);
        prop_assert_eq!(&metadata[0].name, "demo-1.0.dist-info/METADATA");
        prop_assert!(metadata[1].bytes.ends_with(b"Tag: py3-none-linux_x86_64\n"));
    }

    #[test]
    fn a_wheel_takes_further_files(members in new_members()) {
        let edit = edit_of_old_wheel();
        edit.change(Path::new("old/b"), &FileEdit::Write(b"new".to_vec().into())).unwrap();
        for member in members.iter().rev() {
            edit.add(&member.name, &member.bytes.clone().into(), mode_of(member)).unwrap();
        }
        let wheel = edit.finish(Permissions::default(), &mut Vec::new()).unwrap();

        let mut expected = vec![Member::new("old/a", b"a"), Member::new("old/b", b"new")];
        expected.extend(members);
        prop_assert_eq!(checked_members(&wheel.read_all().unwrap()), expected);
    }
}

#[test]
fn a_name_that_is_taken_or_leads_outside_is_refused() {
    let edit = edit_of_old_wheel();
    edit.add("new", &Default::default(), FileMode::Plain)
        .unwrap();
    for name in ["new", "old", "old/a", "../a", "/a", "a//b", "a\\b", ""] {
        let added = edit.add(name, &Default::default(), FileMode::Plain);
        assert!(added.is_err(), "{name}");
    }
}
