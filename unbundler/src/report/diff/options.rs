//! What a caller asks to be compared.

/// How two releases are compared, and which of their code.
#[derive(Default)]
pub struct Compare {
    /// Whether a kernel has changed only if its own code or figures have, and not with its image.
    pub by_code: bool,
    /// Globs for the only targets to compare, as in [`crate::Selection::targets`].
    pub targets: Vec<String>,
    /// The only kernels to compare, as in [`crate::Selection::kernels`]. They are compared by code.
    pub kernels: Vec<String>,
}

impl Compare {
    /// Returns whether kernels are compared by their own code.
    pub fn is_by_code(&self) -> bool {
        self.by_code || !self.kernels.is_empty()
    }

    /// Returns whether all device code is compared.
    pub fn is_of_everything(&self) -> bool {
        self.targets.is_empty() && self.kernels.is_empty()
    }
}
