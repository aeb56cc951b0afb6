//! A tree with every image parsed and every host's requests read. All checks, and `repair`, work on this.

mod part;
mod reach;
mod read;

pub use self::part::{Code, Host, Part, Survey};
pub use self::reach::{Definers, Reach};
