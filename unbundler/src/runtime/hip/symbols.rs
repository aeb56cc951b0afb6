//! The symbols by which relocatable host code refers to its finished bundle, under clang's old
//! driver. An id follows each name.

use fatbundle_format::Name;

use crate::model::Unit;

/// Starts the name of the bundle.
pub const BUNDLE_SYMBOL: &str = "__hip_fatbin";

/// Starts the name of the bundle's handle.
pub const HANDLE_SYMBOL: &str = "__hip_gpubin_handle";

/// Returns whether the device link defines `name`.
pub fn is_link_symbol(name: &Name) -> bool {
    name.starts_with(BUNDLE_SYMBOL.as_bytes()) || name.starts_with(HANDLE_SYMBOL.as_bytes())
}

/// Returns the symbols that `unit` expects from a device link.
pub fn awaited(unit: &Unit) -> impl Iterator<Item = &Name> {
    let imports = unit.host().imports.iter();
    imports.filter(|name| is_link_symbol(name))
}
