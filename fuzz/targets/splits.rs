//! `split`, and the join of `repair --from`, from file to file as the commands run them.
#![no_main]

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use fatbundle_bundler::Repair;
use fatbundle_bundler::split::Split;
use fatbundle_unbundler::gpus::GpuList;
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::{Checks, Context};

/// What a release wrote. Its files lie beside each input, so that a changed one finds its partners.
const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/stored/split");
const WHEEL: &str = "demo-1.0-py3-none-linux_x86_64.whl";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let context = Context::with_threads(NonZeroUsize::MIN);
    let folder = tempfile::tempdir().unwrap();
    for stored in fs::read_dir(STORED).unwrap().flatten() {
        fs::copy(stored.path(), folder.path().join(stored.file_name())).unwrap();
    }
    let path = folder.path().join(name_for(bytes));
    fs::write(&path, bytes).unwrap();

    let checks = Checks {
        context: context.clone(),
        runs_on: vec!["sm_90,gfx90a".into()],
        ..Checks::default()
    };
    let _ = checks.verify(folder.path());
    join_from(&context, &path, folder.path());
    for gpu in ["sm_90", "gfx90a"] {
        split(&context, &path, gpu, bytes);
    }
});

/// Returns the name of the stored file that the input takes the place of.
fn name_for(bytes: &[u8]) -> &'static str {
    const IDENTITY_OFFSET: usize = 256;

    let identity = bytes.get(IDENTITY_OFFSET..).unwrap_or_default();
    if bytes.starts_with(b"PK") {
        WHEEL
    } else if identity.starts_with(b"FBDEVICE") {
        "gfx90a-libkernels_so.companion"
    } else {
        "libkernels.so"
    }
}

fn split(context: &Context, path: &Path, gpu: &str, original: &[u8]) {
    let options = Split {
        groups: vec![GpuList::parse(context, &[gpu]).unwrap()],
        ..Split::default()
    };
    let output = tempfile::tempdir().unwrap();
    let Ok(report) = options.run(context, path, output.path()) else {
        return;
    };
    if report.failures.is_empty() {
        fatbundle_fuzz::reread(original, input::open(context, &report.host));
        join_from(context, &report.host, output.path());
    }
}

fn join_from(context: &Context, host: &Path, folder: &Path) {
    // What was not split gets other repairs, which must start no real compiler.
    let repair = Repair {
        from: vec![folder.into()],
        compiler: Some("false".into()),
        context: context.clone(),
        ..Repair::default()
    };
    let _ = repair.write(host, folder.join("joined"));
}
