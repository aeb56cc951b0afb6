//! LLVM bitcode, as far as its global symbols. Function bodies are skipped by their length.

use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use super::{Details, Kernel};
use crate::limits::Budget;
use crate::{Name, Region, Result};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;

const MODULE_BLOCK: u64 = 8;
const FUNCTION_BLOCK: u64 = 12;
const STRING_BLOCK: u64 = 23;
const SYMBOL_BLOCK: u64 = 25;

/// The calling conventions of PTX, SPIR and AMDGPU kernels.
const KERNEL_CONVENTIONS: [u64; 3] = [71, 76, 91];
/// Appending, internal, extern-weak, available-externally, and the private ones.
const INVISIBLE_LINKAGES: [u64; 7] = [2, 3, 7, 9, 12, 13, 14];

pub fn is_bitcode(head: &[u8]) -> bool {
    head.starts_with(MAGIC) || head.starts_with(WRAPPER_MAGIC)
}

#[derive(FromBytes)]
#[repr(C)]
struct Wrapper {
    _magic_and_version: [U32; 2],
    offset: U32,
    size: U32,
    _cpu: U32,
}

struct Block {
    id: u64,
    width: u64,
    data: Region,
}

/// The outermost blocks, and where they end.
fn top_level(data: &Region) -> Result<(Vec<Block>, u64)> {
    let (mut data, mut wrapped_end) = (data.clone(), None);
    if data.starts_with(WRAPPER_MAGIC)? {
        let wrapper: Wrapper = data.record(0, "the bitcode wrapper")?;
        let (offset, size) = (u64::from(wrapper.offset), u64::from(wrapper.size));
        (data, wrapped_end) = (
            data.slice(offset, size, "the bitcode")?,
            Some(offset + size),
        );
    }
    let (mut blocks, mut offset) = (Vec::new(), MAGIC.len() as u64);
    while offset < data.len() && blocks.len() < 1 << 16 {
        let head = data.skip(offset).head(8)?;
        if u64::from(head[0] & 3) != ENTER_BLOCK {
            break;
        }
        let [bits, words] = data
            .record::<[U32; 2]>(offset, "a bitcode block")?
            .map(u64::from);
        let block = data.slice(offset + 8, words * 4, "a bitcode block")?;
        offset += 8 + block.len();
        blocks.push(Block {
            id: bits >> 2 & 0xff,
            width: bits >> 10 & 0xf,
            data: block,
        });
    }
    Ok((blocks, wrapped_end.unwrap_or(offset)))
}

pub(super) fn extent(data: &Region) -> Result<u64> {
    Ok(top_level(data)?.1)
}

#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u64),
    Variable(u64),
    Array,
    Letter,
    Blob,
}

enum Item<'a> {
    Record(&'a [u64]),
    Blob(&'a [u8]),
    Block { id: u64, size: u64 },
}

/// Every method gives `None` at the end of the block or on nonsense.
struct Bits<'a> {
    bytes: &'a [u8],
    position: u64,
    /// Literal operands take no bits, so values are counted as well.
    budget: Budget,
}

impl<'a> Bits<'a> {
    fn fixed(&mut self, width: u64) -> Option<u64> {
        (width <= 64).then_some(())?;
        (0..width).try_fold(0, |value, place| {
            let bit = self.bytes.get((self.position / 8) as usize)? >> (self.position % 8) & 1;
            self.position += 1;
            Some(value | u64::from(bit) << place)
        })
    }

