//! Where the bytes of a file go.
//!
//! `stored` says how many bytes each image takes, and `contents` what they are for. A
//! [`Breakdown`] sums them up, and `rows` divides them as `size --by` asks.

mod amount;
mod breakdown;
mod contents;
mod measure;
mod page;
mod rows;
mod stored;

pub use self::amount::{Amount, NamedAmount};
pub use self::breakdown::{Breakdown, LargeKernel};
pub use self::measure::Measure;
pub use self::page::{PAGE_MARK, Treemap};
pub use self::rows::{Grouping, Remainder, SizeRow};
pub(super) use self::stored::stored_sizes;
