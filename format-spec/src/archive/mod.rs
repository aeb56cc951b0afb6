//! Static libraries: GNU (also with a 64-bit index), BSD, COFF and thin.

mod header;
mod index;
mod lender;
mod machine;
mod member;
mod read;
mod symbols;
mod write;

pub use self::machine::Machine;
pub use self::member::{Flavor, MAGIC, Member, Stamp, Style, THIN_MAGIC, base_name};
pub use self::read::{Archive, decode, is_archive};
pub use self::symbols::{indexed_symbols, is_mach_o};
pub use self::write::encode;
