//! `pack`, and `extract --host` with `pack --manifest`.

use crate::scratch::Scratch;

#[test]
fn a_second_reader_finds_the_image_in_every_kind_of_host() {
    for host in ["x86_64.o", "i386.o", "ppc32.o", "s390x.o", "x86_64.obj"] {
        let scratch = Scratch::default();
        scratch.run(
            0,
            &format!(
                "fatbundle pack testdata/host/{host} --image spir64=testdata/images/add.spv -o fat"
            ),
        );
        let bytes = scratch.read("fat");
        let sections: Vec<(String, std::ops::Range<usize>)> =
            match goblin::Object::parse(&bytes).unwrap() {
                goblin::Object::Elf(elf) => elf
                    .section_headers
                    .iter()
                    .map(|section| {
                        (
                            elf.shdr_strtab[section.sh_name].into(),
                            section.file_range().unwrap_or(0..0),
                        )
                    })
                    .collect(),
                goblin::Object::COFF(coff) => {
                    let range = |start, size| start as usize..(start + size) as usize;
                    coff.sections
                        .iter()
                        .map(|section| {
                            (
                                section.name().unwrap().into(),
                                range(section.pointer_to_raw_data, section.size_of_raw_data),
                            )
                        })
                        .collect()
                }
                _ => panic!("{host} is no object any more"),
            };
        let contents = |name: &str| {
            &bytes[sections
                .iter()
                .find(|(found, _)| found == name)
                .unwrap()
                .1
                .clone()]
        };
        assert_eq!(
            contents("__CLANG_OFFLOAD_BUNDLE__sycl-spir64-unknown-unknown"),
            scratch.read("testdata/images/add.spv")
        );
        assert_eq!(
            contents(".tgtsym")
                .split(|&byte| byte == 0)
                .filter(
                    |row| row.ends_with(b"-unknown.add_one") || row.ends_with(b"-unknown.add_two")
                )
                .count(),
            2
        );
    }
}

#[test]
fn a_manifest_is_read_as_people_save_it() {
    let scratch = Scratch::default();
    scratch.run(
        0,
        "fatbundle extract testdata/sycl/libscale.a --host -o parts",
    );
    scratch.run(0, "fatbundle pack --manifest parts -o clean.a");
    scratch.run(0, "mkdir parts/sub");
    scratch.run(0, "mv parts/0-scale-spir64.bc parts/sub");
    // Through `Value` the keys come out sorted, which is another order.
    let manifest: serde_json::Value =
        serde_json::from_slice(&scratch.read("parts/manifest.json")).unwrap();
    let text = format!("{manifest:#}")
        .replace("\"0-", "\"sub\\\\0-")
        .replace('\n', "\r\n");
    let marked = format!("\u{feff}{text}");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    for saved in [
        text.clone().into_bytes(),
        marked.clone().into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(&text, u16::to_le_bytes),
    ] {
        scratch.write("parts/manifest.json", saved);
        scratch.run(
            0,
            "fatbundle pack --manifest parts/manifest.json -o again.a",
        );
        assert!(scratch.read("again.a") == scratch.read("clean.a"));
    }
}
