//! Reads a host that `split` wrote, with its companions, as the one library that it was.
//!
//! `search` finds the files, `attach` gives the host's modules their images back, and `findings`
//! says which companions are missing or wrong, for which `digests` checks their content.
//! `wheel_set` leads to the files of a kernel store that
//! lie in other wheels.

mod attach;
mod digests;
mod findings;
mod search;
mod wheel_set;

pub use self::attach::{attach_from, is_read_with_host, is_read_with_host_wheel};
pub(crate) use self::attach::{join, side_files};
pub use self::digests::{content_digest, require_intact};
pub use self::findings::{check, for_gpu, install_command, lacks_required_for, remedy};
pub use self::search::{COMPANION_ENDING, in_wheel, wheel_stem};
pub use self::wheel_set::{
    DeviceWheel, WheelSet, dist_info_of, in_other_wheels, is_beside, is_walked_with,
};
