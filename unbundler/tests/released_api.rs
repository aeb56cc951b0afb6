//! Every item that release 0.1.0 documents, used as another crate would. Add to this file, and change nothing in it.

use std::ffi::OsString;
use std::fmt::Debug;
use std::fs;
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};

use fatbundle_unbundler::{
    Checks, Entry, Error, ErrorKind, Extracted, Extraction, Finding, Image, Inventory, Kind, Name,
    Result, Selection, Severity, verify_link,
};

fn sample(name: &str) -> PathBuf {
    Path::new("../testdata").join(name)
}

fn codes(findings: Result<Vec<Finding>>) -> Vec<&'static str> {
    findings
        .unwrap()
        .iter()
        .map(|finding| finding.code)
        .collect()
}

// These hold if they compile.
const _: () = {
    const fn shared<T: Send + Sync + Unpin + 'static>() {}
    const fn plain<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static>() {}
    const fn data<T: Clone + Debug>() {}
    const fn default<T: Default>() {}
    const fn copy<T: Copy>() {}
    const fn key<T: Eq + Hash>() {}
    shared::<Inventory>();
    shared::<Entry<'static>>();
    plain::<Checks>();
    plain::<Extracted>();
    plain::<Extraction>();
    plain::<Finding>();
    plain::<Selection>();
    plain::<Severity>();
    data::<Extracted>();
    data::<Extraction>();
    data::<Finding>();
    data::<Selection>();
    data::<Severity>();
    default::<Checks>();
    default::<Extraction>();
    default::<Selection>();
    copy::<Entry<'static>>();
    copy::<Severity>();
    key::<Severity>();

    // The re-exports are the types of the format crate.
    type Theirs = (
        fatbundle_format::ErrorKind,
        fatbundle_format::Image,
        fatbundle_format::Kind,
        fatbundle_format::Name,
    );
    type Ours = Result<(ErrorKind, Image, Kind, Name), Error>;
    let _: fn(Ours) -> fatbundle_format::Result<Theirs> = |same| same;
};

/// What an entry gives lives as long as the inventory, and not only as long as the entry.
fn parts<'a>(entry: Entry<'a>) -> (usize, Option<&'a Name>, &'static str, &'a Image) {
    (
        entry.index(),
        entry.member(),
        entry.container(),
        entry.image(),
    )
}

fn sendable<T: Send + Sync + Unpin>(value: T) -> T {
    value
}

#[test]
fn an_inventory_lists_images_and_where_they_are() {
    let inventory: Result<Inventory> = Inventory::open("../testdata/sycl/libscale.a");
    let inventory = inventory.unwrap();
    let entries: Vec<Entry<'_>> = sendable(inventory.entries()).collect();
    assert_eq!(
        (entries.len(), sendable(inventory.problems()).count()),
        (1, 0)
    );
    let (index, member, container, image) = parts(entries[0]);
    assert_eq!(
        (index, member, container),
        (0, Some(&"scale.o".into()), "clang-bundle")
    );
    assert_eq!(*image.target(), "sycl-spir64-unknown-unknown");
    assert_eq!(image.kind().unwrap(), Kind::LlvmBitcode);
}

#[test]
fn damage_is_a_problem_and_a_missing_file_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cut.o");
    let missing = Inventory::open(&path).err().unwrap();
    assert_eq!(
        (missing.kind(), missing.file()),
        (ErrorKind::Io, Some(&*path))
    );
    assert_eq!(
        Checks::default().verify(&path).unwrap_err().kind(),
        ErrorKind::Io
    );

    fs::write(&path, &fs::read(sample("sycl/scale.o")).unwrap()[..3000]).unwrap();
    let problems: Vec<Error> = Inventory::open(&path).unwrap().problems().collect();
    assert_eq!(
        (problems[0].kind(), problems[0].file()),
        (ErrorKind::Damaged, Some(&*path))
    );
    assert_eq!(codes(Checks::default().verify(&path)), ["damaged"]);
}

