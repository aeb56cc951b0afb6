//! Every item that release 0.1.0 documents, used as another crate would. Add to this file, and change nothing in it.

use std::fmt::Debug;
use std::fs;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};

use fatbundle_bundler::{Error, ErrorKind, Name, Pack, PackFormat, Repair, Report, Result};
use fatbundle_unbundler::{Checks, Inventory};

fn sample(name: &str) -> PathBuf {
    Path::new("../testdata").join(name)
}

/// The member, container and bytes of the last image.
fn last_image(path: &Path) -> (Option<Name>, &'static str, Vec<u8>) {
    let inventory = Inventory::open(path).unwrap();
    let entry = inventory.entries().last().unwrap();
    (
        entry.member().cloned(),
        entry.container(),
        entry.image().data().to_vec().unwrap(),
    )
}

// These hold if they compile.
const _: () = {
    const fn plain<
        T: Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static,
    >() {
    }
    const fn default<T: Default>() {}
    const fn value<T: Copy + Eq>() {}
    plain::<Pack>();
    plain::<PackFormat>();
    plain::<Repair>();
    plain::<Report>();
    default::<Pack>();
    default::<Repair>();
    default::<Report>();
    value::<PackFormat>();

    // The re-exports are the types of the format crate.
    type Theirs = (fatbundle_format::ErrorKind, fatbundle_format::Name);
    type Ours = Result<(ErrorKind, Name), Error>;
    let _: fn(Ours) -> fatbundle_format::Result<Theirs> = |same| same;
};

#[test]
fn every_format_is_packed() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("fat.o");
    for (number, format, target, image, container) in [
        (
            0,
            PackFormat::Clang,
            "sycl-spir64-unknown-unknown",
            "images/add.spv",
            "clang-bundle",
        ),
        (
            1,
            PackFormat::OffloadBinary,
            "openmp-spirv64-unknown-unknown",
            "images/add.spv",
            "offload-binary",
        ),
        (2, PackFormat::Mic, "mic", "mic/tripleMIC.o", "mic"),
        (3, PackFormat::Gfx, "gfx", "images/add_one.isa", "gfx"),
    ] {
        let mut pack = Pack::default();
        (pack.host, pack.format) = (Some(sample("host/x86_64.o")), Some(format));
        let same: &mut Pack = pack.add_image(target, sample(image));
        let report: Result<Report> = same.write(&output);
        let Report {
            steps, warnings, ..
        } = report.unwrap();
        assert_eq!(
            (steps, warnings),
            (Vec::<String>::new(), Vec::<String>::new())
        );
        assert_eq!(
            last_image(&output),
            (None, container, fs::read(sample(image)).unwrap())
        );
        assert_eq!(format as u8, number);
    }
}

#[test]
fn a_bundle_is_compressed_in_the_version_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("bundle");
    let mut pack = Pack::default();
    pack.add_image(Name::from("spir64"), "../testdata/images/add.spv")
        .compress = true;
    for (version, start) in [(None, b"CCOB\x02"), (Some(3_u16), b"CCOB\x03")] {
        pack.compress_version = version;
        pack.write(&output).unwrap();
        assert!(fs::read(&output).unwrap().starts_with(start));
        assert_eq!(
            last_image(&output).2,
            fs::read(sample("images/add.spv")).unwrap()
        );
    }
}

#[test]
fn a_member_is_packed_with_a_warning_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("lib.a");
    let mut pack = Pack::default();
    pack.member = Some(Name::from("scale.o"));
    pack.add_image("spir64", sample("images/add.spv"));
    assert_eq!(pack.write(&output).unwrap_err().kind(), ErrorKind::Refused);
    assert!(!output.exists());

    pack.host = Some(sample("sycl/libscale.a"));
    assert_eq!(
        pack.write(&output).unwrap().warnings.len(),
        1,
        "the new image lacks the old one's kernels"
    );
    assert_eq!(
        last_image(&output),
        (
            pack.member,
            "clang-bundle",
            fs::read(sample("images/add.spv")).unwrap()
        )
    );
}

#[test]
fn a_repair_is_planned_done_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("app");
    let mut repair = Repair::default();
    assert_eq!(
        repair
            .write("../testdata/sycl/lost", &output)
            .unwrap_err()
            .kind(),
        ErrorKind::Refused
    );

    (repair.from, repair.dry_run) = (vec![sample("sycl/good")], true);
    let planned: Result<Report> = repair.write(sample("sycl/lost"), &output);
    assert!(!planned.unwrap().steps.is_empty() && !output.exists());

    repair.dry_run = false;
    assert!(
        !repair
            .write(sample("sycl/lost"), &output)
            .unwrap()
            .steps
            .is_empty()
    );
    assert!(
        Checks::default()
            .verify(&output)
            .unwrap()
            .iter()
            .all(|finding| finding.code != "kernel-missing")
    );
    assert!(
        repair
            .write(sample("sycl/good"), &output)
            .unwrap()
            .steps
            .is_empty()
    );

    let mut repair = Repair::default();
    repair.compiler = Some(String::from("./no-such-compiler -O2"));
    let error = repair
        .write(sample("sycl/libscale.a"), folder.path().join("lib.a"))
        .unwrap_err();
    assert!(error.to_string().contains("no-such-compiler"), "{error}");
}
