//! Ahead-of-time images for Intel GPUs.

use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use super::Kernel;
use crate::fields::until_nul;
use crate::host::Object;
use crate::{Name, Result};

/// `ocloc` names each member after a pointer size and a device, and pads between them.
pub(super) fn is_device_archive(head: &[u8]) -> bool {
    [&b"pad_"[..], b"64.", b"32.", b"generic_ir", b"// "].iter().any(|name| head[8..].starts_with(name))
}

pub(super) fn zebin_kernels(object: &Object) -> Vec<Kernel> {
    let kernel = |section: &crate::host::Section| {
        let name = section.name.strip_prefix(b".text.").filter(|name| *name != b"Intel_Symbol_Table_Void_Program")?;
        Some(Kernel { name: name.into(), size: section.size })
    };
    object.sections.iter().filter_map(kernel).collect()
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
    let Some(section) = object.find_section("Intel(R) OpenCL Device Binary") else { return Ok(Vec::new()) };
    let data = object.section_data(section);
    let header: ProgramHeader = data.record(0, "the device binary's header")?;
    if header.magic != *b"CTNI" {
        return Err(data.damaged(0, "the device binary does not start with CTNI"));
    }
    let (mut kernels, mut offset) = (Vec::new(), size_of_val(&header) as u64 + u64::from(header.patch_list_size));
    for _ in 0..header.kernel_count.get() {
        let header: KernelHeader = data.record(offset, "a kernel's header")?;
        offset += size_of_val(&header) as u64;
        let size = header.patch_list_and_heap_sizes.into_iter().chain([header.name_size]).map(u64::from).sum();
        let name = Name::from(until_nul(&data.slice(offset, size, "a kernel")?.head(header.name_size.into())?));
        kernels.extend((name != "Intel_Symbol_Table_Void_Program").then_some(Kernel { name, size }));
        offset += size;
    }
    Ok(kernels)
}
