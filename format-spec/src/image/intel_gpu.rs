//! Ahead-of-time images for Intel GPUs.

use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use super::Kernel;
use crate::fields::until_nul;
use crate::host::Object;
use crate::{Name, Region, Result};

/// Holds the functions that are called through pointers, and is no kernel.
pub(crate) const SYMBOL_TABLE_PROGRAM: &str = "Intel_Symbol_Table_Void_Program";

/// `ocloc` names each member after a pointer size and a device, and pads between them.
pub(super) fn is_device_archive(head: &[u8]) -> bool {
    [&b"pad_"[..], b"64.", b"32.", b"generic_ir", b"// "]
        .iter()
        .any(|name| head[8..].starts_with(name))
}

pub(super) fn zebin_kernels(object: &Object) -> Vec<Kernel> {
    zebin_code(object)
        .map(|(index, name)| Kernel {
            name,
            size: object.sections[index].size,
        })
        .collect()
}

/// The section and the name of each kernel.
pub(crate) fn zebin_code(object: &Object) -> impl Iterator<Item = (usize, Name)> {
    object
        .sections
        .iter()
        .enumerate()
        .filter_map(|(index, section)| {
            let name = section
                .name
                .strip_prefix(b".text.")
                .filter(|name| *name != SYMBOL_TABLE_PROGRAM.as_bytes())?;
            Some((index, name.into()))
        })
}

#[derive(FromBytes)]
#[repr(C)]
struct ProgramHeader {
    magic: [u8; 4],
    _version_device_and_pointer_size: [U32; 3],
    kernel_count: U32,
    _stepping: U32,
    patch_list_size: U32,
}

#[derive(FromBytes)]
#[repr(C)]
struct KernelHeader {
    _checksum_and_hash: [U32; 3],
    name_size: U32,
    patch_list_and_heap_sizes: [U32; 5],
    _unpadded_code_size: U32,
}

pub(super) fn legacy_kernels(object: &Object) -> Result<Vec<Kernel>> {
    Ok(legacy_records(object)?
        .into_iter()
        .map(|(name, record)| Kernel {
            name,
            size: record.len(),
        })
        .collect())
}

/// Each kernel's name, code, state and patch list.
pub(crate) fn legacy_records(object: &Object) -> Result<Vec<(Name, Region)>> {
    let Some(section) = object.find_section("Intel(R) OpenCL Device Binary") else {
        return Ok(Vec::new());
    };
    let data = object.section_data(section);
    let header: ProgramHeader = data.record(0, "the device binary's header")?;
    if header.magic != *b"CTNI" {
        return Err(data.damaged(0, "the device binary does not start with CTNI"));
    }
    let (mut kernels, mut offset) = (
        Vec::new(),
        size_of_val(&header) as u64 + u64::from(header.patch_list_size),
    );
    for _ in 0..header.kernel_count.get() {
        let header: KernelHeader = data.record(offset, "a kernel's header")?;
        offset += size_of_val(&header) as u64;
        let size = header
            .patch_list_and_heap_sizes
            .into_iter()
            .chain([header.name_size])
            .map(u64::from)
            .sum();
        let record = data.slice(offset, size, "a kernel")?;
        record.check_name(0, header.name_size.into(), "a kernel's name")?;
        let name = Name::from(until_nul(&record.head(header.name_size.into())?));
        kernels.extend((name != SYMBOL_TABLE_PROGRAM).then_some((name, record)));
        offset += size;
    }
    Ok(kernels)
}
