//! The kernels of NVIDIA's machine code.

mod attributes;
mod names;

use std::collections::HashMap;

use object::elf;
use xxhash_rust::xxh3::Xxh3;

pub use self::names::{names_ahead, symbol_number};
use super::types::{Kernel, LONGEST_HASHED_NAME, Wanted};
use crate::Result;
use crate::host::elf::Header;
use crate::host::elf::tables::relocations;
use crate::host::{Object, Symbol};
use crate::image::elf::is_cuda_kernel;
use crate::image::trap::is_hollow;
use crate::limits::Budget;

/// The top byte of a code section's `sh_info` may hold its number of registers.
const REGISTERS_SHIFT: u32 = 24;
/// The sections of a kernel that go into its digest, by their names without the kernel's.
const HASHED_SECTIONS: [&[u8]; 4] = [b".text", b".rel.text", b".rela.text", b".nv.constant2"];

/// Returns the kernels, with what their sections and attributes say about them.
pub(super) fn kernels(object: &Object, wanted: Wanted) -> Result<Vec<Kernel>> {
    let Some(header) = object.elf() else {
        return Ok(Vec::new());
    };
    let symbols = object.symbols()?;
    let cubin = Cubin {
        object,
        header,
        symbols: &symbols,
        budget: Budget::for_size(object.data.len()),
    };

    let mut kernels = Vec::new();
    let mut by_name = HashMap::new();
    let mut by_symbol = vec![None; symbols.len()];
    for (number, symbol) in symbols.iter().enumerate() {
        if is_cuda_kernel(symbol) {
            by_name.insert(symbol.name.as_bytes(), kernels.len());
            by_symbol[number] = Some(kernels.len());
            kernels.push(cubin.kernel_for(symbol));
        }
    }

    for (index, section) in object.sections.iter().enumerate() {
        if section.name == ".nv.info" {
            let data = object.section_data(index);
            attributes::read_shared(&data, &cubin.budget, &by_symbol, &mut kernels)?;
        } else if let Some((purpose, name)) = split_section_name(&section.name)
            && let Some(&position) = by_name.get(name)
        {
            cubin.read_own_section(index, purpose, wanted, &mut kernels[position])?;
        }
    }

    for kernel in &mut kernels {
        // Older compilers do not mark spills, but without a stack there are none.
        if kernel.figures.spills.is_none() && kernel.figures.stack == Some(0) {
            kernel.figures.spills = Some(0);
        }
    }
    Ok(kernels)
}

/// A kernel's name has no dot, and ends the names of its sections. Returns what stands before it, and that name.
fn split_section_name(name: &[u8]) -> Option<(&[u8], &[u8])> {
    let dot = memchr::memrchr(b'.', name)?;
    if dot == 0 {
        return None;
    }
    Some((&name[..dot], &name[dot + 1..]))
}

struct Cubin<'a> {
    object: &'a Object,
    header: &'a Header,
    symbols: &'a [Symbol],
    budget: Budget,
}

impl Cubin<'_> {
    fn kernel_for(&self, symbol: &Symbol) -> Kernel {
        let mut kernel = Kernel::new(symbol.name.clone(), Some(symbol.size));
        // Its sections are added up later.
        kernel.own_bytes = 0;
        kernel.is_hollow = is_hollow(self.object, symbol);
        kernel.figures.shared = Some(0);

        // Up to ABI version 7, the code section's header has the count too, and before CUDA 8 only it has.
        if let Some(section) = symbol.section {
            let registers = self.header.sections[section].sh_info >> REGISTERS_SHIFT;
            if registers > 0 {
                kernel.figures.registers = Some(registers.into());
            }
        }
        kernel
    }

    fn read_own_section(
        &self,
        index: usize,
        purpose: &[u8],
        wanted: Wanted,
        kernel: &mut Kernel,
    ) -> Result<()> {
        let size = self.object.sections[index].size;
        kernel.own_bytes += size;
        if purpose == b".nv.info" {
            attributes::read_own(&self.object.section_data(index), &self.budget, kernel)?;
        } else if purpose == b".nv.shared" {
            kernel.figures.shared = Some(self.header.sections[index].sh_size);
        } else if wanted.digests && size > 0 && HASHED_SECTIONS.contains(&purpose) {
            self.budget.spend(size)?;
            kernel.digest = Some(kernel.digest.unwrap_or(0) ^ self.digest(index)?);
        }
        Ok(())
    }

    /// A relocation counts by its symbol's name, as the symbol's number depends on the other kernels.
    fn digest(&self, section: usize) -> Result<u128> {
        let bytes = self.object.section_data(section).read_all()?;
        let kind = self.header.sections[section].sh_type;
        let mut hasher = Xxh3::new();
        if kind == elf::SHT_REL || kind == elf::SHT_RELA {
            for relocation in relocations(self.header.encoder, &bytes, kind == elf::SHT_RELA) {
                hasher.update(self.stable_name(relocation.r_sym));
                hasher.update(&relocation.r_offset.to_le_bytes());
                hasher.update(&relocation.r_addend.to_le_bytes());
            }
        } else {
            hasher.update(&bytes);
        }
        Ok(hasher.digest128())
    }

    /// Returns a symbol's name, or nothing for those of the compiler's own, which it numbers through the whole file.
    fn stable_name(&self, symbol: u32) -> &[u8] {
        let Some(Symbol { name, .. }) = self.symbols.get(symbol as usize) else {
            return &[];
        };
        if name.starts_with(b"$") || name.contains("_GLOBAL__N_") {
            return &[];
        }
        &name[..name.len().min(LONGEST_HASHED_NAME)]
    }
}
