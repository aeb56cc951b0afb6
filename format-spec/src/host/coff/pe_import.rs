//! Makes a linked PE file import one more DLL. The import table moves to a new section; no address changes.

use object::pe::{self, ImageImportDescriptor as Descriptor};
use object::{LittleEndian as LE, bytes_of, bytes_of_slice};

use super::pe_layout::{CONSTANT, PeFile};
use super::pe_tables::{at_relative, descriptors};
use crate::fields::{Put, zeroed};
use crate::host::Object;
use crate::{Name, Region, Result};

/// The size of a row in a lookup table or an address table.
const THUNK_SIZE: u32 = 8;

/// An import table with one new DLL.
pub(in crate::host) struct ImportTable {
    /// The descriptors, and all that the new one points to.
    pub bytes: Vec<u8>,
    /// The size of the descriptors with their terminator.
    pub directory_size: u32,
    /// The relative address of the words in which the loader stores the addresses of the new functions.
    pub slots: u32,
}

impl ImportTable {
    /// Lays out the descriptors `others` and one more for `library`, for the relative address `address`.
    pub fn new(address: u32, others: &[Descriptor], library: &Name, functions: &[&str]) -> Self {
        let directory_size = ((others.len() + 2) * size_of::<Descriptor>()) as u32;
        let thunks_size = THUNK_SIZE * (functions.len() as u32 + 1);
        let lookup = address + directory_size.next_multiple_of(THUNK_SIZE);
        let slots = lookup + thunks_size;
        let names_start = slots + thunks_size;

        let mut names = Vec::new();
        let mut thunks = Vec::new();
        for function in functions {
            let hint_offset = names.align(2);
            thunks.u64(u64::from(names_start) + hint_offset);
            names.u16(0).c_string(function.as_bytes());
        }
        thunks.u64(0);
        let library_name = names_start + names.c_string(library) as u32;

        let new = Descriptor {
            original_first_thunk: lookup.into(),
            name: library_name.into(),
            first_thunk: slots.into(),
            ..zeroed()
        };
        let mut bytes = [bytes_of_slice(others), bytes_of(&new)].concat();
        bytes.resize((lookup - address) as usize, 0);
        // The address table starts out as a copy of the lookup table.
        bytes.raw(&thunks).raw(&thunks).raw(&names);
        Self {
            bytes,
            directory_size,
            slots,
        }
    }
}

/// Tells whether `object` is a PE file with an Authenticode signature.
pub fn is_signed(object: &Object) -> bool {
    let Some(image) = object.pe() else {
        return false;
    };
    image
        .directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY)
        .is_some()
}

/// Returns `object` with an import of `function` from `library`. A signature, which could no longer match, is removed.
pub fn add_import(object: &Object, library: &Name, function: &str) -> Result<Region> {
    let mut file = PeFile::new(object)?;
    import(&mut file, library, &[function], &[])?;
    file.finish()
}

/// Adds the imports, and returns the relative address of their slots. The DLLs `unneeded` are no longer loaded.
pub(in crate::host) fn import(
    file: &mut PeFile,
    library: &Name,
    functions: &[&str],
    unneeded: &[Name],
) -> Result<u32> {
    let mut others: Vec<Descriptor> =
        descriptors(file.object, file.image, pe::IMAGE_DIRECTORY_ENTRY_IMPORT)?;
    others.retain(|descriptor| !is_for_any(file, descriptor, unneeded));

    let table = ImportTable::new(file.next_address(), &others, library, functions);
    let flags = CONSTANT | pe::IMAGE_SCN_MEM_WRITE;
    let address = file.add(b".imports", flags, table.bytes.into())?;
    file.directories[pe::IMAGE_DIRECTORY_ENTRY_IMPORT] = pe::ImageDataDirectory {
        virtual_address: address.into(),
        size: table.directory_size.into(),
    };
    Ok(table.slots)
}

fn is_for_any(file: &PeFile, descriptor: &Descriptor, libraries: &[Name]) -> bool {
    let name = at_relative(file.object, file.image, descriptor.name.get(LE))
        .and_then(|data| data.c_string(0, "an imported name"));
    name.is_ok_and(|name| libraries.contains(&name.into()))
}
