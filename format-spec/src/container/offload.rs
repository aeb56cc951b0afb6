//! LLVM's offload binary. Versions 1 and 2 are read; version 1, which every consumer reads, is written.

use std::collections::HashMap;

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::attributes::OffloadEntry;
pub use super::offload_order::in_llvm_order;
use super::types::refuse_overlaps;
use super::{Attributes, Container, Format, Image, Signature, cuda};
use crate::fields::Put;
use crate::image::{self, Kind};
use crate::limits::{self, Budget};
use crate::plan::Plan;
use crate::target::{Model, Target};
use crate::{Error, Name, Region, Result};

const MAGIC: [u8; 4] = *b"\x10\xff\x10\xad";
pub const SECTION: &str = ".llvm.offloading";
pub(super) const SYCL_SECTION: &str = ".sycl_fatbin";
const HEADER_SIZE: u64 = size_of::<Header>() as u64;
const ENTRY_SIZE: u64 = size_of::<Row>() as u64;
const METADATA_ONLY: u32 = 1;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 4],
    version: U32,
    size: U64,
    entries: U64,
    /// In version 1, the size of its one entry.
    entry_count: U64,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Row {
    image_kind: U16,
    offload_kind: U16,
    flags: U32,
    strings: U64,
    string_count: U64,
    image: U64,
    image_size: U64,
}

impl Format {
    pub const OFFLOAD_BINARY: Self = Self {
        signature: Some(Signature {
            matches: |head| head.starts_with(&MAGIC),
            decode,
            kind: Kind::OffloadBinary,
        }),
        sections: &[SECTION, ".llvm.offloading.relocatable", SYCL_SECTION],
        encode,
        one_target_each: true,
        feeds_device_link: true,
        ..Self::named("offload-binary")
    };
}

/// The numbers that LLVM 21 and later give the programming models. Before, HIP was 3.
const KINDS: [(Model, u16); 6] = [
    (Model::None, 0),
    (Model::OpenMp, 1),
    (Model::Cuda, 2),
    (Model::Hip, 4),
    (Model::Hip, 3),
    (Model::Sycl, 8),
];

pub fn offload_kind(model: Model) -> Option<u16> {
    KINDS
        .iter()
        .find(|(known, _)| *known == model)
        .map(|(_, kind)| *kind)
}

