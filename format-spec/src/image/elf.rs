//! Device images that are ELF files.

use std::collections::{HashMap, HashSet};

use object::elf;

use super::{Details, Kernel, Kind, bitcode, intel_gpu, k1om, processor, spirv, trap};
use crate::bytes::HEAD_SIZE;
use crate::gpu::Gpu;
use crate::host::elf::tables::raw_symbols;
use crate::host::elf::{EM_K1OM, identify};
use crate::host::{Object, Symbol};
use crate::{Name, Region, Result, stream};

const ET_OPENCL: elf::FileType = elf::FileType(0xff04);
const ET_ZEBIN: elf::FileType = elf::FileType(0xff12);
const EM_INTELGT: elf::Machine = elf::Machine(205);
const STT_AMDGPU_HSA_KERNEL: u8 = 10;
const STO_CUDA_ENTRY: u8 = 0x10;

/// In an AMD code object, the descriptor of a kernel has the kernel's name with this ending.
pub(crate) const AMD_DESCRIPTOR_SUFFIX: &[u8] = b".kd";
/// OpenMP's runtime takes only ELF files, so its SPIR-V modules are sections of one, with names that start so.
const WRAPPED_MODULE_PREFIX: &[u8] = b"__openmp_offload_spirv_";
/// The names of the variables that a compiler adds to every module start so.
const COMPILERS_VARIABLES: [&str; 4] = ["$", ".", "__hip_cuid", "__oclc_"];
/// The sections of a cubin that hold the program's own variables have names that start so.
pub const CUDA_DATA_SECTIONS: [&str; 2] = [".nv.global", ".nv.constant3"];

/// Returns the kind of the ELF file that starts with `head`, if it is one that no host could run.
pub(crate) fn device_kind(head: &[u8]) -> Option<Kind> {
    let identity = identify(head)?;
    match (identity.file_type, identity.machine) {
        (ET_ZEBIN, _) | (_, EM_INTELGT) => Some(Kind::Zebin),
        (ET_OPENCL, elf::EM_NONE) => Some(Kind::IntelGpuLegacy),
        (ET_OPENCL, _) => Some(Kind::CpuAot),
        (_, elf::EM_AMDGPU) => Some(Kind::AmdCodeObject),
        (_, elf::EM_CUDA) => Some(Kind::Cubin),
        (_, EM_K1OM) => Some(Kind::K1om),
        _ => None,
    }
}

/// Returns the kind of an image that starts with `head`, and so with ELF's magic.
pub(super) fn kind(data: &Region, head: &[u8]) -> Kind {
    match device_kind(head) {
        Some(Kind::Zebin) if wraps_modules(data, head) => Kind::Elf,
        Some(kind) => kind,
        None if Object::parse_with_head(data, head).is_ok() => Kind::Elf,
        None => Kind::Opaque,
    }
}

/// Tells whether a file for Intel's GPUs is only OpenMP's wrapping around other modules.
fn wraps_modules(data: &Region, head: &[u8]) -> bool {
    if identify(head).is_none_or(|identity| identity.file_type != elf::ET_DYN) {
        return false;
    }
    let Ok(Some(object)) = Object::parse_with_head(data, head) else {
        return false;
    };
    object
        .sections_starting_with(WRAPPED_MODULE_PREFIX)
        .next()
        .is_some()
}

/// Reads the headers of an image that must be an ELF file.
pub(crate) fn parse(data: &Region) -> Result<Object> {
    parse_with_head(data, &data.head(HEAD_SIZE)?)
}

fn parse_with_head(data: &Region, head: &[u8]) -> Result<Object> {
    match Object::parse_with_head(data, head)? {
        Some(object) if object.is_elf() => Ok(object),
        _ => Err(data.damaged(0, "the image is no ELF file")),
    }
}