#[test]
fn a_selection_narrows_by_each_of_its_fields() {
    let inventory = Inventory::open(sample("hip/libkernels.so")).unwrap();
    let indexes = |selection: &Selection| -> Result<Vec<usize>> {
        // The entries outlive the selection.
        let entries: Vec<Entry<'_>> = selection.clone().apply(&inventory)?;
        Ok(entries.iter().map(Entry::index).collect())
    };
    let mut selection = Selection::default();
    assert_eq!(indexes(&selection).unwrap(), [0, 1, 2, 3]);
    selection.targets = vec![String::from("gfx9*")];
    assert_eq!(indexes(&selection).unwrap(), [1, 3]);
    selection.kernels = vec![String::from("kernel_b")];
    assert_eq!(indexes(&selection).unwrap(), [3]);
    selection.index = Some(1_usize);
    assert_eq!(indexes(&selection).unwrap_err().kind(), ErrorKind::NoMatch);

    let library = Inventory::open(sample("sycl/libscale.a")).unwrap();
    for (member, count) in [("scale.o", Some(1)), ("other.o", None)] {
        let mut selection = Selection::default();
        selection.member = Some(Name::from(member));
        assert_eq!(
            selection.apply(&library).ok().map(|entries| entries.len()),
            count
        );
    }
}

#[test]
fn an_extraction_writes_images_hosts_and_text() {
    let folder = tempfile::tempdir().unwrap();
    let inventory = Inventory::open(sample("sycl/scale-spirv.o")).unwrap();
    let mut extraction = Extraction::default();
    assert!(!extraction.host && !extraction.disassemble);
    (
        extraction.selection,
        extraction.host,
        extraction.disassemble,
    ) = (Selection::default(), true, true);
    let extracted: Result<Extracted> = extraction.run(&inventory, folder.path());
    let images: Vec<PathBuf> = extracted.unwrap().images;
    assert_eq!(images, [folder.path().join("0-scale-spirv-spir64.spv")]);
    assert_eq!(
        fs::read(&images[0]).unwrap(),
        inventory
            .entries()
            .next()
            .unwrap()
            .image()
            .data()
            .to_vec()
            .unwrap()
    );
    for name in [
        "manifest.json",
        "host-scale-spirv.o",
        "0-scale-spirv-spir64.spvasm",
    ] {
        assert!(folder.path().join(name).is_file(), "{name}");
    }
}

#[test]
fn a_finding_has_its_code_place_and_cure() {
    let mut checks = Checks::default();
    checks.against = vec![sample("sycl/libscale.a")];
    let finding: Finding = checks.verify("../testdata/sycl/lost").unwrap().remove(0);
    assert!(finding.code == "kernel-missing");
    let (code, severity): (&'static str, Severity) = (finding.code, finding.severity);
    assert_eq!((code, severity), ("kernel-missing", Severity::Error));
    let (input, member): (Option<PathBuf>, Option<Name>) = (finding.input, finding.member);
    assert_eq!(
        (input, member),
        (Some(sample("sycl/libscale.a")), Some("scale.o".into()))
    );
    let (symbols, message, fix): (Vec<Name>, String, Option<String>) =
        (finding.symbols, finding.message, finding.fix);
    assert_eq!(symbols[0], "_ZTS11ScaleKernel");
    assert!(!message.is_empty() && fix.unwrap().starts_with("fatbundle repair"));
}

#[test]
fn each_field_of_the_checks_changes_the_findings() {
    let with = |file: &str, set: fn(&mut Checks)| {
        let mut checks = Checks::default();
        set(&mut checks);
        codes(checks.verify(sample(file)))
    };
    let cases: [(_, _, fn(&mut Checks)); 4] = [
        ("sycl/lost", "kernel-missing", |checks| {
            checks.with = vec![sample("sycl/good")]
        }),
        ("cuda/cuda.o", "target-missing", |checks| {
            checks.required_targets = vec![String::from("sm_100")]
        }),
        ("sycl/good", "manifest-mismatch", |checks| {
            checks.manifest = Some(sample("stored/schema-1/parts"))
        }),
        ("mic/fat-solver.o", "mic-symbol-undefined", |checks| {
            checks.strict = true
        }),
    ];
    for (file, code, set) in cases {
        assert_ne!(
            with(file, |_| {}).contains(&code),
            with(file, set).contains(&code),
            "{code}"
        );
    }
}

#[test]
fn a_link_command_is_judged() {
    let check: fn(&[OsString]) -> Result<Vec<Finding>> = verify_link;
    let command = [
        "g++",
        "../testdata/sycl/main.o",
        "../testdata/sycl/libscale.a",
    ]
    .map(OsString::from);
    assert_eq!(codes(check(&command))[0], "link-plain-linker");
}

#[test]
fn severities_keep_their_names_and_numbers() {
    let all = [
        Severity::Error,
        Severity::Warning,
        Severity::Undecided,
        Severity::Note,
    ];
    let names: [&'static str; 4] = all.map(Severity::name);
    assert_eq!(names, ["error", "warning", "undecided", "note"]);
    assert_eq!(all.map(|severity| severity as u8), [0, 1, 2, 3]);
}
