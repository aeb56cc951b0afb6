//! The guard against an edit that makes a file need a newer CUDA driver.

use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::gpus::Coverage;

use super::Permissions;

/// Fails where a GPU that ran `old` needs a newer driver for `new` than the user has allowed.
pub fn require_no_newer_driver(
    old: &Inventory,
    new: &Inventory,
    permissions: Permissions,
) -> Result<()> {
    if !old.entries().any(|entry| entry.is(Model::Cuda)) {
        return Ok(());
    }
    // Where the old code cannot be read, no driver ran it.
    let Ok(before) = Coverage::of(old) else {
        return Ok(());
    };
    let after = Coverage::of(new)?;

    for gpu in after.usual_gpus() {
        // What `thin` has left for a GPU that it was not meant for did not run there.
        let old_verdict = before.verdict(&gpu).filter(|it| !it.is_thinned_away);
        let Some(old_need) = old_verdict.and_then(|verdict| verdict.driver) else {
            continue;
        };
        let allowed = permissions
            .cuda_driver
            .unwrap_or_default()
            .max(old_need.release);
        if let Some(need) = after.verdict(&gpu).and_then(|verdict| verdict.driver)
            && need.release > allowed
        {
            let cause = format!(
                "on {gpu}, the result would need the driver of CUDA {}, where {} will do now",
                need.release, old_need.release
            );
            let hint = format!(
                "make the new code with CUDA {allowed}, or give --cuda-driver {} if that driver \
                 will be there",
                need.release
            );
            return Err(Error::refused(cause).hint(hint).in_file(old.path()));
        }
    }
    Ok(())
}
