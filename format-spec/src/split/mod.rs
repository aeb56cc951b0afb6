//! The formats that `split` writes: the index in a host, and its companions.
//!
//! `spec/companions.md` describes them. Every later release must read them.

pub mod companion;
mod identity;
mod index;
mod rows;
mod trailer;

pub use self::identity::{Build, Identity};
pub use self::index::{Companion, Index, MOST_COMPANIONS, Packing, Piece, SplitModule};
pub use self::trailer::{ContentDigest, Trailer};
