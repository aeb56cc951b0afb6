//! What people write: response files, link commands, manifests, baselines, target ids, and names.
#![no_main]

use std::sync::LazyLock;

use fatbundle_format::container::attributes::OffloadEntry;
use fatbundle_format::gpu::{Label, Target};
use fatbundle_format::{Kind, Name};
use fatbundle_unbundler::gpus::GpuList;
use fatbundle_unbundler::io::file_names::FileNames;
use fatbundle_unbundler::io::response::{self, Quoting};
use fatbundle_unbundler::kernels::{Kernels, names};
use fatbundle_unbundler::profile::{Launched, Profile};
use fatbundle_unbundler::runtime::mic;
use fatbundle_unbundler::verify::Baseline;
use fatbundle_unbundler::{Checks, Context, Inventory, Selection, wording};

const SAMPLE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/cuda/cuda.o");

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

thread_local! {
    static SAMPLE: Inventory = Inventory::open(SAMPLE_PATH).unwrap();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let name = Name::from(bytes);
    as_target(&name);
    as_kernel(&name);
    as_file_name(&name);
    as_baseline(bytes);

    // Without these bytes, no path in the text leads out of the folder.
    if !bytes.contains(&b'/') && !bytes.contains(&b'\\') {
        as_file(bytes);
    }
});

fn as_target(name: &Name) {
    let target = Target::new(name.clone());
    let _ = target.spellings();
    let _ = OffloadEntry::for_target(&target, Kind::Opaque);

    // `native` would ask this machine's driver.
    let _ = GpuList::parse(&Context::default(), &[name.text().replace("native", "")]);
}

fn as_kernel(name: &Name) {
    let demangled = wording::demangle(name);
    let width = 30 + name.len() % 50;
    assert!(names::shortened(&demangled, width).chars().count() <= width);
    names::template(&demangled);

    let selection = Selection {
        kernels: vec![name.text().into()],
        ..Selection::default()
    };
    let _ = SAMPLE.with(|sample| Kernels::of(sample, &selection));
}

fn as_file_name(name: &Name) {
    wording::quote(name);
    mic::companion_name(name);
    if let Some((label, spelled)) = Label::find(&name.text()) {
        assert!(name.text().get(spelled).is_some());
        assert!(label.overlaps(&label));
        let _ = label.gpu();
    }
    assert!(!FileNames::default().unique(name).contains(['/', '\\']));
}

/// A baseline that can be read can be written, and what is written reads the same.
fn as_baseline(bytes: &[u8]) {
    let context = Context::default();
    let path = FOLDER.path().join("baseline.toml");
    std::fs::write(&path, bytes).unwrap();
    let Ok(baseline) = Baseline::read(&context, &path) else {
        return;
    };

    let text = baseline.to_text().unwrap();
    std::fs::write(&path, &text).unwrap();
    let again = Baseline::read(&context, &path).unwrap();
    assert_eq!(again.to_text().unwrap(), text);
}

/// Reads `bytes` as a manifest, as a profile, and as the response file of a link command.
fn as_file(bytes: &[u8]) {
    std::env::set_current_dir(FOLDER.path()).unwrap();
    std::fs::write("input", bytes).unwrap();

    let context = Context::default();
    let _ = fatbundle_bundler::restore::write(
        &context,
        "input".as_ref(),
        "output".as_ref(),
        Default::default(),
    );
    if let Ok(profiles) = Profile::read(&context, &["input".into()]) {
        let held = ["add", "_ZN12_GLOBAL__N_14tileIfLj16ELb1EEEvPKT_i"].map(Name::from);
        let _ = Launched::among(&context, &profiles, &held);
    }
    for quoting in [Quoting::Gnu, Quoting::Windows] {
        let words = response::expand(&context, ["@input".into()], quoting).unwrap_or_default();
        // A dash would wait for standard input.
        if words.iter().all(|word| word != "-") {
            let _ = Checks::default().judge_link(&words);
        }
    }
}
