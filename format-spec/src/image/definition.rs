//! A symbol that an unlinked image defines.

use crate::Name;

/// These start the names of a compiler's own data, and of C++'s tables of virtual functions and
/// types.
const COMPILERS_DATA: [&str; 8] = [
    ".",
    "$",
    "llvm.",
    "DW.ref.",
    "_ZT",
    "__hip_cuid",
    "__omp_",
    "SPIR_",
];
/// nvcc starts the name of a user's `static` variable so.
const CUDA_STATIC_PREFIX: &[u8] = b"__nv_static_";

/// How a link treats other definitions of a symbol's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// No other module sees the symbol.
    Internal,
    /// There must be no other.
    Strong,
    /// All are alike and become one, as for an `inline` variable or a template.
    Inline,
    /// A strong one takes its place.
    Weak,
}

/// A symbol that an image defines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// Its name as stored.
    pub name: Name,
    /// How a link treats it.
    pub linkage: Linkage,
    /// Whether it is a variable of the program's own, whose value can change and outlasts a kernel.
    pub is_variable: bool,
}

impl Definition {
    /// `is_writable` says whether it is data that can change, whoever has declared it.
    pub(super) fn new(name: Name, linkage: Linkage, is_writable: bool) -> Self {
        let is_reserved = name.starts_with(b"__") && !name.starts_with(CUDA_STATIC_PREFIX);
        let is_compilers =
            name.starts_with_any(&COMPILERS_DATA) || (is_reserved && linkage != Linkage::Strong);
        Self {
            is_variable: is_writable && !is_compilers && !name.is_empty(),
            name,
            linkage,
        }
    }
}
