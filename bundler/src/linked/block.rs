//! The pieces of device code that a linked file's host code refers to one by one.

use std::collections::BTreeMap;
use std::ops::Range;

use fatbundle_format::container::{Container, Format, bundle};
use fatbundle_format::host::Object;
use fatbundle_format::{Region, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::wording::count;

/// A container after its changes.
pub(crate) struct Edited {
    pub container: Container,
    /// The position that each image had. Added ones follow, and have none.
    pub sources: Vec<usize>,
}

pub(super) struct Block {
    pub section: usize,
    /// Addresses.
    pub old: Range<u64>,
    pub new: Range<u64>,
    pub bytes: Region,
    pub is_changed: bool,
    pub alignment: u64,
    /// Whether its section is for device code alone, so that the zeros behind it are mere padding.
    pub is_among_its_like: bool,
    pub pin: Option<Pin>,
    /// Whether it goes to a new section.
    pub is_evicted: bool,
    /// The words that point at it in the records of CUDA and HIP, and in those of SYCL.
    pub wrappers: Vec<u64>,
    pub registered: Vec<u64>,
}

/// Why a block keeps its address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pin {
    Hidden,
    Pointer,
    Instruction,
    Exported,
    Shared,
    Unknown,
}

impl Pin {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Hidden => "it lies among the host's own data",
            Self::Pointer => "a pointer outside the runtime's records refers to it",
            Self::Instruction => "an instruction may refer to it",
            Self::Exported => "a symbol exports it",
            Self::Shared => "two modules share its bytes",
            Self::Unknown => "not all of the file's references can be followed",
        }
    }
}

impl Block {
    /// `stored` is a part of `object`, and `bytes` are what takes its place.
    pub fn new(
        object: &Object,
        section: usize,
        stored: &Region,
        bytes: Option<Region>,
        alignment: u64,
    ) -> Self {
        let offset = stored.start() - object.section_data(section).start();
        let start = object.sections[section].address.wrapping_add(offset);
        let old = start..start.saturating_add(stored.len());
        Self {
            section,
            new: old.clone(),
            old,
            is_changed: bytes.is_some(),
            bytes: bytes.unwrap_or(stored.clone()),
            alignment: 1 << (start | alignment).trailing_zeros(),
            is_among_its_like: true,
            pin: None,
            is_evicted: false,
            wrappers: Vec::new(),
            registered: Vec::new(),
        }
    }

    pub fn of_container(object: &Object, old: &Container, bytes: Option<Region>) -> Result<Self> {
        let place = old.origin.as_ref().zip(old.stored.as_ref());
        let ((section, _), stored) =
            place.ok_or_else(|| object.data.damaged(0, "a container lies in no section"))?;
        let alignment = if old.format == Format::CUDA_FATBIN {
            8
        } else {
            bundle::PAGE
        };
        Ok(Self {
            is_among_its_like: !old.hidden,
            ..Self::new(object, *section, stored, bytes, alignment)
        })
    }

    pub fn pin(&mut self, why: Pin) {
        self.pin.get_or_insert(why);
    }
}

/// The section that holds `stored`, which is a part of `object`.
pub(super) fn section_of(object: &Object, stored: &Region) -> Option<usize> {
    let offset = stored
        .start()
        .checked_sub(object.data.start())
        .filter(|_| stored.same_source(&object.data))?;
    object
        .sections
        .iter()
        .position(|section| section.loaded && offset.wrapping_sub(section.offset) < section.size)
}

/// The addresses of all device code, sorted.
pub(super) fn device_ranges(unit: &Unit, object: &Object) -> Vec<Range<u64>> {
    let stored = unit.containers.iter().flat_map(|container| {
        let images = container
            .images
            .iter()
            .filter(|_| container.stored.is_none());
        container
            .stored
            .iter()
            .chain(images.map(|image| image.as_stored()))
    });
    let addresses =
        |stored| Some(Block::new(object, section_of(object, stored)?, stored, None, 1).old);
    let mut ranges: Vec<_> = stored.filter_map(addresses).collect();
    ranges.sort_by_key(|range| range.start);
    ranges
}

/// One sentence for each reason. That hidden code stays is no news.
pub(super) fn left_in_place(blocks: &[Block]) -> Vec<String> {
    let mut counts: BTreeMap<Pin, usize> = BTreeMap::new();
    let pins = blocks
        .iter()
        .filter_map(|block| block.pin)
        .filter(|pin| *pin != Pin::Hidden);
    pins.for_each(|pin| *counts.entry(pin).or_default() += 1);
    let sentence = |(pin, number): (Pin, usize)| {
        format!(
            "left {} in place: {}",
            count(number, "module"),
            pin.reason()
        )
    };
    counts.into_iter().map(sentence).collect()
}
