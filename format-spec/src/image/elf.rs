//! Device images that are ELF files.

use std::collections::HashSet;

use object::elf;

use super::{Details, Kernel, Kind, intel_gpu, k1om, processor, spirv};
use crate::gpu::Gpu;
use crate::host::elf::{EM_K1OM, identify};
use crate::host::elf_tables::raw_symbols;
use crate::host::{Object, Symbol};
use crate::{Name, Region, Result};

const ET_OPENCL: elf::FileType = elf::FileType(0xff04);
const ET_ZEBIN: elf::FileType = elf::FileType(0xff12);
const EM_INTELGT: elf::Machine = elf::Machine(205);
const STT_AMDGPU_HSA_KERNEL: u8 = 10;
const STO_CUDA_ENTRY: u8 = 0x10;

/// The kind of an ELF file that no host could run.
pub fn device_kind(head: &[u8]) -> Option<Kind> {
    match identify(head)? {
        (_, ET_ZEBIN, _) | (.., EM_INTELGT) => Some(Kind::Zebin),
        (_, ET_OPENCL, elf::EM_NONE) => Some(Kind::IntelGpuLegacy),
        (_, ET_OPENCL, _) => Some(Kind::CpuAot),
        (.., elf::EM_AMDGPU) => Some(Kind::AmdCodeObject),
        (.., elf::EM_CUDA) => Some(Kind::Cubin),
        (.., EM_K1OM) => Some(Kind::K1om),
        _ => None,
    }
}

pub(super) fn kind(data: &Region, head: &[u8]) -> Kind {
    let object = || Object::parse_with_head(data, head);
    let is_shared = matches!(identify(head), Some((_, elf::ET_DYN, _)));
    match device_kind(head) {
        Some(Kind::Zebin)
            if is_shared
                && object()
                    .ok()
                    .flatten()
                    .is_some_and(|object| wrapped(&object).next().is_some()) =>
        {
            Kind::Elf
        }
        Some(kind) => kind,
        None if object().is_ok() => Kind::Elf,
        None => Kind::Opaque,
    }
}

/// OpenMP's runtime takes only ELF files, so its SPIR-V modules are sections of one.
fn wrapped(object: &Object) -> impl Iterator<Item = Region> {
    object
        .sections_where(|name| name.starts_with(b"__openmp_offload_spirv_"))
        .map(|index| object.section_data(index))
}

pub(super) fn parse(data: &Region) -> Result<Object> {
    Object::parse(data)?
        .filter(Object::is_elf)
        .ok_or_else(|| data.damaged(0, "the image is no ELF file"))
}

fn functions(symbols: &[Symbol], wanted: impl Fn(&Symbol) -> bool) -> Vec<Kernel> {
    let found = symbols
        .iter()
        .filter(|symbol| symbol.function && symbol.defined && wanted(symbol));
    found
        .map(|symbol| Kernel {
            name: symbol.name.clone(),
            size: symbol.size,
        })
        .collect()
}

/// Without those that the compiler adds to every module.
fn variables(symbols: &[Symbol], wanted: impl Fn(&Symbol) -> bool) -> Vec<Name> {
    let is_own = |name: &Name| {
        [&b"$"[..], b".", b"__hip_cuid", b"__oclc_"]
            .iter()
            .all(|start| !name.starts_with(start))
    };
    let found = symbols
        .iter()
        .filter(|symbol| !symbol.function && symbol.defined && symbol.size > 0 && wanted(symbol));
    found
        .map(|symbol| &symbol.name)
        .filter(|name| is_own(name))
        .cloned()
        .collect()
}

/// Up to version 2, a code object marks its kernels by a type of symbol.
fn early_amd_kernels(object: &Object, symbols: &[Symbol]) -> Result<Vec<Kernel>> {
    let is_early = object.data.array(8, "the ELF header")? == [0];
    let table = object.elf().filter(|_| is_early).and_then(|header| {
        Some((
            header,
            header
                .section_of_type(elf::SHT_SYMTAB)
                .or(header.section_of_type(elf::SHT_DYNSYM))?,
        ))
    });
    let raw = table
        .map(|(header, table)| raw_symbols(object, header, table))
        .transpose()?
        .unwrap_or_default();
    let kernels = raw
        .iter()
        .zip(symbols)
        .filter(|(raw, _)| raw.st_info.st_type().0 == STT_AMDGPU_HSA_KERNEL);
    Ok(kernels
        .map(|(_, symbol)| Kernel {
            name: symbol.name.clone(),
            size: symbol.size,
        })
        .collect())
}

