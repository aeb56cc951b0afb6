//! `pack`, and `extract --host` with `pack --manifest`.

use goblin::Object;
use serde_json::Value;

use crate::scratch::{Scratch, sample};

/// Returns the contents of the section `name` in an ELF or COFF object, as goblin reads it.
fn section<'a>(bytes: &'a [u8], name: &str) -> &'a [u8] {
    match Object::parse(bytes).unwrap() {
        Object::Elf(elf) => {
            let mut headers = elf.section_headers.iter();
            let header = headers.find(|header| &elf.shdr_strtab[header.sh_name] == name);
            &bytes[header.unwrap().file_range().unwrap()]
        }
        Object::COFF(coff) => {
            let mut headers = coff.sections.iter();
            let header = headers
                .find(|header| header.name().unwrap() == name)
                .unwrap();
            &bytes[header.pointer_to_raw_data as usize..][..header.size_of_raw_data as usize]
        }
        _ => panic!("this is no object any more"),
    }
}

#[test]
fn a_second_reader_finds_the_image_in_every_kind_of_host() {
    for host in ["x86_64.o", "i386.o", "ppc32.o", "s390x.o", "x86_64.obj"] {
        let scratch = Scratch::default();
        let image = "spir64=testdata/images/add.spv";
        let command = format!("fatbundle pack testdata/host/{host} --image {image} -o fat");
        scratch.run(0, &command);
        let bytes = scratch.read("fat");

        let name = "__CLANG_OFFLOAD_BUNDLE__sycl-spir64-unknown-unknown";
        assert_eq!(section(&bytes, name), sample("images/add.spv"), "{host}");

        let symbols = String::from_utf8_lossy(section(&bytes, ".tgtsym"));
        for kernel in ["add_one", "add_two"] {
            let ending = format!("-unknown.{kernel}");
            let rows = symbols.split('\0').filter(|row| row.ends_with(&ending));
            assert_eq!(rows.count(), 1, "{host}: {symbols:?}");
        }
    }
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn a_manifest_is_read_as_people_save_it() {
    let scratch = Scratch::default();
    scratch.copy("sycl/libscale.a", "libscale.a");
    scratch.run(0, "fatbundle extract libscale.a --host -o parts");
    scratch.run(0, "fatbundle pack --manifest parts -o clean.a");
    scratch.run(0, "mkdir parts/sub");
    scratch.run(0, "mv parts/0-scale-spir64.bc parts/sub");

    // Through `Value` the keys come out sorted, which is another order.
    let mut manifest: Value = serde_json::from_slice(&scratch.read("parts/manifest.json")).unwrap();
    manifest["images"][0]["file"] = "sub\\0-scale-spir64.bc".into();
    let text = format!("{manifest:#}").replace('\n', "\r\n");
    let marked = format!("\u{feff}{text}");

    let forms = [
        text.clone().into_bytes(),
        marked.clone().into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
    ];
    for saved in forms {
        scratch.write("parts/manifest.json", saved);
        scratch.run(
            0,
            "fatbundle pack --manifest parts/manifest.json -o again.a",
        );
        assert!(scratch.read("again.a") == scratch.read("clean.a"));
    }
}
