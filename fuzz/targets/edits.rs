//! `thin`, `replace` and `repair --embed`, from file to file as the commands run them.
#![no_main]

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use fatbundle_bundler::thin::Thin;
use fatbundle_bundler::{Repair, replace};
use fatbundle_format::Result;
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::package::Package;
use fatbundle_unbundler::{Context, Inventory, Selection, gpus};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| edit(bytes));

fn edit(bytes: &[u8]) {
    let (context, folder) = (
        &Context::with_threads(NonZeroUsize::MIN),
        tempfile::tempdir().unwrap(),
    );
    let (old, new) = (&folder.path().join("old"), &folder.path().join("new"));
    let testdata = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata"));
    fs::write(old, bytes).unwrap();
    let is_package = matches!(
        Package::open(context, old, bytes.to_vec().into()),
        Ok(Some(_))
    );
    let inventory = Inventory::of(context, old, bytes.to_vec().into()).ok();
    let is_linked = inventory
        .as_ref()
        .is_some_and(|inventory| inventory.root.is_linked());
    let is_host = inventory.is_some_and(|inventory| inventory.root.is_host());
    let check = |done: Result<()>| {
        let Ok(written) = done.and_then(|()| input::open(context, new)) else {
            return;
        };
        if is_package {
            let package =
                Package::open(context, new, written).expect("a thinned package cannot be opened");
            assert!(
                package
                    .expect("a thinned package is none")
                    .faults()
                    .is_empty()
            );
        } else if is_host {
            fatbundle_fuzz::reread(bytes, Ok(written));
        }
        fs::remove_file(new).unwrap();
    };

    let gpus = gpus::parse(&["sm_90,gfx90a"]).unwrap();
    let thin = Thin {
        gpus,
        strip_debug: true,
        recompress: Some(1),
        force: true,
        ..Thin::default()
    };
    check(thin.run(context, old, Some(new)).map(drop));
    let mut first = Selection::default();
    first.index = Some(0);
    check(
        replace::write(
            context,
            old,
            &first,
            &testdata.join("images/several"),
            true,
            new,
        )
        .map(drop),
    );
    // For an object, `repair` would start compilers.
    if is_linked {
        let mut repair = Repair::default();
        (repair.from, repair.embed, repair.force) = (vec![testdata.join("sycl/good")], true, true);
        repair.context = context.clone();
        check(repair.write(old, new).map(drop));
    }
}
