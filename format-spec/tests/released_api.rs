//! Every item that release 0.1.0 documents, used as another crate would. Add to this file, and change nothing in it.

use std::borrow::{Borrow, Cow};
use std::fmt::Debug;
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;

use fatbundle_format::{Error, ErrorKind, Image, Kind, Name, Region, Result, images};
use serde_json::json;

fn read(name: &str) -> Vec<u8> {
    std::fs::read(Path::new("../testdata").join(name)).unwrap()
}

// These hold if they compile.
const _: () = {
    const fn shared<T: Clone + Debug + Send + Sync + Unpin + 'static>() {}
    const fn plain<
        T: Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static,
    >() {
    }
    const fn value<T: Copy + Eq>() {}
    const fn key<T: Default + Ord + Hash>() {}
    const fn error<T: std::error::Error>() {}
    shared::<Image>();
    shared::<Region>();
    plain::<Error>();
    plain::<ErrorKind>();
    plain::<Kind>();
    plain::<Name>();
    value::<ErrorKind>();
    value::<Kind>();
    key::<Name>();
    error::<Error>();
};

#[test]
fn images_give_their_target_bytes_kind_and_kernels() {
    let found: Result<Vec<Image>> = images(read("containers/v3.bundle"));
    let found = found.unwrap();
    assert_eq!(found.len(), 2);
    let (target, data): (&Name, &Region) = (found[1].target(), found[1].data());
    assert_eq!(*target, "openmp-spirv64-unknown-unknown-unknown-");
    assert_eq!(data.to_vec().unwrap(), read("images/add.spv"));
    let (kind, kernels): (Result<Kind>, Result<Vec<Name>>) = (found[1].kind(), found[1].kernels());
    assert_eq!(kind.unwrap(), Kind::Spirv);
    assert_eq!(kernels.unwrap(), ["add_one", "add_two"]);
    assert!(
        images(Region::from(read("host/x86_64.o")))
            .unwrap()
            .is_empty()
    );
}

#[test]
fn regions_hold_bytes() {
    let region = Region::from(vec![1, 2, 3]);
    let (len, bytes): (u64, Result<Vec<u8>, Error>) = (region.len(), region.to_vec());
    assert_eq!(
        (len, region.is_empty(), bytes.unwrap()),
        (3, false, vec![1, 2, 3])
    );
    assert!(Region::default().is_empty());
}

#[test]
fn kinds_keep_their_names_and_numbers() {
    let kinds = [
        (Kind::Spirv, "spirv"),
        (Kind::LlvmBitcode, "llvm-bitcode"),
        (Kind::Zebin, "zebin"),
        (Kind::IntelGpuLegacy, "intel-gpu-legacy"),
        (Kind::IntelGpuArchive, "intel-gpu-archive"),
        (Kind::CpuAot, "cpu-aot"),
        (Kind::AmdCodeObject, "amd-code-object"),
        (Kind::Cubin, "cubin"),
        (Kind::Ptx, "ptx"),
        (Kind::CudaLto, "cuda-lto"),
        (Kind::CudaFatbin, "cuda-fatbin"),
        (Kind::ClangBundle, "clang-bundle"),
        (Kind::OffloadBinary, "offload-binary"),
        (Kind::K1om, "k1om"),
        (Kind::Visa, "visa"),
        (Kind::Elf, "elf"),
        (Kind::Opaque, "opaque"),
    ];
    for (number, (kind, name)) in kinds.into_iter().enumerate() {
        let found: &'static str = kind.name();
        assert_eq!(
            (found, json!(kind), kind as usize),
            (name, json!(name), number)
        );
    }
    assert_eq!(Kind::default(), Kind::Opaque);
}

#[test]
fn names_are_bytes_that_print_safely() {
    let name = Name::from("a.o");
    for same in [
        Name::from(String::from("a.o")),
        Name::from(&b"a.o"[..]),
        Name::from(b"a.o".to_vec()),
    ] {
        assert_eq!(same, name);
    }
    let views: [&[u8]; 3] = [name.as_bytes(), &name, name.borrow()];
    assert_eq!(views, [b"a.o"; 3]);
    let later = Name::from("b.o");
    assert!(name == "a.o" && name < later && Name::default().is_empty());

    let odd = Name::from(&b"\x1b\xff"[..]);
    let text: Cow<'_, str> = odd.text();
    assert_eq!(text, "\x1b\u{fffd}");
    assert_eq!(
        format!("{odd} {name:?} {name:>4}"),
        r#"\u{1b}\xff "a.o"  a.o"#
    );
    for (name, stored) in [(name, json!("a.o")), (odd, json!({"hex": "1bff"}))] {
        assert_eq!(json!(name), stored);
        assert_eq!(serde_json::from_value::<Name>(stored).unwrap(), name);
    }
}

#[test]
fn errors_say_what_and_where() {
    let error: Error = images(read("containers/plain.bundle")[..200].to_vec()).unwrap_err();
    let (file, member, offset): (Option<&Path>, Option<&Name>, Option<u64>) =
        (error.file(), error.member(), error.offset());
    assert_eq!(
        (error.kind(), file, member),
        (ErrorKind::Damaged, None, None)
    );
    assert!(
        error
            .to_string()
            .contains(&format!("{:#x}", offset.unwrap())),
        "{error}"
    );

    use ErrorKind::{ClosedPipe, Damaged, Interrupted, Io, NoMatch, Refused, Unsupported};
    let kinds = [
        Damaged,
        Unsupported,
        Refused,
        NoMatch,
        Io,
        ClosedPipe,
        Interrupted,
    ];
    assert_eq!(kinds.map(|kind| kind as u8), [0, 1, 2, 3, 4, 5, 6]);
}
