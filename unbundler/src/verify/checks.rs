//! What a caller asks to be checked.

use std::path::PathBuf;

use crate::Context;

/// What to check besides the file itself.
#[derive(Default)]
pub struct Checks {
    /// Objects and libraries that went into the link.
    pub against: Vec<PathBuf>,
    /// Libraries that may supply what the file lacks.
    pub with: Vec<PathBuf>,
    /// Globs for targets that must cover every kernel.
    pub required_targets: Vec<String>,
    /// A manifest whose digests the images must have.
    pub manifest: Option<PathBuf>,
    /// Whether warnings fail too, and MIC symbols that nothing known defines are listed.
    pub strict: bool,
    /// GPUs that the code must run on. Each item may be a list, such as `sm_80,h100;gfx90a`.
    pub runs_on: Vec<String>,
    /// The oldest CUDA driver that it must run with, such as `12.4` or `550.54`.
    pub cuda_driver: Option<String>,
    /// Kernels that need not run on every GPU, named as for [`crate::Selection::kernels`].
    pub ignored_kernels: Vec<String>,
    /// Profiles of a workload, none of whose kernels may be hollow.
    pub used: Vec<PathBuf>,
    /// Globs for files of a folder or package that are passed over.
    pub excluded: Vec<String>,
    /// Whether a library that still needs a device link is an error.
    pub finished: bool,
    /// What the checks run in.
    pub context: Context,
}
