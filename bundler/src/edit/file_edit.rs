//! What becomes of a whole file.

use fatbundle_format::gpu::nvidia::Release;
use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::Finding;

/// What becomes of a file of a folder or package.
#[derive(Clone)]
pub enum FileEdit {
    /// It gets these bytes.
    Write(Region),
    /// It is deleted.
    Remove,
}

impl FileEdit {
    /// Returns the file's size afterwards.
    pub fn size(&self) -> u64 {
        match self {
            Self::Write(data) => data.len(),
            Self::Remove => 0,
        }
    }
}

/// What the user has allowed an edit to cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Permissions {
    /// Whether it goes on although something is lost, such as a signature.
    pub force: bool,
    /// The release of CUDA whose driver will be there, if the result may need a newer one.
    pub cuda_driver: Option<Release>,
}

impl Permissions {
    /// Refuses `loss`, with `otherwise` as the way round it. Under `--force`, it is a warning.
    pub fn allow(self, loss: Finding, otherwise: &str, warnings: &mut Vec<Finding>) -> Result<()> {
        if !self.force {
            let refusal = Error::refused(loss.message).within(&loss.location);
            return Err(refusal.hint(format!("{otherwise}, or give --force")));
        }
        warnings.push(loss);
        Ok(())
    }
}
