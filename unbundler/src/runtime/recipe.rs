//! How a runtime's device link is done.

pub struct Recipe {
    /// The programs to look for, the best first.
    pub compilers: Vec<String>,
    pub flags: Vec<String>,
}
