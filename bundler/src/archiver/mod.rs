//! A static library being changed, with GNU `ar`'s rules for what goes where.

mod editing;
mod extracting;
mod files;
mod halves;
mod index;
mod library;
mod lock;
mod naming;
mod reading;
mod roster;

pub use self::extracting::{Extraction, private_mode};
pub use self::index::encode;
pub use self::library::{Access, Library, Settings, Slot};
pub use self::roster::Position;
