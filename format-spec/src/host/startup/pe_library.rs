//! The form of a Windows DLL.

use object::pe;

use super::{LEA_RCX, Startup, put_relative};
use crate::fields::Put;
use crate::host::pe_import::import_table;
use crate::plan::{self, Plan};
use crate::{Error, Name, Region, Result};

/// A file can only depend on a DLL by importing something from it.
pub const EXPORT: &str = "fatbundle_kernels";
const BASE: u64 = 0x1_8000_0000;
const PAGE: u64 = 4096;
const FILE_ALIGNMENT: u64 = 512;
const HEADERS_SIZE: u64 = 1024;
const TEXT: u64 = PAGE;
const IMPORTS: u64 = 2 * PAGE;
const CALL_INDIRECT: &[u8] = &[0xff, 0x15];

const CODE: u32 = 0x6000_0020;
const CONSTANT: u32 = 0x4000_0040;
const VARIABLE: u32 = 0xc000_0040;
const DISCARDABLE: u32 = 0x4200_0040;

/// `DllMain`, and behind it the export, which only returns.
fn code(argument: u64, slots: u64) -> Vec<u8> {
    let mut code = vec![0x48, 0x83, 0xec, 0x28]; // sub rsp, 40
    put_relative(&mut code, TEXT, LEA_RCX, argument);
    code.raw(&[0x83, 0xfa, 0x01, 0x77, 0x10, 0x72, 0x08]); // cmp edx, DLL_PROCESS_ATTACH; ja done; jb detach
    put_relative(&mut code, TEXT, CALL_INDIRECT, slots);
    code.raw(&[0xeb, 0x06]); // jmp done; detach:
    put_relative(&mut code, TEXT, CALL_INDIRECT, slots + 8);
    code.raw(&[0xb8, 1, 0, 0, 0, 0x48, 0x83, 0xc4, 0x28, 0xc3]); // done: mov eax, 1; add rsp, 40; ret
    code
}

fn export_table(address: u32, own_name: &Name, function: u32) -> Vec<u8> {
    let (names, mut table) = (address + 50, vec![0; 12]);
    table.u32(names).u32(1).u32(1).u32(1).u32(address + 40).u32(address + 44).u32(address + 48);
    table.u32(function).u32(names + own_name.len() as u32 + 1).u16(0);
    table.c_string(own_name);
    table.c_string(EXPORT.as_bytes());
    table
}

fn base_relocations(mut places: Vec<u64>) -> Vec<u8> {
    places.sort_unstable();
    let mut table = Vec::new();
    for page in places.chunk_by(|a, b| a / PAGE == b / PAGE) {
        table.u32((page[0] / PAGE * PAGE) as u32).u32(8 + 2 * page.len().next_multiple_of(2) as u32);
        page.iter().for_each(|place| _ = table.u16(pe::IMAGE_REL_BASED_DIR64.0 << 12 | (place % PAGE) as u16));
        table.align(4);
    }
    table
}

