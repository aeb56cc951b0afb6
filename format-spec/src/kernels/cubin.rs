//! The attributes in the `.nv.info` sections of NVIDIA's machine code.

use std::collections::HashMap;

use object::elf;
use xxhash_rust::xxh3::Xxh3;
use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32};

use super::types::{Argument, Kernel, Wanted, threads};
use crate::host::{Object, Symbol, elf_tables};
use crate::limits::Budget;
use crate::{Name, Region, Result};

const STO_ENTRY: u8 = 0x10;
const SIZED: u8 = 4;

const MAX_THREADS: u8 = 0x05;
const REQUIRED_THREADS: u8 = 0x10;
const MIN_STACK_SIZE: u8 = 0x12;
const PARAMETER: u8 = 0x17;
const REGISTER_COUNT: u8 = 0x2f;
const LARGE_PARAMETER: u8 = 0x45;
const ANNOTATIONS: u8 = 0x55;
const SPILL_OR_REFILL: u32 = 1;

#[derive(FromBytes)]
#[repr(C)]
struct AttributeHeader {
    format: u8,
    attribute: u8,
    /// The size of what follows, or in the other formats the value itself.
    size: U16,
}

/// Calls `visit` with each attribute that has words of its own.
fn attributes(section: &Region, budget: &Budget, mut visit: impl FnMut(u8, &[U32])) -> Result<()> {
    budget.spend(section.len())?;
    let bytes = section.read_all()?;
    let mut rest = &bytes[..];
    while let Ok((header, after)) = AttributeHeader::read_from_prefix(rest) {
        let size = if header.format == SIZED {
            header.size.get().into()
        } else {
            0
        };
        let offset = (bytes.len() - rest.len()) as u64;
        let (value, after) = after
            .split_at_checked(size)
            .ok_or_else(|| section.damaged(offset, "an attribute runs past its section"))?;
        <[U32]>::ref_from_prefix(value)
            .into_iter()
            .for_each(|(words, _)| visit(header.attribute, words));
        rest = after;
    }
    Ok(())
}

fn is_kernel(symbol: &Symbol) -> bool {
    symbol.function && symbol.defined && symbol.other & STO_ENTRY != 0
}

/// The number by which `nvdisasm` selects a kernel.
pub fn symbol_number(image: &Region, kernel: &Name) -> Result<Option<usize>> {
    let symbols = Object::parse(image)?
        .map(|object| object.symbols())
        .transpose()?
        .unwrap_or_default();
    Ok(symbols
        .iter()
        .position(|symbol| is_kernel(symbol) && symbol.name == *kernel))
}

pub(super) fn kernels(object: &Object, wanted: Wanted) -> Result<Vec<Kernel>> {
    let Some(header) = object.elf() else {
        return Ok(Vec::new());
    };
    let (symbols, budget) = (object.symbols()?, Budget::for_size(object.data.len()));
    let (mut kernels, mut by_name, mut by_number) =
        (Vec::new(), HashMap::new(), vec![None; symbols.len()]);
    for (number, symbol) in symbols
        .iter()
        .enumerate()
        .filter(|(_, symbol)| is_kernel(symbol))
    {
        by_name.insert(&*symbol.name, kernels.len());
        by_number[number] = Some(kernels.len());
        let mut kernel = Kernel {
            own_bytes: 0,
            ..Kernel::new(symbol.name.clone(), Some(symbol.size))
        };
        // Up to ABI version 7, the code section's header has the count too, and before CUDA 8 only it has.
        let registers = symbol
            .section
            .map(|section| u64::from(header.sections[section].sh_info >> 24));
        (kernel.figures.registers, kernel.figures.shared) =
            (registers.filter(|&count| count > 0), Some(0));
        kernels.push(kernel);
    }
    for (index, section) in object.sections.iter().enumerate() {
        if section.name == ".nv.info" {
            attributes(&object.section_data(index), &budget, |attribute, words| {
                let [symbol, value] = words else { return };
                let Some(&Some(kernel)) = by_number.get(symbol.get() as usize) else {
                    return;
                };
                let (figures, value) = (&mut kernels[kernel].figures, value.get());
                match attribute {
                    REGISTER_COUNT => figures.registers = Some(value.into()),
                    // Recursion leaves the size unknown.
                    MIN_STACK_SIZE => figures.stack = (value != u32::MAX).then_some(value.into()),
                    _ => {}
                }
            })?;
            continue;
        }
        // A kernel's name has no dot, and ends the names of its sections.
        let Some((purpose, name)) =
            memchr::memrchr(b'.', &section.name).map(|dot| section.name.split_at(dot))
        else {
            continue;
        };
        let Some(kernel) = by_name
            .get(&name[1..])
            .filter(|_| !purpose.is_empty())
            .map(|&at| &mut kernels[at])
        else {
            continue;
        };
        kernel.own_bytes += section.size;
        match purpose {
            b".nv.info" => read_own_attributes(&object.section_data(index), &budget, kernel)?,
            b".nv.shared" => kernel.figures.shared = Some(header.sections[index].sh_size),
            b".text" | b".rel.text" | b".rela.text" | b".nv.constant2"
                if wanted.digests && section.size > 0 =>
            {
                budget.spend(section.size)?;
                kernel.digest = Some(kernel.digest.unwrap_or(0) ^ digest(object, index, &symbols)?);
            }
            _ => {}
        }
    }
    // Older compilers do not mark spills, but without a stack there are none.
    for figures in kernels.iter_mut().map(|kernel| &mut kernel.figures) {
        figures.spills = figures.spills.or(figures.stack.filter(|&stack| stack == 0));
    }
    Ok(kernels)
}

