//! `thin`, `replace` and `repair --embed`, from file to file as the commands run them.
#![no_main]

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use fatbundle_bundler::thin::Thin;
use fatbundle_bundler::{Repair, replace};
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::package::Package;
use fatbundle_unbundler::{Context, Inventory, Selection, gpus};

const TESTDATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata");

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let trial = Trial::new(bytes, folder.path());
    trial.thin();
    trial.replace();
    // For an object, `repair` would start compilers.
    if trial.is_linked {
        trial.repair();
    }
});

/// One input, and the place for each edited form of it.
struct Trial<'a> {
    context: Context,
    bytes: &'a [u8],
    old: PathBuf,
    new: PathBuf,
    is_package: bool,
    is_host: bool,
    is_linked: bool,
}

impl<'a> Trial<'a> {
    fn new(bytes: &'a [u8], folder: &Path) -> Self {
        let context = Context::with_threads(NonZeroUsize::MIN);
        let old = folder.join("old");
        fs::write(&old, bytes).unwrap();

        let package = Package::open(&context, &old, bytes.to_vec().into());
        let inventory = Inventory::of(&context, &old, bytes.to_vec().into());
        let root = inventory.as_ref().map(|inventory| &inventory.root);
        Self {
            is_package: matches!(package, Ok(Some(_))),
            is_host: root.is_ok_and(|root| root.is_host()),
            is_linked: root.is_ok_and(|root| root.is_linked()),
            context,
            bytes,
            old,
            new: folder.join("new"),
        }
    }

    fn thin(&self) {
        let thin = Thin {
            gpus: gpus::parse(&["sm_90,gfx90a"]).unwrap(),
            strip_debug: true,
            recompress: Some(1),
            force: true,
            ..Thin::default()
        };
        if thin.run(&self.context, &self.old, Some(&self.new)).is_ok() {
            self.check_output();
        }
    }

    fn replace(&self) {
        let mut first = Selection::default();
        first.index = Some(0);
        let image = Path::new(TESTDATA).join("images/several");
        if replace::write(&self.context, &self.old, &first, &image, true, &self.new).is_ok() {
            self.check_output();
        }
    }

    fn repair(&self) {
        let mut repair = Repair::default();
        repair.from = vec![Path::new(TESTDATA).join("sycl/good")];
        repair.embed = true;
        repair.permissions.force = true;
        repair.context = self.context.clone();
        if repair.write(&self.old, &self.new).is_ok() {
            self.check_output();
        }
    }

    /// Checks that the output, if there is one, can still be read, and removes it.
    fn check_output(&self) {
        let Ok(written) = input::open(&self.context, &self.new) else {
            return;
        };
        if self.is_package {
            let package = Package::open(&self.context, &self.new, written)
                .expect("an edited package cannot be opened")
                .expect("an edited package is none");
            assert!(package.faults().is_empty());
        } else if self.is_host {
            fatbundle_fuzz::reread(self.bytes, Ok(written));
        }
        fs::remove_file(&self.new).unwrap();
    }
}
