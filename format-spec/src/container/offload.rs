//! LLVM's offload binary. Versions 1 and 2 are read; version 1, which every consumer reads, is written.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

pub use super::offload_order::in_llvm_order;
use super::{Attributes, Container, Format, Image, refuse_overlaps};
use crate::fields::{Fields, Put};
use crate::image::Kind;
use crate::limits::{self, Budget};
use crate::plan::Plan;
use crate::target::Target;
use crate::{Error, Name, Region, Result};

pub const MAGIC: &[u8] = b"\x10\xff\x10\xad";
pub const SECTION: &str = ".llvm.offloading";
const HEADER_SIZE: u64 = 32;
const ENTRY_SIZE: u64 = 40;
const METADATA_ONLY: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub image_kind: u16,
    pub offload_kind: u16,
    pub flags: u32,
    /// Keys and values, in stored order.
    pub strings: Vec<(Name, Name)>,
}

/// The number that LLVM 21 and later give a programming model.
pub fn offload_kind(model: &str) -> Option<u16> {
    [("none", 0), ("openmp", 1), ("cuda", 2), ("hip", 4), ("sycl", 8)]
        .iter()
        .find(|(name, _)| *name == model)
        .map(|(_, kind)| *kind)
}

/// The file extensions of the image kinds, by number.
pub const IMAGE_EXTENSIONS: [&str; 7] = ["", "o", "bc", "cubin", "fatbin", "s", "spv"];

pub fn image_kind(kind: Kind) -> u16 {
    match kind {
        Kind::Elf | Kind::AmdCodeObject | Kind::Zebin => 1,
        Kind::LlvmBitcode => 2,
        Kind::Cubin => 3,
        Kind::CudaFatbin => 4,
        Kind::Ptx => 5,
        _ => 0,
    }
}

impl Entry {
    pub fn for_target(id: &Name, kind: Kind) -> Result<Self> {
        let target = Target::of(id);
        let offload_kind = offload_kind(target.family()).filter(|_| !target.arch.is_empty()).ok_or_else(|| {
            Error::refused(format!("{id} is no target for an offload binary"))
                .hint("give the model, the triple and the processor, as in openmp-amdgcn-amd-amdhsa--gfx90a")
        })?;
        // The linker wrapper compares triples as text, so the user's spelling stays.
        let id = id.text();
        let triple = id[target.model.len() + 1..].split(':').next().unwrap_or_default().trim_end_matches('-');
        let triple = triple.strip_suffix(&target.processor).unwrap_or(triple).trim_end_matches('-');
        let device =
            if target.processor.is_empty() && target.model == "sycl" { "generic".into() } else { target.device() };
        let strings = vec![("arch".into(), device.into()), ("triple".into(), triple.into())];
        Ok(Self { image_kind: image_kind(kind), offload_kind, flags: 0, strings })
    }

    pub fn get(&self, key: &str) -> Option<&Name> {
        self.strings.iter().find(|(stored, _)| *stored == key).map(|(_, value)| value)
    }

    pub fn model(&self) -> &'static str {
        let is_spir =
            self.get("triple").is_some_and(|triple| triple.starts_with(b"spir64") || triple.starts_with(b"spir-"));
        match self.offload_kind {
            1 => "openmp",
            2 => "cuda",
            // Before LLVM 21, HIP was 3 and Intel's fork gave 4 to SYCL.
            4 if is_spir => "sycl",
            3 | 4 => "hip",
            8 => "sycl",
            _ => "none",
        }
    }

    /// Spelled as a bundle would spell it.
    pub fn target(&self) -> Name {
        let triple = self.get("triple").cloned().unwrap_or_default();
        let mut id = [self.model().as_bytes(), b"-", &triple].concat();
        if let Some(device) = self.get("arch").filter(|device| !device.is_empty() && **device != "generic") {
            let fields = triple.split(|&byte| byte == b'-').count();
            id.raw(&b"----"[..5_usize.saturating_sub(fields).max(1)]).raw(device);
        }
        id.into()
    }
}

