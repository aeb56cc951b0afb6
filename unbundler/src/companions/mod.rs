//! Reads a host that `split` wrote, with its companions, as the one library that it was.
//!
//! `search` finds the files, `attach` gives the host's modules their images back, and `findings`
//! says which companions are missing or wrong. `wheel_set` leads to the files of a kernel store that
//! lie in other wheels.

mod attach;
mod findings;
mod search;
mod wheel_set;

pub use self::attach::{attach_from, is_read_with_host};
pub(crate) use self::attach::{join, side_files};
pub use self::findings::{check, for_gpu, install_command};
pub use self::search::{COMPANION_ENDING, in_wheel, wheel_stem};
pub use self::wheel_set::{DeviceWheel, WheelSet, dist_info_of, in_other_wheels, is_beside};
