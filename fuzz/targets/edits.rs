//! `thin`, `replace` and `repair --embed`, from file to file as the commands run them.
#![no_main]

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use fatbundle_bundler::Repair;
use fatbundle_bundler::edit::Permissions;
use fatbundle_bundler::replace::Replace;
use fatbundle_bundler::thin::Thin;
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::gpus::GpuList;
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::{Context, Inventory, Selection};

const TESTDATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata");

const FORCED: Permissions = Permissions {
    force: true,
    cuda_driver: None,
};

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
    /// The number of its faults, if it is a package.
    package_faults: Option<usize>,
    is_host: bool,
    is_linked: bool,
}

impl<'a> Trial<'a> {
    fn new(bytes: &'a [u8], folder: &Path) -> Self {
        let context = Context::with_threads(NonZeroUsize::MIN);
        let old = folder.join("old");
        fs::write(&old, bytes).unwrap();

        let file = FileRef::on_disk(&old);
        let package = file.open_package(&context);
        let inventory = Inventory::of(&context, &file, bytes.to_vec().into());
        let root = inventory.as_ref().map(|inventory| &inventory.root);
        Self {
            package_faults: package.ok().flatten().map(|it| it.faults().len()),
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
            gpus: GpuList::parse(&self.context, &["sm_90,gfx90a"]).unwrap(),
            strip_debug: true,
            recompress: Some(1),
            permissions: FORCED,
            ..Thin::default()
        };
        if thin.run(&self.context, &self.old, Some(&self.new)).is_ok() {
            self.check_output();
        }
    }

    fn replace(&self) {
        let first = Selection {
            index: Some(0),
            ..Selection::default()
        };
        let image = Path::new(TESTDATA).join("images/several");
        let replace = Replace {
            selection: &first,
            image: &image,
            permissions: FORCED,
        };
        if replace.write(&self.context, &self.old, &self.new).is_ok() {
            self.check_output();
        }
    }

    fn repair(&self) {
        let repair = Repair {
            from: vec![Path::new(TESTDATA).join("sycl/good")],
            embed: true,
            permissions: FORCED,
            context: self.context.clone(),
            ..Repair::default()
        };
        if repair.write(&self.old, &self.new).is_ok() {
            self.check_output();
        }
    }

    /// Checks that the output, if there is one, can still be read, and removes it.
    fn check_output(&self) {
        let Ok(written) = input::open(&self.context, &self.new) else {
            return;
        };
        if let Some(old_faults) = self.package_faults {
            let package = FileRef::on_disk(&self.new)
                .open_package(&self.context)
                .expect("an edited package cannot be opened")
                .expect("an edited package is none");
            assert!(package.faults().len() <= old_faults);
        } else if self.is_host {
            fatbundle_fuzz::reread(self.bytes, Ok(written));
        }
        fs::remove_file(&self.new).unwrap();
    }
}