    fn variable(&mut self, width: u64) -> Option<u64> {
        if width < 2 {
            return (width == 0).then_some(0);
        }
        let mut value = 0;
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            let more = 1 << (width - 1);
            value |= (chunk & !more) << shift;
            if chunk & more == 0 {
                return Some(value);
            }
        }
        None
    }

    fn take(&mut self, len: u64) -> Option<&'a [u8]> {
        let taken = self
            .bytes
            .get((self.position.next_multiple_of(32) / 8) as usize..)?
            .get(..usize::try_from(len).ok()?)?;
        self.position = (self.position.next_multiple_of(32) + len * 8).next_multiple_of(32);
        Some(taken)
    }

    fn scalar(&mut self, operand: Operand) -> Option<u64> {
        const LETTERS: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        self.budget.spend(8).ok()?;
        match operand {
            Operand::Literal(value) => Some(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Variable(width) => self.variable(width),
            Operand::Letter => Some(LETTERS[self.fixed(6)? as usize].into()),
            Operand::Array | Operand::Blob => None,
        }
    }

    fn operand(&mut self) -> Option<Operand> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Operand::Literal);
        }
        match self.fixed(3)? {
            1 => self.variable(5).map(Operand::Fixed),
            2 => self
                .variable(5)
                .filter(|&width| width <= 64)
                .map(Operand::Variable),
            3 => Some(Operand::Array),
            4 => Some(Operand::Letter),
            5 => Some(Operand::Blob),
            _ => None,
        }
    }

    fn items(&mut self, width: u64, visit: &mut impl FnMut(Item)) -> Option<()> {
        let plain = [Operand::Variable(6), Operand::Array, Operand::Variable(6)];
        let (mut abbreviations, mut values) = (Vec::<Vec<Operand>>::new(), Vec::new());
        loop {
            let mut operands = match self.fixed(width)? {
                END_BLOCK => return Some(()),
                ENTER_BLOCK => {
                    let (id, _width) = (self.variable(8)?, self.variable(4)?);
                    let size = u64::from(U32::read_from_bytes(self.take(4)?).ok()?) * 4;
                    self.take(size)?;
                    visit(Item::Block { id, size });
                    continue;
                }
                DEFINE_ABBREVIATION => {
                    abbreviations.push(
                        (0..self.variable(5)?)
                            .map(|_| self.operand())
                            .collect::<Option<_>>()?,
                    );
                    continue;
                }
                PLAIN_RECORD => plain.iter(),
                id => abbreviations.get(id as usize - 4)?.iter(),
            };
            values.clear();
            while let Some(&operand) = operands.next() {
                match operand {
                    Operand::Array => {
                        let element = *operands.next()?;
                        (0..self.variable(6)?).try_for_each(|_| {
                            self.scalar(element).map(|value| values.push(value))
                        })?;
                    }
                    Operand::Blob => {
                        visit(Item::Blob(self.variable(6).and_then(|len| self.take(len))?))
                    }
                    scalar => values.push(self.scalar(scalar)?),
                }
            }
            visit(Item::Record(&values));
        }
    }
}

impl Block {
    fn visit(&self, mut visit: impl FnMut(Item)) -> Result<()> {
        let bytes = self.data.read_all()?;
        let mut bits = Bits {
            bytes: &bytes,
            position: 0,
            budget: Budget::for_size(self.data.len()),
        };
        bits.items(self.width, &mut visit).ok_or_else(|| {
            self.data
                .damaged(bits.position / 8, "the bitcode is invalid")
        })
    }
}

fn blob(blocks: &[Block], id: u64) -> Result<Vec<u8>> {
    let mut blob = Vec::new();
    if let Some(block) = blocks.iter().find(|block| block.id == id) {
        block.visit(|item| {
            if let Item::Blob(bytes) = item {
                blob = bytes.to_vec();
            }
        })?;
    }
    Ok(blob)
}

fn name_in(data: &Region, strings: &[u8], budget: &Budget, offset: u64, len: u64) -> Result<Name> {
    let name = strings
        .get(offset as usize..)
        .and_then(|rest| rest.get(..len as usize));
    let name = name.ok_or_else(|| {
        data.damaged(
            data.len(),
            "the bitcode's string table is missing or cut short",
        )
    })?;
    data.check_name(0, len, "a symbol's name")?;
    budget.spend(len).map(|()| name.into())
}

struct Global {
    name: (u64, u64),
    defined: bool,
    linkage: u64,
    kernel: bool,
    has_body: bool,
}

fn global(record: &[u64]) -> Option<Global> {
    let (defined, linkage, convention) = match *record {
        [7, _, _, _, _, initializer, linkage, ..] => (initializer != 0, linkage, None),
        [8, _, _, _, convention, declaration, linkage, ..] => {
            (declaration == 0, linkage, Some(convention))
        }
        [14 | 15, _, _, _, _, _, linkage, ..] => (true, linkage, None),
        _ => return None,
    };
    let kernel = convention.is_some_and(|convention| KERNEL_CONVENTIONS.contains(&convention));
    Some(Global {
        name: (record[1], record[2]),
        defined,
        linkage,
        kernel,
        has_body: defined && convention.is_some(),
    })
}

