//! The form of a Windows DLL.

use object::write::StreamingBuffer;
use object::write::pe::{NtHeaders, SectionRange, Writer};
use object::{bytes_of, pe};

use super::tables::Startup;
use super::x86_64::{CALL_INDIRECT, Code, LEA_RCX};
use crate::fields::{Put, cannot_lay_out, zeroed};
use crate::host::coff::pe_import::ImportTable;
use crate::host::coff::pe_layout::{CONSTANT, LARGEST_IMAGE};
use crate::host::coff::short_name;
use crate::plan::Plan;
use crate::{Error, Name, Region, Result};

/// The one function that the DLL exports, since a file can only depend on a DLL by importing something from it.
pub const EXPORT: &str = "fatbundle_kernels";
/// The address at which a 64-bit DLL usually prefers to be loaded.
const BASE: u64 = 0x1_8000_0000;
const PAGE: u32 = 4096;
const FILE_ALIGNMENT: u32 = 512;
/// Besides the tables, there are sections for code, imports, exports, relocations and payloads.
const FIXED_SECTIONS: u16 = 5;

/// Returns a DLL called `own_name` that registers the tables with the DLL `runtime`.
pub(super) fn encode(startup: &Startup, own_name: &Name, runtime: &Name) -> Result<Region> {
    // The payloads come last, so the writer never needs to see them. A plain `Vec` would allocate room for them.
    let mut front = StreamingBuffer::new(Vec::new());
    let mut writer = Writer::new(true, PAGE, FILE_ALIGNMENT, &mut front);
    writer.reserve_dos_header();
    writer.reserve_nt_headers(pe::IMAGE_NUMBEROF_DIRECTORY_ENTRIES);
    writer.reserve_section_headers(FIXED_SECTIONS + startup.tables.len() as u16);

    let text = writer.reserve_text_section(dll_main(0, 0, 0).len() as u32);
    let imports = ImportTable::new(writer.virtual_len(), &[], runtime, &startup.functions());
    let idata = writer.reserve_idata_section(imports.bytes.len() as u32);
    // The export only returns, so it is the last instruction of the code.
    let export = text.virtual_address + text.virtual_size - 1;
    let exports = export_table(writer.virtual_len(), own_name, export);
    let edata = writer.reserve_edata_section(exports.len() as u32);
    let tables = reserve_tables(&mut writer, startup)?;
    let (payloads, offsets) = startup.joined_payloads();
    let last = reserve_constant(&mut writer, &payloads.name, payloads.data.len())?;

    let mut addresses: Vec<u64> = tables.iter().map(address_of).collect();
    for offset in offsets {
        addresses.push(address_of(&last) + offset);
    }
    let argument = startup.argument.resolve(&addresses);
    let code = dll_main(address_of(&text), argument, BASE + u64::from(imports.slots));

    writer.write_empty_dos_header().map_err(cannot_lay_out)?;
    writer.write_nt_headers(nt_headers(text.virtual_address));
    writer.write_section_headers();
    writer.write_section(text.file_offset, &code);
    writer.write_section(idata.file_offset, &imports.bytes);
    writer.write_section(edata.file_offset, &exports);
    for (range, table) in tables.iter().zip(&startup.tables) {
        writer.write_section(range.file_offset, &table.relocated(&addresses));
    }
    writer.write_reloc_section();

    let mut plan = Plan::default();
    plan.bytes(&front.into_inner());
    plan.copy(&payloads.data);
    plan.align(FILE_ALIGNMENT.into());
    Ok(plan.finish())
}

fn address_of(section: &SectionRange) -> u64 {
    BASE + u64::from(section.virtual_address)
}

