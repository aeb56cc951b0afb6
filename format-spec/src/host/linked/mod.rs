//! What it takes to move data in a program or shared library: who refers to it, and where more of it can go.

pub mod code;
mod pointers;
mod relocations;
mod relr;
mod room;
mod symbols;

pub use self::pointers::{Pointers, set_pointers};
pub use self::relocations::Values;
pub use self::room::{Addition, add, give_back};
pub use self::symbols::{exported_addresses, move_symbols};
