//! One descriptor with its records, and how they are written again.

use std::ops::Range;

use fatbundle_format::Result;
use fatbundle_format::host::Object;
use fatbundle_format::host::linked::{Pointers, Values};
use fatbundle_format::host::splice::Patches;

use crate::linked::block::Block;

/// The size of a pointer.
pub(super) const WORD: u64 = 8;
/// Where a descriptor has its number of records.
pub(super) const COUNT_FIELD: u64 = 2;
/// Where a descriptor has the address of its first record.
pub(super) const RECORDS_FIELD: u64 = WORD;
/// Where a record has the format of its image.
const FORMAT_FIELD: usize = 3;
/// Where a row of `.tgtimg` has the size of its image.
const SIZE_FIELD: u64 = WORD;

/// Where the records of one descriptor lie.
#[derive(Clone, Copy)]
pub(super) struct RecordArray {
    /// The address of the first record.
    pub start: u64,
    /// The size of each.
    pub record_size: u64,
}

impl RecordArray {
    /// Returns the address of a record.
    fn record(self, position: usize) -> u64 {
        self.start + position as u64 * self.record_size
    }

    /// Returns where a record has the start of its image. The image's end, and four more words, follow.
    fn image_field(self) -> u64 {
        self.record_size - 6 * WORD
    }

    /// Returns the address of the word in which a record has the start of its image.
    pub fn image_slot(self, position: usize) -> u64 {
        self.record(position) + self.image_field()
    }
}

/// What becomes of one registered image.
pub(super) struct RegisteredImage {
    /// The position of its block. An empty image has none.
    pub block: Option<usize>,
    /// Its new format, or `None` where it is dropped.
    pub format: Option<u8>,
    /// The addresses of its rows in `.tgtimg`.
    pub rows: Vec<u64>,
}

/// One descriptor of a linked file, and what becomes of its images.
pub(in crate::linked) struct Registration<'a> {
    /// The pointers of the file as it was.
    pub(super) pointers: &'a Pointers,
    /// The address of the descriptor.
    pub(super) descriptor: u64,
    /// Where its records lie.
    pub(super) records: RecordArray,
    /// Its images, in their old order.
    pub(super) images: Vec<RegisteredImage>,
}

/// The new contents of one word of a record.
#[derive(Clone, Copy)]
enum Word {
    /// An address, which the loader must relocate.
    Pointer(u64),
    /// Anything else, a null pointer included.
    Plain([u8; 8]),
}

impl Registration<'_> {
    /// Writes the tables for the new places of the blocks. The records that stay close ranks, and their
    /// pointers with them.
    pub fn update(
        &self,
        object: &Object,
        blocks: &[Block],
        values: &mut Values,
        patches: &mut Patches,
    ) -> Result<()> {
        let offset = object.offset_of(self.records.start)?;
        let size = self.images.len() as u64 * self.records.record_size;
        let old = object.data.read(offset, size, "the image records")?;
        let old_records = old.chunks(self.records.record_size as usize);

        let mut words = Vec::new();
        let mut count: u16 = 0;
        for (position, (image, old_record)) in self.images.iter().zip(old_records).enumerate() {
            let Some(format) = image.format else {
                update_rows(object, &image.rows, None, values, patches)?;
                continue;
            };
            let place = image.block.map(|block| &blocks[block].new);
            update_rows(object, &image.rows, place, values, patches)?;
            words.extend(self.new_record(position, old_record, format, place));
            count += 1;
        }

        let count_offset = object.offset_of(self.descriptor + COUNT_FIELD)?;
        patches.put(count_offset, count.to_le_bytes().to_vec());
        words.resize((size / WORD) as usize, Word::Plain([0; 8]));
        self.store(&words, offset, values, patches);
        Ok(())
    }

    /// Returns the words of the record that was at `position`, for an image with this format and place.
    fn new_record(
        &self,
        position: usize,
        old: &[u8],
        format: u8,
        place: Option<&Range<u64>>,
    ) -> Vec<Word> {
        let (old_words, _) = old.as_chunks::<8>();
        let mut head = old_words[0];
        head[FORMAT_FIELD] = format;

        let mut words = vec![Word::Plain(head)];
        for (index, &bytes) in old_words.iter().enumerate().skip(1) {
            let slot = self.records.record(position) + index as u64 * WORD;
            words.push(match self.pointers.targets.get(&slot) {
                Some(&target) => Word::Pointer(target),
                None => Word::Plain(bytes),
            });
        }

        if let Some(place) = place {
            let index = (self.records.image_field() / WORD) as usize;
            words[index] = Word::Pointer(place.start);
            words[index + 1] = Word::Pointer(place.end);
        }
        words
    }

    /// Puts `words` in place of the array of records, which lies at `array_offset` of the file.
    fn store(&self, words: &[Word], array_offset: u64, values: &mut Values, patches: &mut Patches) {
        for (index, &word) in words.iter().enumerate() {
            let offset = index as u64 * WORD;
            let slot = self.records.start + offset;
            // Where pointers are guessed, the first word of a record may look like one.
            let is_head = offset.is_multiple_of(self.records.record_size);
            let was_pointer = !is_head && self.pointers.targets.contains_key(&slot);
            match word {
                Word::Pointer(target) => {
                    values.insert(slot, Some(target));
                }
                Word::Plain(_) if was_pointer => {
                    values.insert(slot, None);
                }
                Word::Plain(bytes) => patches.put(array_offset + offset, bytes.to_vec()),
            }
        }
    }
}

/// Makes rows of `.tgtimg` list the image at `place`, or nothing.
fn update_rows(
    object: &Object,
    rows: &[u64],
    place: Option<&Range<u64>>,
    values: &mut Values,
    patches: &mut Patches,
) -> Result<()> {
    let size = place.map_or(0, |place| place.end - place.start);
    for &row in rows {
        values.insert(row, place.map(|place| place.start));
        patches.put(
            object.offset_of(row + SIZE_FIELD)?,
            size.to_le_bytes().to_vec(),
        );
    }
    Ok(())
}
