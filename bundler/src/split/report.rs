//! What `split` has written.

use std::path::PathBuf;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Error, FilePath};
use fatbundle_unbundler::Finding;

use super::movable::Staying;

/// What one run of `split` has done.
#[derive(Default)]
pub struct SplitReport {
    /// The bytes of the input.
    pub size_before: u64,
    /// The library, folder or wheel without the device code that has moved.
    pub host: PathBuf,
    /// Its bytes, without any companions in it.
    pub host_size: u64,
    /// The companions, or the wheels that hold them.
    pub companions: Vec<WrittenCompanion>,
    /// The files that keep device code.
    pub staying: Vec<(FilePath, Staying)>,
    /// What the user should know besides.
    pub warnings: Vec<Finding>,
    /// Why files could not be split. Where there is any such failure, nothing was written.
    pub failures: Vec<Error>,
}

/// A companion, or a wheel of companions.
pub struct WrittenCompanion {
    /// Where it was written.
    pub path: PathBuf,
    /// Its bytes.
    pub size: u64,
    /// The GPUs that it was made for. The one with all other code has none.
    pub gpus: Vec<Gpu>,
}
