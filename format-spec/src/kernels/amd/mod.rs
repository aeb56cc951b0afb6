//! The kernels of an AMD code object.

mod digest;
mod metadata;

use std::collections::HashMap;

use super::types::{Kernel, Wanted};
use crate::Result;
use crate::host::{Object, Symbol};
use crate::image::elf::AMD_DESCRIPTOR_SUFFIX;
use crate::limits::Budget;

/// Returns the functions that have a descriptor, with what the metadata says about them.
pub(super) fn kernels(object: &Object, wanted: Wanted) -> Result<Vec<Kernel>> {
    let symbols = object.symbols()?;
    let budget = Budget::for_size(object.data.len());
    let notes = metadata::load_notes(object, &budget)?;
    let mut described = metadata::by_descriptor(&notes)?;

    let mut descriptors: HashMap<&[u8], &Symbol> = HashMap::new();
    for symbol in &symbols {
        if let Some(kernel) = symbol.name.strip_suffix(AMD_DESCRIPTOR_SUFFIX) {
            descriptors.insert(kernel, symbol);
        }
    }
    let mut by_address = Vec::new();
    if wanted.digests {
        by_address = symbols.iter().filter(|symbol| symbol.size > 0).collect();
        by_address.sort_by_key(|symbol: &&Symbol| symbol.value);
    }

    let mut kernels = Vec::new();
    for symbol in &symbols {
        if !symbol.function || !symbol.defined {
            continue;
        }
        let Some(descriptor) = descriptors.get(symbol.name.as_bytes()) else {
            continue;
        };
        let mut kernel = Kernel::new(symbol.name.clone(), Some(symbol.size));
        kernel.own_bytes = symbol.size.saturating_add(descriptor.size);
        if let Some(description) = described.remove(descriptor.name.as_bytes()) {
            description.fill(&mut kernel);
        }
        if wanted.digests {
            budget.spend(symbol.size)?;
            kernel.digest = Some(digest::of_kernel(object, symbol, &by_address)?);
        }
        kernels.push(kernel);
    }
    Ok(kernels)
}
