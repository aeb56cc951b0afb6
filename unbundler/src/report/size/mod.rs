//! Where the bytes of a file go.

mod contents;
mod measure;
mod page;
mod rows;
mod stored;

pub use self::measure::{Detail, Share, Sizes, measure};
pub use self::page::page;
pub use self::rows::{By, Row};
pub(super) use self::stored::stored_sizes;
