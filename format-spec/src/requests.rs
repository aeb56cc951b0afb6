//! The tables through which host code asks for device code: LLVM's offload entries, and the wrappers of HIP and CUDA.

use crate::container::{self, offload};
use crate::gpu::Model;
use crate::host::Object;
use crate::host::memory::Memory;
use crate::{Name, Result};

pub const ENTRY_TABLES: [&str; 2] = ["llvm_offload_entries", "omp_offloading_entries"];
/// Up to LLVM 19, HIP and CUDA had their own.
const GPU_TABLES: [&str; 2] = ["hip_offloading_entries", "cuda_offloading_entries"];
const OPENMP_KERNEL: &[u8] = b"__omp_offloading_";

/// The sections that hold the table of all models, whatever a link has added to their names.
pub fn entry_tables(object: &Object) -> impl Iterator<Item = usize> {
    object.sections_where(|name| {
        ENTRY_TABLES
            .iter()
            .any(|prefix| name.starts_with(prefix.as_bytes()))
    })
}

/// The kernels in the tables of offload entries.
pub fn entries(object: &Object) -> Result<Vec<Name>> {
    let is_any = |name: &Name, known: [&str; 2]| {
        known
            .iter()
            .any(|prefix| name.starts_with(prefix.as_bytes()) || object.name_is(name, prefix))
    };
    let tables: Vec<usize> = object
        .sections_where(|name| is_any(name, ENTRY_TABLES) || is_any(name, GPU_TABLES))
        .collect();
    if tables.is_empty() {
        return Ok(Vec::new());
    }
    let (memory, mut names) = (Memory::new(object)?, Vec::new());
    for table in tables {
        // Linkers pad between rows, and LLVM 20 put the new rows under the old name, so each row shows its own form.
        let is_for_gpu = is_any(&object.sections[table].name, GPU_TABLES);
        let mut words = memory.section_rows(table, 8);
        while let Some(row) = words.next() {
            if let Some((length, kernel)) =
                new_entry(&memory, row)?.or_else(|| old_entry(&memory, row, is_for_gpu))
            {
                names.extend(kernel);
                words.nth(length - 2);
            }
        }
    }
    Ok(names)
}

/// The row's length in words, and its name unless it is a variable.
type Row = (usize, Option<Name>);

fn new_entry(memory: &Memory, row: u64) -> Result<Option<Row>> {
    let Ok([0, head, _, _]) = memory.words(row, "an offload entry") else {
        return Ok(None);
    };
    let (version, kind, flags) = (head as u16, (head >> 16) as u16, head >> 32);
    if version != 1 || kind > 0xff {
        return Ok(None);
    }
    let [_reserved, _head, _address, name, size, _data, _auxiliary] =
        memory.words(row, "an offload entry")?;
    let name = memory.string(name, "an offload entry's name")?;
    let is_gpu_kernel =
        matches!(offload::model_of(kind), Model::Cuda | Model::Hip) && flags & 7 == 0;
    Ok(Some((
        7,
        (size == 0 && (is_gpu_kernel || name.starts_with(OPENMP_KERNEL))).then_some(name),
    )))
}

fn old_entry(memory: &Memory, row: u64, is_for_gpu: bool) -> Option<Row> {
    let [address, name, size, flags] = memory.words(row, "an offload entry").ok()?;
    let is_kernel = |name: &Name| {
        name.starts_with(OPENMP_KERNEL) || (is_for_gpu && flags & 7 == 0 && !name.is_empty())
    };
    let name = || {
        memory
            .string(name, "an offload entry's name")
            .ok()
            .filter(is_kernel)
    };
    (address != 0 && size == 0 && flags >> 32 == 0).then(|| (4, name()))
}

/// The record that HIP or CUDA host code hands to its runtime to register one module.
#[derive(Clone, Debug)]
pub struct Wrapper {
    pub model: Model,
    pub address: u64,
    pub points_at: Pointee,
    /// Whether CUDA's device link wrote it.
    pub is_device_link: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointee {
    /// The container that starts in this section at this offset.
    Container(usize, u64),
    /// In an object, a symbol that the device link will define.
    Undefined,
    /// The device code was moved to side files.
    External,
    /// Something that is no container.
    Nothing,
}

pub fn wrappers(object: &Object) -> Result<Vec<Wrapper>> {
    let names = [".hipFatBinSegment", ".nvFatBinSegment", ".nvFatBi"];
    let sections: Vec<usize> = object
        .sections_where(|name| names.iter().any(|known| object.name_is(name, known)))
        .collect();
    if sections.is_empty() {
        return Ok(Vec::new());
    }
    let (memory, mut found) = (Memory::new(object)?, Vec::new());
    // Sanitizers pad the records, so no stride is assumed.
    for address in sections
        .into_iter()
        .flat_map(|section| memory.section_rows(section, 8))
    {
        let Ok([magic, pointer]) = memory.words(address, "a wrapper") else {
            continue;
        };
        let (model, points_at) = match &(magic as u32).to_be_bytes() {
            b"HIPK" | b"KPIH" => (Model::Hip, Pointee::External),
            b"HIPF" => (Model::Hip, pointee(object, &memory, pointer)?),
            b"FbC\xb1" => (Model::Cuda, pointee(object, &memory, pointer)?),
            _ => continue,
        };
        found.push(Wrapper {
            model,
            address,
            points_at,
            is_device_link: model == Model::Cuda && magic >> 32 == 2,
        });
    }
    Ok(found)
}

fn pointee(object: &Object, memory: &Memory, pointer: u64) -> Result<Pointee> {
    let starts_container = |section, offset| {
        object
            .section_data(section)
            .skip(offset)
            .head(64)
            .map(|head| container::signature(&head).is_some())
    };
    Ok(match memory.section_at(pointer) {
        _ if pointer == 0 => Pointee::Undefined,
        Some((section, offset)) if starts_container(section, offset)? => {
            Pointee::Container(section, offset)
        }
        _ => Pointee::Nothing,
    })
}
