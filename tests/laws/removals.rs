//! Law 4 for files that are removed: a package loses what its folder does, and no other name.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use fatbundle_bundler::edit::{FileEdit, Rewrite, Rewritten};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::files::FileRef;
use proptest::prelude::*;
use proptest::sample::select;

use crate::packages::{self, Member, RECORD};
use crate::tool::{Scratch, cases};
use crate::trees::Snapshot;

/// A name of a file.
#[derive(Clone, Debug)]
struct Name {
    /// Names with the same number are hard links.
    file: u8,
    is_long: bool,
    is_removed: bool,
    has_symbolic_link: bool,
}

impl Name {
    fn path(&self, position: usize) -> String {
        let fate = if self.is_removed { "goes" } else { "stays" };
        let padding = "long".repeat(if self.is_long { 30 } else { 0 });
        format!("lib/{position}{padding}.{fate}")
    }

    /// Files with odd numbers get other bytes.
    fn bytes(&self, is_edited: bool) -> Vec<u8> {
        let repeats = if is_edited && self.file % 2 == 1 {
            3
        } else {
            700
        };
        vec![self.file; repeats]
    }
}

fn names() -> impl Strategy<Value = Vec<Name>> {
    let name = (0..3_u8, any::<[bool; 3]>()).prop_map(|(file, choices)| Name {
        file,
        is_long: choices[0],
        is_removed: choices[1],
        has_symbolic_link: choices[2],
    });
    prop::collection::vec(name, 1..7)
}

/// Writes the folder `root` as it is before the edit, or as it must be afterwards.
fn write_folder(scratch: &Scratch, root: &str, names: &[Name], is_edited: bool) {
    fs::create_dir_all(scratch.path(root).join("lib")).unwrap();
    let mut first_names: BTreeMap<u8, PathBuf> = BTreeMap::new();
    let mut members = Vec::new();
    for (position, name) in names.iter().enumerate() {
        if is_edited && name.is_removed {
            continue;
        }
        let path = scratch.path(root).join(name.path(position));
        match first_names.get(&name.file) {
            Some(first) => fs::hard_link(first, &path).unwrap(),
            None => fs::write(&path, name.bytes(is_edited)).unwrap(),
        }
        first_names.entry(name.file).or_insert(path.clone());
        members.push(Member::new(&name.path(position), &name.bytes(is_edited)));

        if name.has_symbolic_link {
            symlink(path.file_name().unwrap(), path.with_extension("link")).unwrap();
            let link = Path::new(&name.path(position)).with_extension("link");
            members.push(Member::new(link.to_str().unwrap(), &name.bytes(is_edited)));
        }
    }
    scratch.write(
        &format!("{root}/{RECORD}"),
        packages::record_of(&members).bytes,
    );
}

/// Removes the names that say so, and shortens the files with odd numbers.
fn edit(input: &Path, output: &Path) {
    let context = Context::default();
    let root = FileRef::on_disk(input);
    let exclusions = Default::default();
    let rewrite = Rewrite::new(&context, input, &root, Some(output), &exclusions);
    let rewritten = rewrite.run(
        |found, inventory| {
            let bytes = inventory.root.data.read_all()?;
            let edit = match found.path().name().extension() {
                Some(fate) if fate == "goes" => Some(FileEdit::Remove),
                Some(_) if bytes[0] % 2 == 1 => Some(FileEdit::Write(bytes[..3].to_vec().into())),
                _ => None,
            };
            Ok((edit, ()))
        },
        |_| Ok(()),
    );
    if let Rewritten::Failed(failures) = rewritten.unwrap() {
        panic!("{}", failures[0]);
    }
}

/// GNU tar's `--one-top-level` would not find the file of a hard link to `./a`.
fn unpack_output(scratch: &Scratch) {
    fs::create_dir(scratch.path("out")).unwrap();
    scratch.run("tar -xf out.tar -C out");
}

fn assert_same(scratch: &Scratch, found: &str, expected: &str) {
    let found = Snapshot::of(&scratch.path(found));
    let expected = Snapshot::of(&scratch.path(expected));
    assert_eq!(found.facts, expected.facts);
    assert_eq!(found.bytes, expected.bytes);
}

proptest! {
    #![proptest_config(cases(48))]

    #[test]
    fn a_folder_loses_only_the_removed_names(names in names(), output in select(&["in", "out"][..])) {
        let scratch = Scratch::new();
        write_folder(&scratch, "in", &names, false);
        write_folder(&scratch, "expected", &names, true);

        edit(&scratch.path("in"), &scratch.path(output));
        assert_same(&scratch, output, "expected");
    }

    #[test]
    fn a_tar_file_loses_only_the_removed_names(
        names in names(),
        form in select(&["--format=gnu", "--format=posix", "--gzip"][..]),
    ) {
        let scratch = Scratch::new();
        write_folder(&scratch, "in", &names, false);
        write_folder(&scratch, "expected", &names, true);
        scratch.run(&format!("tar {form} -cf in.tar -C in ."));

        edit(&scratch.path("in.tar"), &scratch.path("out.tar"));
        unpack_output(&scratch);
        assert_same(&scratch, "out", "expected");
    }
}

#[test]
fn an_earlier_entry_of_a_removed_name_does_not_come_back() {
    let scratch = Scratch::new();
    let members = [
        Member::new("a.goes", b"old"),
        Member::new("b.stays", b"\0"),
        Member::new("a.goes", b"new"),
    ];
    scratch.write("in.tar", packages::tar(&members));

    edit(&scratch.path("in.tar"), &scratch.path("out.tar"));
    assert_eq!(packages::untar(&scratch.read("out.tar")), members[1..2]);
}

#[test]
fn a_file_with_holes_goes_to_its_other_name() {
    for form in ["gnu", "posix"] {
        let scratch = Scratch::new();
        scratch.write("in/a.goes", [2]);
        scratch.run("truncate -s 1M in/a.goes");
        scratch.run("ln in/a.goes in/b.stays");
        scratch.run(&format!(
            "tar --format={form} --sparse -cf in.tar -C in a.goes b.stays"
        ));

        edit(&scratch.path("in.tar"), &scratch.path("out.tar"));
        unpack_output(&scratch);
        assert!(
            scratch.read("out/b.stays") == scratch.read("in/a.goes"),
            "{form}"
        );
        assert_eq!(scratch.path("out/b.stays").metadata().unwrap().nlink(), 1);
        assert!(scratch.read("out.tar").len() < 1 << 16, "{form}");
    }
}

#[test]
fn a_wheel_loses_the_file_and_its_row() {
    let scratch = Scratch::new();
    let mut members = vec![Member::new("a.goes", b"a"), Member::new("b.stays", b"\0")];
    members.push(packages::record_of(&members));
    scratch.write("in.whl", packages::zip(&members));

    edit(&scratch.path("in.whl"), &scratch.path("out.whl"));
    let expected = [members[1].clone(), packages::record_of(&members[1..])];
    assert_eq!(packages::unzip(&scratch.read("out.whl")), expected);
}

#[test]
fn a_compressed_file_goes_with_what_it_holds() {
    let scratch = Scratch::new();
    let library = fs::read(xtask::repository().join("testdata/cuda/cuda.o")).unwrap();
    scratch.write("in/a.goes.gz", packages::gzip(&library));

    edit(&scratch.path("in"), &scratch.path("in"));
    assert_eq!(fs::read_dir(scratch.path("in")).unwrap().count(), 0);
}
