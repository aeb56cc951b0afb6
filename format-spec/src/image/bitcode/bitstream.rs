//! Reads the contents of one block of LLVM's bitstream format.

use crate::fields::Fields;
use crate::limits::Budget;

const END_BLOCK: u64 = 0;
/// The id that starts a block.
pub(super) const ENTER_SUBBLOCK: u64 = 1;
const DEFINE_ABBREV: u64 = 2;
const UNABBREV_RECORD: u64 = 3;
const FIRST_APPLICATION_ABBREV: u64 = 4;

/// Blocks and blobs start and end at a multiple of so many bits.
const WORD_BITS: u64 = 32;
const CHAR6_LETTERS: &[u8; 64] =
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// How one part of a record is encoded.
#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed {
        width: u64,
    },
    Variable {
        width: u64,
    },
    /// The next operand is that of its elements.
    Array,
    Char6,
    Blob,
}

/// A record without an abbreviation is its code, and an array of values.
const UNABBREVIATED: [Operand; 3] = [
    Operand::Variable { width: 6 },
    Operand::Array,
    Operand::Variable { width: 6 },
];

/// Something that a block holds.
pub(super) enum Item<'a> {
    /// A record: its code, and then its values.
    Record(&'a [u64]),
    /// The bytes in a record, which come before that record.
    Blob(&'a [u8]),
    /// A block within it, which is passed over.
    Block {
        /// What kind of block it is.
        id: u64,
        /// The number of its bytes.
        size: u64,
    },
}

/// A position in a block. Every method gives `None` at the end of the bytes, or on nonsense.
pub(super) struct Bitstream<'a> {
    bytes: &'a [u8],
    /// The number of bits that have been read.
    position: u64,
    /// Literal operands take no bits, so values are counted as well.
    budget: Budget,
}

impl<'a> Bitstream<'a> {
    /// Starts at the first item of a block.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            position: 0,
            budget: Budget::for_size(bytes.len() as u64),
        }
    }

    /// Returns the offset of the byte that is read next.
    pub fn offset(&self) -> u64 {
        self.position / 8
    }

    /// Calls `visit` with each item up to the end of the block, whose ids have `id_width` bits.
    pub fn visit_items(&mut self, id_width: u64, visit: &mut impl FnMut(Item)) -> Option<()> {
        let mut abbreviations: Vec<Vec<Operand>> = Vec::new();
        let mut values = Vec::new();
        loop {
            match self.fixed(id_width)? {
                END_BLOCK => return Some(()),
                ENTER_SUBBLOCK => visit(self.skip_block()?),
                DEFINE_ABBREV => abbreviations.push(self.abbreviation()?),
                UNABBREV_RECORD => self.visit_record(&UNABBREVIATED, &mut values, visit)?,
                id => {
                    let operands = abbreviations.get((id - FIRST_APPLICATION_ABBREV) as usize)?;
                    self.visit_record(operands, &mut values, visit)?;
                }
            }
        }
    }

    fn skip_block(&mut self) -> Option<Item<'a>> {
        let id = self.variable(8)?;
        let _id_width = self.variable(4)?;
        let words = self.aligned_bytes(4)?.u32_at(0);
        let size = u64::from(words) * 4;
        self.aligned_bytes(size)?;
        Some(Item::Block { id, size })
    }

    fn abbreviation(&mut self) -> Option<Vec<Operand>> {
        let count = self.variable(5)?;
        let mut operands = Vec::new();
        for _ in 0..count {
            operands.push(self.operand()?);
        }
        Some(operands)
    }

    fn operand(&mut self) -> Option<Operand> {
        let is_literal = self.fixed(1)? == 1;
        if is_literal {
            return Some(Operand::Literal(self.variable(8)?));
        }
        match self.fixed(3)? {
            1 => Some(Operand::Fixed {
                width: self.variable(5)?,
            }),
            2 => {
                let width = self.variable(5)?;
                (width <= 64).then_some(Operand::Variable { width })
            }
            3 => Some(Operand::Array),
            4 => Some(Operand::Char6),
            5 => Some(Operand::Blob),
            _ => None,
        }
    }

    /// `values` is only there to be used again.
    fn visit_record(
        &mut self,
        operands: &[Operand],
        values: &mut Vec<u64>,
        visit: &mut impl FnMut(Item),
    ) -> Option<()> {
        values.clear();
        let mut operands = operands.iter().copied();
        while let Some(operand) = operands.next() {
            match operand {
                Operand::Array => {
                    let element = operands.next()?;
                    for _ in 0..self.variable(6)? {
                        values.push(self.scalar(element)?);
                    }
                }
                Operand::Blob => {
                    let len = self.variable(6)?;
                    visit(Item::Blob(self.aligned_bytes(len)?));
                }
                scalar => values.push(self.scalar(scalar)?),
            }
        }
        visit(Item::Record(values));
        Some(())
    }

    fn scalar(&mut self, operand: Operand) -> Option<u64> {
        self.budget.spend(size_of::<u64>() as u64).ok()?;
        match operand {
            Operand::Literal(value) => Some(value),
            Operand::Fixed { width } => self.fixed(width),
            Operand::Variable { width } => self.variable(width),
            Operand::Char6 => Some(CHAR6_LETTERS[self.fixed(6)? as usize].into()),
            Operand::Array | Operand::Blob => None,
        }
    }

    /// Reads a number of `width` bits, the lowest first.
    fn fixed(&mut self, width: u64) -> Option<u64> {
        if width > 64 {
            return None;
        }
        let mut value = 0;
        for place in 0..width {
            let byte = self.bytes.get(self.offset() as usize)?;
            let bit = (byte >> (self.position % 8)) & 1;
            value |= u64::from(bit) << place;
            self.position += 1;
        }
        Some(value)
    }

    /// Reads a number in chunks of `width` bits. The top bit of each says that another follows.
    fn variable(&mut self, width: u64) -> Option<u64> {
        match width {
            0 => return Some(0),
            1 => return None,
            _ => {}
        }
        let continues = 1 << (width - 1);
        let mut value = 0;
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & !continues) << shift;
            if chunk & continues == 0 {
                return Some(value);
            }
        }
        None
    }

    /// Reads `len` bytes, and passes over the padding before and behind them.
    fn aligned_bytes(&mut self, len: u64) -> Option<&'a [u8]> {
        let start = self.position.next_multiple_of(WORD_BITS);
        let rest = self.bytes.get((start / 8) as usize..)?;
        let bytes = rest.get(..usize::try_from(len).ok()?)?;
        self.position = (start + len * 8).next_multiple_of(WORD_BITS);
        Some(bytes)
    }
}
