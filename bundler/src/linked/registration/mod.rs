//! Keeps the tables through which a linked file registers its SYCL images true to the images.
//!
//! A descriptor counts an array of records. Each record holds both ends of its image, and `.tgtimg` its start and size.

use std::collections::{BTreeMap, HashMap, HashSet};

use fatbundle_format::container::{Container, Format, compressed, sycl};
use fatbundle_format::host::Object;
use fatbundle_format::host::linked::Pointers;
use fatbundle_format::host::splice::Patches;
use fatbundle_format::{Error, Image, Region, Result};
use fatbundle_unbundler::tree::Node;

use super::block::{self, Block, Edited};

const WORD: u64 = 8;
/// From the end of a record.
const IMAGE_FIELD: u64 = 6 * WORD;
/// In the first word of a descriptor, and of a record.
const COUNT_FIELD: u64 = 2;
const FORMAT_FIELD: usize = 3;
const IMAGE_ALIGNMENT: u64 = 16;

pub(super) struct Registration<'a> {
    pointers: &'a Pointers,
    descriptor: u64,
    first_record: u64,
    record_size: u64,
    /// In their old order.
    images: Vec<Registered>,
}

struct Registered {
    /// An empty image has none.
    block: Option<usize>,
    /// `None` where it is dropped.
    format: Option<u8>,
    /// Its rows in `.tgtimg`.
    rows: Vec<u64>,
}

fn stored(image: &Image) -> Result<Region> {
    let is_compressed = image
        .record()
        .is_some_and(|record| record.format == sycl::COMPRESSED);
    match &image.stored {
        None if is_compressed => compressed::zstd_frame(&image.data),
        _ => Ok(image.as_stored().clone()),
    }
}

fn is_same(a: &Region, b: &Region) -> bool {
    a.same_source(b) && (a.start(), a.len()) == (b.start(), b.len())
}

impl<'a> Registration<'a> {
    /// Where any is edited, all of the file's, as they share sections. Their images join `blocks`.
    pub fn all(
        unit: &Node,
        object: &Object,
        pointers: &'a Pointers,
        edits: &BTreeMap<usize, Edited>,
        blocks: &mut Vec<Block>,
    ) -> Result<Vec<Self>> {
        let all = || {
            unit.containers
                .iter()
                .enumerate()
                .filter(|(_, old)| old.format == Format::SYCL_REGISTRATION)
        };
        if !all().any(|(position, _)| edits.contains_key(&position)) {
            return Ok(Vec::new());
        }
        let mut referrers: HashMap<u64, Vec<u64>> = HashMap::new();
        pointers
            .targets
            .iter()
            .for_each(|(slot, target)| referrers.entry(*target).or_default().push(*slot));
        let mut reader = Reader {
            object,
            pointers,
            referrers,
            taken: HashSet::new(),
            blocks,
        };
        all()
            .map(|(position, old)| reader.registration(old, edits.get(&position)))
            .collect()
    }

    /// The records that stay close ranks, and their pointers with them.
    pub fn update(
        &self,
        object: &Object,
        blocks: &[Block],
        values: &mut BTreeMap<u64, Option<u64>>,
        patches: &mut Patches,
    ) -> Result<()> {
        let (size, len) = (
            self.record_size,
            self.images.len() as u64 * self.record_size,
        );
        let start = object.offset_of(self.first_record)?;
        let (old, mut words) = (
            object.data.read(start, len, "the image records")?,
            Vec::new(),
        );
        for ((position, image), record) in (0..).zip(&self.images).zip(old.chunks(size as usize)) {
            let place = image
                .block
                .map(|block| &blocks[block].new)
                .filter(|_| image.format.is_some());
            for &row in &image.rows {
                values.insert(row, place.map(|place| place.start));
                let len = place.map_or(0, |place| place.end - place.start);
                patches.put(object.offset_of(row + WORD)?, len.to_le_bytes().to_vec());
            }
            let Some(format) = image.format else { continue };
            for (offset, word) in (0..size)
                .step_by(WORD as usize)
                .zip(record.as_chunks::<8>().0)
            {
                let (mut word, slot) = (*word, self.first_record + position * size + offset);
                word[FORMAT_FIELD] = if offset == 0 {
                    format
                } else {
                    word[FORMAT_FIELD]
                };
                let target = match (place, size - offset) {
                    (Some(place), IMAGE_FIELD) => Some(place.start),
                    (Some(place), from_end) if from_end == IMAGE_FIELD - WORD => Some(place.end),
                    _ => self
                        .pointers
                        .targets
                        .get(&slot)
                        .copied()
                        .filter(|_| offset > 0),
                };
                words.push((word, target));
            }
        }
        let count = (words.len() as u64 * WORD / size) as u16;
        patches.put(
            object.offset_of(self.descriptor + COUNT_FIELD)?,
            count.to_le_bytes().to_vec(),
        );
        words.resize((len / WORD) as usize, Default::default());
        for (offset, (word, target)) in (0..len).step_by(WORD as usize).zip(words) {
            let slot = self.first_record + offset;
            match target.is_some()
                || (offset % size > 0 && self.pointers.targets.contains_key(&slot))
            {
                true => _ = values.insert(slot, target),
                false => patches.put(start + offset, word.to_vec()),
            }
        }
        Ok(())
    }
}

