//! The kernels of an AMD code object.

mod code;
mod digest;
mod metadata;
mod notes;
mod version_2;

use std::ops::Range;

use self::code::KernelSettings;
use self::notes::NoteSection;
use super::types::{Kernel, Wanted};
use crate::host::{Object, Symbol};
use crate::limits::Budget;
use crate::{Name, Region, Result, image};

/// Where a kernel's instructions lie, as a disassembler is told.
pub struct Instructions {
    /// The name of their section.
    pub section: Name,
    /// Their addresses.
    pub addresses: Range<u64>,
}

/// Returns where the instructions of `kernel` lie in the code object `image`.
pub fn amd_instructions(image: &Region, kernel: &Name) -> Result<Option<Instructions>> {
    let object = image::elf::parse(image)?;
    let symbols = object.symbols()?;
    let kernels = code::kernels(&object, &symbols)?;
    let Some(found) = kernels.iter().find(|it| it.symbol.name == *kernel) else {
        return Ok(None);
    };

    let start = found.symbol.value.saturating_add(found.header_size());
    let end = found.symbol.value.saturating_add(found.data.len());
    Ok(Some(Instructions {
        section: object.sections[found.section].name.clone(),
        addresses: start..end,
    }))
}

/// Returns the kernels, with what their headers and the metadata say about them.
pub(super) fn kernels(object: &Object, wanted: Wanted) -> Result<Vec<Kernel>> {
    let symbols = object.symbols()?;
    let budget = Budget::for_size(object.data.len());
    let notes = NoteSection::load_all(object, &budget)?;
    let mut by_descriptor = metadata::by_descriptor(&notes)?;
    let mut by_name = version_2::by_name(&notes)?;

    let mut by_address = Vec::new();
    if wanted.digests {
        by_address = symbols.iter().filter(|symbol| symbol.size > 0).collect();
        by_address.sort_by_key(|symbol: &&Symbol| symbol.value);
    }

    let mut kernels = Vec::new();
    for found in code::kernels(object, &symbols)? {
        let name = &found.symbol.name;
        let mut kernel = Kernel::new(name.clone(), Some(found.data.len() - found.header_size()));
        kernel.own_bytes = found.data.len();
        match &found.settings {
            KernelSettings::Descriptor(descriptor) => {
                kernel.own_bytes = kernel.own_bytes.saturating_add(descriptor.size);
                if let Some(description) = by_descriptor.remove(descriptor.name.as_bytes()) {
                    description.fill(&mut kernel);
                }
            }
            KernelSettings::Header(header) => {
                header.fill(&mut kernel.figures);
                if let Some(description) = by_name.remove(name.as_bytes()) {
                    description.fill(&mut kernel);
                }
            }
        }

        if wanted.digests {
            budget.spend(found.data.len())?;
            kernel.digest = Some(digest::of_kernel(object, &found, &by_address)?);
        }
        kernels.push(kernel);
    }
    Ok(kernels)
}
