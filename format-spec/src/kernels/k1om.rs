//! Where the code of an offloaded region lies in a Xeon Phi file.

use super::Instructions;
use crate::{Name, Region, Result, image};

/// Returns where the function `entry` lies in `image`, if a symbol names it.
pub fn k1om_instructions(image: &Region, entry: &Name) -> Result<Option<Instructions>> {
    let object = image::elf::parse(image)?;
    let symbols = object.symbols()?;
    let Some(symbol) = symbols.iter().find(|it| it.name == *entry && it.function) else {
        return Ok(None);
    };
    let Some(section) = symbol.section.and_then(|index| object.sections.get(index)) else {
        return Ok(None);
    };

    let mut end = symbol.value.saturating_add(symbol.size);
    // A function without a size reaches to the next one, or to the end of its section.
    if symbol.size == 0 {
        end = section.address.saturating_add(section.size);
        for other in &symbols {
            if other.function && other.section == symbol.section && other.value > symbol.value {
                end = end.min(other.value);
            }
        }
    }
    Ok(Some(Instructions {
        section: section.name.clone(),
        addresses: symbol.value..end,
    }))
}
