//! Reads a host that `split` wrote, with its companions, as the one library that it was.
//!
//! `search` finds the files, `attach` gives the host's modules their images back, and `findings`
//! says which companions are missing or wrong.

mod attach;
mod findings;
mod search;

pub use self::attach::{attach, attach_from, is_read_with_host};
pub use self::findings::{check, for_gpu, install_command};
pub use self::search::{in_wheel, wheel_stem};
