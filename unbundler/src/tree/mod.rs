//! What a file holds, as a tree: package, archive, member, host, container, image. It is read as far as it is asked for.

mod copies;
pub mod examine;
mod found;
mod hidden;
mod inventory;
mod module;
mod node;
mod selection;
mod walk;

pub use self::found::Found;
pub use self::inventory::{Entry, Inventory};
pub use self::module::Module;
pub use self::node::{Form, Node, Unread, read_archive};
pub use self::selection::{Leaf, Selection, target_matches};
pub use self::walk::{Walk, each_file, files, walk};
