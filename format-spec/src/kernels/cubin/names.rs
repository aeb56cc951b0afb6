//! Finds the functions of a cubin by their names, without reading their attributes.

use object::Endianness;
use object::elf::FileHeader64;

use crate::host::Object;
use crate::image::elf::is_cuda_kernel;
use crate::{Name, Region, Result, limits};

/// `ptxas` starts the table of section names so, and the table of symbol names that follows it too.
const TABLE_START: &[u8] = b"\0.shstrtab\0.strtab\0.symtab\0";
/// So many bytes are decompressed at a time.
const STEP: u64 = 32 << 10;

/// Returns the number by which `nvdisasm` selects a kernel.
pub fn symbol_number(image: &Region, kernel: &Name) -> Result<Option<usize>> {
    let Some(object) = Object::parse(image)? else {
        return Ok(None);
    };
    let symbols = object.symbols()?;
    Ok(symbols
        .iter()
        .position(|symbol| is_cuda_kernel(symbol) && symbol.name == *kernel))
}

/// Returns the names of all functions, from the table of section names that `ptxas` puts right after the ELF header.
///
/// This spares decompressing the code. An image that is laid out in any other way gives `None`.
pub fn names_ahead(image: &Region) -> Result<Option<Vec<Name>>> {
    let header_size = size_of::<FileHeader64<Endianness>>() as u64;
    let rest = image.skip(header_size).take(limits::LOADED_BYTES);
    let Some(table) = section_names(&rest)? else {
        return Ok(None);
    };

    let mut names = Vec::new();
    for section in table.split(|&byte| byte == 0) {
        rest.check_name(0, section.len() as u64, "a section's name")?;
        if let Some(function) = section.strip_prefix(b".text.") {
            names.push(function.into());
        }
    }
    Ok(Some(names))
}

/// Reads `data` from the start of the first table up to that of the second.
fn section_names(data: &Region) -> Result<Option<Vec<u8>>> {
    let mut table = Vec::new();
    loop {
        // The second start may lie across two steps, and must not be taken for the first.
        let searched = table.len().saturating_sub(TABLE_START.len()) + 1;
        let more = data.skip(table.len() as u64).head(STEP)?;
        table.extend_from_slice(&more);
        if more.is_empty() || !table.starts_with(TABLE_START) {
            return Ok(None);
        }
        if let Some(distance) = memchr::memmem::find(&table[searched..], TABLE_START) {
            table.truncate(searched + distance);
            return Ok(Some(table));
        }
    }
}
