//! What a file holds, as a tree: archive, member, host, container, image. It is read as far as it is asked for.

pub mod examine;
mod foreign;
mod hidden;
mod inventory;
mod module;
mod node;
mod selection;
mod walk;

pub use self::inventory::{Entry, Inventory};
pub use self::module::Module;
pub use self::node::{Form, Node, Unread, read_archive};
pub use self::selection::{Leaf, Selection, target_matches};
pub use self::walk::{Found, walk};
