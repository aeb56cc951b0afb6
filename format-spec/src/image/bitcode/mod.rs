//! LLVM bitcode, as far as its global symbols. Function bodies are skipped by their length.

mod bitstream;
mod blocks;
mod module;
mod symbol_table;

pub(super) use self::blocks::extent;
pub use self::blocks::is_bitcode;
pub(crate) use self::module::architecture;
pub(super) use self::module::{definitions, inspect};
pub use self::symbol_table::linker_symbols;
