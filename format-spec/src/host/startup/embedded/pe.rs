//! Gives a linked PE file more sections, and an entry point that goes on to the old one.

use std::mem::offset_of;

use object::pe::{self, ImageDataDirectory, ImageLoadConfigDirectory64};
use object::{LittleEndian as LE, U32};

use crate::fields::Put;
use crate::host::Object;
use crate::host::coff::short_name;
use crate::host::coff_tables::at_relative;
use crate::host::linked::{based, encode_based};
use crate::host::pe_import;
use crate::host::pe_layout::{CONSTANT, PeFile};
use crate::host::startup::pe_library::{CALL_INDIRECT, join_payloads};
use crate::host::startup::tables::{LEA_RCX, Startup, put_relative};
use crate::{Error, Name, Region, Result};

pub(super) fn embed(
    startup: &Startup,
    object: &Object,
    runtime: &Name,
    unneeded: &[Name],
) -> Result<Region> {
    let mut file = PeFile::new(object)?;
    if guards_calls(object, &file) {
        return Err(Error::unsupported(
            "it was linked with Control Flow Guard, which allows no new entry point",
        )
        .hint("repair it without --embed, or repair its static libraries and link again"));
    }
    let slots = pe_import::import(
        object,
        &mut file,
        runtime,
        &[startup.on_load, startup.on_unload],
        unneeded,
    )?;
    let (payloads, offsets) = join_payloads(startup);
    let payloads = u64::from(file.add(&startup.payloads[0].0, CONSTANT, payloads)?);

    let (page, mut next) = (
        file.nt.optional_header.section_alignment.get(LE).into(),
        u64::from(file.next_address()),
    );
    let mut addresses = Vec::new();
    for table in &startup.tables {
        addresses.push(next);
        next += (table.bytes.len().max(1) as u64).next_multiple_of(page);
    }
    addresses.extend(offsets.iter().map(|offset| payloads + offset));
    let (mut relocations, base) = (based(object, file.image)?, file.image.base);
    let contents = startup.relocated(&Vec::from_iter(
        addresses.iter().map(|address| base.wrapping_add(*address)),
    ));
    for ((table, bytes), address) in startup.tables.iter().zip(contents).zip(&addresses) {
        file.add(table.name.as_bytes(), CONSTANT, bytes.into())?;
        relocations.extend(
            table
                .pointers
                .iter()
                .map(|(at, _)| (address + at, pe::IMAGE_REL_BASED_DIR64.0)),
        );
    }

    let flags = file.nt.file_header.characteristics.get(LE);
    let entry = Entry {
        address: file.next_address().into(),
        old: file
            .nt
            .optional_header
            .address_of_entry_point
            .get(LE)
            .into(),
        argument: addresses[startup.argument.0] + startup.argument.1,
        slots: slots.into(),
    };
    let executable = pe::IMAGE_SCN_CNT_CODE | pe::IMAGE_SCN_MEM_EXECUTE | pe::IMAGE_SCN_MEM_READ;
    let code = file.add(
        b".kernels",
        executable,
        entry.code(flags.contains(pe::IMAGE_FILE_DLL)).into(),
    )?;
    file.nt.optional_header.address_of_entry_point.set(LE, code);

    if !flags.contains(pe::IMAGE_FILE_RELOCS_STRIPPED) {
        // `strip` finds the table by its section's name.
        let old = file
            .sections
            .iter_mut()
            .filter(|section| section.name == short_name(b".reloc"));
        old.for_each(|section| section.name = short_name(b".vacated"));
        let table = encode_based(&relocations);
        let size = (table.len() as u32).into();
        let virtual_address = file
            .add(
                b".reloc",
                CONSTANT | pe::IMAGE_SCN_MEM_DISCARDABLE,
                table.into(),
            )?
            .into();
        file.directories[pe::IMAGE_DIRECTORY_ENTRY_BASERELOC] = ImageDataDirectory {
            virtual_address,
            size,
        };
    }
    file.finish()
}

/// Whether Windows calls only those of its functions that a table lists.
fn guards_calls(object: &Object, file: &PeFile) -> bool {
    const HAS_FUNCTION_TABLE: u32 = 0x400;
    let flags = |(address, _)| {
        let offset = offset_of!(ImageLoadConfigDirectory64, guard_flags) as u64;
        crate::fields::record::<U32<LE>>(
            &at_relative(object, file.image, address).ok()?,
            offset,
            "",
        )
        .ok()
    };
    let flags = file
        .image
        .directory(pe::IMAGE_DIRECTORY_ENTRY_LOAD_CONFIG)
        .and_then(flags);
    file.nt
        .optional_header
        .dll_characteristics
        .get(LE)
        .contains(pe::IMAGE_DLLCHARACTERISTICS_GUARD_CF)
        && flags.is_some_and(|flags| flags.get(LE) & HAS_FUNCTION_TABLE != 0)
}

/// Relative addresses.
struct Entry {
    address: u64,
    /// 0 for a DLL without one.
    old: u64,
    argument: u64,
    slots: u64,
}

impl Entry {
    /// Registers before the old entry point runs, and unregisters a DLL's tables after that has ended the DLL.
    fn code(&self, is_dll: bool) -> Vec<u8> {
        const SAVE: &[u8] = &[0x51, 0x52, 0x41, 0x50, 0x48, 0x83, 0xec, 0x20]; // push rcx, rdx, r8; sub rsp, 32
        const RESTORE: &[u8] = &[0x48, 0x83, 0xc4, 0x20, 0x41, 0x58, 0x5a, 0x59];
        const SUCCEED: &[u8] = &[0xb8, 1, 0, 0, 0, 0xc3]; // mov eax, 1; ret
        const CALL_SIZE: u8 = 8 + 7 + 6 + 8;
        let call = |code: &mut Vec<u8>, slot| {
            put_relative(code, self.address, LEA_RCX, self.argument);
            put_relative(code, self.address, CALL_INDIRECT, slot);
            code.raw(RESTORE);
        };
        let mut code = Vec::new();
        if is_dll {
            // cmp edx, DLL_PROCESS_ATTACH; ja old; jb detach
            code.raw(&[
                0x83,
                0xfa,
                0x01,
                0x77,
                2 + CALL_SIZE,
                0x72,
                CALL_SIZE + SUCCEED.len() as u8,
            ]);
        }
        call(code.raw(SAVE), self.slots);
        let old = self.address + code.len() as u64;
        match self.old {
            0 => _ = code.raw(SUCCEED),
            _ => {
                put_relative(&mut code, self.address, &[0xe9], self.old); // old: jmp
                code.push(0xcc);
            }
        }
        if is_dll {
            put_relative(code.raw(SAVE), self.address, &[0xe8], old); // detach: call old
            call(&mut code, self.slots + 8);
            code.raw(SUCCEED);
        }
        code
    }
}
