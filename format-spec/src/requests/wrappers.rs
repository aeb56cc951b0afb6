//! The records through which HIP and CUDA host code registers its modules.

use crate::bytes::HEAD_SIZE;
use crate::gpu::Model;
use crate::host::Object;
use crate::host::memory::Memory;
use crate::{Result, container};

/// The sections that hold wrappers. The third is for CUDA's tile kernels, and the last is what a
/// COFF object calls CUDA's.
const SECTIONS: [&str; 4] = [
    ".hipFatBinSegment",
    ".nvFatBinSegment",
    ".nvFatBinSegmentAlt",
    ".nvFatBi",
];
const WORD: u64 = 8;

const CUDA_MAGIC: u32 = 0x4662_43b1;
const HIP_MAGIC: u32 = u32::from_be_bytes(*b"HIPF");
/// The magic of HIP code that was moved to side files, in either byte order.
const HIP_EXTERNAL_MAGIC: u32 = u32::from_be_bytes(*b"HIPK");
const HIP_EXTERNAL_MAGIC_SWAPPED: u32 = HIP_EXTERNAL_MAGIC.swap_bytes();
/// The version of a wrapper that CUDA's device link wrote.
const DEVICE_LINK_VERSION: u32 = 2;

/// The record that HIP or CUDA host code hands to its runtime to register one module.
#[derive(Clone, Debug)]
pub struct Wrapper {
    /// Whose runtime it is for.
    pub model: Model,
    /// Where it lies, as [`Memory`] counts addresses.
    pub address: u64,
    /// What it registers.
    pub points_at: Pointee,
    /// Whether CUDA's device link wrote it.
    pub is_device_link: bool,
    /// The number by which the runtime finds its module in side files, where that is external.
    pub external_number: u32,
}

impl Wrapper {
    /// Returns the address of its pointer, which follows its magic number and version.
    pub fn slot(&self) -> u64 {
        self.address.wrapping_add(WORD)
    }
}

/// What the pointer in a wrapper leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointee {
    /// The container that starts in this section at this offset.
    Container(usize, u64),
    /// In an object, a symbol that the device link will define.
    Undefined,
    /// The device code was moved to side files.
    External,
    /// Something that is no container.
    Nothing,
}

/// Returns the wrappers of a file, in stored order.
pub fn wrappers(object: &Object) -> Result<Vec<Wrapper>> {
    let sections: Vec<usize> = object
        .sections_where(|stored| SECTIONS.iter().any(|name| object.name_is(stored, name)))
        .collect();
    if sections.is_empty() {
        return Ok(Vec::new());
    }

    let memory = Memory::new(object)?;
    let mut found = Vec::new();
    for section in sections {
        // Sanitizers pad the records, so no stride is assumed.
        for address in memory.section_rows(section, WORD) {
            found.extend(wrapper_at(object, &memory, address)?);
        }
    }
    Ok(found)
}

fn wrapper_at(object: &Object, memory: &Memory, address: u64) -> Result<Option<Wrapper>> {
    let Ok([head, pointer]) = memory.words(address, "a wrapper") else {
        return Ok(None);
    };
    let magic = head as u32;
    let version = (head >> 32) as u32;
    let (model, points_at) = match magic {
        CUDA_MAGIC => (Model::Cuda, pointee(object, memory, pointer)?),
        HIP_MAGIC => (Model::Hip, pointee(object, memory, pointer)?),
        HIP_EXTERNAL_MAGIC | HIP_EXTERNAL_MAGIC_SWAPPED => (Model::Hip, Pointee::External),
        _ => return Ok(None),
    };
    let mut external_number = 0;
    if points_at == Pointee::External {
        let [_, _, number] = memory.words(address, "a wrapper")?;
        external_number = number as u32;
    }
    Ok(Some(Wrapper {
        external_number,
        model,
        address,
        points_at,
        is_device_link: model == Model::Cuda && version == DEVICE_LINK_VERSION,
    }))
}

fn pointee(object: &Object, memory: &Memory, pointer: u64) -> Result<Pointee> {
    if pointer == 0 {
        return Ok(Pointee::Undefined);
    }
    let Some((section, offset)) = memory.section_at(pointer) else {
        return Ok(Pointee::Nothing);
    };
    let head = object.section_data(section).skip(offset).head(HEAD_SIZE)?;
    match container::signature(&head) {
        Some(_) => Ok(Pointee::Container(section, offset)),
        None => Ok(Pointee::Nothing),
    }
}
