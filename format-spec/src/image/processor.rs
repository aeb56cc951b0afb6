//! What an image's own header says about where it runs.

use object::elf;
use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use crate::gpu::nvidia::PtxVersion;
use crate::gpu::{Amd, Gpu, Nvidia, amd, intel};
use crate::host::Object;
use crate::{Region, Result};

/// For a cubin or an AMD code object. `None` also for a processor that is not known.
pub(super) fn of_elf(object: &Object) -> Result<Option<Gpu>> {
    const ABI_VERSION: u64 = 8;
    let (Some(header), [abi]) = (
        object.elf(),
        object.data.array(ABI_VERSION, "the ELF header")?,
    ) else {
        return Ok(None);
    };
    let [low, second, ..] = header.flags.to_le_bytes();
    Ok(match header.machine {
        elf::EM_CUDA if abi >= 8 => Some(Gpu::Nvidia(Nvidia {
            version: second.into(),
            suffix: is_specific(object)?.then_some('a'),
        })),
        elf::EM_CUDA => Some(Gpu::Nvidia(Nvidia {
            version: low.into(),
            suffix: (second & 8 != 0).then_some('a'),
        })),
        elf::EM_AMDGPU => amd::PROCESSORS
            .iter()
            .find(|row| row.number == low)
            .map(|row| {
                // Before code object version 4, a bit that is clear may mean "off" or "not supported".
                let state = |bits: u8| (abi >= 2 && bits & 2 != 0).then_some(bits & 1 != 0);
                Gpu::Amd(Amd {
                    processor: row.name.into(),
                    xnack: state(second),
                    sramecc: state(second >> 2),
                })
            }),
        _ => None,
    })
}

/// From ABI version 8, an attribute says that a cubin is for one version alone.
fn is_specific(object: &Object) -> Result<bool> {
    const ACCELERATOR_TARGET: [u8; 4] = [2, 9, 1, 0];
    let attributes = object
        .section_data(object.find_section(".nv.compat").unwrap_or(0))
        .head(256)?;
    Ok(attributes
        .chunks(4)
        .any(|attribute| attribute == ACCELERATOR_TARGET))
}

/// The GPU and the ISA version in the first lines of PTX.
pub fn of_ptx(data: &Region) -> Result<(Option<Gpu>, Option<PtxVersion>)> {
    let head = String::from_utf8_lossy(&data.head(4096)?).into_owned();
    let value = |directive| {
        head.lines().find_map(|line| {
            line.trim()
                .strip_prefix(directive)?
                .split_whitespace()
                .next()
        })
    };
    let version = |text: &str| {
        text.split_once('.')
            .and_then(|(major, minor)| Some((major.parse().ok()?, minor.parse().ok()?)))
    };
    let gpu = value(".target").and_then(|name| Gpu::of_id(name.trim_end_matches(','), &[]));
    Ok((gpu, value(".version").and_then(version)))
}

/// The devices that a zebin, or an older binary for Intel's GPUs, was compiled for. None where it does not tell.
pub fn intel_devices(data: &Region) -> Result<Vec<&'static intel::Device>> {
    const PRODUCT_FAMILY: u32 = 1;
    const IP_VERSION: u32 = 6;
    /// Those that matter here all have this size.
    #[derive(FromBytes)]
    #[repr(C)]
    struct Note {
        name_size: U32,
        size: U32,
        kind: U32,
        _name: [u8; 8],
        value: U32,
    }
    let Some(object) = Object::parse(data)? else {
        return Ok(Vec::new());
    };
    let devices = |wanted: &dyn Fn(&intel::Device) -> bool| {
        intel::DEVICES.iter().filter(|row| wanted(row)).collect()
    };
    if let Some(section) = object.find_section("Intel(R) OpenCL Device Binary") {
        let [_magic, _version, core]: [U32; 3] = object
            .section_data(section)
            .record(0, "the device binary's header")?;
        return Ok(devices(&|row| core == row.core));
    }
    let (notes, mut offset, mut family) = (
        object
            .section_data(object.find_section(".note.intelgt.compat").unwrap_or(0))
            .take(4096),
        0,
        0,
    );
    while let Ok(note) = notes.record::<Note>(offset, "a note") {
        let value = note.value.get();
        match note.kind.get() {
            IP_VERSION if value != 0 => {
                return Ok(devices(&|row| {
                    row.ip[..2] == [(value >> 22) as u16, (value >> 14 & 0xff) as u16]
                }));
            }
            PRODUCT_FAMILY => family = value,
            _ => {}
        }
        offset += 12
            + u64::from(note.name_size).next_multiple_of(4)
            + u64::from(note.size).next_multiple_of(4);
    }
    Ok(devices(&|row| family != 0 && row.family == family))
}

/// The variables that PTX defines for the host to find.
pub(super) fn ptx_variables(data: &Region) -> Result<Vec<crate::Name>> {
    // Every kernel has code behind it, so a module without any is short.
    let text = if data.len() < 1 << 16 {
        data.read_all()?
    } else {
        Vec::new()
    };
    let name = |line: &[u8]| {
        let mut words = line
            .split(|byte| b" \t[=;".contains(byte))
            .take_while(|word| *word != b".extern");
        words
            .by_ref()
            .take(2)
            .find(|word| [&b".global"[..], b".const"].contains(word))?;
        words
            .find(|word| {
                word.first()
                    .is_some_and(|first| !b".$".contains(first) && !first.is_ascii_digit())
            })
            .map(Into::into)
    };
    Ok(text.split(|&byte| byte == b'\n').filter_map(name).collect())
}