pub fn model_of(offload_kind: u16) -> Model {
    KINDS
        .iter()
        .find(|(_, kind)| *kind == offload_kind)
        .map_or(Model::None, |(model, _)| *model)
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

impl OffloadEntry {
    pub fn for_target(target: &Target, kind: Kind) -> Result<Self> {
        let (id, parts) = (&target.id, target.parts());
        let is_whole = !parts.prefix.is_empty() && !parts.arch.is_empty();
        let offload_kind = offload_kind(target.model).filter(|_| is_whole).ok_or_else(|| {
            Error::refused(format!("{id} is no target for an offload binary"))
                .hint("give the model, the triple and the processor, as in openmp-amdgcn-amd-amdhsa--gfx90a")
        })?;
        // The linker wrapper compares triples as text, so the user's spelling stays.
        let id = id.text();
        let triple = id[parts.prefix.len() + 1..]
            .split(':')
            .next()
            .unwrap_or_default()
            .trim_end_matches('-');
        let triple = triple
            .strip_suffix(parts.processor)
            .unwrap_or(triple)
            .trim_end_matches('-');
        let device = if parts.processor.is_empty() && target.model == Model::Sycl {
            "generic".into()
        } else {
            parts.device()
        };
        let strings = vec![
            ("arch".into(), device.into()),
            ("triple".into(), triple.into()),
        ];
        Ok(Self {
            image_kind: image_kind(kind),
            offload_kind,
            flags: 0,
            strings,
        })
    }

    pub fn get(&self, key: &str) -> Option<&Name> {
        self.strings
            .iter()
            .find(|(stored, _)| *stored == key)
            .map(|(_, value)| value)
    }

    pub fn model(&self) -> Model {
        let is_spir = self
            .get("triple")
            .is_some_and(|triple| triple.starts_with(b"spir64") || triple.starts_with(b"spir-"));
        // Before LLVM 21, Intel's fork gave 4 to SYCL.
        if self.offload_kind == 4 && is_spir {
            Model::Sycl
        } else {
            model_of(self.offload_kind)
        }
    }

    /// Spelled as a bundle would spell it.
    pub fn target(&self) -> Name {
        let triple = self.get("triple").cloned().unwrap_or_default();
        let mut id = [self.model().name().as_bytes(), b"-", &triple].concat();
        if let Some(device) = self
            .get("arch")
            .filter(|device| !device.is_empty() && **device != "generic")
        {
            let fields = triple.split(|&byte| byte == b'-').count();
            id.raw(&b"----"[..5_usize.saturating_sub(fields).max(1)])
                .raw(device);
        }
        id.into()
    }
}

fn decode(data: &Region) -> Result<Container> {
    let header: Header = data.record(0, "the offload binary's header")?;
    // A row of strings is a key and a value, and from version 2 the value's size.
    let (count, row_words) = match header.version.get() {
        1 => (1, 2),
        2 => (header.entry_count.get(), 3),
        version => {
            return Err(data.unsupported(
                4,
                format!("offload binaries of version {version} are not known"),
            ));
        }
    };
    let data = data.slice(0, header.size.get(), "the offload binary")?;
    data.slice(0, HEADER_SIZE, "the offload binary's header")?;
    data.slice(
        header.entries.get(),
        count.saturating_mul(ENTRY_SIZE),
        "the table of entries",
    )?;
    limits::check("the number of entries", count, limits::ENTRIES)
        .map_err(|error| data.locate(24, error))?;
    let (budget, mut images) = (Budget::for_size(data.len()), Vec::new());
    for offset in (0..count).map(|index| header.entries.get() + index * ENTRY_SIZE) {
        let row: Row = data.record(offset, "an entry")?;
        let size = row.string_count.get().saturating_mul(row_words as u64 * 8);
        let table = data.read(row.strings.get(), size, "an entry's table of strings")?;
        let mut strings = Vec::new();
        for words in <[U64]>::ref_from_bytes(&table)
            .unwrap_or_default()
            .chunks_exact(row_words)
        {
            let key = data.c_string(words[0].get(), "a key")?;
            let value = match words.get(2) {
                Some(size) => data.read(words[1].get(), size.get(), "a value"),
                None => data.c_string(words[1].get(), "a value"),
            }?;
            budget
                .spend((key.len() + value.len()) as u64 + 256)
                .map_err(|error| data.locate(offset, error))?;
            strings.push((key.into(), value.into()));
        }
        let (image_kind, offload_kind, flags) = (
            row.image_kind.get(),
            row.offload_kind.get(),
            row.flags.get(),
        );
        let entry = OffloadEntry {
            image_kind,
            offload_kind,
            flags,
            strings,
        };
        if header.version == 1 || flags & METADATA_ONLY == 0 {
            let image = data.slice(row.image.get(), row.image_size.get(), "the image")?;
            images.push(Image::new(entry.target(), image).with(Attributes::Offload(entry)));
        }
    }
    let head = data.take(HEADER_SIZE);
    refuse_overlaps(images.iter().map(|image| &image.data).chain([&head]))?;
    Ok(Container::new(Format::OFFLOAD_BINARY, images).stored_in(data))
}

/// LLVM sorts strings by their tails, so that one which ends another shares its bytes.
fn string_table(entry: &OffloadEntry) -> (Vec<u8>, HashMap<&Name, u64>) {
    let mut strings: Vec<&Name> = entry
        .strings
        .iter()
        .flat_map(|(key, value)| [key, value])
        .collect();
    strings.sort_by(|a, b| b.iter().rev().cmp(a.iter().rev()));
    let (mut table, mut offsets, mut previous) = (vec![0], HashMap::new(), &[][..]);
    for string in strings {
        if !previous.ends_with(string) {
            table.c_string(string);
            previous = string;
        }
        offsets.insert(
            string,
            if string.is_empty() {
                0
            } else {
                (table.len() - string.len() - 1) as u64
            },
        );
    }
    (table, offsets)
}

/// One binary for each image, end to end.
fn encode(container: &Container) -> Result<Region> {
    let mut plan = Plan::default();
    for image in &container.images {
        let entry = match &image.attributes {
            Attributes::Offload(entry) => entry.clone(),
            _ if image.data.starts_with(&cuda::MAGIC)? => {
                OffloadEntry::for_target(&image.target, Kind::CudaFatbin)?
            }
            _ => OffloadEntry::for_target(
                &image.target,
                image::kind(&image.data, &image.data.head(512)?),
            )?,
        };
        if entry
            .strings
            .iter()
            .any(|(key, value)| key.contains("\0") || value.contains("\0"))
        {
            return Err(Error::unsupported(
                "this entry has binary values, which an offload binary of version 1 cannot hold",
            ));
        }
        let (table, offsets) = string_table(&entry);
        let table_start = HEADER_SIZE + ENTRY_SIZE + 16 * entry.strings.len() as u64;
        let image_start = (table_start + table.len() as u64).next_multiple_of(8);
        let size = (image_start + image.data.len()).next_multiple_of(8).into();
        let (entries, entry_count) = (HEADER_SIZE.into(), ENTRY_SIZE.into());
        let row = Row {
            image_kind: entry.image_kind.into(),
            offload_kind: entry.offload_kind.into(),
            flags: entry.flags.into(),
            strings: (HEADER_SIZE + ENTRY_SIZE).into(),
            string_count: (entry.strings.len() as u64).into(),
            image: image_start.into(),
            image_size: image.data.len().into(),
        };
        let mut head = Header {
            magic: MAGIC,
            version: 1.into(),
            size,
            entries,
            entry_count,
        }
        .as_bytes()
        .to_vec();
        head.raw(row.as_bytes());
        for (key, value) in &entry.strings {
            head.u64(table_start + offsets[key])
                .u64(table_start + offsets[value]);
        }
        head.raw(&table).align(8);
        plan.bytes(&head);
        plan.copy(&image.data);
        plan.align(8);
    }
    Ok(plan.finish())
}
