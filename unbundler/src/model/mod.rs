//! The one model of a file: an [`Inventory`] has [`Unit`]s, a unit has [`Module`]s, and a module
//! has images, each of which is an [`Entry`]. An entry that is a container again has several
//! [`Leaf`]s, and any other has one. A GPU chooses among leaves.
//!
//! Building it reads headers and tables. All else is read when it is first asked for, and kept.

mod entry;
pub mod examine;
mod host;
mod inventory;
mod leaf;
mod module;
mod read;
mod selection;
mod split_part;
mod unit;

pub use self::entry::Entry;
pub use self::host::Host;
pub use self::inventory::{Inventory, SideFile, SideRole};
pub use self::leaf::{ArchivedDevice, Leaf};
pub use self::module::Module;
pub use self::read::read_archive;
pub use self::selection::{Selection, TargetPatterns};
pub use self::split_part::SplitPart;
pub(crate) use self::unit::Launches;
pub use self::unit::{Form, Unit, Unread};
