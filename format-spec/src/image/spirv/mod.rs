//! SPIR-V, walked word by word so that unknown instructions do no harm.

mod among_data;
mod capabilities;
mod instructions;
mod module;
pub(crate) mod numbers;

pub(crate) use self::among_data::size_among_data;
pub use self::capabilities::Capabilities;
pub(crate) use self::instructions::MAGIC;
pub(super) use self::instructions::extent;
pub use self::instructions::{HEADER_SIZE, decode, is_spirv, load, walk};
pub(crate) use self::module::SpirvModule;
pub use self::module::entry_points;
pub(super) use self::module::inspect;
