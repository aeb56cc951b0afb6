//! What people write: response files, link commands, manifests, target ids, and names.
#![no_main]

use std::sync::LazyLock;

use fatbundle_format::container::attributes::OffloadEntry;
use fatbundle_format::gpu::Target;
use fatbundle_format::{Kind, Name};
use fatbundle_unbundler::io::file_names::FileNames;
use fatbundle_unbundler::io::response::{self, Quoting};
use fatbundle_unbundler::io::text;
use fatbundle_unbundler::kernels::{Kernels, names};
use fatbundle_unbundler::runtime::mic;
use fatbundle_unbundler::{Context, Inventory, Selection, gpus};

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

thread_local! {
    static SAMPLE: Inventory = Inventory::open(concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/cuda/cuda.o")).unwrap();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let name = Name::from(bytes);
    let (target, context) = (Target::new(bytes), &Context::default());
    let _ = (
        target.spellings(),
        OffloadEntry::for_target(&target, Kind::Opaque),
    );
    let _ = (text::quote(&*name.text()), mic::companion_name(bytes));
    let (demangled, width) = (text::demangle(&name), 30 + bytes.len() % 50);
    assert!(names::shortened(&demangled, width).chars().count() <= width);
    let _ = (
        names::template(&demangled),
        gpus::parse(&[name.text().replace("native", "")]),
    );
    let mut selection = Selection::default();
    selection.kernels = vec![name.text().into()];
    let _ = SAMPLE.with(|sample| Kernels::of(sample, &selection));
    assert!(!FileNames::default().unique(&name).contains(['/', '\\']));

    // Without these bytes, no path in the text leads out of the folder.
    if bytes.contains(&b'/') || bytes.contains(&b'\\') {
        return;
    }
    std::env::set_current_dir(FOLDER.path()).unwrap();
    std::fs::write("input", bytes).unwrap();
    let _ = fatbundle_bundler::restore::write(context, "input".as_ref(), "output".as_ref());
    for quoting in [Quoting::Gnu, Quoting::Windows] {
        let words = response::expand(context, ["@input".into()], quoting).unwrap_or_default();
        if words.iter().all(|word| word != "-") {
            let _ = fatbundle_unbundler::verify_link(&words);
        }
    }
});