pub(super) fn encode(startup: &Startup, own_name: &Name, runtime: &Name) -> Result<Region> {
    let (imports, slots) = import_table(IMPORTS as u32, &[], runtime, &[startup.on_load, startup.on_unload]);
    let mut end = (IMPORTS + imports.len() as u64).next_multiple_of(PAGE);
    let mut place = |size: u64| {
        let address = end;
        end = (end + size.max(1)).next_multiple_of(PAGE);
        address
    };
    let mut addresses: Vec<u64> = startup.tables.iter().map(|table| place(table.bytes.len() as u64)).collect();
    // The payloads share one section, as their names are equal once cut to eight bytes.
    let (mut payloads, mut offsets) = (Plan::default(), Vec::new());
    for (_, payload) in &startup.payloads {
        payloads.align(16);
        offsets.push(payloads.offset());
        payloads.copy(payload);
    }
    let payloads_at = place(payloads.offset());
    addresses.extend(offsets.iter().map(|offset| payloads_at + offset));
    let code = code(addresses[startup.argument.0] + startup.argument.1, slots.into());
    let exports_at = place(PAGE + own_name.len() as u64);
    let exports = export_table(exports_at as u32, own_name, (TEXT + code.len() as u64 - 1) as u32);
    let places = startup
        .tables
        .iter()
        .zip(&addresses)
        .flat_map(|(table, base)| table.pointers.iter().map(move |(at, _)| base + at));
    let relocations = base_relocations(places.collect());
    let relocations_at = place(relocations.len() as u64);
    if end > i32::MAX as u64 {
        return Err(Error::unsupported("the DLL would pass 2 GiB, which Windows cannot load"));
    }
    let mut directories = [(0, 0); 16];
    directories[pe::IMAGE_DIRECTORY_ENTRY_EXPORT] = (exports_at, exports.len());
    directories[pe::IMAGE_DIRECTORY_ENTRY_IMPORT] = (IMPORTS, 40);
    directories[pe::IMAGE_DIRECTORY_ENTRY_BASERELOC] = (relocations_at, relocations.len());

    let mut sections: Vec<(&[u8], u64, u32, Region)> =
        vec![(b".text", TEXT, CODE, code.into()), (b".idata", IMPORTS, VARIABLE, imports.into())];
    let tables = startup.relocated(&addresses.iter().map(|address| BASE + address).collect::<Vec<_>>());
    for ((table, bytes), &address) in startup.tables.iter().zip(tables).zip(&addresses) {
        sections.push((table.name.as_bytes(), address, CONSTANT, bytes.into()));
    }
    sections.push((&startup.payloads[0].0, payloads_at, CONSTANT, payloads.finish()));
    // The padding keeps the sections adjacent in memory, which Windows demands.
    let exports = [exports, vec![0; PAGE as usize]].concat()[..PAGE as usize + own_name.len()].to_vec();
    sections.extend([
        (&b".edata"[..], exports_at, CONSTANT, exports.into()),
        (b".reloc", relocations_at, DISCARDABLE, relocations.into()),
    ]);

    let mut head = b"MZ".to_vec();
    head.resize(0x3c, 0);
    head.u32(0x40)
        .raw(b"PE\0\0")
        .u16(pe::IMAGE_FILE_MACHINE_AMD64.0)
        .u16(sections.len() as u16)
        .raw(&[0; 12])
        .u16(240)
        .u16(0x2022);
    head.u16(pe::IMAGE_NT_OPTIONAL_HDR64_MAGIC)
        .u16(14)
        .u32(FILE_ALIGNMENT as u32)
        .u64(0)
        .u32(TEXT as u32)
        .u32(TEXT as u32);
    head.u64(BASE)
        .u32(PAGE as u32)
        .u32(FILE_ALIGNMENT as u32)
        .u32(6)
        .u32(0)
        .u32(6)
        .u32(0)
        .u32(end as u32)
        .u32(HEADERS_SIZE as u32);
    // No checksum; the console subsystem; high-entropy ASLR and no executable data; stack and heap sizes.
    head.u32(0).u16(3).u16(0x0160).u64(1 << 20).u64(PAGE).u64(1 << 20).u64(PAGE).u32(0).u32(directories.len() as u32);
    directories.iter().for_each(|&(address, size)| _ = head.u32(address as u32).u32(size as u32));
    let mut body = Plan::default();
    body.pad_to(HEADERS_SIZE);
    for (name, address, characteristics, data) in &sections {
        head.raw(&[name, &[0; 8][..]].concat()[..8]).u32(data.len().max(1) as u32).u32(*address as u32);
        head.u32(data.len().next_multiple_of(FILE_ALIGNMENT) as u32)
            .u32(body.offset() as u32)
            .raw(&[0; 12])
            .u32(*characteristics);
        body.copy(data);
        body.align(FILE_ALIGNMENT);
    }
    Ok(plan::patch(&body.finish(), 0, &head))
}
