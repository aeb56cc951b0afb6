//! Finds the tables of each SYCL registration, by following pointers back from its images.

use std::collections::{HashMap, HashSet};

use fatbundle_format::container::{Container, Format, sycl, sycl_object};
use fatbundle_format::host::Object;
use fatbundle_format::host::linked::Pointers;
use fatbundle_format::{Error, Image, Region, Result};

use super::tables::{COUNT_FIELD, RECORDS_FIELD, RecordArray, RegisteredImage, Registration, WORD};
use crate::linked::block::{self, Block, Edited, Edits};

const IMAGE_ALIGNMENT: u64 = 16;
/// The names of the sections that hold nothing but images start so.
const IMAGE_SECTION_PREFIXES: [&str; 3] = ["__CLANG_", ".sycl.", "spir"];

/// Returns all registrations of the file if any is edited, as they share sections. Their images join `blocks`.
pub(in crate::linked) fn find_all<'a>(
    containers: &[Container],
    object: &Object,
    pointers: &'a Pointers,
    edits: &Edits,
    blocks: &mut Vec<Block>,
) -> Result<Vec<Registration<'a>>> {
    let positions: Vec<usize> = (0..containers.len())
        .filter(|&position| containers[position].format == Format::SYCL_REGISTRATION)
        .collect();
    if !positions
        .iter()
        .any(|position| edits.contains_key(position))
    {
        return Ok(Vec::new());
    }

    let mut referrers: HashMap<u64, Vec<u64>> = HashMap::new();
    for (&slot, &target) in &pointers.targets {
        referrers.entry(target).or_default().push(slot);
    }
    let mut finder = Finder {
        object,
        pointers,
        referrers,
        found_descriptors: HashSet::new(),
        blocks,
    };

    let mut registrations = Vec::new();
    for position in positions {
        registrations.push(finder.registration(&containers[position], edits.get(&position))?);
    }
    Ok(registrations)
}

/// Returns what each image of `old` becomes, which is `None` for one that is dropped.
fn successors<'a>(old: &'a Container, edit: Option<&'a Edited>) -> Result<Vec<Option<&'a Image>>> {
    let Some(edit) = edit else {
        return Ok(old.images.iter().map(Some).collect());
    };
    if edit.sources.len() < edit.container.images.len() {
        let cause = "no image can be added to the SYCL registration of a linked file";
        return Err(Error::refused(cause).hint("`fatbundle repair --embed` adds a registration"));
    }

    let mut successors = vec![None; old.images.len()];
    for (&source, image) in edit.sources.iter().zip(&edit.container.images) {
        successors[source] = Some(image);
    }
    Ok(successors)
}

fn is_same_range(a: &Region, b: &Region) -> bool {
    a.same_source(b) && a.start() == b.start() && a.len() == b.len()
}

struct Finder<'a, 'b> {
    object: &'b Object,
    pointers: &'a Pointers,
    /// The words that hold each address.
    referrers: HashMap<u64, Vec<u64>>,
    /// The descriptors that belong to the registrations so far.
    found_descriptors: HashSet<u64>,
    blocks: &'b mut Vec<Block>,
}

