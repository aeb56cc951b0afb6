//! Finds the descriptors of a file. All their symbols are local, so they are found by their shape.

use std::collections::HashSet;

use super::layout::{DESCRIPTOR_VERSION, IMAGE_TABLE, REGISTER, WORD, record_size};
use super::records::{RecordHead, read_record};
use crate::container::image::refuse_overlaps;
use crate::container::{Container, Contents, Format, Image, bundle, offload};
use crate::fields::Fields;
use crate::gpu::Model;
use crate::host::memory::Memory;
use crate::host::{Object, Section};
use crate::{Name, Region, Result, limits};

/// The names of the sections that hold registered images start so, or else with their target.
const IMAGE_SECTION_PREFIXES: [&str; 2] = ["__CLANG_", ".sycl."];
/// No descriptor lies in a section whose name starts so.
const OTHER_USE_PREFIXES: [&str; 7] = [
    ".eh_frame",
    ".rela",
    ".dyn",
    ".gnu",
    ".hip_fat",
    ".nv_fat",
    ".debug",
];

/// A row of `.tgtimg`.
struct ListedImage {
    address: u64,
    size: u64,
}

impl ListedImage {
    fn data(&self, memory: &Memory) -> Result<Region> {
        memory.region(self.address, self.size, "an image in .tgtimg")
    }
}

/// An incremental link pads the table with empty rows, which are left out.
fn read_image_table(object: &Object, memory: &Memory) -> Result<Vec<ListedImage>> {
    let mut listed = Vec::new();
    for table in object.sections_named(IMAGE_TABLE) {
        for row in memory.section_rows(table, 2 * WORD) {
            let [address, size] = memory.words(row, "a row of .tgtimg")?;
            if address != 0 {
                listed.push(ListedImage { address, size });
            }
        }
    }
    Ok(listed)
}

/// Returns where each image starts, as [`Region::start`] counts, in the order of `.tgtimg`.
///
/// The sizes there are of no use, as DPC++ gives a compressed image the size that it unpacks to.
pub fn listed_starts(object: &Object) -> Result<Vec<u64>> {
    let memory = Memory::new(object)?;
    let mut starts = Vec::new();
    for image in read_image_table(object, &memory)? {
        starts.push(
            memory
                .region(image.address, 0, "an image in .tgtimg")?
                .start(),
        );
    }
    Ok(starts)
}

/// Adds a container for each descriptor, and one for each listed image that no descriptor describes.
pub(super) fn find(object: &Object, contents: &mut Contents) -> Result<()> {
    if !may_register(object)? {
        return Ok(());
    }
    let memory = Memory::new(object)?;
    let listed = read_image_table(object, &memory)?;
    let mut image_sections = HashSet::new();
    for image in &listed {
        if let Some((section, _)) = memory.section_at(image.address) {
            image_sections.insert(section);
        }
    }

    let mut finder = Finder {
        object,
        memory,
        described: HashSet::new(),
        containers: Vec::new(),
    };
    for (index, section) in object.sections.iter().enumerate() {
        if may_hold_descriptors(section, image_sections.contains(&index)) {
            for descriptor in finder.descriptors_in(index)? {
                contents.note(finder.read_descriptor(descriptor));
            }
        }
    }
    // Behind a fault, any image might lack its record.
    if contents.problems.is_empty() {
        for image in &listed {
            finder.add_if_undescribed(image, contents)?;
        }
    }

    finder.refuse_shared_bytes()?;
    contents.containers.extend(finder.containers);
    Ok(())
}

/// Only files that show a sign of registering anything are searched.
fn may_register(object: &Object) -> Result<bool> {
    if object.find_section(IMAGE_TABLE).is_some() {
        return Ok(true);
    }
    // In a COFF object, the section of a bundle may look loaded too.
    let has_image_section = object.sections.iter().any(|section| {
        let name = &section.name;
        section.loaded
            && (name.starts_with_any(&IMAGE_SECTION_PREFIXES) || name.starts_with(b"spir64"))
    });
    if has_image_section && (object.is_elf() || object.is_linked()) {
        return Ok(true);
    }

    // Other models use these sections too.
    let has_offload_section = object
        .sections_named(offload::SECTION)
        .chain(object.sections_named(offload::SYCL_SECTION))
        .any(|index| object.sections[index].loaded);
    if has_offload_section
        && object
            .symbols()?
            .iter()
            .any(|symbol| symbol.name == REGISTER)
    {
        return Ok(true);
    }

    if !object.is_linked() {
        return Ok(false);
    }
    let libraries = object.libraries().unwrap_or_default();
    Ok(libraries.iter().any(is_sycl_runtime))
}

