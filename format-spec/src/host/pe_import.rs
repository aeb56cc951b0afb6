//! Makes a linked PE file import one more DLL. The import table moves to a new section; no address changes.

use object::pe::{self, ImageImportDescriptor as Import};
use object::{bytes_of, bytes_of_slice};

use super::coff::Header;
use super::coff_tables::{at_relative, descriptors};
use super::pe_layout::{CONSTANT, PeFile};
use super::{Layout, Object};
use crate::fields::{Put, padded};
use crate::{Name, Region, Result};

/// The size of the descriptors `others`, one more and the terminator.
fn directory_size(others: &[Import]) -> u32 {
    ((others.len() + 2) * size_of::<Import>()) as u32
}

/// The descriptors `others`, one more for `library`, and all that it points to. Also gives the address of its slots.
pub(super) fn import_table(
    address: u32,
    others: &[Import],
    library: &Name,
    functions: &[&str],
) -> (Vec<u8>, u32) {
    let lookup = address + directory_size(others).next_multiple_of(8);
    let thunks_size = 8 * (functions.len() as u32 + 1);
    let (slots, names_at) = (lookup + thunks_size, lookup + 2 * thunks_size);
    let (mut names, mut thunks) = (Vec::new(), Vec::new());
    for function in functions {
        thunks.u64(u64::from(names_at) + names.align(2));
        names.u16(0).c_string(function.as_bytes());
    }
    thunks.u64(0);
    let name = (names_at + names.c_string(library) as u32).into();
    let new = Import {
        original_first_thunk: lookup.into(),
        name,
        first_thunk: slots.into(),
        ..padded(&[])
    };
    let mut table = [bytes_of_slice(others), bytes_of(&new)].concat();
    table.resize((lookup - address) as usize, 0);
    table.raw(&thunks).raw(&thunks).raw(&names);
    (table, slots)
}

pub fn is_signed(object: &Object) -> bool {
    matches!(&object.layout, Layout::Coff(Header { image: Some(image), .. }) if image.directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY).is_some())
}

/// A signature, which could no longer match, is removed.
pub fn add_import(object: &Object, library: &Name, function: &str) -> Result<Region> {
    let mut file = PeFile::new(object)?;
    import(object, &mut file, library, &[function], &[])?;
    file.finish()
}

/// Gives the relative address of the functions' slots. The DLLs `unneeded` are no longer loaded.
pub(super) fn import(
    object: &Object,
    file: &mut PeFile,
    library: &Name,
    functions: &[&str],
    unneeded: &[Name],
) -> Result<u32> {
    let mut others: Vec<Import> =
        descriptors(object, file.image, pe::IMAGE_DIRECTORY_ENTRY_IMPORT)?;
    others.retain(|import| {
        let name = at_relative(object, file.image, import.name.get(object::LittleEndian));
        let is = |own: &Name| {
            name.as_ref()
                .is_ok_and(|name| name.starts_with(&[own, &[0][..]].concat()).unwrap_or(false))
        };
        !unneeded.iter().any(is)
    });
    let (table, slots) = import_table(file.next_address(), &others, library, functions);
    let address = file.add(
        b".imports",
        CONSTANT | pe::IMAGE_SCN_MEM_WRITE,
        table.into(),
    )?;
    file.directories[pe::IMAGE_DIRECTORY_ENTRY_IMPORT] = pe::ImageDataDirectory {
        virtual_address: address.into(),
        size: directory_size(&others).into(),
    };
    Ok(slots)
}
