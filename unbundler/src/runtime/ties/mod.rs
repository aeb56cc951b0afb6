//! The symbols that tie a finished object to the members whose device code it holds.
//!
//! `repair` adds a *finished object* for each device link. Ties make a plain linker take it along
//! with those members, and stop the link where the program would compute something else than after
//! the vendor's link. `spec/ties.md` describes them.
//!
//! `names` spells them, `finished` reads them from a finished object, and `stale` and `link` check
//! them. `device_symbols` says what a member's device code shares with others.

mod device_symbols;
mod finished;
pub(crate) mod link;
pub mod names;
pub mod stale;

pub use self::device_symbols::DeviceSymbols;
pub use self::finished::{FinishedObject, ForeignSource};