pub(super) fn inspect(kind: Kind, object: &Object) -> Result<Details> {
    let mut details = Details::default();
    let symbols = if kind.is_intel_aot() {
        Vec::new()
    } else {
        object.symbols()?
    };
    match kind {
        Kind::Zebin => details.kernels = intel_gpu::zebin_kernels(object),
        Kind::IntelGpuLegacy => details.kernels = intel_gpu::legacy_kernels(object)?,
        Kind::CpuAot => {
            if let Some(section) = object.find_section(".ocl.obj") {
                details.kernels = functions(
                    &parse(&object.section_data(section))?.symbols()?,
                    |symbol| symbol.global,
                );
            }
        }
        Kind::AmdCodeObject => {
            let described: HashSet<&[u8]> = symbols
                .iter()
                .filter_map(|symbol| symbol.name.strip_suffix(b".kd"))
                .collect();
            details.kernels = functions(&symbols, |symbol| {
                described.contains(symbol.name.as_bytes())
            });
            details.kernels.extend(early_amd_kernels(object, &symbols)?);
            details.variables = variables(&symbols, |symbol| {
                symbol.global && !symbol.name.ends_with(b".kd")
            });
        }
        Kind::Cubin => {
            details.kernels = functions(&symbols, |symbol| symbol.other & STO_CUDA_ENTRY != 0);
            let is_data =
                |name: &Name| name.starts_with(b".nv.global") || name.starts_with(b".nv.constant3");
            details.variables = variables(&symbols, |symbol| {
                symbol
                    .section
                    .is_some_and(|index| is_data(&object.sections[index].name))
            });
        }
        Kind::K1om => {
            let tables = k1om::tables(object)?;
            let sizes: std::collections::HashMap<_, _> = symbols
                .iter()
                .map(|symbol| (&symbol.name, symbol.size))
                .collect();
            details.kernels = tables
                .entries
                .into_iter()
                .map(|name| Kernel {
                    size: sizes.get(&name).copied().unwrap_or(0),
                    name,
                })
                .collect();
            details.variables = tables.variables;
            details.libraries = if object.is_linked() {
                object.imports()?.libraries
            } else {
                Vec::new()
            };
        }
        _ => {
            details.kernels = functions(&symbols, |symbol| {
                symbol.global && symbol.name.starts_with(b"__omp_offloading_")
            })
        }
    }
    for module in wrapped(object) {
        let head = module.head(64)?;
        match device_kind(&head).filter(|kind| kind.is_intel_aot()) {
            Some(Kind::Zebin) => details
                .kernels
                .extend(intel_gpu::zebin_kernels(&parse(&module)?)),
            Some(Kind::IntelGpuLegacy) => details
                .kernels
                .extend(intel_gpu::legacy_kernels(&parse(&module)?)?),
            None if spirv::is_spirv(&head) => {
                details.kernels.extend(spirv::inspect(&module)?.kernels)
            }
            _ => {
                return Err(module
                    .unsupported(0, "this OpenMP image wraps code in a form that is not read"));
            }
        }
    }
    [details.abi_version] = object.data.array(8, "the ELF header")?;
    details.gpu = processor::of_elf(object)?;
    if let Some(Gpu::Amd(gpu)) = &details.gpu {
        details.devices.push(gpu.processor.clone());
    }
    details.arch = object
        .elf()
        .map(|header| header.arch().to_owned())
        .filter(|arch| arch != "unknown" && !kind.is_intel_aot());
    details.exports = symbols
        .iter()
        .filter(|symbol| symbol.is_exported())
        .map(|symbol| symbol.name.clone())
        .collect();
    details.imports = symbols
        .iter()
        .filter(|symbol| symbol.is_required())
        .map(|symbol| symbol.name.clone())
        .collect();
    Ok(details)
}
