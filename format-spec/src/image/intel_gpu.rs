//! Ahead-of-time images for Intel GPUs.

use super::Kernel;
use crate::fields::{Fields, until_nul};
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

pub(super) fn legacy_kernels(object: &Object) -> Result<Vec<Kernel>> {
    let Some(section) = object.find_section("Intel(R) OpenCL Device Binary") else { return Ok(Vec::new()) };
    let data = object.section_data(section);
    let header: [u8; 28] = data.array(0, "the device binary's header")?;
    if !header.starts_with(b"CTNI") {
        return Err(data.damaged(0, "the device binary does not start with CTNI"));
    }
    let (mut kernels, mut offset) = (Vec::new(), 28 + u64::from(header.u32_at(24)));
    for _ in 0..header.u32_at(16) {
        let header: [u8; 40] = data.array(offset, "a kernel's header")?;
        // The sizes of its name, its patch list and four heaps.
        let size = (12..36).step_by(4).map(|field| u64::from(header.u32_at(field))).sum();
        let name = Name::from(until_nul(&data.slice(offset + 40, size, "a kernel")?.head(header.u32_at(12).into())?));
        kernels.extend((name != "Intel_Symbol_Table_Void_Program").then_some(Kernel { name, size }));
        offset += 40 + size;
    }
    Ok(kernels)
}