/// Returns the details of an image of this kind.
pub(super) fn inspect(kind: Kind, data: &Region) -> Result<Details> {
    let head = data.head(HEAD_SIZE)?;
    let mut whole_code_end = 0;
    if kind == Kind::Cubin && stream::is_compressed(data) {
        whole_code_end = trap::end_of_whole_code(data, &head)?;
    }
    let object = &parse_with_head(data, &head)?;

    let symbols = if kind.is_intel_aot() {
        Vec::new()
    } else {
        object.symbols()?
    };
    let mut details = Details::default();
    match kind {
        Kind::Zebin => details.kernels = intel_gpu::zebin_kernels(object),
        Kind::IntelGpuLegacy => details.kernels = intel_gpu::legacy_kernels(object)?,
        Kind::CpuAot => details.kernels = cpu_kernels(object)?,
        Kind::AmdCodeObject => add_amd_details(object, &symbols, &mut details)?,
        Kind::Cubin => add_cubin_details(object, &symbols, whole_code_end, &mut details),
        Kind::K1om => add_k1om_details(object, &symbols, &mut details)?,
        _ => details.kernels = functions(&symbols, is_openmp_kernel),
    }
    for section in object.sections_starting_with(WRAPPED_MODULE_PREFIX) {
        details
            .kernels
            .extend(wrapped_kernels(&object.section_data(section))?);
    }

    details.abi_version = processor::abi_version(object)?;
    details.gpu = processor::of_elf(object)?;
    if let Some(Gpu::Amd(gpu)) = &details.gpu {
        details.devices.push(gpu.processor.clone());
    }
    if let Some(header) = object.elf()
        && header.arch() != "unknown"
        && !kind.is_intel_aot()
    {
        details.arch = Some(header.arch().into());
    }

    for symbol in symbols {
        if symbol.is_exported() {
            details.exports.push(symbol.name);
        } else if symbol.is_required() {
            details.imports.push(symbol.name);
        } else if symbol.global {
            details.weak_imports.push(symbol.name);
        }
    }
    Ok(details)
}

/// Returns the defined functions that are `wanted`, as kernels.
fn functions(symbols: &[Symbol], wanted: impl Fn(&Symbol) -> bool) -> Vec<Kernel> {
    symbols
        .iter()
        .filter(|symbol| symbol.function && symbol.defined && wanted(symbol))
        .map(|symbol| Kernel::new(symbol.name.clone(), symbol.size))
        .collect()
}

/// Returns the defined variables that are `wanted`, without those that the compiler adds to every module.
fn variables(symbols: &[Symbol], wanted: impl Fn(&Symbol) -> bool) -> Vec<Name> {
    let mut names = Vec::new();
    for symbol in symbols {
        let is_variable = !symbol.function && symbol.defined && symbol.size > 0;
        if is_variable && wanted(symbol) && !symbol.name.starts_with_any(&COMPILERS_VARIABLES) {
            names.push(symbol.name.clone());
        }
    }
    names
}

fn is_openmp_kernel(symbol: &Symbol) -> bool {
    symbol.global && symbol.name.starts_with(b"__omp_offloading_")
}

/// Tells whether a symbol of a cubin names a kernel.
pub(crate) fn is_cuda_kernel(symbol: &Symbol) -> bool {
    symbol.function && symbol.defined && symbol.other & STO_CUDA_ENTRY != 0
}

/// An image for Intel's CPU device holds its code as an object in one of its sections.
fn cpu_kernels(object: &Object) -> Result<Vec<Kernel>> {
    let Some(inner) = object.find_section_data(".ocl.obj") else {
        return Ok(Vec::new());
    };
    let symbols = parse(&inner)?.symbols()?;
    let mut kernels = functions(&symbols, |symbol| symbol.global);

    // The functions that other images may call are global too. Only the bitcode tells them apart.
    if let Some(source) = object.find_section_data(".ocl.ir")
        && let Ok(source) = bitcode::inspect(&source)
    {
        let declared: HashSet<&Name> = source.kernel_names().collect();
        kernels.retain(|kernel| declared.contains(&kernel.name));
    }
    Ok(kernels)
}

