//! The libraries whose stores are known: where those lie, and which data files go with the code.
//!
//! Device code needs no row, as its content tells what it is for. Data has only its name.

use std::ffi::OsStr;
use std::path::Path;

/// How one library lays out its store.
pub(super) struct StoreLayout {
    /// The name of the project, for messages.
    pub name: &'static str,
    /// The last names in the path of the store's folder. A version may follow the first.
    pub folder: &'static [&'static str],
    /// The files that are data for the GPU in their name. Below a GPU's own folder, all are.
    pub data: Names,
    /// The library that cannot do without the store.
    pub owner: Option<Owner>,
}

/// Some names of files.
pub(super) enum Names {
    /// Those with one of these endings.
    Ending(&'static [&'static str]),
    /// Those that hold this. They are libraries that stand for a GPU's code.
    Holding(&'static str),
}

/// A library that looks for its store beside itself.
pub(super) struct Owner {
    /// Its name, without `lib`, a version or an ending.
    pub stem: &'static str,
    /// A string that only a build of it has which loads a store.
    pub sign: &'static str,
}

const TENSILE_DATA: Names = Names::Ending(&[".dat", ".yaml"]);

/// The rows for AMD follow `database_handlers.py` of rocm-kpack, by which AMD splits its own packages.
/// The signs are from each library's code that finds its store.
pub(super) const LAYOUTS: &[StoreLayout] = &[
    StoreLayout {
        name: "rocBLAS",
        folder: &["rocblas", "library"],
        data: TENSILE_DATA,
        owner: Some(Owner {
            stem: "rocblas",
            sign: "ROCBLAS_TENSILE_LIBPATH",
        }),
    },
    StoreLayout {
        name: "hipBLASLt",
        folder: &["hipblaslt", "library"],
        data: TENSILE_DATA,
        owner: Some(Owner {
            stem: "hipblaslt",
            sign: "HIPBLASLT_TENSILE_LIBPATH",
        }),
    },
    StoreLayout {
        name: "hipSPARSELt",
        folder: &["hipsparselt", "library"],
        data: TENSILE_DATA,
        owner: Some(Owner {
            stem: "hipsparselt",
            sign: "HIPSPARSELT_TENSILE_LIBPATH",
        }),
    },
    StoreLayout {
        name: "AOTriton",
        folder: &["aotriton.images"],
        data: Names::Ending(&[]),
        owner: Some(Owner {
            stem: "aotriton_v2",
            sign: "aotriton.images",
        }),
    },
    // MIOpen compiles what its databases lack, so it needs none of them.
    StoreLayout {
        name: "MIOpen",
        folder: &["miopen", "db"],
        data: Names::Ending(&[".kdb", ".model", ".db.txt", ".fdb.txt"]),
        owner: None,
    },
    // By the reports of those who ship it, TensorRT's builder opens only the file for its GPU.
    StoreLayout {
        name: "TensorRT",
        folder: &[],
        data: Names::Holding("nvinfer_builder_resource_"),
        owner: None,
    },
];

impl StoreLayout {
    /// Returns whether `folder` is where it keeps its store.
    pub(super) fn is_at(&self, folder: &Path) -> bool {
        let mut names = folder.iter().rev().peekable();
        for (position, wanted) in self.folder.iter().enumerate().rev() {
            if position == 0 && self.folder.len() > 1 {
                names.next_if(|name| is_version(name));
            }
            if !names
                .next()
                .is_some_and(|name| name.eq_ignore_ascii_case(wanted))
            {
                return false;
            }
        }
        true
    }

    /// Returns whether its files are libraries that each stand for one GPU's code.
    pub(super) fn has_resources(&self) -> bool {
        matches!(self.data, Names::Holding(_))
    }

    /// Returns whether a file of this name in its store is data.
    pub(super) fn has_as_data(&self, name: &str, is_in_folder_of_gpu: bool) -> bool {
        match self.data {
            Names::Ending(endings) => {
                is_in_folder_of_gpu || endings.iter().any(|it| name.ends_with(it))
            }
            Names::Holding(part) => name.contains(part),
        }
    }
}

/// Returns whether `name` is like `2.47.0`.
pub(super) fn is_version(name: &OsStr) -> bool {
    let bytes = name.as_encoded_bytes();
    bytes.first().is_some_and(u8::is_ascii_digit)
        && bytes
            .iter()
            .all(|&byte| byte.is_ascii_digit() || byte == b'.')
}

impl Owner {
    /// Returns whether `name` is one of its names, such as `librocblas.so.4` or `rocblas.dll`.
    pub(super) fn is_named(&self, name: &OsStr) -> bool {
        let name = name.to_string_lossy().to_lowercase();
        let name = name.strip_prefix("lib").unwrap_or(&name);
        // A dash starts the hash that `auditwheel` adds.
        name.strip_prefix(self.stem)
            .is_some_and(|rest| rest.starts_with(['.', '-']))
    }
}