fn read_own_attributes(section: &Region, budget: &Budget, kernel: &mut Kernel) -> Result<()> {
    let (mut arguments, figures) = (Vec::new(), &mut kernel.figures);
    attributes(section, budget, |attribute, words| {
        match (attribute, words) {
            (MAX_THREADS | REQUIRED_THREADS, _) => {
                figures.max_threads = threads(words.iter().map(|&word| word.into()))
            }
            (PARAMETER | LARGE_PARAMETER, [_index, place, size_and_flags]) => {
                let (ordinal, offset) = (place.get() & 0xffff, place.get() >> 16);
                let size = if attribute == PARAMETER {
                    size_and_flags.get() >> 18
                } else {
                    size_and_flags.get() & 0xffff
                };
                arguments.push((ordinal, Argument::at(offset.into(), size.into())));
            }
            (ANNOTATIONS, _) => {
                let spills = words
                    .chunks_exact(2)
                    .take_while(|annotation| annotation[0] == SPILL_OR_REFILL)
                    .count() as u64;
                figures.spills =
                    Some(figures.spills.unwrap_or(0) + spills).filter(|&spills| spills > 0);
            }
            _ => {}
        }
    })?;
    arguments.sort_unstable();
    kernel.arguments = Some(
        arguments
            .into_iter()
            .map(|(_, argument)| argument)
            .collect(),
    );
    Ok(())
}

/// A relocation counts by its symbol's name, as the symbol's number depends on the other kernels.
fn digest(object: &Object, index: usize, symbols: &[Symbol]) -> Result<u128> {
    let (bytes, mut hasher) = (object.section_data(index).read_all()?, Xxh3::new());
    match object
        .elf()
        .map(|header| (header.encoder, header.sections[index].sh_type))
    {
        Some((encoder, kind @ (elf::SHT_REL | elf::SHT_RELA))) => {
            for relocation in elf_tables::relocations(encoder, &bytes, kind == elf::SHT_RELA) {
                let name = symbols
                    .get(relocation.r_sym as usize)
                    .map_or(&b""[..], |symbol| &symbol.name);
                // The compiler numbers its own symbols through the whole file.
                let is_numbered =
                    name.starts_with(b"$") || memchr::memmem::find(name, b"_GLOBAL__N_").is_some();
                hasher.update(if is_numbered {
                    b""
                } else {
                    &name[..name.len().min(4096)]
                });
                hasher.update(
                    [relocation.r_offset, relocation.r_addend as u64]
                        .map(u64::to_le_bytes)
                        .as_flattened(),
                );
            }
        }
        _ => hasher.update(&bytes),
    }
    Ok(hasher.digest128())
}

/// The names of all functions, from the table of section names that `ptxas` puts right after the ELF header.
/// This spares decompressing the code. `None` where the image is laid out in any other way.
pub fn names_ahead(image: &Region) -> Result<Option<Vec<Name>>> {
    const TABLE_START: &[u8] = b"\0.shstrtab\0.strtab\0.symtab\0";
    const STEP: u64 = 32 << 10;
    let rest = image
        .skip(size_of::<elf::FileHeader64<object::Endianness>>() as u64)
        .take(crate::limits::LOADED_BYTES);
    let mut table = Vec::new();
    // The table of symbol names follows, and starts in the same way.
    let end = loop {
        let (searched, more) = (
            table.len().saturating_sub(TABLE_START.len()) + 1,
            rest.skip(table.len() as u64).head(STEP)?,
        );
        table.extend(&more);
        if more.is_empty() || !table.starts_with(TABLE_START) {
            return Ok(None);
        }
        if let Some(found) = memchr::memmem::find(&table[searched..], TABLE_START) {
            break searched + found;
        }
    };
    let mut names = Vec::new();
    for section in table[..end].split(|&byte| byte == 0) {
        rest.check_name(0, section.len() as u64, "a section's name")?;
        names.extend(section.strip_prefix(b".text.").map(Name::from));
    }
    Ok(Some(names))
}