struct Reader<'a, 'b> {
    object: &'b Object,
    pointers: &'a Pointers,
    /// The words that hold each address.
    referrers: HashMap<u64, Vec<u64>>,
    /// The descriptors found so far.
    taken: HashSet<u64>,
    blocks: &'b mut Vec<Block>,
}

impl<'a> Reader<'a, '_> {
    fn registration(&mut self, old: &Container, edit: Option<&Edited>) -> Result<Registration<'a>> {
        let mut kept: Vec<Option<&Image>> = old
            .images
            .iter()
            .map(|image| edit.is_none().then_some(image))
            .collect();
        for edit in edit.iter() {
            if edit.sources.len() < edit.container.images.len() {
                let cause = "no image can be added to the SYCL registration of a linked file";
                return Err(
                    Error::refused(cause).hint("`fatbundle repair --embed` adds a registration")
                );
            }
            edit.sources
                .iter()
                .zip(&edit.container.images)
                .for_each(|(&source, image)| kept[source] = Some(image));
        }
        let mut images = Vec::new();
        for (old, new) in old.images.iter().zip(kept) {
            let bytes = new.map_or(Ok(Region::default()), stored)?;
            let format = new.and_then(Image::record).map(|record| record.format);
            let block = self.block(old.as_stored(), bytes)?;
            let rows = block.map_or(Vec::new(), |block| self.rows(self.blocks[block].old.start));
            images.push(Registered {
                block,
                format,
                rows,
            });
        }
        let record_size = sycl::record_size(
            old.images
                .first()
                .and_then(Image::record)
                .map_or(0, |first| first.version),
        );
        let found = self.descriptor(&images, record_size);
        let unknown = || {
            Error::unsupported("the tables that register its SYCL images are not laid out as usual")
        };
        let (descriptor, first_record) = found.ok_or_else(unknown)?;
        self.taken.insert(descriptor);
        for (position, image) in (1..).zip(&images) {
            let begin = first_record + position * record_size - IMAGE_FIELD;
            let slots = [begin, begin + WORD]
                .into_iter()
                .chain(image.rows.iter().copied());
            image
                .block
                .map(|block| self.blocks[block].registered.extend(slots))
                .unwrap_or_default();
        }
        Ok(Registration {
            pointers: self.pointers,
            descriptor,
            first_record,
            record_size,
            images,
        })
    }

    fn block(&mut self, old: &Region, new: Region) -> Result<Option<usize>> {
        let Some(section) = block::section_of(self.object, old).filter(|_| !old.is_empty()) else {
            let refusal =
                || Error::refused("an empty SYCL image of a linked file cannot be replaced");
            return if new.is_empty() {
                Ok(None)
            } else {
                Err(refusal())
            };
        };
        let name = &self.object.sections[section].name;
        let is_among_its_like = [&b"__CLANG_"[..], b".sycl.", b"spir"]
            .iter()
            .any(|start| name.starts_with(start));
        let block = Block::new(
            self.object,
            section,
            old,
            Some(new).filter(|new| !is_same(old, new)),
            IMAGE_ALIGNMENT,
        );
        self.blocks.push(Block {
            is_among_its_like,
            ..block
        });
        Ok(Some(self.blocks.len() - 1))
    }

    fn referrers(&self, address: u64) -> impl Iterator<Item = u64> {
        self.referrers.get(&address).into_iter().flatten().copied()
    }

    fn rows(&self, image: u64) -> Vec<u64> {
        let is_table = |section: usize| {
            self.object
                .name_is(&self.object.sections[section].name, sycl::IMAGE_TABLE)
        };
        self.referrers(image)
            .filter(|slot| self.object.section_at(*slot).is_some_and(is_table))
            .collect()
    }

    /// The descriptor whose records name exactly these images, and the first of those.
    fn descriptor(&self, images: &[Registered], size: u64) -> Option<(u64, u64)> {
        let fields = || {
            let blocks = (1..)
                .zip(images)
                .filter_map(|(number, image)| Some((number, &self.blocks[image.block?])));
            blocks.map(move |(number, block)| (number * size - IMAGE_FIELD, &block.old))
        };
        let target = |slot: u64| self.pointers.targets.get(&slot).copied();
        let has_all = |first: &u64| {
            fields().all(|(at, old)| {
                [target(first + at), target(first + at + WORD)] == [old.start, old.end].map(Some)
            })
        };
        let counts_them = |descriptor: &u64| {
            let count = self
                .object
                .at_address(descriptor + COUNT_FIELD)
                .and_then(|field| field.array(0, "").ok());
            !self.taken.contains(descriptor) && count == Some((images.len() as u16).to_le_bytes())
        };
        let (field, sample) = fields().next()?;
        let mut arrays = self
            .referrers(sample.start)
            .filter_map(|slot| slot.checked_sub(field))
            .filter(has_all);
        let descriptors = |first| {
            self.referrers(first)
                .filter_map(|slot| slot.checked_sub(WORD))
        };
        arrays.find_map(|first| Some((descriptors(first).find(counts_them)?, first)))
    }
}
