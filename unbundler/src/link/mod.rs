//! A link command, and the objects that it will take in.

mod command;
mod inputs;
mod launchers;
mod linker_options;
mod script;
mod search;
mod tool;

pub use self::command::Link;
pub use self::inputs::{Linked, pulled_in};
pub use self::search::Input;
pub use self::tool::Driver;