/// Returns the entry point, for `address`. `slots` is where the loader stores the addresses of the two functions.
fn dll_main(address: u64, argument: u64, slots: u64) -> Vec<u8> {
    let mut code = Code::at(address);
    code.put(&[0x48, 0x83, 0xec, 0x28]); // sub rsp, 40
    code.put_relative(LEA_RCX, argument);
    code.put(&[0x83, 0xfa, 0x01]); // cmp edx, DLL_PROCESS_ATTACH
    code.put(&[0x77, 0x10]); // ja done
    code.put(&[0x72, 0x08]); // jb detach
    code.put_relative(CALL_INDIRECT, slots);
    code.put(&[0xeb, 0x06]); // jmp done
    code.put_relative(CALL_INDIRECT, slots + 8); // detach:
    code.put(&[0xb8, 1, 0, 0, 0]); // done: mov eax, 1
    code.put(&[0x48, 0x83, 0xc4, 0x28]); // add rsp, 40
    code.put(&[0xc3]); // ret
    code.bytes
}

/// Returns the directory, its three tables of one row each, and the names. Both addresses are relative.
fn export_table(address: u32, own_name: &Name, function: u32) -> Vec<u8> {
    let functions = address + size_of::<pe::ImageExportDirectory>() as u32;
    let names = functions + size_of::<u32>() as u32;
    let ordinals = names + size_of::<u32>() as u32;
    let dll_name = ordinals + size_of::<u16>() as u32;
    let function_name = dll_name + own_name.len() as u32 + 1;
    let directory = pe::ImageExportDirectory {
        name: dll_name.into(),
        base: 1.into(),
        number_of_functions: 1.into(),
        number_of_names: 1.into(),
        address_of_functions: functions.into(),
        address_of_names: names.into(),
        address_of_name_ordinals: ordinals.into(),
        ..zeroed()
    };

    let mut table = bytes_of(&directory).to_vec();
    table.u32(function).u32(function_name).u16(0);
    table.c_string(own_name);
    table.c_string(EXPORT.as_bytes());
    table
}

fn nt_headers(address_of_entry_point: u32) -> NtHeaders {
    NtHeaders {
        machine: pe::IMAGE_FILE_MACHINE_AMD64,
        time_date_stamp: 0,
        characteristics: pe::IMAGE_FILE_DLL
            | pe::IMAGE_FILE_EXECUTABLE_IMAGE
            | pe::IMAGE_FILE_LARGE_ADDRESS_AWARE,
        major_linker_version: 14,
        minor_linker_version: 0,
        address_of_entry_point,
        image_base: BASE,
        major_operating_system_version: 6,
        minor_operating_system_version: 0,
        major_image_version: 0,
        minor_image_version: 0,
        major_subsystem_version: 6,
        minor_subsystem_version: 0,
        subsystem: pe::IMAGE_SUBSYSTEM_WINDOWS_CUI,
        dll_characteristics: pe::IMAGE_DLLCHARACTERISTICS_HIGH_ENTROPY_VA
            | pe::IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE
            | pe::IMAGE_DLLCHARACTERISTICS_NX_COMPAT,
        size_of_stack_reserve: 1 << 20,
        size_of_stack_commit: PAGE.into(),
        size_of_heap_reserve: 1 << 20,
        size_of_heap_commit: PAGE.into(),
    }
}

fn reserve_constant(writer: &mut Writer, name: &[u8], size: u64) -> Result<SectionRange> {
    let end = u64::from(writer.virtual_len()) + size.next_multiple_of(PAGE.into());
    if end > LARGEST_IMAGE {
        let cause = "the DLL would pass 2 GiB, which Windows cannot load";
        return Err(Error::unsupported(cause));
    }
    let size = size as u32;
    Ok(writer.reserve_section(short_name(name), CONSTANT, size.max(1), size))
}

/// Reserves a section for each table, and one for the relocations of their pointers.
fn reserve_tables(writer: &mut Writer, startup: &Startup) -> Result<Vec<SectionRange>> {
    let mut sections = Vec::new();
    let mut slots = Vec::new();
    for table in &startup.tables {
        let section = reserve_constant(writer, table.name.as_bytes(), table.bytes.len() as u64)?;
        for pointer in &table.pointers {
            slots.push(section.virtual_address + pointer.offset as u32);
        }
        sections.push(section);
    }

    slots.sort_unstable();
    for slot in slots {
        writer.add_reloc(slot, pe::IMAGE_REL_BASED_DIR64);
    }
    writer.reserve_reloc_section();
    Ok(sections)
}
