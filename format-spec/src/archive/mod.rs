//! Static libraries: GNU (also with a 64-bit index), BSD, COFF and thin.

mod index;
mod machine;
mod member;
mod read;
mod write;

pub use self::index::{indexed_symbols, is_mach_o};
pub use self::machine::Machine;
pub use self::member::{Flavor, MAGIC, Member, Stamp, Style, THIN_MAGIC, base_name, selectors};
pub use self::read::{Archive, decode, is_archive};
pub use self::write::encode;
