//! What host code will ask its runtime for: LLVM's offload entries, and the wrappers of HIP and CUDA.

use super::STREAMS;
use crate::host::Object;
use crate::host::memory::Memory;
use crate::{Name, Result};

pub const TABLE_PREFIXES: [&str; 2] = ["llvm_offload_entries", "omp_offloading_entries"];
const WRAPPER_SECTIONS: [&str; 3] = [".hipFatBinSegment", ".nvFatBinSegment", ".nvFatBi"];
const WRAPPER_MAGICS: [u32; 2] = [0x4849_5046, 0x4662_43b1];
const EXTERNAL_MAGICS: [u32; 2] = [u32::from_le_bytes(*b"HIPK"), u32::from_be_bytes(*b"HIPK")];
const OPENMP_KERNEL: &[u8] = b"__omp_offloading_";

/// The names of the kernels in the tables of offload entries. Entries with a size are variables.
pub fn kernels(object: &Object) -> Result<Vec<Name>> {
    let is_table = |name: &Name, prefix: &str| name.starts_with(prefix.as_bytes()) || object.name_is(name, prefix);
    let [new, old] =
        TABLE_PREFIXES.map(|prefix| object.sections_where(|name| is_table(name, prefix)).collect::<Vec<_>>());
    if new.is_empty() && old.is_empty() {
        return Ok(Vec::new());
    }
    let (memory, mut names) = (Memory::new(object)?, Vec::new());
    for table in new.into_iter().chain(old) {
        // Linkers pad between rows, and LLVM 20 put the new rows under the old name, so each row shows its own form.
        let mut rows = memory.section_rows(table, 8);
        while let Some(row) = rows.next() {
            let Ok([first, second, third, fourth]) = memory.words(row, "an offload entry") else { break };
            if first == 0 && second & 0xff00_ffff == 1 {
                let [.., name, size, _, _] = memory.words::<7>(row, "an offload entry")?;
                let name = memory.string(name, "an offload entry's name")?;
                let is_gpu_kernel = matches!(second >> 16 & 0xffff, 2 | 4) && second >> 32 & 7 == 0;
                names.extend((size == 0 && (is_gpu_kernel || name.starts_with(OPENMP_KERNEL))).then_some(name));
                rows.nth(5);
            } else if first != 0 && third == 0 && fourth >> 32 == 0 {
                names.extend(
                    memory
                        .string(second, "an offload entry's name")
                        .ok()
                        .filter(|name| name.starts_with(OPENMP_KERNEL)),
                );
                rows.nth(2);
            }
        }
    }
    Ok(names)
}

/// What the wrapper records of HIP and CUDA point at.
#[derive(Clone, Copy, Default)]
pub struct Wrappers {
    /// Some say that their device code was moved to side files.
    pub external: bool,
    /// How many point at something that is no container.
    pub dangling: usize,
}

pub fn wrappers(object: &Object) -> Result<Wrappers> {
    let mut found = Wrappers::default();
    let sections: Vec<usize> =
        object.sections_where(|name| WRAPPER_SECTIONS.iter().any(|known| object.name_is(name, known))).collect();
    if sections.is_empty() {
        return Ok(found);
    }
    let memory = Memory::new(object)?;
    // Sanitizers pad the records, so no stride is assumed.
    for row in sections.into_iter().flat_map(|section| memory.section_rows(section, 8)) {
        let Ok([magic, pointer]) = memory.words(row, "a wrapper") else { continue };
        found.external |= EXTERNAL_MAGICS.contains(&(magic as u32));
        // An object's null pointer stands for a symbol that the device link will define.
        if WRAPPER_MAGICS.contains(&(magic as u32)) && pointer != 0 {
            let head = memory
                .section_at(pointer)
                .map(|(section, offset)| object.section_data(section).skip(offset).head(64))
                .transpose()?;
            found.dangling +=
                usize::from(!head.is_some_and(|head| STREAMS.iter().any(|(recognises, _)| recognises(&head))));
        }
    }
    Ok(found)
}
