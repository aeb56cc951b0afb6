//! The MessagePack note of an AMD code object.

use std::collections::HashMap;

use object::read::elf::NoteIterator;
use object::{Endianness, elf};
use serde::Deserialize;
use xxhash_rust::xxh3::Xxh3;
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, IntoBytes};

use super::types::{Argument, Kernel, Wanted};
use crate::host::{Object, Symbol};
use crate::limits::Budget;
use crate::{Region, Result};

const METADATA: elf::NoteType = elf::NoteType(32);

#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(rename = "amdhsa.kernels", default, borrow)]
    kernels: Vec<Described<'a>>,
}

#[derive(Deserialize)]
struct Described<'a> {
    #[serde(rename = ".symbol")]
    descriptor: &'a str,
    #[serde(rename = ".vgpr_count")]
    vector_registers: Option<u64>,
    #[serde(rename = ".sgpr_count")]
    scalar_registers: Option<u64>,
    #[serde(rename = ".vgpr_spill_count")]
    vector_spills: Option<u64>,
    #[serde(rename = ".sgpr_spill_count")]
    scalar_spills: Option<u64>,
    #[serde(rename = ".group_segment_fixed_size")]
    shared: Option<u64>,
    #[serde(rename = ".private_segment_fixed_size")]
    stack: Option<u64>,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_threads: Option<u64>,
    #[serde(rename = ".args", default, borrow)]
    arguments: Vec<Parameter<'a>>,
}

#[derive(Deserialize)]
struct Parameter<'a> {
    #[serde(rename = ".offset")]
    offset: Option<u64>,
    #[serde(rename = ".size")]
    size: Option<u64>,
    #[serde(rename = ".value_kind", default)]
    kind: &'a str,
}

fn described<'a>(section: &Region, bytes: &'a [u8]) -> Result<Vec<Described<'a>>> {
    let damaged = |cause: &dyn std::fmt::Display| {
        section.damaged(0, format!("the kernels' note is not valid: {cause}"))
    };
    let notes = NoteIterator::<elf::FileHeader64<_>>::new(Endianness::Little, 4, bytes);
    let mut kernels = Vec::new();
    for note in notes.map_err(|error| damaged(&error))? {
        let note = note.map_err(|error| damaged(&error))?;
        if note.name() == b"AMDGPU" && note.n_type(Endianness::Little) == METADATA {
            let mut decoder = rmp_serde::Deserializer::from_read_ref(note.desc());
            decoder.set_max_depth(16);
            let metadata = Metadata::deserialize(&mut decoder);
            kernels.extend(
                metadata
                    .map_err(|error| damaged(&crate::Name::from(error.to_string())))?
                    .kernels,
            );
        }
    }
    Ok(kernels)
}

pub(super) fn kernels(object: &Object, wanted: Wanted) -> Result<Vec<Kernel>> {
    let (symbols, budget) = (object.symbols()?, Budget::for_size(object.data.len()));
    let headers = object
        .elf()
        .into_iter()
        .flat_map(|header| header.sections.iter().enumerate());
    let notes = headers
        .filter(|(_, section)| section.sh_type == elf::SHT_NOTE)
        .map(|(index, _)| {
            let section = object.section_data(index);
            budget
                .spend(section.len())
                .and_then(|()| Ok((section.read_all()?, section)))
        });
    let (notes, mut metadata) = (notes.collect::<Result<Vec<_>>>()?, HashMap::new());
    for (bytes, section) in &notes {
        metadata.extend(
            described(section, bytes)?
                .into_iter()
                .map(|kernel| (kernel.descriptor.as_bytes(), kernel)),
        );
    }
    let descriptors: HashMap<&[u8], &Symbol> = symbols
        .iter()
        .filter_map(|symbol| Some((symbol.name.strip_suffix(b".kd")?, symbol)))
        .collect();
    let mut by_address: Vec<&Symbol> = symbols
        .iter()
        .filter(|symbol| wanted.digests && symbol.size > 0)
        .collect();
    by_address.sort_by_key(|symbol| symbol.value);
    let mut kernels = Vec::new();
    for symbol in symbols
        .iter()
        .filter(|symbol| symbol.function && symbol.defined)
    {
        let Some(descriptor) = descriptors.get(&*symbol.name) else {
            continue;
        };
        let mut kernel = Kernel::new(symbol.name.clone(), Some(symbol.size));
        kernel.own_bytes = symbol.size.saturating_add(descriptor.size);
        if let Some(described) = metadata.remove(&*descriptor.name) {
            let figures = &mut kernel.figures;
            (figures.registers, figures.scalar_registers) =
                (described.vector_registers, described.scalar_registers);
            (figures.shared, figures.stack) = (described.shared, described.stack);
            figures.spills = described
                .vector_spills
                .into_iter()
                .chain(described.scalar_spills)
                .reduce(u64::saturating_add);
            figures.max_threads = described.max_threads;
            let declared = described
                .arguments
                .iter()
                .filter(|argument| !argument.kind.starts_with("hidden_"));
            kernel.arguments = Some(
                declared
                    .map(|&Parameter { offset, size, .. }| Argument { offset, size })
                    .collect(),
            );
        }
        if wanted.digests {
            budget.spend(symbol.size)?;
            kernel.digest = Some(digest(object, symbol, &by_address)?);
        }
        kernels.push(kernel);
    }
    Ok(kernels)
}

/// If `words` start by adding a literal to the program counter, the literal's position among them.
fn relative_literal(words: &[U32]) -> Option<usize> {
    // `s_getpc_b64` has one opcode up to gfx9, one in gfx10, and one since gfx11.
    const GET_PC: [u32; 3] = [0xbe80_1c00, 0xbe80_1f00, 0xbe80_4700];
    const ADD_LITERAL: u32 = 0x8000_ff00;
    const DESTINATION: u32 = 0x7f << 16;
    let destination = words
        .first()
        .map(|word| word.get())
        .filter(|word| GET_PC.contains(&(word & !DESTINATION)))?
        & DESTINATION;
    let add = words
        .iter()
        .take(6)
        .position(|&word| word == ADD_LITERAL | destination | destination >> 16)?;
    Some(add + 1).filter(|&literal| literal < words.len())
}

/// The distance to a function or variable changes with every other kernel, so what lies there counts in its place.
fn digest(object: &Object, kernel: &Symbol, by_address: &[&Symbol]) -> Result<u128> {
    let section = kernel.section.unwrap_or(0);
    let start = kernel.value.wrapping_sub(object.sections[section].address);
    let mut code = object
        .section_data(section)
        .slice(start, kernel.size, "a kernel")?
        .read_all()?;
    let mut hasher = Xxh3::new();
    let words = <[U32]>::mut_from_prefix(&mut code)
        .map(|(words, _)| words)
        .unwrap_or_default();
    for at in (0..words.len()).filter(|_| object.is_linked()) {
        let Some(literal) = relative_literal(&words[at..]).map(|literal| at + literal) else {
            continue;
        };
        let counter = kernel.value.wrapping_add(4 * (at as u64 + 1));
        let address =
            counter.wrapping_add_signed((std::mem::take(&mut words[literal]).get() as i32).into());
        let before =
            by_address[..by_address.partition_point(|symbol| symbol.value <= address)].last();
        match before.filter(|symbol| address - symbol.value < symbol.size) {
            Some(symbol) => {
                hasher.update(&symbol.name[..symbol.name.len().min(4096)]);
                hasher.update((address - symbol.value).as_bytes());
            }
            None => hasher.update(&object.at_address(address).unwrap_or_default().head(4)?),
        }
    }
    hasher.update(&code);
    Ok(hasher.digest128())
}
