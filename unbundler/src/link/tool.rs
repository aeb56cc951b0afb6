//! Which program links.

use std::ffi::OsStr;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    /// `gcc`, `cl` and the linkers themselves.
    Plain,
    Clang,
    /// `icpx` and its relatives.
    OneApi,
    /// `icc`, `icl` and `ifort`.
    Classic,
    /// `xilink` and `xild`, which finish GFX and MIC code but add no runtime.
    IntelLinker,
    Nvcc,
    Unknown,
}

pub(super) const WINDOWS_STYLE: [&str; 11] = [
    "cl", "clang-cl", "icx-cl", "icpx-cl", "dpcpp-cl", "icl", "link", "lld-link", "xilink",
    "mpiicl", "ifx-cl",
];

/// `/opt/bin/x86_64-linux-gnu-g++-12.exe` is `g++`.
pub(super) fn tool_name(program: &OsStr) -> String {
    let name = program.to_string_lossy().to_lowercase();
    let name = name
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or_default()
        .trim_end_matches(".exe")
        .trim_end_matches(".bat");
    let name = name.trim_end_matches("-posix").trim_end_matches("-win32");
    let name = name
        .rsplit_once('-')
        .filter(|(_, version)| version.starts_with(|c: char| c.is_ascii_digit()))
        .map_or(name, |(name, _)| name);
    if WINDOWS_STYLE.contains(&name) {
        name
    } else {
        name.rsplit('-').next().unwrap_or_default()
    }
    .into()
}

pub(super) fn driver(tool: &str) -> Driver {
    match tool {
        "gcc" | "g++" | "cc" | "c++" | "gfortran" | "cl" | "link" | "lld-link" | "lld" | "mold"
        | "wild" => Driver::Plain,
        "mpicc" | "mpicxx" | "mpic++" | "mpigcc" | "mpigxx" | "mpif90" | "mpifort" | "mpif77" => {
            Driver::Plain
        }
        _ if tool == "ld" || tool.starts_with("ld.") => Driver::Plain,
        "clang" | "clang++" | "clang-cl" | "flang" | "amdclang" | "amdclang++" | "hipcc" => {
            Driver::Clang
        }
        "icx" | "icpx" | "ifx" | "icx-cl" | "icpx-cl" | "ifx-cl" | "dpcpp" | "dpcpp-cl"
        | "mpiicx" | "mpiicpx" | "mpiifx" => Driver::OneApi,
        "icc" | "icpc" | "icl" | "ifort" | "mpiicc" | "mpiicpc" | "mpiifort" | "mpiicl" => {
            Driver::Classic
        }
        "xilink" | "xild" => Driver::IntelLinker,
        "nvcc" => Driver::Nvcc,
        _ => Driver::Unknown,
    }
}
