//! The limits in `docs/limits.md` that this crate enforces: each passes at its value, and is refused beyond it.

use std::fmt::Debug;

use fatbundle_format::archive::{self, Member, Style};
use fatbundle_format::container::{self, Container, Format, bundle_sections};
use fatbundle_format::fields::Put;
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::{Edit, NewSection, Role};
use fatbundle_format::plan::Plan;
use fatbundle_format::stream::{self, Check, Method};
use fatbundle_format::{ErrorKind, Image, Region, Result, images};
use object::write::{Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags};

const MIB: usize = 1 << 20;

#[track_caller]
fn assert_over_limit<T: Debug>(result: Result<T>) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    assert!(error.to_string().contains("limit"), "{error}");
}

/// `attempt` handles a name, and must take one of 1 MiB but no longer one.
#[track_caller]
fn assert_name_limit(attempt: impl Fn(&[u8]) -> Result<()>) {
    attempt(&vec![b'n'; MIB]).unwrap();
    assert_over_limit(attempt(&vec![b'n'; MIB + 1]));
    assert_over_limit(attempt(&vec![b'n'; 2 * MIB]));
}

fn read_images(bytes: Vec<u8>) -> Result<()> {
    assert!(!images(bytes)?.is_empty());
    Ok(())
}

fn bundle(id: &[u8]) -> Vec<u8> {
    let mut bytes = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    bytes.u64(1).u64(56 + id.len() as u64).u64(1);
    bytes.u64(id.len() as u64).raw(id).raw(b"x");
    bytes
}

/// Returns an offload binary whose one entry has one key.
fn offload_binary(version: u32, key: &[u8], value: &[u8]) -> Vec<u8> {
    let key_start = 96;
    let value_start = key_start + key.len() as u64 + 1;
    let end = value_start + value.len() as u64 + 1;
    let mut bytes = b"\x10\xff\x10\xad".to_vec();
    bytes.u32(version).u64(end).u64(32).u64(1);
    bytes.u64(0).u64(72).u64(1).u64(end).u64(0);
    bytes
        .u64(key_start)
        .u64(value_start)
        .u64(value.len() as u64);
    bytes.c_string(key);
    bytes.c_string(value);
    bytes
}

fn object_with(format: BinaryFormat, sections: &[(&[u8], &[u8])], symbol: &[u8]) -> Region {
    let mut file = object::write::Object::new(format, Architecture::X86_64, Endianness::Little);
    for (name, data) in sections {
        let section = file.add_section(Vec::new(), name.to_vec(), SectionKind::ReadOnlyData);
        file.append_section_data(section, data, 8);
    }
    file.add_symbol(Symbol {
        name: symbol.to_vec(),
        value: 0,
        size: 0,
        kind: object::SymbolKind::Data,
        scope: object::SymbolScope::Dynamic,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    });
    file.write().unwrap().into()
}

