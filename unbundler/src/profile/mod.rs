//! Profiles: the files in which a profiler has noted which kernels a program launched.

mod held;
mod launched;
mod names;
mod read;
mod table;
mod trace;
mod words;

pub use self::held::held_kernels;
pub use self::launched::Launched;
pub use self::read::Profile;
