//! Gives a linked PE file more sections, and an entry point that goes on to the old one.

use std::mem::offset_of;

use object::LittleEndian as LE;
use object::pe::{self, ImageDataDirectory, ImageLoadConfigDirectory64};

use crate::host::Object;
use crate::host::coff::pe_layout::{CONSTANT, PeFile};
use crate::host::coff::pe_tables::at_relative;
use crate::host::coff::{pe_import, pe_relocations, short_name};
use crate::host::startup::tables::Startup;
use crate::host::startup::x86_64::{CALL, CALL_INDIRECT, Code, JUMP, LEA_RCX, TRAP};
use crate::{Error, Name, Region, Result};

const IMAGE_GUARD_CF_FUNCTION_TABLE_PRESENT: u32 = 0x400;

/// `push rcx; push rdx; push r8; sub rsp, 32`, which keeps the arguments of an entry point across a call.
const SAVE: &[u8] = &[0x51, 0x52, 0x41, 0x50, 0x48, 0x83, 0xec, 0x20];
/// `add rsp, 32; pop r8; pop rdx; pop rcx`.
const RESTORE: &[u8] = &[0x48, 0x83, 0xc4, 0x20, 0x41, 0x58, 0x5a, 0x59];
/// `mov eax, 1; ret`.
const SUCCEED: &[u8] = &[0xb8, 1, 0, 0, 0, 0xc3];

/// Returns `object` with the tables, and the code that registers them with the DLL `runtime`.
pub(super) fn embed(
    startup: &Startup,
    object: &Object,
    runtime: &Name,
    unneeded: &[Name],
) -> Result<Region> {
    let mut file = PeFile::new(object)?;
    if guards_calls(&file) {
        let cause = "it was linked with Control Flow Guard, which allows no new entry point";
        let hint = "repair it without --embed, or repair its static libraries and link again";
        return Err(Error::unsupported(cause).hint(hint));
    }
    let slots = pe_import::import(&mut file, runtime, &startup.functions(), unneeded)?;
    let addresses = add_data(&mut file, startup)?;

    let flags = file.nt.file_header.characteristics.get(LE);
    let entry_point = EntryPoint {
        address: file.next_address().into(),
        old: file
            .nt
            .optional_header
            .address_of_entry_point
            .get(LE)
            .into(),
        argument: startup.argument.resolve(&addresses),
        slots: slots.into(),
    };
    let code = entry_point.code(flags.contains(pe::IMAGE_FILE_DLL));
    let executable = pe::IMAGE_SCN_CNT_CODE | pe::IMAGE_SCN_MEM_EXECUTE | pe::IMAGE_SCN_MEM_READ;
    let address = file.add(b".kernels", executable, code.into())?;
    file.nt
        .optional_header
        .address_of_entry_point
        .set(LE, address);

    if !flags.contains(pe::IMAGE_FILE_RELOCS_STRIPPED) {
        add_relocations(&mut file, startup, &addresses)?;
    }
    file.finish()
}

/// Adds the payloads and the tables, and returns the relative addresses of the tables and then of the payloads.
fn add_data(file: &mut PeFile, startup: &Startup) -> Result<Vec<u64>> {
    let (payloads, offsets) = startup.joined_payloads();
    let payloads_address = u64::from(file.add(&payloads.name, CONSTANT, payloads.data)?);

    // The tables point at each other, so their addresses must be known before the first is added.
    let mut addresses = Vec::new();
    let mut next = u64::from(file.next_address());
    for table in &startup.tables {
        addresses.push(next);
        next += (table.bytes.len().max(1) as u64).next_multiple_of(file.section_alignment);
    }
    for offset in offsets {
        addresses.push(payloads_address + offset);
    }

    let absolute: Vec<u64> = addresses
        .iter()
        .map(|&address| file.image.base.wrapping_add(address))
        .collect();
    for table in &startup.tables {
        file.add(
            table.name.as_bytes(),
            CONSTANT,
            table.relocated(&absolute).into(),
        )?;
    }
    Ok(addresses)
}

