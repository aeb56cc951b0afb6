//! What an image's own header says about where it runs.

use std::mem::offset_of;

use object::elf;
use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use super::intel_gpu::LEGACY_SECTION;
use crate::gpu::nvidia::PtxVersion;
use crate::gpu::{Amd, Gpu, Nvidia, amd, intel};
use crate::host::Object;
use crate::{Region, Result};

/// From this ABI version on, a cubin has its GPU in the second byte of its flags, and no longer in the first.
const CUDA_ABI_WITH_ATTRIBUTES: u8 = 8;
/// Before that version, this flag says that a cubin is for one GPU alone.
const EF_CUDA_ACCELERATORS: u32 = 0x800;
/// From that version on, this attribute in `.nv.compat` says so.
const ACCELERATOR_TARGET: [u8; 4] = [2, 9, 1, 0];
/// The ABI version of an AMD code object of version 4.
const ELFABIVERSION_AMDGPU_HSA_V4: u8 = 2;
/// The directives of PTX are sought among so many bytes at its start.
const PTX_HEAD_SIZE: u64 = 4096;

const NT_INTELGT_PRODUCT_FAMILY: u32 = 1;
const NT_INTELGT_PRODUCT_CONFIG: u32 = 6;
/// A zebin's notes are sought among so many bytes at the start of their section.
const NOTES_SIZE: u64 = 4096;

/// Returns the ABI version in the header of an ELF file.
pub(crate) fn abi_version(object: &Object) -> Result<u8> {
    let offset = offset_of!(elf::Ident, abi_version) as u64;
    let [version] = object.data.array(offset, "the ELF header")?;
    Ok(version)
}

/// Returns the GPU of a cubin or an AMD code object. A processor that is not known gives `None` too.
pub(super) fn of_elf(object: &Object) -> Result<Option<Gpu>> {
    let Some(header) = object.elf() else {
        return Ok(None);
    };
    let abi = abi_version(object)?;
    match header.machine {
        elf::EM_CUDA => Ok(Some(Gpu::Nvidia(of_cubin(object, header.flags, abi)?))),
        elf::EM_AMDGPU => Ok(of_code_object(header.flags, abi).map(Gpu::Amd)),
        _ => Ok(None),
    }
}

fn of_cubin(object: &Object, flags: u32, abi: u8) -> Result<Nvidia> {
    let [first_byte, second_byte, ..] = flags.to_le_bytes();
    if abi < CUDA_ABI_WITH_ATTRIBUTES {
        return Ok(Nvidia {
            version: first_byte.into(),
            suffix: (flags & EF_CUDA_ACCELERATORS != 0).then_some('a'),
        });
    }

    let attributes = object
        .find_section_data(".nv.compat")
        .unwrap_or_default()
        .head(256)?;
    let is_specific = attributes
        .chunks(ACCELERATOR_TARGET.len())
        .any(|attribute| attribute == ACCELERATOR_TARGET);
    Ok(Nvidia {
        version: second_byte.into(),
        suffix: is_specific.then_some('a'),
    })
}

fn of_code_object(flags: u32, abi: u8) -> Option<Amd> {
    let [number, features, ..] = flags.to_le_bytes();
    let processor = amd::PROCESSORS.iter().find(|row| row.number == number)?;
    let mut gpu = Amd {
        processor: processor.name.into(),
        xnack: None,
        sramecc: None,
    };
    // Before code object version 4, a bit that is clear may mean "off" or "not supported".
    if abi >= ELFABIVERSION_AMDGPU_HSA_V4 {
        gpu.xnack = feature_state(features);
        gpu.sramecc = feature_state(features >> 2);
    }
    Some(gpu)
}

/// The lowest two bits say that a feature is not supported, may be either way, is off, or is on.
fn feature_state(bits: u8) -> Option<bool> {
    match bits & 0b11 {
        2 => Some(false),
        3 => Some(true),
        _ => None,
    }
}

/// Returns the GPU and the ISA version in the first lines of PTX.
pub fn of_ptx(data: &Region) -> Result<(Option<Gpu>, Option<PtxVersion>)> {
    let head = data.head(PTX_HEAD_SIZE)?;
    let text = String::from_utf8_lossy(&head);
    let target = directive(&text, ".target").map(|name| name.trim_end_matches(','));
    let gpu = target.and_then(|name| Gpu::of_id(name, &[]));
    let version = directive(&text, ".version").and_then(parse_version);
    Ok((gpu, version))
}

/// Returns the first word behind a directive.
fn directive<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| {
        let operands = line.trim().strip_prefix(name)?;
        operands.split_whitespace().next()
    })
}

fn parse_version(text: &str) -> Option<PtxVersion> {
    let (major, minor) = text.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// The start of a note in a zebin. Those that matter here all have a name and a value of these sizes.
#[derive(FromBytes)]
#[repr(C)]
struct Note {
    name_size: U32,
    value_size: U32,
    kind: U32,
    name: [u8; 8],
    value: U32,
}

impl Note {
    fn size(&self) -> u64 {
        offset_of!(Note, name) as u64
            + u64::from(self.name_size).next_multiple_of(4)
            + u64::from(self.value_size).next_multiple_of(4)
    }
}

/// Returns the devices that a zebin, or an older binary for Intel's GPUs, was compiled for, as far as it tells.
pub fn intel_devices(data: &Region) -> Result<Vec<&'static intel::Device>> {
    let Some(object) = Object::parse(data)? else {
        return Ok(Vec::new());
    };
    if let Some(binary) = object.find_section_data(LEGACY_SECTION) {
        let [_magic, _version, core]: [U32; 3] = binary.record(0, "the device binary's header")?;
        return Ok(devices_where(|device| core == device.core));
    }

    let notes = object
        .find_section_data(".note.intelgt.compat")
        .unwrap_or_default();
    let notes = notes.take(NOTES_SIZE);
    let mut offset = 0;
    let mut family = 0;
    while let Ok(note) = notes.record::<Note>(offset, "a note") {
        let value = note.value.get();
        match note.kind.get() {
            NT_INTELGT_PRODUCT_CONFIG if value != 0 => {
                let architecture = (value >> 22) as u16;
                let release = ((value >> 14) & 0xff) as u16;
                return Ok(devices_where(|device| {
                    device.ip[..2] == [architecture, release]
                }));
            }
            NT_INTELGT_PRODUCT_FAMILY => family = value,
            _ => {}
        }
        offset += note.size();
    }
    Ok(devices_where(|device| {
        family != 0 && device.family == family
    }))
}

fn devices_where(wanted: impl Fn(&intel::Device) -> bool) -> Vec<&'static intel::Device> {
    intel::DEVICES
        .iter()
        .filter(|device| wanted(device))
        .collect()
}
