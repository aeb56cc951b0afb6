//! LLVM's tables of offload entries, which name the kernels and variables that the host code uses.

use crate::container::offload;
use crate::gpu::Model;
use crate::host::Object;
use crate::host::memory::Memory;
use crate::{Name, Result};

/// The names of the section that holds the entries of all models: today, and before.
pub const ENTRY_TABLES: [&str; 2] = ["llvm_offload_entries", "omp_offloading_entries"];
/// Up to LLVM 19, HIP and CUDA had their own.
pub const GPU_TABLES: [&str; 2] = ["hip_offloading_entries", "cuda_offloading_entries"];
const OPENMP_KERNEL_PREFIX: &[u8] = b"__omp_offloading_";

const WORD: u64 = 8;
const NEW_ROW_WORDS: usize = 7;
const OLD_ROW_WORDS: usize = 4;
const NEW_ROW_VERSION: u16 = 1;
/// For HIP and CUDA these flags tell a kind of variable, and are clear for a kernel.
const VARIABLE_KIND_FLAGS: u64 = 7;

/// Returns the sections that hold the table of all models, whatever a link has added to their names.
pub fn entry_tables(object: &Object) -> impl Iterator<Item = usize> {
    object.sections_where(|name| name.starts_with_any(&ENTRY_TABLES))
}

/// Returns the kernels in the tables of offload entries.
pub fn entries(object: &Object) -> Result<Vec<Name>> {
    let tables: Vec<usize> = object
        .sections_where(|name| {
            is_one_of(object, name, ENTRY_TABLES) || is_one_of(object, name, GPU_TABLES)
        })
        .collect();
    if tables.is_empty() {
        return Ok(Vec::new());
    }

    let memory = Memory::new(object)?;
    let mut kernels = Vec::new();
    for table in tables {
        let is_for_gpu = is_one_of(object, &object.sections[table].name, GPU_TABLES);
        // Linkers pad between rows, and LLVM 20 put the new rows under the old name, so each row shows its own form.
        let mut words_to_skip = 0;
        for address in memory.section_rows(table, WORD) {
            if words_to_skip > 0 {
                words_to_skip -= 1;
                continue;
            }
            let row = new_row(&memory, address)?.or_else(|| old_row(&memory, address, is_for_gpu));
            if let Some(row) = row {
                kernels.extend(row.kernel);
                words_to_skip = row.words - 1;
            }
        }
    }
    Ok(kernels)
}

/// A link may have made a section's name longer or, in PE, shorter.
fn is_one_of(object: &Object, stored: &Name, tables: [&str; 2]) -> bool {
    stored.starts_with_any(&tables) || tables.iter().any(|table| object.name_is(stored, table))
}

struct Row {
    /// Its length.
    words: usize,
    /// Its name, unless it is for a variable.
    kernel: Option<Name>,
}

/// Reads the row of 56 bytes at `address`, if there is one.
fn new_row(memory: &Memory, address: u64) -> Result<Option<Row>> {
    let Ok([0, head, _, _]) = memory.words(address, "an offload entry") else {
        return Ok(None);
    };
    let version = head as u16;
    let kind = (head >> 16) as u16;
    let flags = head >> 32;
    if version != NEW_ROW_VERSION || kind > u8::MAX.into() {
        return Ok(None);
    }

    let [_reserved, _head, _address, name, size, _data, _auxiliary] =
        memory.words(address, "an offload entry")?;
    let name = memory.string(name, "an offload entry's name")?;
    let is_for_gpu = matches!(offload::model_of(kind), Model::Cuda | Model::Hip);
    let is_kernel = size == 0 && names_kernel(&name, flags, is_for_gpu);
    Ok(Some(Row {
        words: NEW_ROW_WORDS,
        kernel: is_kernel.then_some(name),
    }))
}

/// Reads the row of 32 bytes at `address`, if there is one without a size.
fn old_row(memory: &Memory, address: u64, is_for_gpu: bool) -> Option<Row> {
    let [host_address, name, size, flags] = memory.words(address, "an offload entry").ok()?;
    let reserved = flags >> 32;
    if host_address == 0 || size != 0 || reserved != 0 {
        return None;
    }

    let name = memory
        .string(name, "an offload entry's name")
        .unwrap_or_default();
    let is_kernel = !name.is_empty() && names_kernel(&name, flags, is_for_gpu);
    Some(Row {
        words: OLD_ROW_WORDS,
        kernel: is_kernel.then_some(name),
    })
}

fn names_kernel(name: &Name, flags: u64, is_for_gpu: bool) -> bool {
    name.starts_with(OPENMP_KERNEL_PREFIX) || (is_for_gpu && flags & VARIABLE_KIND_FLAGS == 0)
}
