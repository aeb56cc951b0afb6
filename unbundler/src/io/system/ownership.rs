//! What Unix knows about who may use a file.

/// The owner and the mode of a file.
#[derive(Clone, Copy)]
pub struct Ownership {
    /// The user's id.
    pub user: u32,
    /// The group's id.
    pub group: u32,
    /// The type of the file and its permission bits.
    pub mode: u32,
}
