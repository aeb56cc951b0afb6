//! Writes a package again with some of its files changed, removed or added.
//!
//! The names, order, modes, times and links of the other files stay as they are.

mod change;
pub(super) mod compress;
mod deflate;
mod edit;
mod formats;
mod modes;
mod settled;
mod signatures;
pub(super) mod tar;
pub(super) mod zip;

pub use self::change::FileMode;
pub(super) use self::change::{AddedFile, PackedChange, Packer};
pub use self::edit::PackageEdit;
pub(super) use self::formats::{ONLY_THINNED, is_written, only_read};
pub use self::modes::FileModes;
pub(super) use self::settled::SettledChange;
