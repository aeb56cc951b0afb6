//! A static library while it is finished.

use fatbundle_format::Result;
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::model::Unit;

use crate::edit::Changes;
use crate::repair::job::Job;

/// One of the libraries that are finished together.
pub struct Library {
    /// The archive as it is now.
    pub file: Inventory,
    /// Whether it only stands for an object, which every link takes in.
    pub is_lone_object: bool,
    /// Whether its CUDA device link is known to be older than its modules.
    pub has_outdated_cuda_link: bool,
}

/// Returns the members of all `libraries` but the one at `position`.
pub(super) fn members_of_others(libraries: &[Library], position: usize) -> Vec<&Unit> {
    let mut members = Vec::new();
    for (other, library) in libraries.iter().enumerate() {
        if other != position {
            members.extend(library.file.units());
        }
    }
    members
}

/// Returns an empty set of changes for each of `libraries`.
pub(super) fn no_changes(libraries: &[Library]) -> Vec<Changes> {
    libraries.iter().map(|_| Changes::default()).collect()
}

/// Applies to each of `libraries` its own `changes`.
pub(super) fn apply_all(job: &Job, libraries: &mut [Library], changes: Vec<Changes>) -> Result<()> {
    for (library, changes) in libraries.iter_mut().zip(changes) {
        job.apply(&mut library.file, changes)?;
    }
    Ok(())
}
