//! What thinning one file has shown.

use std::collections::BTreeSet;
use std::sync::Arc;

use fatbundle_format::FilePath;
use fatbundle_format::gpu::{Gpu, Label};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::stores::Store;

use super::{Hollowing, Saving, Service};

/// What thinning one file has shown.
#[derive(Default)]
pub(super) struct Facts {
    /// Its size before and after, if it has changed.
    pub saving: Option<Saving>,
    /// What its store loses, if it is removed.
    pub removal: Option<Removal>,
    /// The path of its store and its label, if it is a store's.
    pub in_store: Option<(FilePath, Label)>,
    /// Its path, if it has nothing for the named GPUs and so loses its code.
    pub emptied: Option<FilePath>,
    /// Why it stays, although the named GPUs do not need it.
    pub left: Option<Left>,
    /// The named GPUs for whose maker it has code.
    pub addressed: Vec<Gpu>,
    /// Those of them on which some of that code may run.
    pub served: Vec<Gpu>,
    /// With `--keep` or `--drop`, the GPUs that can run some of the machine code which stays.
    pub starting: Vec<Gpu>,
    /// With `--keep` or `--drop`, the other GPUs that lose a module.
    pub losing: Vec<Gpu>,
    /// What it needs to run, where it did not before.
    pub needs: BTreeSet<String>,
    /// How many images among the host's own data become zeros.
    pub zeroed: usize,
    /// What has become of its kernels.
    pub hollowing: Hollowing,
    /// What the user should know about this file.
    pub warnings: Vec<Finding>,
}

/// The removal of one file from a store.
pub(super) struct Removal {
    /// The store.
    pub store: Arc<Store>,
    /// The file's bytes.
    pub size: u64,
    /// The file's label, if it goes because of `--keep` or `--drop`.
    pub label_by_name: Option<Label>,
}

/// A file that stays as it is, although the named GPUs do not need it.
pub(super) enum Left {
    /// It has nothing for them, and is neither a store's nor one that may be emptied.
    ForOtherGpus(FilePath),
    /// It is a store's, and has further names.
    HasLinks(FilePath),
}

impl Facts {
    /// Returns how its device code stands to the named GPUs.
    pub(super) fn service(&self) -> Service {
        if !self.served.is_empty() {
            Service::NamedGpus
        } else if !self.addressed.is_empty() {
            Service::OtherGpus
        } else {
            Service::OtherMakers
        }
    }

    /// Returns whether it has code for the maker of some named GPU, and none that runs on one.
    pub(super) fn is_for_other_gpus(&self) -> bool {
        self.service() == Service::OtherGpus
    }
}
