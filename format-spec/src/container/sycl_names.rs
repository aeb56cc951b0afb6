//! The names that DPC++ gives to kernels.

use crate::Name;

/// The mangled name of a type starts so, and a kernel is named after a type.
pub const TYPE_NAME: &[u8] = b"_ZTS";

/// The name of a kernel that is a free function holds this.
pub const FREE_FUNCTION: &[u8] = b"__sycl_kernel_";

/// The type `void`, which names the virtual functions that are in no set of their own.
const DEFAULT_FUNCTION_SET: &str = "_ZTSv";

/// Returns whether `name` has the form of a SYCL kernel's name.
pub fn is_kernel(name: &Name) -> bool {
    (name.starts_with(TYPE_NAME) && *name != DEFAULT_FUNCTION_SET)
        || memchr::memmem::find(name, FREE_FUNCTION).is_some()
}
