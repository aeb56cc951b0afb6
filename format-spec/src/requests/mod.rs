//! The tables through which host code asks for device code: LLVM's offload entries, and the wrappers of HIP and CUDA.

mod entries;
mod wrappers;

pub use self::entries::{ENTRY_TABLES, GPU_TABLES, entries, entry_tables};
pub use self::wrappers::{Pointee, Wrapper, wrappers};
