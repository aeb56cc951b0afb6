//! A writer changes only what it was asked to change, or refuses.

use fatbundle_format::container::attributes::Record;
use fatbundle_format::container::{self, Attributes, Container, Format, sycl_object};
use fatbundle_format::fields::Fields;
use fatbundle_format::host::edit::{Edit, NewSection, Role};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::host::{Object, elf_debug, elf_needed};
use fatbundle_format::{Image, Region, Result};

const TRAILER: &[u8] = b"appended by another tool";

fn real_file(path: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../testdata/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn parse(bytes: &[u8]) -> Object {
    Object::parse_host(&bytes.to_vec().into()).unwrap()
}

/// Decodes one container, and encodes it again.
fn rewritten(bytes: &[u8]) -> Result<Vec<u8>> {
    let container = &container::decode_all(&bytes.to_vec().into())?[0];
    (container.format.encode)(container)?.to_vec()
}

fn with_section(object: &[u8], name: &str) -> Vec<u8> {
    let mut edit = Edit::default();
    edit.add.push(NewSection {
        name: name.into(),
        role: Role::Annotation,
        data: vec![1; 100].into(),
    });
    edit.apply(&parse(object)).unwrap().to_vec().unwrap()
}

#[test]
fn a_fatbin_keeps_the_rest_of_a_longer_header() {
    let mut fatbin = real_file("cuda/plain.fatbin");
    fatbin.set(6, &24_u16.to_le_bytes());
    fatbin.splice(16..16, *b"8 bytes!");
    assert!(rewritten(&fatbin).unwrap() == fatbin);
}

#[test]
fn a_bundle_keeps_an_alignment_beyond_a_page() {
    let images = ["hip-gfx90a", "hip-gfx942"].map(|id| Image::new(id, vec![1; 10].into()));
    let mut container = Container::new(Format::BUNDLE, images.into());
    container.options.alignment = Some(65536);
    let bundle = (Format::BUNDLE.encode)(&container)
        .unwrap()
        .to_vec()
        .unwrap();
    assert_eq!(bundle.len(), 2 * 65536 + 10);
    assert!(rewritten(&bundle).unwrap() == bundle);
}

#[test]
fn text_outside_the_markers_of_a_bundle_is_not_lost() {
    let bundle = real_file("containers/text.bundle");
    assert!(rewritten(&[&bundle[..], b"\r\n\0"].concat()).unwrap() == bundle);
    for more in [&b"int x;\n"[..], &[b"int x;\n", &bundle[..]].concat()] {
        let error = rewritten(&[&bundle, more].concat()).unwrap_err();
        assert!(error.to_string().contains("outside its markers"), "{error}");
    }
}

#[test]
fn appended_data_stays_at_the_end_of_an_object() {
    for path in ["host/x86_64.o", "host/x86_64.obj", "host/bigobj.obj"] {
        let object = real_file(path);
        let edited = with_section(&[&object, TRAILER].concat(), ".more");
        assert!(edited == [&with_section(&object, ".more"), TRAILER].concat());
    }
}

#[test]
fn appended_data_outlasts_the_debug_sections_of_an_image() {
    let image = with_section(&real_file("host/x86_64.o"), ".debug_more");
    let image = Region::from([&image, TRAILER].concat());
    let stripped = elf_debug::strip(&image).unwrap().unwrap();
    assert!(stripped.len() < image.len());
    assert!(stripped.to_vec().unwrap().ends_with(TRAILER));
}

#[test]
fn a_program_with_appended_data_gets_no_further_library() {
    let program = parse(&[&real_file("sycl/lost"), TRAILER].concat());
    let error = elf_needed::add_needed(&program, &"libmore.so".into(), None).unwrap_err();
    assert!(error.to_string().contains("appended"), "{error}");
}

#[test]
fn a_program_whose_sections_misplace_the_loaders_tables_is_refused() {
    const ADDRESS: usize = 16;
    const OFFSET: usize = 24;
    const SIZE: usize = 32;
    const LINK: usize = 40;
    let program = real_file("sycl/lost");
    let elf = goblin::elf::Elf::parse(&program).unwrap();
    let add = |bytes: &[u8]| elf_needed::add_needed(&parse(bytes), &"libmore.so".into(), None);
    add(&program).unwrap();

    for (name, field) in [
        (".dynstr", ADDRESS),
        (".dynstr", OFFSET),
        (".dynstr", SIZE),
        (".dynsym", OFFSET),
        (".rela.dyn", OFFSET),
        (".dynamic", OFFSET),
        (".dynamic", LINK),
    ] {
        let mut sections = elf.section_headers.iter();
        let index = sections.position(|it| &elf.shdr_strtab[it.sh_name] == name);
        let at = elf.header.e_shoff as usize + 64 * index.unwrap() + field;
        let value = u32::from_le_bytes(program[at..at + 4].try_into().unwrap());

        let mut damaged = program.clone();
        damaged.set(at, &(value - 1).to_le_bytes());
        let error = add(&damaged).unwrap_err().to_string();
        assert!(error.contains("what is loaded"), "{name}, {field}: {error}");
    }
}

#[test]
fn upstreams_sycl_records_are_not_written_again_as_those_of_dpcpp() {
    let image = Image::new("sycl-spir64", real_file("images/add.spv").into())
        .with(Attributes::Sycl(Record::default().into()));
    for (offload_kind, is_written) in [(4, true), (8, false)] {
        let mut startup =
            sycl_object::registration(std::slice::from_ref(&image), 3, false).unwrap();
        let record = startup.tables[0]
            .bytes
            .chunks_mut(8)
            .find(|word| word.starts_with(&[3, 0, 4]));
        record.unwrap()[2] = offload_kind;
        let file = startup.object(Platform::Linux).unwrap();

        let contents = container::scan(&file, &file.head(64).unwrap());
        assert_eq!(contents.containers.len(), 1);
        let anchors =
            sycl_object::anchors_if_pure(&contents.object.unwrap(), contents.containers.iter());
        assert_eq!(anchors.unwrap().is_some(), is_written);
    }
}
