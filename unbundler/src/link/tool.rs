//! Which program links.

use std::ffi::OsStr;

/// The family of a linking program, which decides what it does with device code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    /// `gcc`, `cl` and the linkers themselves.
    Plain,
    /// `clang` and the drivers that are built on it.
    Clang,
    /// `icpx` and its relatives.
    OneApi,
    /// `icc`, `icl` and `ifort`.
    Classic,
    /// `xilink` and `xild`, which finish GFX and MIC code but add no runtime.
    IntelLinker,
    /// NVIDIA's `nvcc`.
    Nvcc,
    /// Any other program.
    Unknown,
}

impl Driver {
    /// Returns the family of a program, by the name that [`tool_name`] gives it.
    pub(super) fn of_tool(tool: &str) -> Self {
        match tool {
            "gcc" | "g++" | "cc" | "c++" | "gfortran" | "cl" => Self::Plain,
            "ld" | "link" | "lld-link" | "lld" | "mold" | "wild" => Self::Plain,
            "mpicc" | "mpicxx" | "mpic++" | "mpigcc" | "mpigxx" => Self::Plain,
            "mpif90" | "mpifort" | "mpif77" => Self::Plain,
            "clang" | "clang++" | "clang-cl" | "flang" => Self::Clang,
            "amdclang" | "amdclang++" | "hipcc" => Self::Clang,
            "icx" | "icpx" | "ifx" | "icx-cl" | "icpx-cl" | "ifx-cl" => Self::OneApi,
            "dpcpp" | "dpcpp-cl" | "mpiicx" | "mpiicpx" | "mpiifx" => Self::OneApi,
            "icc" | "icpc" | "icl" | "ifort" => Self::Classic,
            "mpiicc" | "mpiicpc" | "mpiifort" | "mpiicl" => Self::Classic,
            "xilink" | "xild" => Self::IntelLinker,
            "nvcc" => Self::Nvcc,
            _ if tool.starts_with("ld.") => Self::Plain,
            _ => Self::Unknown,
        }
    }
}

/// The programs that take their arguments as Microsoft's do.
pub(super) const WINDOWS_STYLE: [&str; 11] = [
    "cl", "clang-cl", "icx-cl", "icpx-cl", "dpcpp-cl", "icl", "link", "lld-link", "xilink",
    "mpiicl", "ifx-cl",
];

/// Returns the bare name of `program`: `/opt/bin/x86_64-linux-gnu-g++-12.exe` is `g++`.
pub(super) fn tool_name(program: &OsStr) -> String {
    let path = program.to_string_lossy().to_lowercase();
    let mut name = path.rsplit(['/', '\\']).next().unwrap_or_default();
    for suffix in [".exe", ".bat", "-posix", "-win32"] {
        name = name.trim_end_matches(suffix);
    }
    if let Some((start, version)) = name.rsplit_once('-')
        && version.starts_with(|letter: char| letter.is_ascii_digit())
    {
        name = start;
    }

    // In any other name, what comes before a dash is a triple.
    if !WINDOWS_STYLE.contains(&name) {
        name = name.rsplit('-').next().unwrap_or_default();
    }
    name.into()
}
