//! What `thin` is asked for, and what it has to tell.

use std::collections::BTreeSet;
use std::path::Path;

use fatbundle_format::{Error, FilePath};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::gpus::GpuList;

use super::{Hollowing, Used};
use crate::edit::Permissions;
use crate::edit::wheel::LocalVersion;

/// What to take out of the device code.
#[derive(Default)]
pub struct Thin {
    /// The GPUs that must lose nothing. All other code of their makers goes.
    pub gpus: GpuList,
    /// Whether the PTX and SPIR-V stay too, for later GPUs.
    pub keep_portable: bool,
    /// Globs for targets that stay. Without `gpus`, all others go.
    pub keep: Vec<String>,
    /// Globs for targets that go.
    pub drop: Vec<String>,
    /// The level of zstd with which the images are stored.
    pub recompress: Option<i32>,
    /// Whether the debug sections inside images go.
    pub strip_debug: bool,
    /// The kernels that keep their code. Where this is given, all others become traps.
    pub used: Option<Used>,
    /// Globs for files of a folder or package that stay as they are.
    pub excluded: Vec<String>,
    /// The label that the version of a wheel gets. Any other input is then refused.
    pub local_version: Option<LocalVersion>,
    /// What the edit may cost.
    pub permissions: Permissions,
    /// Is told where the edit waits for another one on the same folder.
    pub on_long_wait: Option<fn(&Path)>,
}

impl Thin {
    pub(super) fn patterns(&self) -> Vec<&String> {
        self.keep.iter().chain(&self.drop).collect()
    }

    /// Returns whether images go only because of a pattern.
    pub(super) fn drops_by_name(&self) -> bool {
        !self.drop.is_empty() || (self.gpus.is_empty() && !self.keep.is_empty())
    }

    /// Returns whether any image may go.
    pub(super) fn drops_images(&self) -> bool {
        !self.gpus.is_empty() || !self.patterns().is_empty()
    }
}

/// The size of a file, folder or package, before and after.
#[derive(Default)]
pub struct Saving {
    /// What was measured.
    pub path: FilePath,
    /// Its bytes before.
    pub before: u64,
    /// Its bytes afterwards.
    pub after: u64,
    /// How many files were removed from it, where it is a store.
    pub removed_files: usize,
}

/// How device code stands to the named GPUs. Several files together have the greatest of theirs.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    /// None of it is for the maker of a named GPU.
    #[default]
    OtherMakers,
    /// Some is for such a maker, but none runs on a named GPU. `thin` refuses such an input.
    OtherGpus,
    /// Some of it runs on a named GPU.
    NamedGpus,
}

/// What thinning would make of one file.
pub struct Preview {
    /// Its bytes afterwards.
    pub size: u64,
    /// How its device code stands to the named GPUs.
    pub service: Service,
}

/// What thinning has done.
#[derive(Default)]
pub struct ThinReport {
    /// The files of a folder or package that changed and then its stores, or the side files of a single file.
    pub files: Vec<Saving>,
    /// The saving of the whole folder, package or file.
    pub total: Saving,
    /// The bytes of replaced files that stay on the disk, as they have hard links elsewhere.
    pub kept_by_links: u64,
    /// What the result needs to run, where the input did not.
    pub needs: BTreeSet<String>,
    /// What has become of the kernels, where [`Thin::used`] is given.
    pub hollowing: Hollowing,
    /// What the user should know besides.
    pub warnings: Vec<Finding>,
    /// Why some files could not be thinned. Where there is any such file, nothing was written.
    pub failures: Vec<Error>,
}
