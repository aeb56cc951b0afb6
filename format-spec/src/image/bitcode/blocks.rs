//! The outermost blocks of a file of bitcode, and its table of names.

use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use super::bitstream::{Bitstream, ENTER_SUBBLOCK, Item};
use crate::limits::Budget;
use crate::{Name, Region, Result};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
const STRTAB_BLOCK_ID: u64 = 23;
/// A real file has a handful of outermost blocks. Those beyond this number are not looked at.
const MOST_BLOCKS: usize = 1 << 16;

/// Tells whether `head` is the start of bitcode, bare or in its wrapper.
pub fn is_bitcode(head: &[u8]) -> bool {
    head.starts_with(MAGIC) || head.starts_with(WRAPPER_MAGIC)
}

/// Returns where the bitcode that `data` starts with ends.
pub(in crate::image) fn extent(data: &Region) -> Result<u64> {
    Ok(Blocks::read(data)?.end)
}

/// The header that Apple's tools put in front of bitcode.
#[derive(FromBytes)]
#[repr(C)]
struct Wrapper {
    _magic_and_version: [U32; 2],
    offset: U32,
    size: U32,
    _cpu: U32,
}

#[derive(FromBytes)]
#[repr(C)]
struct BlockHeader {
    /// From the lowest bit on: two for `ENTER_SUBBLOCK`, eight for the block's id, and four for the width of ids in it.
    bits: U32,
    words: U32,
}

/// One of the outermost blocks.
pub(super) struct Block {
    id: u64,
    id_width: u64,
    data: Region,
}

impl Block {
    /// Calls `visit` with each item in the block.
    pub fn visit(&self, mut visit: impl FnMut(Item)) -> Result<()> {
        let bytes = self.data.read_all()?;
        let mut stream = Bitstream::new(&bytes);
        match stream.visit_items(self.id_width, &mut visit) {
            Some(()) => Ok(()),
            None => Err(self.data.damaged(stream.offset(), "the bitcode is invalid")),
        }
    }
}

/// The outermost blocks of a file.
pub(super) struct Blocks {
    blocks: Vec<Block>,
    /// The offset behind the last of them, or behind what the wrapper holds.
    end: u64,
}

impl Blocks {
    /// Finds the blocks, without reading them.
    pub fn read(data: &Region) -> Result<Self> {
        if !data.starts_with(WRAPPER_MAGIC)? {
            return Self::read_bare(data);
        }
        let wrapper: Wrapper = data.record(0, "the bitcode wrapper")?;
        let offset = u64::from(wrapper.offset);
        let bare = data.slice(offset, wrapper.size.into(), "the bitcode")?;
        Ok(Self {
            end: offset + bare.len(),
            ..Self::read_bare(&bare)?
        })
    }

    fn read_bare(data: &Region) -> Result<Self> {
        let mut blocks = Vec::new();
        let mut offset = MAGIC.len() as u64;
        while offset < data.len() && blocks.len() < MOST_BLOCKS {
            let [first_byte] = data.array(offset, "a bitcode block")?;
            if u64::from(first_byte & 0b11) != ENTER_SUBBLOCK {
                break;
            }
            let header: BlockHeader = data.record(offset, "a bitcode block")?;
            offset += size_of_val(&header) as u64;
            let contents = data.slice(offset, u64::from(header.words) * 4, "a bitcode block")?;
            offset += contents.len();

            let bits = u64::from(header.bits);
            blocks.push(Block {
                id: (bits >> 2) & 0xff,
                id_width: (bits >> 10) & 0xf,
                data: contents,
            });
        }
        Ok(Self {
            blocks,
            end: offset,
        })
    }

    /// Returns the first block with this id.
    pub fn find(&self, id: u64) -> Option<&Block> {
        self.blocks.iter().find(|block| block.id == id)
    }

    /// Returns the bytes that the block with this id holds, which are none if there is no such block.
    pub fn blob(&self, id: u64) -> Result<Vec<u8>> {
        let mut blob = Vec::new();
        if let Some(block) = self.find(id) {
            block.visit(|item| {
                if let Item::Blob(bytes) = item {
                    blob = bytes.to_vec();
                }
            })?;
        }
        Ok(blob)
    }
}

/// The table that holds the names of all symbols, without terminators.
pub(super) struct Names<'a> {
    file: &'a Region,
    bytes: Vec<u8>,
    budget: Budget,
}

impl<'a> Names<'a> {
    /// Loads the table of `file`, which consists of `blocks`.
    pub fn read(file: &'a Region, blocks: &Blocks) -> Result<Self> {
        Ok(Self {
            file,
            bytes: blocks.blob(STRTAB_BLOCK_ID)?,
            budget: Budget::for_size(file.len()),
        })
    }

    /// Returns the name of `len` bytes at `offset`.
    pub fn get(&self, offset: u64, len: u64) -> Result<Name> {
        let end = offset.saturating_add(len);
        let Some(name) = self.bytes.get(offset as usize..end as usize) else {
            let cause = "the bitcode's string table is missing or cut short";
            return Err(self.file.damaged(self.file.len(), cause));
        };
        self.file.check_name(0, len, "a symbol's name")?;
        self.budget.spend(len)?;
        Ok(name.into())
    }
}
