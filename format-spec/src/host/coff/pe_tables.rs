//! Decodes the imports and exports of a PE file.

use object::pe::{self, ImageDelayloadDescriptor, ImageExportDirectory, ImageImportDescriptor};
use object::{LittleEndian as LE, Pod, U32};

use super::header::Image;
use crate::bytes::strings::counted_name;
use crate::fields::{record, records};
use crate::host::{Imports, Object};
use crate::limits::Budget;
use crate::{Name, Region, Result};

/// An imported name follows a hint of so many bytes.
const HINT_SIZE: u32 = 2;
/// What an import costs besides its name.
const IMPORT_COST: u64 = 64;

/// Returns the bytes from a relative address to the end of its section.
pub(in crate::host) fn at_relative(object: &Object, image: &Image, address: u32) -> Result<Region> {
    let Some(rest) = object.at_address(image.base.wrapping_add(address.into())) else {
        let cause = format!("the import table points outside the file, at {address:#x}");
        return Err(object.data.damaged(image.offset, cause));
    };
    Ok(rest)
}

/// Returns the rows of the table that a data directory points at, without the zeros that end it.
pub(super) fn descriptors<T: Pod>(object: &Object, image: &Image, index: usize) -> Result<Vec<T>> {
    let Some(directory) = image.directory(index) else {
        return Ok(Vec::new());
    };
    let table = at_relative(object, image, directory.address)?;
    let row_size = size_of::<T>() as u64;
    let mut end = 0;
    while !table.skip(end).take(row_size).is_all_zeros()? {
        end += row_size;
    }
    Ok(records(&table.read(0, end, "the import table")?).to_vec())
}

/// Returns what the file imports, at once or on first use.
pub(in crate::host) fn imports(object: &Object, image: &Image) -> Result<Imports> {
    let direct: Vec<ImageImportDescriptor> =
        descriptors(object, image, pe::IMAGE_DIRECTORY_ENTRY_IMPORT)?;
    let delayed: Vec<ImageDelayloadDescriptor> =
        descriptors(object, image, pe::IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT)?;

    let mut reader = ImportReader {
        object,
        image,
        budget: Budget::for_size(object.data.len()),
        imports: Imports::default(),
    };
    for entry in direct {
        // Some linkers write no name table, and leave the names in the address table.
        let thunks = match entry.original_first_thunk.get(LE) {
            0 => entry.first_thunk.get(LE),
            name_table => name_table,
        };
        reader.read_library(entry.name.get(LE), thunks)?;
    }
    for entry in delayed {
        let thunks = entry.import_name_table_rva.get(LE);
        reader.read_library(entry.dll_name_rva.get(LE), thunks)?;
    }
    Ok(reader.imports)
}

struct ImportReader<'a> {
    object: &'a Object,
    image: &'a Image,
    budget: Budget,
    imports: Imports,
}

impl ImportReader<'_> {
    /// Takes the relative addresses of a DLL's name, and of the table of what is imported from it.
    fn read_library(&mut self, name: u32, thunks: u32) -> Result<()> {
        let library = self.name_at(name)?;
        self.imports.libraries.push(library);

        let thunks = at_relative(self.object, self.image, thunks)?;
        let width = if self.image.wide { 8 } else { 4 };
        let ordinal_flag = 1 << (8 * width - 1);
        for offset in (0..).step_by(width) {
            self.budget.spend(IMPORT_COST)?;
            let mut bytes = [0; 8];
            thunks.read_into(offset, &mut bytes[..width], "an import")?;
            let thunk = u64::from_le_bytes(bytes);
            if thunk == 0 {
                break;
            }
            if thunk & ordinal_flag == 0 {
                let symbol = self.name_at((thunk as u32).saturating_add(HINT_SIZE))?;
                self.imports.symbols.push(symbol);
            }
        }
        Ok(())
    }

    fn name_at(&self, address: u32) -> Result<Name> {
        let data = at_relative(self.object, self.image, address)?;
        counted_name(&data, 0, &self.budget, "an imported name")
    }
}

/// Returns the names that the file exports.
pub(in crate::host) fn exported_names(object: &Object, image: &Image) -> Result<Vec<Name>> {
    let Some(exports) = export_directory(object, image)? else {
        return Ok(Vec::new());
    };
    let table = exports.address_of_names.get(LE);
    let count = exports.number_of_names.get(LE);

    let budget = Budget::for_size(object.data.len());
    let mut names = Vec::new();
    for address in relative_addresses(object, image, table, count, "the exported names")? {
        let data = at_relative(object, image, address)?;
        names.push(counted_name(&data, 0, &budget, "an exported name")?);
    }
    Ok(names)
}

/// Returns the addresses of all that the file exports, with or without a name.
pub(in crate::host) fn exported_addresses(object: &Object, image: &Image) -> Result<Vec<u64>> {
    let Some(exports) = export_directory(object, image)? else {
        return Ok(Vec::new());
    };
    let table = exports.address_of_functions.get(LE);
    let count = exports.number_of_functions.get(LE);

    let relative = relative_addresses(object, image, table, count, "the exported addresses")?;
    let addresses = relative
        .into_iter()
        .map(|address| image.base.wrapping_add(address.into()));
    Ok(addresses.collect())
}

fn export_directory(object: &Object, image: &Image) -> Result<Option<ImageExportDirectory>> {
    let Some(directory) = image.directory(pe::IMAGE_DIRECTORY_ENTRY_EXPORT) else {
        return Ok(None);
    };
    let data = at_relative(object, image, directory.address)?;
    Ok(Some(record(&data, 0, "the export table")?))
}

/// Reads the `count` relative addresses at the relative address `table`.
fn relative_addresses(
    object: &Object,
    image: &Image,
    table: u32,
    count: u32,
    what: &str,
) -> Result<Vec<u32>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let size = u64::from(count) * size_of::<u32>() as u64;
    let bytes = at_relative(object, image, table)?.read(0, size, what)?;
    let words = records::<U32<LE>>(&bytes);
    Ok(words.iter().map(|word| word.get(LE)).collect())
}
