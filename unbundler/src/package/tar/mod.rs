//! Tar files. A compressed one is read once from start to end, and only its binaries are kept.

mod entry;
mod list;
mod pax;
mod reader;
mod sparse;

pub use self::entry::{BLOCK, EntryKind, TarEntry};
pub use self::list::matches;
pub(super) use self::list::{list, list_entries, list_layer};
pub use self::pax::PaxRecord;
pub use self::reader::TarReader;
