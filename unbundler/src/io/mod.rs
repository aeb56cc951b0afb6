//! Reading files, keeping bytes for a while, and starting other programs.

pub mod file_names;
pub mod input;
pub mod paths;
pub mod process;
pub mod response;
pub mod spool;
pub mod system;
pub mod text_file;
