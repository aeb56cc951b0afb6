//! Ahead-of-time images for Intel GPUs.

use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use super::Kernel;
use crate::archive;
use crate::bytes::strings::until_nul;
use crate::host::Object;
use crate::{Name, Region, Result};

/// The section that holds the code in the form before zebin.
pub(super) const LEGACY_SECTION: &str = "Intel(R) OpenCL Device Binary";
const LEGACY_MAGIC: [u8; 4] = *b"CTNI";
/// This holds the functions that are called through pointers, and is no kernel.
const SYMBOL_TABLE_PROGRAM: &str = "Intel_Symbol_Table_Void_Program";
/// `ocloc` names each member of its archives after a pointer size and a device, and pads between them.
const FIRST_MEMBER_PREFIXES: [&[u8]; 5] = [b"pad_", b"64.", b"32.", b"generic_ir", b"// "];

/// A kernel, and the bytes that the image holds for it.
pub(crate) struct KernelCode {
    /// Its name.
    pub name: Name,
    /// Its code. In the form before zebin, that comes with its name, its state and its patch list.
    pub data: Region,
}

/// Tells whether `head` is the start of an archive with code for several GPUs.
pub(super) fn is_device_archive(head: &[u8]) -> bool {
    let Some(first_name) = head.strip_prefix(archive::MAGIC) else {
        return false;
    };
    FIRST_MEMBER_PREFIXES
        .iter()
        .any(|prefix| first_name.starts_with(prefix))
}

fn kernels_of(code: Vec<KernelCode>) -> Vec<Kernel> {
    code.into_iter()
        .map(|code| Kernel::new(code.name, code.data.len()))
        .collect()
}

/// Returns the kernels of a zebin.
pub(super) fn zebin_kernels(object: &Object) -> Vec<Kernel> {
    kernels_of(zebin_code(object))
}

/// Returns the code of each kernel of a zebin, which has a section to itself.
pub(crate) fn zebin_code(object: &Object) -> Vec<KernelCode> {
    let mut kernels = Vec::new();
    for (index, section) in object.sections.iter().enumerate() {
        if let Some(name) = section.name.strip_prefix(b".text.")
            && name != SYMBOL_TABLE_PROGRAM.as_bytes()
        {
            kernels.push(KernelCode {
                name: name.into(),
                data: object.section_data(index),
            });
        }
    }
    kernels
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

/// Returns the kernels of an image in the form before zebin.
pub(super) fn legacy_kernels(object: &Object) -> Result<Vec<Kernel>> {
    Ok(kernels_of(legacy_code(object)?))
}

/// Returns the record of each kernel of an image in the form before zebin.
pub(crate) fn legacy_code(object: &Object) -> Result<Vec<KernelCode>> {
    let Some(binary) = object.find_section_data(LEGACY_SECTION) else {
        return Ok(Vec::new());
    };
    let program: ProgramHeader = binary.record(0, "the device binary's header")?;
    if program.magic != LEGACY_MAGIC {
        return Err(binary.damaged(0, "the device binary does not start with CTNI"));
    }

    let mut kernels = Vec::new();
    let mut offset = size_of_val(&program) as u64 + u64::from(program.patch_list_size);
    for _ in 0..program.kernel_count.get() {
        let header: KernelHeader = binary.record(offset, "a kernel's header")?;
        offset += size_of_val(&header) as u64;
        let name_size = u64::from(header.name_size);
        let other_sizes: u64 = header
            .patch_list_and_heap_sizes
            .into_iter()
            .map(u64::from)
            .sum();
        let data = binary.slice(offset, name_size + other_sizes, "a kernel")?;
        offset += data.len();

        data.check_name(0, name_size, "a kernel's name")?;
        let name = Name::from(until_nul(&data.head(name_size)?));
        if name != SYMBOL_TABLE_PROGRAM {
            kernels.push(KernelCode { name, data });
        }
    }
    Ok(kernels)
}
