//! What the commands that only report work out from the model.

pub mod diff;
pub mod size;
