//! The form of a Windows DLL.

use object::write::StreamingBuffer;
use object::write::pe::{NtHeaders, SectionRange, Writer};
use object::{bytes_of, pe};

use super::tables::{LEA_RCX, Startup, put_relative};
use crate::fields::{Put, cannot_lay_out, padded};
use crate::host::coff::short_name;
use crate::host::pe_import::import_table;
use crate::plan::Plan;
use crate::{Error, Name, Region, Result};

/// A file can only depend on a DLL by importing something from it.
pub const EXPORT: &str = "fatbundle_kernels";
const BASE: u64 = 0x1_8000_0000;
const PAGE: u32 = 4096;
const FILE_ALIGNMENT: u32 = 512;
/// Code, imports, exports, relocations and payloads.
const FIXED_SECTIONS: u16 = 5;
pub(super) const CALL_INDIRECT: &[u8] = &[0xff, 0x15];

/// `DllMain`, and behind it the export, which only returns.
fn code(address: u64, argument: u64, slots: u64) -> Vec<u8> {
    let mut code = vec![0x48, 0x83, 0xec, 0x28]; // sub rsp, 40
    put_relative(&mut code, address, LEA_RCX, argument);
    code.raw(&[0x83, 0xfa, 0x01, 0x77, 0x10, 0x72, 0x08]); // cmp edx, DLL_PROCESS_ATTACH; ja done; jb detach
    put_relative(&mut code, address, CALL_INDIRECT, slots);
    code.raw(&[0xeb, 0x06]); // jmp done; detach:
    put_relative(&mut code, address, CALL_INDIRECT, slots + 8);
    code.raw(&[0xb8, 1, 0, 0, 0, 0x48, 0x83, 0xc4, 0x28, 0xc3]); // done: mov eax, 1; add rsp, 40; ret
    code
}

/// The directory, its three tables of one row each, and the names.
fn export_table(address: u32, own_name: &Name, function: u32) -> Vec<u8> {
    let functions = address + size_of::<pe::ImageExportDirectory>() as u32;
    let (names, ordinals, strings) = (functions + 4, functions + 8, functions + 10);
    let directory = pe::ImageExportDirectory {
        name: strings.into(),
        base: 1.into(),
        number_of_functions: 1.into(),
        number_of_names: 1.into(),
        address_of_functions: functions.into(),
        address_of_names: names.into(),
        address_of_name_ordinals: ordinals.into(),
        ..padded(&[])
    };
    let mut table = bytes_of(&directory).to_vec();
    table
        .u32(function)
        .u32(strings + own_name.len() as u32 + 1)
        .u16(0)
        .c_string(own_name);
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
    if u64::from(writer.virtual_len()) + size.next_multiple_of(PAGE.into()) > i32::MAX as u64 {
        return Err(Error::unsupported(
            "the DLL would pass 2 GiB, which Windows cannot load",
        ));
    }
    let characteristics = pe::IMAGE_SCN_CNT_INITIALIZED_DATA | pe::IMAGE_SCN_MEM_READ;
    Ok(writer.reserve_section(
        short_name(name),
        characteristics,
        size.max(1) as u32,
        size as u32,
    ))
}

/// A section for each table, and one for the relocations of their pointers.
fn reserve_tables(writer: &mut Writer, startup: &Startup) -> Result<Vec<SectionRange>> {
    let (mut ranges, mut places) = (Vec::new(), Vec::new());
    for table in &startup.tables {
        let range = reserve_constant(writer, table.name.as_bytes(), table.bytes.len() as u64)?;
        places.extend(
            table
                .pointers
                .iter()
                .map(|&(at, _)| range.virtual_address + at as u32),
        );
        ranges.push(range);
    }
    places.sort_unstable();
    places
        .into_iter()
        .for_each(|place| writer.add_reloc(place, pe::IMAGE_REL_BASED_DIR64));
    writer.reserve_reloc_section();
    Ok(ranges)
}

/// The payloads share one section, as their names are equal once cut to eight bytes. Also gives their offsets in it.
pub(super) fn join_payloads(startup: &Startup) -> (Region, Vec<u64>) {
    let (mut section, mut offsets) = (Plan::default(), Vec::new());
    for (_, payload) in &startup.payloads {
        section.align(16);
        offsets.push(section.offset());
        section.copy(payload);
    }
    (section.finish(), offsets)
}

pub(super) fn encode(startup: &Startup, own_name: &Name, runtime: &Name) -> Result<Region> {
    // The payloads come last, so the writer never needs to see them. A plain `Vec` would allocate room for them.
    let mut front = StreamingBuffer::new(Vec::new());
    let mut writer = Writer::new(true, PAGE, FILE_ALIGNMENT, &mut front);
    writer.reserve_dos_header();
    writer.reserve_nt_headers(pe::IMAGE_NUMBEROF_DIRECTORY_ENTRIES);
    writer.reserve_section_headers(FIXED_SECTIONS + startup.tables.len() as u16);
    let text = writer.reserve_text_section(code(0, 0, 0).len() as u32);
    let (imports, slots) = import_table(
        writer.virtual_len(),
        &[],
        runtime,
        &[startup.on_load, startup.on_unload],
    );
    let idata = writer.reserve_idata_section(imports.len() as u32);
    let exports = export_table(
        writer.virtual_len(),
        own_name,
        text.virtual_address + text.virtual_size - 1,
    );
    let edata = writer.reserve_edata_section(exports.len() as u32);
    let tables = reserve_tables(&mut writer, startup)?;
    let (payloads, offsets) = join_payloads(startup);
    let last = reserve_constant(&mut writer, &startup.payloads[0].0, payloads.len())?;

    let address = |range: &SectionRange| BASE + u64::from(range.virtual_address);
    let addresses: Vec<u64> = tables
        .iter()
        .map(address)
        .chain(offsets.iter().map(|at| address(&last) + at))
        .collect();
    let argument = addresses[startup.argument.0] + startup.argument.1;
    writer.write_empty_dos_header().map_err(cannot_lay_out)?;
    writer.write_nt_headers(nt_headers(text.virtual_address));
    writer.write_section_headers();
    writer.write_section(
        text.file_offset,
        &code(address(&text), argument, BASE + u64::from(slots)),
    );
    writer.write_section(idata.file_offset, &imports);
    writer.write_section(edata.file_offset, &exports);
    for (range, bytes) in tables.iter().zip(startup.relocated(&addresses)) {
        writer.write_section(range.file_offset, &bytes);
    }
    writer.write_reloc_section();

    let mut plan = Plan::default();
    plan.bytes(&front.into_inner());
    plan.copy(&payloads);
    plan.align(FILE_ALIGNMENT.into());
    Ok(plan.finish())
}
