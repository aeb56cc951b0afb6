//! What installed libraries can do to each other.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{FilePath, Name};

use super::file::JudgedFile;
use super::installed::{Owner, Owners};
use crate::files::Found;
use crate::gpus::Coverage;
use crate::verify::Outcome;
use crate::{Context, Inventory};

/// NVIDIA's libraries, as the names of their files have them.
const CUDA_LIBRARIES: [&str; 14] = [
    "cudart",
    "cublas",
    "cublasLt",
    "cudnn",
    "cufft",
    "curand",
    "cusolver",
    "cusparse",
    "cusparseLt",
    "cutensor",
    "nccl",
    "nvJitLink",
    "nvrtc",
    "nvshmem_host",
];

/// A library of CUDA that several packages have installed.
pub struct InstalledTwice {
    /// Its name, such as `cudnn`.
    pub library: &'static str,
    /// Each package with its file. Two that name one file have overwritten each other.
    pub copies: BTreeMap<Owner, FilePath>,
}

/// Kernels that two libraries export, of which only one has code for a GPU.
///
/// The dynamic linker gives both the kernel of the library that is loaded first.
pub struct SharedKernels {
    /// The GPU.
    pub gpu: Gpu,
    /// The library that lacks the code.
    pub lacking: FilePath,
    /// The library that runs, unless it is loaded after the other.
    pub harmed: FilePath,
    /// The kernels.
    pub kernels: Vec<Name>,
}

/// Returns which library of CUDA the file at `path` is, going by its name.
pub(super) fn cuda_library(path: &FilePath) -> Option<&'static str> {
    let name = path.file_name().to_str()?;
    // A stub is only there for the linker.
    if path.name().parent()?.ends_with("stubs") {
        return None;
    }

    let stem = if let Some((stem, _)) = name.split_once(".so") {
        let stem = stem.strip_prefix("lib")?;
        // auditwheel adds a hash to the libraries that it copies into a wheel.
        match stem.split_once('-') {
            Some((plain, hash)) if hex::decode(hash).is_ok() => plain,
            _ => stem,
        }
    } else {
        name.strip_suffix(".dll")?.split_once("64_")?.0
    };
    CUDA_LIBRARIES.into_iter().find(|known| *known == stem)
}

/// Returns those of the `files` of CUDA that more than one package has installed.
pub(super) fn installed_twice(files: &[Found], owners: &Owners) -> Vec<InstalledTwice> {
    let mut by_library: BTreeMap<&str, BTreeMap<Owner, FilePath>> = BTreeMap::new();
    for found in files {
        let Some(library) = cuda_library(found.path()) else {
            continue;
        };
        let copies = by_library.entry(library).or_default();
        for owner in owners.all_of(found) {
            copies.entry(owner).or_insert(found.path().clone());
        }
    }

    let mut twice = Vec::new();
    for (library, copies) in by_library {
        if copies.len() > 1 {
            twice.push(InstalledTwice { library, copies });
        }
    }
    twice
}

/// Returns the kernels that a file which fails on `gpu` exports along with one that passes.
pub(super) fn shared_kernels(
    context: &Context,
    files: &[JudgedFile],
    gpu: &Gpu,
) -> Vec<SharedKernels> {
    let mut failing = Vec::new();
    let mut passing = Vec::new();
    for file in files.iter().filter(|file| file.found.store.is_none()) {
        for on_gpu in file.gpus.iter().filter(|on_gpu| on_gpu.gpu == *gpu) {
            if on_gpu.outcome == Outcome::Failed {
                failing.push(&file.found);
            } else if on_gpu.modules.served() > 0 {
                passing.push(&file.found);
            }
        }
    }
    if failing.is_empty() || passing.is_empty() {
        return Vec::new();
    }

    let lost = context.map_in_turn(&failing, |found| {
        exported_without_code(context, found, gpu).unwrap_or_default()
    });
    if lost.iter().all(BTreeSet::is_empty) {
        return Vec::new();
    }

    let mut shared = Vec::new();
    for harmed in passing {
        let inventory = open_declared(context, harmed);
        let exported = inventory.as_ref().and_then(exports).unwrap_or_default();
        for (lacking, names) in failing.iter().zip(&lost) {
            let common = names.iter().filter(|&name| exported.contains(name));
            let kernels: Vec<Name> = common.cloned().collect();
            if !kernels.is_empty() {
                shared.push(SharedKernels {
                    gpu: gpu.clone(),
                    lacking: lacking.path().clone(),
                    harmed: harmed.path().clone(),
                    kernels,
                });
            }
        }
    }
    shared
}

/// Only a kernel that the host code registers has a symbol, so the host's data is not searched.
fn open_declared(context: &Context, found: &Found) -> Option<Inventory> {
    Inventory::of_declared(context, &found.file, found.data(context).ok()?).ok()
}

/// Windows binds each import to one library, so only ELF files can take each other's symbols.
fn exports(inventory: &Inventory) -> Option<HashSet<Name>> {
    let object = inventory.linked()?.object().ok()??;
    object.elf()?;
    let symbols = object.symbols().ok()?.into_iter();
    let exported = symbols.filter(|symbol| symbol.is_exported());
    Some(exported.map(|symbol| symbol.name).collect())
}

fn exported_without_code(context: &Context, found: &Found, gpu: &Gpu) -> Option<BTreeSet<Name>> {
    let inventory = open_declared(context, found)?;
    let exported = exports(&inventory)?;
    let coverage = Coverage::of(&inventory).ok()?;
    let mut names = coverage.left_out(&coverage.verdict(gpu)?.unserved()).names;
    names.retain(|name| exported.contains(name));
    Some(names)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn a_library_of_cuda_is_known_under_each_of_its_names() {
        for (path, library) in [
            ("lib/libcublasLt.so.13", Some("cublasLt")),
            ("x.libs/libcudart-d0da41ae.so.11.0", Some("cudart")),
            ("bin/cudnn64_9.dll", Some("cudnn")),
            ("lib/libnvrtc-builtins.so.13.0", None),
            ("lib/stubs/libcublas.so", None),
            ("lib/libcublas_static.a", None),
        ] {
            assert_eq!(cuda_library(&Path::new(path).into()), library, "{path}");
        }
    }
}
