//! What `split` is asked for.

use fatbundle_unbundler::gpus::GpuList;

use crate::edit::Permissions;

/// What to split for.
#[derive(Default)]
pub struct Split {
    /// The GPUs of each companion.
    pub groups: Vec<GpuList>,
    /// Whether the host is meant to be installed with only some companions.
    pub is_optional: bool,
    /// Globs for the files of a folder or wheel that stay as they are.
    pub excluded: Vec<String>,
    /// What the edit may cost.
    pub permissions: Permissions,
}
