//! What the reading commands work out from a tree.

pub mod diff;
pub mod size;
