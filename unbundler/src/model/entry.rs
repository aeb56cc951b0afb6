//! One device image, where it was found.

use fatbundle_format::container::cuda::EntryHeader;
use fatbundle_format::container::{Container, Format, embedded};
use fatbundle_format::gpu::{Model, Target};
use fatbundle_format::image::Details;
use fatbundle_format::{Error, Image, Kind, Location, Name, Result};

use super::unit::ImageSlot;
use super::{Leaf, Unit};

/// One device image, with the container and the unit that hold it.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// Its position among the device images of the file and its side files, as `list` shows it.
    pub index: usize,
    /// The container that holds it.
    pub container: &'a Container,
    /// The file or member that holds that container.
    pub unit: &'a Unit,
    /// The unit whose host code it serves. This differs from `unit` in a side file.
    pub owner: &'a Unit,
    slot: &'a ImageSlot,
}

impl Unit {
    /// Returns its own device images, in the order of its containers.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = Entry<'_>> + Clone {
        (0..self.slots.len()).map(|position| self.entry(position))
    }

    pub(super) fn entry(&self, position: usize) -> Entry<'_> {
        let slot = &self.slots[position];
        Entry {
            index: slot.index,
            container: &self.containers[slot.container],
            unit: self,
            owner: self,
            slot,
        }
    }

    /// Returns whether it has any device image.
    pub fn has_device_code(&self) -> bool {
        !self.slots.is_empty()
    }

    /// Returns its images in containers of this format.
    pub fn entries_in(&self, format: Format) -> impl Iterator<Item = Entry<'_>> + Clone {
        self.entries().filter(move |entry| entry.format() == format)
    }

    /// Returns whether it has an image in a container of this format.
    pub fn has(&self, format: Format) -> bool {
        self.entries_in(format).next().is_some()
    }

    /// Returns the names under which a runtime would find its images.
    pub fn offered(&self) -> impl Iterator<Item = &Name> {
        self.entries().flat_map(Entry::offered)
    }
}

impl<'a> Entry<'a> {
    /// Returns the image itself.
    pub fn image(self) -> &'a Image {
        &self.container.images[self.slot.position]
    }

    /// Returns the archive member whose host code it serves.
    pub fn member(self) -> Option<&'a Name> {
        self.owner.location.member()
    }

    /// Returns the position of its container in its unit.
    pub fn container_position(self) -> usize {
        self.slot.container
    }

    /// Returns its position in its container.
    pub fn position(self) -> usize {
        self.slot.position
    }

    /// Returns where it lies.
    pub fn location(self) -> Location {
        let positions = [self.slot.container, self.slot.position];
        self.unit.location.at(&positions)
    }

    /// Returns where its container lies.
    pub fn container_location(self) -> Location {
        self.unit.location.at(&[self.slot.container])
    }

    /// Returns the format of its container.
    pub fn format(self) -> Format {
        self.container.format
    }

    /// Returns the name of its container's format, such as `clang-bundle`.
    pub fn container_name(self) -> &'static str {
        if self.is_in_mic_companion() {
            return Format::MIC_COMPANION.name;
        }
        self.format().name
    }

    /// Returns whether it is the device half of its owner, in a file of its own.
    pub fn is_in_mic_companion(self) -> bool {
        self.is_in_side_file() && self.is(Model::Mic)
    }

    /// Returns what it is compiled for.
    pub fn target(self) -> &'a Target {
        &self.image().target
    }

    /// Returns whether it belongs to this programming model.
    pub fn is(self, model: Model) -> bool {
        self.target().model == model
    }

    /// Returns whether it lies in a side file of its owner.
    pub fn is_in_side_file(self) -> bool {
        !std::ptr::eq(self.unit, self.owner)
    }

    /// Returns whether it lies within bytes that a manifest keeps as the host's own.
    pub fn is_embedded(self) -> bool {
        let is_in_loaded_side_file = self.is_in_side_file() && !self.is_in_mic_companion();
        self.container.hidden || self.owner.location.members.len() > 1 || is_in_loaded_side_file
    }

    /// Returns the images in it that are no containers. Most images are their own one leaf.
    pub fn leaves(self) -> Result<&'a [Leaf]> {
        let leaves = self.slot.leaves.get_or_init(|| {
            self.read_leaves()
                .map_err(|fault| fault.within(&self.unit.location))
        });
        leaves.as_deref().map_err(Error::clone)
    }

    fn read_leaves(self) -> Result<Vec<Leaf>> {
        let image = self.image();
        let mut kind = None;
        if self.format().is_embedded_machine_code() {
            kind = Some(embedded::kind_of(&image.target));
        } else if self.format() == Format::BARE {
            kind = Some(image.kind()?);
        }
        match kind {
            // The id of such an image was read from its own header, which need not be read again.
            Some(kind @ (Kind::Cubin | Kind::AmdCodeObject)) => {
                Ok(vec![Leaf::of_machine_code(self.location(), image, kind)])
            }
            _ => Leaf::all_of(self.location(), image),
        }
    }

    /// Parses the image, without keeping the result.
    pub(super) fn parse(self) -> Result<Details> {
        let details = self.image().inspect();
        let details = details.map_err(|fault| fault.within(&self.unit.location))?;

        // What an entry of an unknown kind looks like does not say what the driver makes of it.
        let header = EntryHeader::of(self.image());
        if header.is_some_and(|header| header.kind() == Kind::Opaque) {
            return Ok(Details::default());
        }
        Ok(details)
    }

    pub(crate) fn is_parsed(self) -> bool {
        self.slot.details.get().is_some()
    }

    pub(super) fn keep_details(self, details: Result<Details>) {
        self.slot.details.get_or_init(|| Box::new(details));
    }

    fn details_or_fault(self) -> &'a Result<Details> {
        self.slot.details.get_or_init(|| Box::new(self.parse()))
    }

    /// Returns what parsing the image yields, or `None` where it does not parse.
    pub fn details(self) -> Option<&'a Details> {
        self.details_or_fault().as_ref().ok()
    }

    /// Returns why the image does not parse.
    pub fn fault(self) -> Option<&'a Error> {
        self.details_or_fault().as_ref().err()
    }

    /// Returns the form of the image, if it parses.
    pub fn kind(self) -> Option<Kind> {
        self.details().map(|details| details.kind)
    }

    /// Returns the kernels that the image holds.
    pub fn kernels(self) -> impl Iterator<Item = &'a Name> {
        self.details().into_iter().flat_map(Details::kernel_names)
    }

    /// Returns those of its kernels whose code is a trap.
    pub fn hollow_kernels(self) -> &'a [Name] {
        self.details().map_or(&[], |it| &it.hollow_kernels)
    }

    /// Returns the global symbols that the image defines.
    pub fn exports(self) -> &'a [Name] {
        self.details().map_or(&[], |details| &details.exports)
    }

    /// Returns the symbols that the image needs.
    pub fn imports(self) -> &'a [Name] {
        self.details().map_or(&[], |details| &details.imports)
    }

    /// Returns the names that a runtime will find it by: those of its record, or else its own.
    pub fn offered(self) -> Vec<&'a Name> {
        match self.image().record() {
            Some(record) => record.names().collect(),
            // No runtime knows of it.
            None if self.format() == Format::EMBEDDED_INTEL => Vec::new(),
            None => self.kernels().collect(),
        }
    }

    /// Returns whether nothing can be said about its kernels.
    pub fn is_opaque(self) -> bool {
        self.kind()
            .is_none_or(|kind| matches!(kind, Kind::Opaque | Kind::TileIr))
            && self.kernels().next().is_none()
    }
}
