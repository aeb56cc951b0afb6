//! Device images that are ELF files.

use std::collections::HashSet;

use object::elf;

use super::{Details, Kernel, Kind, intel_gpu, k1om, processor};
use crate::host::elf::{EM_K1OM, identify};
use crate::host::{Object, Symbol};
use crate::target::Gpu;
use crate::{Name, Region, Result};

const ET_OPENCL: elf::FileType = elf::FileType(0xff04);
const ET_ZEBIN: elf::FileType = elf::FileType(0xff12);
const EM_INTELGT: elf::Machine = elf::Machine(205);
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
    device_kind(head)
        .unwrap_or_else(|| if Object::parse_with_head(data, head).is_ok() { Kind::Elf } else { Kind::Opaque })
}

pub(super) fn parse(data: &Region) -> Result<Object> {
    Object::parse(data)?.filter(Object::is_elf).ok_or_else(|| data.damaged(0, "the image is no ELF file"))
}

fn functions(symbols: &[Symbol], wanted: impl Fn(&Symbol) -> bool) -> Vec<Kernel> {
    let found = symbols.iter().filter(|symbol| symbol.function && symbol.defined && wanted(symbol));
    found.map(|symbol| Kernel { name: symbol.name.clone(), size: symbol.size }).collect()
}

/// Without those that the compiler adds to every module.
fn variables(symbols: &[Symbol], wanted: impl Fn(&Symbol) -> bool) -> Vec<Name> {
    let is_own =
        |name: &Name| [&b"$"[..], b".", b"__hip_cuid", b"__oclc_"].iter().all(|start| !name.starts_with(start));
    let found = symbols.iter().filter(|symbol| !symbol.function && symbol.defined && symbol.size > 0 && wanted(symbol));
    found.map(|symbol| &symbol.name).filter(|name| is_own(name)).cloned().collect()
}

pub(super) fn inspect(kind: Kind, object: &Object) -> Result<Details> {
    let mut details = Details::default();
    let symbols = if kind.is_intel_aot() { Vec::new() } else { object.symbols()? };
    match kind {
        Kind::Zebin => details.kernels = intel_gpu::zebin_kernels(object),
        Kind::IntelGpuLegacy => details.kernels = intel_gpu::legacy_kernels(object)?,
        Kind::CpuAot => {
            if let Some(section) = object.find_section(".ocl.obj") {
                details.kernels = functions(&parse(&object.section_data(section))?.symbols()?, |symbol| symbol.global);
            }
        }
        Kind::AmdCodeObject => {
            let described: HashSet<&[u8]> =
                symbols.iter().filter_map(|symbol| symbol.name.strip_suffix(b".kd")).collect();
            details.kernels = functions(&symbols, |symbol| described.contains(symbol.name.as_bytes()));
            details.variables = variables(&symbols, |symbol| symbol.global && !symbol.name.ends_with(b".kd"));
        }
        Kind::Cubin => {
            details.kernels = functions(&symbols, |symbol| symbol.other & STO_CUDA_ENTRY != 0);
            let is_data = |name: &Name| name.starts_with(b".nv.global") || name.starts_with(b".nv.constant3");
            details.variables =
                variables(&symbols, |symbol| symbol.section.is_some_and(|index| is_data(&object.sections[index].name)));
        }
        Kind::K1om => {
            let tables = k1om::tables(object)?;
            let sizes: std::collections::HashMap<_, _> =
                symbols.iter().map(|symbol| (&symbol.name, symbol.size)).collect();
            details.kernels = tables
                .entries
                .into_iter()
                .map(|name| Kernel { size: sizes.get(&name).copied().unwrap_or(0), name })
                .collect();
            details.variables = tables.variables;
            details.libraries = if object.is_linked() { object.imports()?.libraries } else { Vec::new() };
        }
        _ => {
            details.kernels =
                functions(&symbols, |symbol| symbol.global && symbol.name.starts_with(b"__omp_offloading_"))
        }
    }
    details.gpu = processor::of_elf(object)?;
    if let Some(Gpu::Amd(gpu)) = &details.gpu {
        details.devices.push(gpu.processor.clone());
    }
    details.arch =
        object.elf().map(|header| header.arch().to_owned()).filter(|arch| arch != "unknown" && !kind.is_intel_aot());
    details.exports = symbols.iter().filter(|symbol| symbol.is_exported()).map(|symbol| symbol.name.clone()).collect();
    details.imports = symbols.iter().filter(|symbol| symbol.is_required()).map(|symbol| symbol.name.clone()).collect();
    Ok(details)
}
