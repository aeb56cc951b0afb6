//! `repair`, checked with a second reader.

use goblin::pe::PE;

use crate::scratch::{Scratch, sample};

/// The size of a PE file's signature and COFF header together.
const PE_HEADER_SIZE: usize = 24;

/// The offset of the data directories in the optional header of a 64-bit file.
const DATA_DIRECTORIES: usize = 112;
const DATA_DIRECTORY_SIZE: usize = 8;
const IMAGE_DIRECTORY_ENTRY_SECURITY: usize = 4;

/// A `WIN_CERTIFICATE`: its length, revision and type, and then a signature that is not valid.
const CERTIFICATE: &[u8] = b"\x10\0\0\0\0\x02\x02\0SIGNATUR";

/// Returns the PE file `bytes` with a certificate at its end.
fn signed(mut bytes: Vec<u8>) -> Vec<u8> {
    let header = PE::parse(&bytes).unwrap().header.dos_header.pe_pointer as usize;
    let directories = header + PE_HEADER_SIZE + DATA_DIRECTORIES;
    let security = directories + IMAGE_DIRECTORY_ENTRY_SECURITY * DATA_DIRECTORY_SIZE;

    let offset = bytes.len() as u32;
    let size = CERTIFICATE.len() as u32;
    let entry = [offset.to_le_bytes(), size.to_le_bytes()].concat();
    bytes[security..][..DATA_DIRECTORY_SIZE].copy_from_slice(&entry);
    bytes.extend(CERTIFICATE);
    bytes
}

#[test]
fn a_pe_file_gets_a_dll_and_loses_its_signature() {
    let scratch = Scratch::default();
    scratch.write("lost.exe", signed(sample("sycl/lost.exe")));

    let command = "fatbundle repair lost.exe --from testdata/sycl/good.exe -o app.exe";
    scratch.run(2, command);
    let repair = scratch.output(&format!("{command} --force"));
    let said = String::from_utf8([repair.stdout, repair.stderr].concat()).unwrap();
    assert!(repair.status.success(), "{said}");
    assert!(said.contains("signature"), "{said}");

    let verdict = scratch.run(0, "fatbundle verify --strict app.exe");
    assert!(!verdict.contains("undecided"), "{verdict}");

    let program = scratch.read("app.exe");
    let program = PE::parse(&program).unwrap();
    let library = scratch.read("app.exe.kernels.dll");
    let library = PE::parse(&library).unwrap();
    let import = program.imports.last().unwrap();
    assert_eq!(import.dll, "app.exe.kernels.dll");
    assert_eq!(Some(&*import.name), library.exports[0].name);
    assert_eq!(library.libraries, ["sycl8.dll"]);
    assert!(program.certificates.is_empty());
}