/// Writes the base relocations anew, with those for the pointers of the tables at the relative `addresses`.
fn add_relocations(file: &mut PeFile, startup: &Startup, addresses: &[u64]) -> Result<()> {
    let mut relocations = pe_relocations::read(file.object, file.image)?;
    for (table, address) in startup.tables.iter().zip(addresses) {
        for pointer in &table.pointers {
            relocations.insert(address + pointer.offset, pe::IMAGE_REL_BASED_DIR64.0);
        }
    }

    // `strip` finds the table by its section's name.
    for section in &mut file.sections {
        if section.name == short_name(b".reloc") {
            section.name = short_name(b".vacated");
        }
    }
    let table = pe_relocations::encode(&relocations);
    let size = table.len() as u32;
    let flags = CONSTANT | pe::IMAGE_SCN_MEM_DISCARDABLE;
    let address = file.add(b".reloc", flags, table.into())?;
    file.directories[pe::IMAGE_DIRECTORY_ENTRY_BASERELOC] = ImageDataDirectory {
        virtual_address: address.into(),
        size: size.into(),
    };
    Ok(())
}

/// Tells whether Windows calls only those of the file's functions that a table lists.
fn guards_calls(file: &PeFile) -> bool {
    let characteristics = file.nt.optional_header.dll_characteristics.get(LE);
    characteristics.contains(pe::IMAGE_DLLCHARACTERISTICS_GUARD_CF)
        && guard_flags(file).is_some_and(|flags| flags & IMAGE_GUARD_CF_FUNCTION_TABLE_PRESENT != 0)
}

fn guard_flags(file: &PeFile) -> Option<u32> {
    let directory = file
        .image
        .directory(pe::IMAGE_DIRECTORY_ENTRY_LOAD_CONFIG)?;
    let configuration = at_relative(file.object, file.image, directory.address).ok()?;
    let offset = offset_of!(ImageLoadConfigDirectory64, guard_flags) as u64;
    let bytes = configuration.array(offset, "the guard's flags").ok()?;
    Some(u32::from_le_bytes(bytes))
}

/// The relative addresses that the new entry point works with.
struct EntryPoint {
    address: u64,
    /// The old entry point, which is 0 for a DLL without one.
    old: u64,
    argument: u64,
    /// Where the loader stores the addresses of the two functions.
    slots: u64,
}

impl EntryPoint {
    /// Registers before the old entry point runs, and unregisters a DLL's tables after that has ended the DLL.
    fn code(&self, is_dll: bool) -> Vec<u8> {
        // Each of the two instructions between `SAVE` and `RESTORE` ends in a distance of four bytes.
        const REGISTRATION_SIZE: u8 =
            (SAVE.len() + LEA_RCX.len() + 4 + CALL_INDIRECT.len() + 4 + RESTORE.len()) as u8;
        let mut code = Code::at(self.address);
        if is_dll {
            code.put(&[0x83, 0xfa, 0x01]); // cmp edx, DLL_PROCESS_ATTACH
            code.put(&[0x77, 2 + REGISTRATION_SIZE]); // ja old
            code.put(&[0x72, REGISTRATION_SIZE + SUCCEED.len() as u8]); // jb detach
        }
        code.put(SAVE);
        self.call_with_argument(&mut code, self.slots);
        code.put(RESTORE);

        // Both forms have the same size.
        let old = code.here();
        if self.old == 0 {
            code.put(SUCCEED);
        } else {
            code.put_relative(JUMP, self.old);
            code.put(&[TRAP]);
        }

        if is_dll {
            code.put(SAVE); // detach:
            code.put_relative(CALL, old);
            self.call_with_argument(&mut code, self.slots + 8);
            code.put(RESTORE);
            code.put(SUCCEED);
        }
        code.bytes
    }

    fn call_with_argument(&self, code: &mut Code, slot: u64) {
        code.put_relative(LEA_RCX, self.argument);
        code.put_relative(CALL_INDIRECT, slot);
    }
}