pub(super) fn inspect(data: &Region) -> Result<Details> {
    let (blocks, _) = top_level(data)?;
    let module = blocks
        .iter()
        .find(|block| block.id == MODULE_BLOCK)
        .ok_or_else(|| data.damaged(0, "the bitcode holds no module"))?;
    let (mut details, mut globals, mut body_sizes, mut version) =
        (Details::default(), Vec::new(), Vec::new(), 0);
    module.visit(|item| match item {
        Item::Record([1, stated, ..]) => version = *stated,
        Item::Record([2, triple @ ..]) => {
            details.arch = Some(
                triple
                    .iter()
                    .map(|&letter| char::from(letter as u8))
                    .take_while(|&letter| letter != '-')
                    .collect(),
            );
        }
        Item::Record(record) => globals.extend(global(record)),
        Item::Block {
            id: FUNCTION_BLOCK,
            size,
        } => body_sizes.push(size),
        _ => {}
    })?;
    let arch_len = details.arch.as_ref().map_or(0, String::len);
    data.check_name(0, arch_len as u64, "the target's name")?;
    if version < 2 {
        return Err(data.unsupported(0, "the names in bitcode from before LLVM 5 cannot be read"));
    }
    let (strings, budget, mut body_sizes) = (
        blob(&blocks, STRING_BLOCK)?,
        Budget::for_size(data.len()),
        body_sizes.into_iter(),
    );
    for global in globals {
        let name = name_in(data, &strings, &budget, global.name.0, global.name.1)?;
        let name = name
            .strip_prefix(b"\x01")
            .map_or_else(|| name.clone(), Name::from);
        let size = global.has_body.then(|| body_sizes.next()).flatten();
        // AdaptiveCpp's bitcode is for no one device, so only their names mark its kernels.
        if (global.kernel && global.defined) || (global.has_body && name.contains("_sscp_kernel")) {
            details.kernels.push(Kernel {
                name: name.clone(),
                size: size.unwrap_or(0),
            });
        }
        if !name.is_empty()
            && !name.starts_with(b"llvm.")
            && !INVISIBLE_LINKAGES.contains(&global.linkage)
        {
            if global.defined {
                &mut details.exports
            } else {
                &mut details.imports
            }
            .push(name);
        }
    }
    Ok(details)
}

#[derive(FromBytes)]
#[repr(C)]
struct SymbolTableHeader {
    _version_producer_modules_and_groups: [U32; 7],
    rows_offset: U32,
    row_count: U32,
}

#[derive(FromBytes)]
#[repr(C)]
struct SymbolRow {
    name_offset: U32,
    name_len: U32,
    _ir_name_and_group: [U32; 3],
    flags: U32,
}

/// The defined symbols as a linker sees them. LLVM's own table has mangled names and those of inline assembly.
pub fn linker_symbols(data: &Region) -> Result<Vec<Name>> {
    const UNDEFINED: u32 = 1 << 3;
    const GLOBAL: u32 = 1 << 10;
    const INTERNAL_TO_LLVM: u32 = 1 << 11;
    let (blocks, _) = top_level(data)?;
    let table = blob(&blocks, SYMBOL_BLOCK)?;
    let rows = SymbolTableHeader::read_from_prefix(&table)
        .ok()
        .and_then(|(header, _)| {
            table
                .get(header.rows_offset.get() as usize..)?
                .get(..header.row_count.get() as usize * size_of::<SymbolRow>())
        });
    let Some(rows) = rows else {
        return Ok(inspect(data)?.exports);
    };
    let (strings, budget) = (blob(&blocks, STRING_BLOCK)?, Budget::for_size(data.len()));
    let rows = rows
        .chunks_exact(size_of::<SymbolRow>())
        .flat_map(SymbolRow::read_from_bytes);
    let defined =
        rows.filter(|row| row.flags.get() & (UNDEFINED | GLOBAL | INTERNAL_TO_LLVM) == GLOBAL);
    defined
        .map(|row| {
            name_in(
                data,
                &strings,
                &budget,
                row.name_offset.into(),
                row.name_len.into(),
            )
        })
        .collect()
}