fn member_header(name: &str, size: usize) -> Vec<u8> {
    format!("{name:16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644).into_bytes()
}

#[test]
fn target_ids_and_the_strings_of_containers() {
    assert_name_limit(|id| read_images(bundle(id)));
    assert_name_limit(|id| {
        let mut text = Vec::new();
        for side in ["START", "END"] {
            text.raw(format!("\n// __CLANG_OFFLOAD_BUNDLE____{side}__ ").as_bytes());
            text.raw(id).raw(b"\n");
        }
        read_images(text)
    });
    for version in [1, 2] {
        assert_name_limit(|key| read_images(offload_binary(version, key, b"value")));
        assert_name_limit(|value| read_images(offload_binary(version, b"key", value)));
        assert_over_limit(images(offload_binary(version, b"arch", &vec![b'n'; MIB])));
    }
}

#[test]
fn the_names_of_archive_members() {
    assert_name_limit(|name| {
        let mut table = [name, b"/\n"].concat();
        table.align(2);
        let mut gnu = archive::MAGIC.to_vec();
        gnu.raw(&member_header("//", table.len())).raw(&table);
        gnu.raw(&member_header("/0", 0));
        archive::decode(&gnu.into()).map(drop)
    });
    assert_name_limit(|name| {
        let mut bsd = archive::MAGIC.to_vec();
        bsd.raw(&member_header(&format!("#1/{}", name.len()), name.len()));
        bsd.raw(name);
        archive::decode(&bsd.into()).map(drop)
    });
}

#[test]
fn the_names_of_sections_and_symbols() {
    for format in [BinaryFormat::Elf, BinaryFormat::Coff] {
        assert_name_limit(|name| {
            Object::parse(&object_with(format, &[(name, b"x")], b"s")).map(drop)
        });
        assert_name_limit(|name| {
            let object = Object::parse_host(&object_with(format, &[], name))?;
            object.symbols().map(drop)
        });
    }
    assert_name_limit(|name| {
        let table = [b"sycl-spir64.", name, b"\0"].concat();
        let file = object_with(BinaryFormat::Elf, &[(b".tgtsym", &table)], b"s");
        bundle_sections::device_symbols(&Object::parse_host(&file)?).map(drop)
    });
    assert_name_limit(|name| {
        let table = [name, &[0; 16]].concat();
        let file = object_with(BinaryFormat::Elf, &[(b".gnu.lto_.symtab", &table)], b"s");
        archive::indexed_symbols(&file).map(drop)
    });
}

#[test]
fn the_names_of_kernels() {
    assert_name_limit(|name| {
        let text = [b".version 8.0\n.entry ", name, b"() {}\n"].concat();
        Image::new("compute_90", text.into()).kernels().map(drop)
    });
}

#[test]
fn no_name_is_written_that_could_not_be_read() {
    for format in [Format::BUNDLE, Format::TEXT_BUNDLE] {
        assert_name_limit(|id| {
            let container = Container::new(format, vec![Image::new(id, vec![1].into())]);
            (format.encode)(&container).map(drop)
        });
    }
    assert_name_limit(|name| {
        let members = [Member::new(name.into(), Region::default())];
        archive::encode(&members, &[], Style::default()).map(drop)
    });
    assert_name_limit(|name| {
        let mut edit = Edit::default();
        edit.add.push(NewSection {
            name: name.into(),
            role: Role::Excluded,
            data: Region::default(),
        });
        let file = object_with(BinaryFormat::Elf, &[], b"s");
        edit.apply(&Object::parse_host(&file)?).map(drop)
    });
}

/// Returns a zstd frame that holds `raw` in one stored block, states its size, and asks for a window of `1 << log`.
fn zstd_frame(raw: &[u8], log: u8) -> Vec<u8> {
    let mut frame = vec![0x28, 0xb5, 0x2f, 0xfd, 0x80, (log - 10) << 3];
    frame.u32(raw.len() as u32);
    let last_block = (raw.len() as u32) << 3 | 1;
    frame.raw(&last_block.to_le_bytes()[..3]).raw(raw);
    frame
}

#[test]
fn the_window_of_zstd_on_every_way_of_decoding() {
    let raw = bundle(b"hip-amdgcn-amd-amdhsa--gfx90a");
    let size = raw.len() as u64;
    let ways: [&dyn Fn(Region) -> Result<()>; 4] = [
        &|frame| stream::zstd_frame(frame)?.to_vec().map(drop),
        &|frame| stream::seekable(&stream::zstd_frame(frame)?).map(drop),
        &|frame| stream::stored_len(&frame, Method::Zstd, size).map(drop),
        &|frame| {
            stream::verify(&stream::decompressed(
                frame,
                Method::Zstd,
                size,
                Check::Nothing,
            )?)
        },
    ];
    for decode in ways {
        decode(zstd_frame(&raw, 27).into()).unwrap();
        assert_over_limit(decode(zstd_frame(&raw, 28).into()));
        assert_over_limit(decode(zstd_frame(&raw, 30).into()));
    }
}

#[test]
fn the_tables_of_an_archive() {
    for name in ["/", "//", "__.SYMDEF"] {
        let mut plan = Plan::default();
        plan.bytes(archive::MAGIC);
        plan.bytes(&member_header(name, 2 << 30));
        plan.pad_to(plan.offset() + (2 << 30));
        assert_over_limit(archive::decode(&plan.finish()).map(drop));
    }
}

#[test]
fn the_images_of_all_sections_count_together() {
    let empty_fatbins = b"\x50\xed\x55\xba\x01\0\x10\0\0\0\0\0\0\0\0\0".repeat(MIB / 2 + 1);
    let section: (&[u8], &[u8]) = (b".nv_fatbin", &empty_fatbins);
    assert_over_limit(images(object_with(BinaryFormat::Elf, &[section; 2], b"s")));
}

#[test]
fn sections_that_share_their_images_are_refused() {
    let bundle = bundle(b"hip-amdgcn-amd-amdhsa--gfx90a");
    for name in [&b".hip_fatbin"[..], b"__CLANG_OFFLOAD_BUNDLE__sycl-spir64"] {
        let file = object_with(BinaryFormat::Elf, &[(name, &bundle), (name, &bundle)], b"s");
        assert_eq!(images(file.clone()).unwrap().len(), 2);

        // The second section's header becomes a copy of the first one's.
        let table = Object::parse_host(&file)
            .unwrap()
            .elf()
            .unwrap()
            .section_table as usize;
        let mut bytes = file.read_all().unwrap();
        bytes.copy_within(table + 64..table + 128, table + 128);
        let contents = container::scan(&bytes.clone().into(), &bytes[..64]);
        assert!(contents.problems[0].to_string().contains("overlap"));
    }
}
