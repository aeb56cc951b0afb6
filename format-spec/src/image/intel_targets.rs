//! What an image for Intel's GPUs offers the driver: machine code for some devices, and SPIR-V.

use std::mem::offset_of;

use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use super::intel_gpu::LEGACY_SECTION;
use super::{Kind, kind_of, spirv};
use crate::gpu::intel::{self, Chip, Device};
use crate::host::Object;
use crate::{Name, Region, Result, archive};

const NOTES_SECTION: &str = ".note.intelgt.compat";
const NT_INTELGT_PRODUCT_FAMILY: u32 = 1;
const NT_INTELGT_GFXCORE_FAMILY: u32 = 2;
const NT_INTELGT_PRODUCT_CONFIG: u32 = 6;
/// A zebin's notes are sought among so many bytes at the start of their section.
const NOTES_SIZE: u64 = 4096;

/// The sections in which `ocloc` keeps the SPIR-V: in a zebin, and in the form before it.
const SPIRV_SECTIONS: [&str; 2] = [".spv", "SPIRV Object"];

/// The name of the member in which an archive keeps the SPIR-V for all devices.
const GENERIC_MEMBER: &str = "generic_ir";

/// What the name of a member for a 64-bit device starts with.
const MEMBER_PREFIX: &str = "64.";

/// One binary that the driver may take: a whole image, or a member of an archive.
#[derive(Clone, Debug, Default)]
pub struct IntelBinary {
    /// The driver looks at it only for this device. A binary without one is looked at for all.
    pub member: Option<MemberName>,
    /// The devices that its machine code says it is for. There are none if it does not tell.
    pub devices: Vec<Device>,
    /// Whether it has machine code at all.
    pub has_machine_code: bool,
    /// The SPIR-V from which the driver can compile it for another device.
    pub spirv: Option<spirv::Capabilities>,
}

/// What the name of an archive's member says.
#[derive(Clone, Copy, Debug)]
pub enum MemberName {
    /// It is a device's IP version, which only that device looks for.
    Version(Device),
    /// It is a platform's name, such as `dg2`, which the device's relatives look for too.
    Platform(Device),
}

/// Returns the binaries in `data`. There are none where it is in no form that the driver takes.
pub fn binaries(data: &Region) -> Result<Vec<IntelBinary>> {
    if kind_of(data)? != Kind::IntelGpuArchive {
        return Ok(Vec::from_iter(binary(data)?));
    }

    let mut binaries = Vec::new();
    for member in archive::decode(data)?.members {
        if member.name == GENERIC_MEMBER {
            binaries.push(IntelBinary {
                spirv: binary(&member.data)?.and_then(|generic| generic.spirv),
                ..IntelBinary::default()
            });
        } else if let Some(name) = member_name(&member.name)
            && let Some(mut binary) = binary(&member.data)?
        {
            binary.member = Some(name);
            binaries.push(binary);
        }
    }
    Ok(binaries)
}

/// A member is named after its pointer size and its device, which a stepping may follow.
fn member_name(name: &Name) -> Option<MemberName> {
    let name = name.text();
    let name = name.strip_prefix(MEMBER_PREFIX)?;
    if !name.starts_with(|first: char| first.is_ascii_digit()) {
        let platform = name.split('.').next()?;
        return intel::device(platform).map(MemberName::Platform);
    }
    let device = intel::device(name).or_else(|| intel::device(&format!("{name}.0")));
    device.map(MemberName::Version)
}

fn binary(data: &Region) -> Result<Option<IntelBinary>> {
    if let Some(capabilities) = spirv::Capabilities::of(data)? {
        return Ok(Some(IntelBinary {
            spirv: Some(capabilities),
            ..IntelBinary::default()
        }));
    }
    let Some(object) = Object::parse(data)? else {
        return Ok(None);
    };

    let mut binary = IntelBinary::default();
    if let Some(code) = object.find_section_data(LEGACY_SECTION) {
        let [_magic, _version, core]: [U32; 3] = code.record(0, "the device binary's header")?;
        binary.devices = devices_where(|chip| chip.generation.core == Some(core.get()));
        binary.has_machine_code = true;
    } else if kind_of(data)? != Kind::IntelGpuLegacy {
        binary.devices = devices_of_zebin(&object);
        binary.has_machine_code = true;
    }
    for name in SPIRV_SECTIONS {
        if let Some(module) = object.find_section_data(name) {
            binary.spirv = spirv::Capabilities::of(&module)?;
        }
    }
    Ok(Some(binary))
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

/// Returns the value of the note of this kind, unless there is none or it is zero.
fn note(notes: &Region, kind: u32) -> Option<u32> {
    let mut offset = 0;
    while let Ok(note) = notes.record::<Note>(offset, "a note") {
        if note.kind == kind && note.value != 0 {
            return Some(note.value.get());
        }
        offset += note.size();
    }
    None
}

/// The driver goes by the IP version, and only without one by the families.
fn devices_of_zebin(object: &Object) -> Vec<Device> {
    let notes = object.find_section_data(NOTES_SECTION).unwrap_or_default();
    let notes = notes.take(NOTES_SIZE);
    if let Some(version) = note(&notes, NT_INTELGT_PRODUCT_CONFIG) {
        return vec![Device {
            architecture: (version >> 22) as u16,
            release: ((version >> 14) & 0xff) as u16,
        }];
    }
    if let Some(family) = note(&notes, NT_INTELGT_PRODUCT_FAMILY) {
        return devices_where(|chip| chip.family == Some(family));
    }
    match note(&notes, NT_INTELGT_GFXCORE_FAMILY) {
        Some(core) => devices_where(|chip| chip.generation.core == Some(core)),
        None => Vec::new(),
    }
}

fn devices_where(wanted: impl Fn(&Chip) -> bool) -> Vec<Device> {
    let chips = intel::CHIPS.iter().filter(|chip| wanted(chip));
    chips.map(|chip| chip.device).collect()
}
