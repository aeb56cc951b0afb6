//! `repair`, checked with a second reader.

use crate::scratch::Scratch;

#[test]
fn a_pe_file_gets_a_dll_and_loses_its_signature() {
    let scratch = Scratch::default();
    let mut bytes = scratch.read("testdata/sycl/lost.exe");
    let directory = goblin::pe::PE::parse(&bytes)
        .unwrap()
        .header
        .dos_header
        .pe_pointer as usize
        + 24
        + 112
        + 4 * 8;
    let end = bytes.len() as u64;
    bytes[directory..][..8].copy_from_slice(&(end | 16 << 32).to_le_bytes());
    bytes.extend(b"\x10\0\0\0\0\x02\x02\0SIGNATUR");
    scratch.write("lost.exe", bytes);
    let repair =
        scratch.output("fatbundle repair lost.exe --from testdata/sycl/good.exe -o app.exe");
    let said = String::from_utf8([repair.stdout, repair.stderr].concat()).unwrap();
    assert!(
        repair.status.success() && said.contains("signature"),
        "{said}"
    );
    assert!(
        !scratch
            .run(0, "fatbundle verify --strict app.exe")
            .contains("undecided")
    );
    let [program, library] = ["app.exe", "app.exe.kernels.dll"].map(|name| scratch.read(name));
    let [program, library] =
        [&program, &library].map(|bytes| goblin::pe::PE::parse(bytes).unwrap());
    let import = program.imports.last().unwrap();
    assert_eq!(
        (import.dll, Some(&*import.name)),
        ("app.exe.kernels.dll", library.exports[0].name)
    );
    assert_eq!(library.libraries, ["sycl8.dll"]);
    assert!(program.certificates.is_empty());
}