impl<'a> Finder<'a, '_> {
    fn registration(&mut self, old: &Container, edit: Option<&Edited>) -> Result<Registration<'a>> {
        let mut images = Vec::new();
        for (old, new) in old.images.iter().zip(successors(old, edit)?) {
            images.push(self.add_image(old, new)?);
        }

        let first_record = old.images.first().and_then(Image::record);
        let record_size = sycl::record_size(first_record.map_or(0, |record| record.version));
        let Some((descriptor, records)) = self.find_descriptor(&images, record_size) else {
            let cause = "the tables that register its SYCL images are not laid out as usual";
            return Err(Error::unsupported(cause));
        };
        self.found_descriptors.insert(descriptor);

        for (position, image) in images.iter().enumerate() {
            if let Some(block) = image.block {
                let start_slot = records.image_slot(position);
                let slots = &mut self.blocks[block].registration_slots;
                slots.extend([start_slot, start_slot + WORD]);
                slots.extend(&image.rows);
            }
        }
        Ok(Registration {
            pointers: self.pointers,
            descriptor,
            records,
            images,
        })
    }

    /// `new` is what becomes of the image `old`.
    fn add_image(&mut self, old: &Image, new: Option<&Image>) -> Result<RegisteredImage> {
        let bytes = match new {
            Some(new) => sycl_object::stored_form(new)?,
            None => Region::default(),
        };
        let block = self.add_block(old.as_stored(), bytes)?;
        let rows = match block {
            Some(block) => self.rows_for(self.blocks[block].old.start),
            None => Vec::new(),
        };
        Ok(RegisteredImage {
            block,
            format: new.and_then(Image::record).map(|record| record.format),
            rows,
        })
    }

    /// Returns the position of the block in which `new` takes the place of `old`. An empty image gets none.
    fn add_block(&mut self, old: &Region, new: Region) -> Result<Option<usize>> {
        let section = match block::section_holding(self.object, old) {
            Some(section) if !old.is_empty() => section,
            _ if new.is_empty() => return Ok(None),
            _ => {
                return Err(Error::refused(
                    "an empty SYCL image of a linked file cannot be replaced",
                ));
            }
        };

        let mut block = Block::new(self.object, section, old, IMAGE_ALIGNMENT);
        let name = &self.object.sections[section].name;
        block.is_in_device_section = name.starts_with_any(&IMAGE_SECTION_PREFIXES);
        if !is_same_range(old, &new) {
            block.change(new);
        }
        self.blocks.push(block);
        Ok(Some(self.blocks.len() - 1))
    }

    /// Returns the addresses of the words that hold `address`.
    fn referrers_of(&self, address: u64) -> &[u64] {
        match self.referrers.get(&address) {
            Some(slots) => slots,
            None => &[],
        }
    }

    /// Returns the rows of `.tgtimg` that list the image at `address`.
    fn rows_for(&self, address: u64) -> Vec<u64> {
        let object = self.object;
        let mut rows = Vec::new();
        for &slot in self.referrers_of(address) {
            if let Some(section) = object.section_at(slot)
                && object.name_is(&object.sections[section].name, sycl::IMAGE_TABLE)
            {
                rows.push(slot);
            }
        }
        rows
    }

    /// Returns the descriptor whose records name exactly these images, and where those records lie.
    fn find_descriptor(
        &self,
        images: &[RegisteredImage],
        record_size: u64,
    ) -> Option<(u64, RecordArray)> {
        // Any word that points at one image may be that of its record, and would tell where the array starts.
        let position = images.iter().position(|image| image.block.is_some())?;
        let address = self.blocks[images[position].block?].old.start;
        let offset_in_array = RecordArray {
            start: 0,
            record_size,
        }
        .image_slot(position);

        for slot in self.referrers_of(address) {
            let Some(start) = slot.checked_sub(offset_in_array) else {
                continue;
            };
            let records = RecordArray { start, record_size };
            if self.names_all(records, images)
                && let Some(descriptor) = self.descriptor_of(records, images.len())
            {
                return Some((descriptor, records));
            }
        }
        None
    }

    /// Tells whether each of the records holds both ends of its image.
    fn names_all(&self, records: RecordArray, images: &[RegisteredImage]) -> bool {
        let targets = &self.pointers.targets;
        for (position, image) in images.iter().enumerate() {
            let Some(block) = image.block else {
                continue;
            };
            let old = &self.blocks[block].old;
            let slot = records.image_slot(position);
            if targets.get(&slot) != Some(&old.start)
                || targets.get(&(slot + WORD)) != Some(&old.end)
            {
                return false;
            }
        }
        true
    }

    /// Returns a descriptor that points at `records` and counts so many, and belongs to no registration yet.
    fn descriptor_of(&self, records: RecordArray, count: usize) -> Option<u64> {
        for slot in self.referrers_of(records.start) {
            if let Some(descriptor) = slot.checked_sub(RECORDS_FIELD)
                && !self.found_descriptors.contains(&descriptor)
                && self.count_in(descriptor) == Some(count)
            {
                return Some(descriptor);
            }
        }
        None
    }

    fn count_in(&self, descriptor: u64) -> Option<usize> {
        let field = self.object.at_address(descriptor + COUNT_FIELD)?;
        let bytes = field.array(0, "a descriptor").ok()?;
        Some(u16::from_le_bytes(bytes).into())
    }
}