fn is_sycl_runtime(library: &Name) -> bool {
    let stem = library.strip_prefix(b"lib").unwrap_or(library);
    stem.starts_with(Model::Sycl.name().as_bytes())
}

fn may_hold_descriptors(section: &Section, has_listed_image: bool) -> bool {
    let holds_images = section.name.starts_with_any(&IMAGE_SECTION_PREFIXES)
        || (has_listed_image && section.name.starts_with(b"spir"));
    let has_other_use = section.name.starts_with_any(&OTHER_USE_PREFIXES);
    section.loaded && !section.executable && !holds_images && !has_other_use
}

/// Returns the number of images, if `word` could be the first of a descriptor: its version, that number, and padding.
fn image_count(word: &[u8]) -> Option<u16> {
    let count = word.u16_at(2);
    let is_descriptor = word.u32_at(4) == 0 && word.u16_at(0) == DESCRIPTOR_VERSION && count > 0;
    is_descriptor.then_some(count)
}

struct Finder<'a> {
    object: &'a Object,
    memory: Memory<'a>,
    /// The addresses of the images that have been found.
    described: HashSet<u64>,
    containers: Vec<Container>,
}

/// A descriptor that was found.
#[derive(Clone, Copy)]
struct Descriptor {
    image_count: u16,
    first_record: u64,
}

impl Finder<'_> {
    fn descriptors_in(&self, section: usize) -> Result<Vec<Descriptor>> {
        let start = self.memory.address_of(section);
        let padding = start.wrapping_neg() % WORD;
        let mut address = start.wrapping_add(padding);

        let mut found = Vec::new();
        let data = self.object.section_data(section).skip(padding);
        data.for_each_chunk(|chunk| {
            for word in chunk.chunks_exact(WORD as usize) {
                if let Some(image_count) = image_count(word)
                    && let Some(first_record) = self.first_record_of(address)
                {
                    found.push(Descriptor {
                        image_count,
                        first_record,
                    });
                }
                address = address.wrapping_add(WORD);
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// Returns the address in the second word of `descriptor`, if what lies there looks like a record.
    fn first_record_of(&self, descriptor: u64) -> Option<u64> {
        let [_head, record, _, _] = self.memory.words(descriptor, "a descriptor").ok()?;
        let [head, target] = self.memory.words(record, "a record").ok()?;
        (RecordHead::is_plausible(head) && target != 0).then_some(record)
    }

    fn read_descriptor(&mut self, descriptor: Descriptor) -> Result<()> {
        let mut container = Container::new(Format::SYCL_REGISTRATION, Vec::new());
        container.loaded = true;

        let mut address = descriptor.first_record;
        for _ in 0..descriptor.image_count {
            let registered = read_record(&self.memory, address)?;
            address = address.wrapping_add(record_size(registered.head.version));
            self.described.insert(registered.address);
            limits::check(
                "the number of images",
                self.described.len() as u64,
                limits::ENTRIES,
            )?;

            // The container counts as lying where its first image starts.
            if container.origin.is_none()
                && let Some((section, offset)) = self.memory.section_at(registered.address)
            {
                container.origin = Some((section, offset..offset));
                container.section = Some(self.object.sections[section].name.clone());
            }
            container.options.has_upstream_records |= registered.head.is_upstream;
            container.images.push(registered.image);
        }
        self.containers.push(container);
        Ok(())
    }

    /// Only its section's name tells the target of such an image.
    fn add_if_undescribed(&mut self, listed: &ListedImage, contents: &mut Contents) -> Result<()> {
        if !self.described.insert(listed.address) {
            return Ok(());
        }
        let data = listed.data(&self.memory)?;
        let section = self
            .memory
            .section_at(listed.address)
            .map_or(0, |(section, _)| section);
        let name = &self.object.sections[section].name;
        let target = name.strip_prefix(bundle::MAGIC).unwrap_or(b"unknown");

        let image = Image::new(target, data.clone());
        if image.target.model == Model::Sycl {
            let cause = "no registration record of a known version describes this SYCL image";
            contents.problems.push(data.damaged(0, cause));
        }
        let container = Container::new(Format::IMAGE_TABLE, vec![image]).stored_in(data);
        self.containers.push(container.placed(self.object, section));
        Ok(())
    }

    /// One image that is registered twice is no overlap, but counts twice against the budget.
    fn refuse_shared_bytes(&self) -> Result<()> {
        let mut seen = HashSet::new();
        let mut distinct = Vec::new();
        for image in self
            .containers
            .iter()
            .flat_map(|container| &container.images)
        {
            let stored = image.as_stored();
            self.memory.spend(stored.len())?;
            if seen.insert((stored.start(), stored.len())) {
                distinct.push(stored);
            }
        }
        refuse_overlaps(distinct.into_iter())
    }
}