pub(super) fn decode(data: &Region) -> Result<Container> {
    let header: [u8; 32] = data.array(0, "the offload binary's header")?;
    let (count, string_row) = match header.u32_at(4) {
        1 => (1, 16),
        2 => (header.u64_at(24), 24),
        version => return Err(data.unsupported(4, format!("offload binaries of version {version} are not known"))),
    };
    let data = data.slice(0, header.u64_at(8), "the offload binary")?;
    data.slice(0, HEADER_SIZE, "the offload binary's header")?;
    data.slice(header.u64_at(16), count.saturating_mul(ENTRY_SIZE), "the table of entries")?;
    limits::check("the number of entries", count, limits::ENTRIES).map_err(|error| data.locate(24, error))?;
    let (budget, mut images) = (Budget::for_size(data.len()), Vec::new());
    for offset in (0..count).map(|index| header.u64_at(16) + index * ENTRY_SIZE) {
        let row: [u8; 40] = data.array(offset, "an entry")?;
        let mut entry =
            Entry { image_kind: row.u16_at(0), offload_kind: row.u16_at(2), flags: row.u32_at(4), strings: Vec::new() };
        let table =
            data.read(row.u64_at(8), row.u64_at(16).saturating_mul(string_row), "an entry's table of strings")?;
        for pair in table.chunks_exact(string_row as usize) {
            let key = data.c_string(pair.u64_at(0), "a key")?;
            let value = if string_row == 24 {
                data.read(pair.u64_at(8), pair.u64_at(16), "a value")
            } else {
                data.c_string(pair.u64_at(8), "a value")
            }?;
            budget.spend((key.len() + value.len()) as u64 + 256).map_err(|error| data.locate(offset, error))?;
            entry.strings.push((key.into(), value.into()));
        }
        if string_row == 16 || entry.flags & METADATA_ONLY == 0 {
            let image = data.slice(row.u64_at(24), row.u64_at(32), "the image")?;
            images.push(Image::new(entry.target(), image).with(Attributes::Offload(entry)));
        }
    }
    let head = data.take(HEADER_SIZE);
    refuse_overlaps(images.iter().map(|image| &image.data).chain([&head]))?;
    Ok(Container::new(Format::OffloadBinary, images).stored_in(data))
}

/// LLVM sorts strings by their tails, so that one which ends another shares its bytes.
fn string_table(entry: &Entry) -> (Vec<u8>, HashMap<&Name, u64>) {
    let mut strings: Vec<&Name> = entry.strings.iter().flat_map(|(key, value)| [key, value]).collect();
    strings.sort_by(|a, b| b.iter().rev().cmp(a.iter().rev()));
    let (mut table, mut offsets, mut previous) = (vec![0], HashMap::new(), &[][..]);
    for string in strings {
        if !previous.ends_with(string) {
            table.c_string(string);
            previous = string;
        }
        offsets.insert(string, if string.is_empty() { 0 } else { (table.len() - string.len() - 1) as u64 });
    }
    (table, offsets)
}

/// One binary for each image, end to end.
pub(super) fn encode(images: &[Image]) -> Result<Region> {
    let mut plan = Plan::default();
    for image in images {
        let entry = match &image.attributes {
            Attributes::Offload(entry) => entry.clone(),
            _ => Entry::for_target(&image.target, image.kind()?)?,
        };
        if entry.strings.iter().any(|(key, value)| key.contains("\0") || value.contains("\0")) {
            return Err(Error::unsupported(
                "this entry has binary values, which an offload binary of version 1 cannot hold",
            ));
        }
        let (table, offsets) = string_table(&entry);
        let table_start = HEADER_SIZE + ENTRY_SIZE + 16 * entry.strings.len() as u64;
        let image_start = (table_start + table.len() as u64).next_multiple_of(8);
        let mut head = MAGIC.to_vec();
        head.u32(1).u64((image_start + image.data.len()).next_multiple_of(8)).u64(HEADER_SIZE).u64(ENTRY_SIZE);
        head.u16(entry.image_kind).u16(entry.offload_kind).u32(entry.flags).u64(HEADER_SIZE + ENTRY_SIZE);
        head.u64(entry.strings.len() as u64).u64(image_start).u64(image.data.len());
        entry
            .strings
            .iter()
            .for_each(|(key, value)| _ = head.u64(table_start + offsets[key]).u64(table_start + offsets[value]));
        head.raw(&table).align(8);
        plan.bytes(&head);
        plan.copy(&image.data);
        plan.align(8);
    }
    Ok(plan.finish())
}