fn add_amd_details(object: &Object, symbols: &[Symbol], details: &mut Details) -> Result<()> {
    let described: HashSet<&[u8]> = symbols
        .iter()
        .filter_map(|symbol| symbol.name.strip_suffix(AMD_DESCRIPTOR_SUFFIX))
        .collect();
    details.kernels = functions(symbols, |symbol| described.contains(symbol.name.as_bytes()));
    details.kernels.extend(early_amd_kernels(object, symbols)?);
    details.variables = variables(symbols, |symbol| {
        symbol.global && !symbol.name.ends_with(AMD_DESCRIPTOR_SUFFIX)
    });

    // The runtime looks the string table up by name, and reads the kernels' metadata from the notes.
    if object.is_linked() && object.find_section(".strtab").is_none() {
        details.stripped_section = Some(".strtab");
    } else if !details.kernels.is_empty() && object.find_section(".note").is_none() {
        details.stripped_section = Some(".note");
    }
    Ok(())
}

/// Up to version 2, a code object marks its kernels by a type of symbol.
pub(crate) fn early_amd_kernels(object: &Object, symbols: &[Symbol]) -> Result<Vec<Kernel>> {
    let mut kernels = Vec::new();
    if processor::abi_version(object)? == 0
        && let Some(header) = object.elf()
        && let Some(table) = header.fullest_symbol_table()
    {
        for (raw, symbol) in raw_symbols(object, header, table)?.iter().zip(symbols) {
            if raw.st_info.st_type().0 == STT_AMDGPU_HSA_KERNEL {
                kernels.push(Kernel::new(symbol.name.clone(), symbol.size));
            }
        }
    }
    Ok(kernels)
}

/// No hollow kernel starts before the offset `whole_code_end`.
fn add_cubin_details(
    object: &Object,
    symbols: &[Symbol],
    whole_code_end: u64,
    details: &mut Details,
) {
    details.kernels = functions(symbols, is_cuda_kernel);
    for symbol in symbols.iter().filter(|symbol| is_cuda_kernel(symbol)) {
        let start = object.sections[symbol.section.unwrap_or(0)].offset;
        if start >= whole_code_end && trap::is_hollow(object, symbol) {
            details.hollow_kernels.push(symbol.name.clone());
        }
    }
    details.variables = variables(symbols, |symbol| {
        let section = &object.sections[symbol.section.unwrap_or(0)];
        section.name.starts_with_any(&CUDA_DATA_SECTIONS)
    });
}

fn add_k1om_details(object: &Object, symbols: &[Symbol], details: &mut Details) -> Result<()> {
    let tables = k1om::tables(object)?;
    let sizes: HashMap<&Name, u64> = symbols
        .iter()
        .map(|symbol| (&symbol.name, symbol.size))
        .collect();
    for name in tables.entries {
        let size = sizes.get(&name).copied().unwrap_or(0);
        details.kernels.push(Kernel::new(name, size));
    }

    details.variables = tables.variables;
    if object.is_linked() {
        details.libraries = object.imports()?.libraries;
    }
    Ok(())
}

/// Returns the kernels of a module that an OpenMP image wraps.
fn wrapped_kernels(module: &Region) -> Result<Vec<Kernel>> {
    let head = module.head(HEAD_SIZE)?;
    if spirv::is_spirv(&head) {
        return Ok(spirv::inspect(module)?.kernels);
    }
    match device_kind(&head) {
        Some(Kind::Zebin) => Ok(intel_gpu::zebin_kernels(&parse(module)?)),
        Some(Kind::IntelGpuLegacy) => intel_gpu::legacy_kernels(&parse(module)?),
        _ => Err(module.unsupported(0, "this OpenMP image wraps code in a form that is not read")),
    }
}
