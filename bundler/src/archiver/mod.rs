//! A static library being changed, with GNU `ar`'s rules for what goes where.

mod editing;
mod extracting;
mod files;
mod halves;
mod index;
mod library;
mod naming;
mod roster;
mod saving;
mod selecting;
mod settings;
mod slot;

pub use self::editing::Addition;
pub use self::extracting::{Extraction, private_rights};
pub use self::index::encode;
pub use self::library::Library;
pub use self::roster::Position;
pub use self::selecting::Chosen;
pub use self::settings::{Access, Settings};
pub use self::slot::Slot;
