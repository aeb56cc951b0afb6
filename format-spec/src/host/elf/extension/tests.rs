//! Files of a real linker are extended, and then read by another crate.

use goblin::elf::Elf;
use goblin::elf::program_header::PT_LOAD;
use object::elf::SHF_ALLOC;

use super::Extension;
use crate::host::Object;
use crate::host::elf::samples::real_file;

const FILES: [&str; 3] = ["hip/libkernels.so", "sycl/good", "openmp/omp_good"];

/// Returns the file with one more section, and the address of that.
fn extended(object: &Object, contents: &[u8]) -> (Object, u64) {
    let mut extension = Extension::new(object, 1).unwrap();
    let section = extension.new_section(b".more", SHF_ALLOC);
    let address = extension
        .append(section, &contents.to_vec().into(), 256)
        .sh_addr;
    let file = extension.finish(None).unwrap();
    (Object::parse_host(&file).unwrap(), address)
}

/// Returns what a loader would put at `address`.
fn loaded(file: &[u8], address: u64, len: u64) -> &[u8] {
    let segments = Elf::parse(file).unwrap().program_headers;
    let load = segments
        .iter()
        .find(|load| load.p_type == PT_LOAD && load.vm_range().contains(&(address as usize)))
        .unwrap();
    assert_eq!(load.p_offset % load.p_align, load.p_vaddr % load.p_align);
    &file[(load.p_offset + address - load.p_vaddr) as usize..][..len as usize]
}

/// Returns the type and contents of each note that the first page alone shows.
fn notes_in_first_page(file: &[u8]) -> Vec<(u32, Vec<u8>)> {
    let elf = Elf::parse(file).unwrap();
    let notes = elf.iter_note_headers(&file[..4096]).unwrap();
    notes
        .map_while(Result::ok)
        .map(|note| (note.n_type, note.desc.to_vec()))
        .collect()
}

fn dynamic_names(file: &[u8]) -> Vec<String> {
    let elf = Elf::parse(file).unwrap();
    let symbols = elf
        .dynsyms
        .iter()
        .map(|symbol| &elf.dynstrtab[symbol.st_name]);
    symbols
        .chain(elf.libraries.iter().copied())
        .chain(elf.interpreter)
        .map(String::from)
        .collect()
}

#[test]
fn the_new_section_is_loaded_and_no_code_moves() {
    for path in FILES {
        let old = real_file(path);
        let (new, address) = extended(&old, b"more bytes");
        let file = new.data.read_all().unwrap();
        assert_eq!(address % 256, 0);
        assert_eq!(loaded(&file, address, 10), b"more bytes");

        let text = old.find_section(".text").unwrap();
        let code = old.section_data(text).read_all().unwrap();
        assert!(loaded(&file, old.sections[text].address, code.len() as u64) == code);
    }
}

#[test]
fn the_loader_finds_its_tables_and_the_notes_stay_in_the_first_page() {
    for path in FILES {
        let mut object = real_file(path);
        let old = object.data.read_all().unwrap();
        assert!(!notes_in_first_page(&old).is_empty());
        for _ in 0..6 {
            object = extended(&object, b"more bytes").0;
            let new = object.data.read_all().unwrap();
            assert_eq!(notes_in_first_page(&new), notes_in_first_page(&old));
            assert_eq!(dynamic_names(&new), dynamic_names(&old));
        }
    }
}

#[test]
fn headers_that_would_push_the_notes_out_are_refused() {
    let Err(error) = Extension::new(&real_file("sycl/good"), 80) else {
        panic!("80 more headers do not fit into a page");
    };
    assert!(error.to_string().contains("beside its notes"), "{error}");
}

#[test]
fn an_object_is_refused() {
    let Err(error) = Extension::new(&real_file("host/x86_64.o"), 1) else {
        panic!("an object has no segments");
    };
    assert!(error.to_string().contains("linked statically"), "{error}");
}
