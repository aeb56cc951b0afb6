//! The pieces of device code that a linked file's host code refers to one by one.

use std::collections::BTreeMap;
use std::ops::Range;

use fatbundle_format::container::{Container, Format, bundle};
use fatbundle_format::host::Object;
use fatbundle_format::{Region, Result};

/// The alignment that NVIDIA's tools give a fatbin.
const FATBIN_ALIGNMENT: u64 = 8;

/// A container after its changes.
pub(crate) struct Edited {
    /// The container as it is to be.
    pub container: Container,
    /// The position that each of its images had. Added ones follow, and have none.
    pub sources: Vec<usize>,
    /// Whether only its wrappers refer to it, whatever else may seem to.
    pub is_known_to_be_movable: bool,
}

/// The changed containers of a file, by their positions.
pub(super) type Edits = BTreeMap<usize, Edited>;

/// A container, or an image of a SYCL registration.
pub(super) struct Block {
    /// The index of the section in which it lay.
    pub section: usize,
    /// The addresses that it had.
    pub old: Range<u64>,
    /// The addresses that it gets.
    pub new: Range<u64>,
    /// What it is to hold.
    pub bytes: Region,
    /// Whether that differs from what it held.
    pub is_changed: bool,
    /// The number of which its new address must be a multiple.
    pub alignment: u64,
    /// Whether its section is for device code alone, so that the zeros behind it are mere padding.
    pub is_in_device_section: bool,
    /// Why it keeps its address, if it must.
    pub pin: Option<Pin>,
    /// Whether only its wrappers refer to it, whatever else may seem to.
    pub is_known_to_be_movable: bool,
    /// Whether it goes to a new section.
    pub is_evicted: bool,
    /// The addresses of the words that point at it in the wrappers of CUDA and HIP.
    pub wrapper_slots: Vec<u64>,
    /// The addresses of the words that point at it in the tables of SYCL.
    pub registration_slots: Vec<u64>,
}

/// Why a block keeps its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pin {
    /// It lies among the host's own data.
    Hidden,
    /// A pointer outside the runtime's records refers to it.
    Pointer,
    /// An instruction may refer to it.
    Instruction,
    /// A symbol exports it.
    Exported,
    /// It overlaps another block.
    Shared,
    /// Not all of the file's references can be followed.
    Unknown,
}

impl Pin {
    /// Returns the reason as a clause, for messages.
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
    /// Returns the unchanged block for `stored`, which lies in a section of `object`.
    ///
    /// It keeps as much of the `usual_alignment` of its kind as its old address had.
    pub fn new(object: &Object, section: usize, stored: &Region, usual_alignment: u64) -> Self {
        let old = addresses_of(object, section, stored);
        Self {
            section,
            new: old.clone(),
            bytes: stored.clone(),
            is_changed: false,
            alignment: 1 << (old.start | usual_alignment).trailing_zeros(),
            is_in_device_section: true,
            pin: None,
            is_known_to_be_movable: false,
            is_evicted: false,
            wrapper_slots: Vec::new(),
            registration_slots: Vec::new(),
            old,
        }
    }

    /// Returns the unchanged block for a container of `object`.
    pub fn of_container(object: &Object, container: &Container) -> Result<Self> {
        let place = container.origin.as_ref().zip(container.stored.as_ref());
        let Some(((section, _), stored)) = place else {
            return Err(object.data.damaged(0, "a container lies in no section"));
        };
        let alignment = if container.format == Format::CUDA_FATBIN {
            FATBIN_ALIGNMENT
        } else {
            bundle::PAGE
        };
        let mut block = Self::new(object, *section, stored, alignment);
        block.is_in_device_section = !container.hidden;
        Ok(block)
    }

    /// Gives it other bytes.
    pub fn change(&mut self, bytes: Region) {
        self.bytes = bytes;
        self.is_changed = true;
    }

    /// Makes it keep its address. The first reason is the one that is told.
    pub fn pin(&mut self, why: Pin) {
        self.pin.get_or_insert(why);
    }

    /// Returns the number of bytes that it had.
    pub fn old_size(&self) -> u64 {
        self.old.end - self.old.start
    }

    /// Returns the first place for it from `address` on. An empty block needs no alignment.
    pub fn place_from(&self, address: u64) -> Range<u64> {
        if self.bytes.is_empty() {
            return address..address;
        }
        let start = address.next_multiple_of(self.alignment);
        start..start + self.bytes.len()
    }
}

/// Returns the addresses of `stored`, which lies in a section of `object`.
fn addresses_of(object: &Object, section: usize, stored: &Region) -> Range<u64> {
    let offset = stored.start() - object.section_data(section).start();
    let start = object.sections[section].address.wrapping_add(offset);
    start..start.saturating_add(stored.len())
}

/// Returns the loaded section in which `stored` starts, if that is a part of `object`.
pub(super) fn section_holding(object: &Object, stored: &Region) -> Option<usize> {
    if !stored.same_source(&object.data) {
        return None;
    }
    let offset = stored.start().checked_sub(object.data.start())?;
    object
        .sections
        .iter()
        .position(|section| section.loaded && offset.wrapping_sub(section.offset) < section.size)
}

/// Returns the addresses of all device code in `object`, sorted.
pub(super) fn device_ranges(containers: &[Container], object: &Object) -> Vec<Range<u64>> {
    let mut ranges = Vec::new();
    for stored in containers.iter().flat_map(Container::stored_regions) {
        if let Some(section) = section_holding(object, stored) {
            ranges.push(addresses_of(object, section, stored));
        }
    }
    ranges.sort_by_key(|range| range.start);
    ranges
}
