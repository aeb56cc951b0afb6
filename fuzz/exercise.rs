//! Does all that the commands do with an input, in memory.
//!
//! The fuzzer and the tests on damaged files share this. Errors are fine, and so results are
//! dropped. Panics, hangs and runaway allocations are not.

use std::num::NonZeroUsize;
use std::path::{Component, Path};
use std::sync::Arc;

use fatbundle_bundler::edit::object;
use fatbundle_bundler::thin::Thin;
use fatbundle_format::container::{Container, bundle_sections, kpack};
use fatbundle_format::host::edit::{Edit, NewSymbol};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::host::{elf_needed, pe_import};
use fatbundle_format::image::definitions;
use fatbundle_format::image::hollow::hollow;
use fatbundle_format::{Image, Kind, Region, Result, archive, kernels};
use fatbundle_unbundler::doctor::PastedError;
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::gpus::GpuList;
use fatbundle_unbundler::kernels::spirv_text::SpirvText;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::package::{Class, Package, PackageFormat};
use fatbundle_unbundler::report::size;
use fatbundle_unbundler::verify::FileChecker;
use fatbundle_unbundler::{Checks, Context, Inventory, wording};
use goblin::Object;
use goblin::elf::section_header::SHT_DYNSYM;
use goblin::elf::sym::{sym32, sym64};

/// A file that unpacks to more is passed over, as it would only slow the search.
const LARGEST_FILE: u64 = 1 << 22;

/// An image that unpacks to more is not edited, for the same reason.
const LARGEST_IMAGE: u64 = 1 << 20;

/// Of the images, members, containers or symbols in a file, only so many are worked on.
const MOST_ITEMS: usize = 8;

/// So many bytes of a file are also taken for an error message.
const LONGEST_MESSAGE: usize = 1024;

/// Of the files in a package, only so many are read.
const MOST_FILES: usize = 16;

/// Reads, measures, edits and verifies the file with these `bytes`.
pub fn file(bytes: &[u8]) {
    PastedError::parse(&String::from_utf8_lossy(
        &bytes[..bytes.len().min(LONGEST_MESSAGE)],
    ));

    let context = Context::with_threads(NonZeroUsize::MIN);
    let Ok(inventory) = Inventory::of(&context, &input(bytes), bytes.to_vec().into()) else {
        return;
    };

    let _ = inventory.runs_on("sm_80,sm_120,gfx90a,pvc");
    let measure = size::Measure {
        grouping: Some(size::Grouping::Template),
        for_page: true,
    };
    let _ = measure.file(&inventory);

    for entry in inventory.entries().take(MOST_ITEMS) {
        read_kernels(entry.image());
    }
    for unit in inventory.units().iter().take(MOST_ITEMS) {
        edit(&context, unit);
    }
    verify(&inventory);
    thin(&inventory);
}

fn input(bytes: &[u8]) -> FileRef {
    FileRef::planned(Path::new("input"), bytes.to_vec().into())
}

fn thin(inventory: &Inventory) {
    if !inventory.entries().all(|entry| is_small(entry.image())) {
        return;
    }
    let thin = Thin {
        gpus: GpuList::parse(&inventory.context, &["sm_90,gfx90a,pvc"]).unwrap(),
        ..Thin::default()
    };
    let _ = thin.preview(inventory);
}

fn read_kernels(image: &Image) {
    let wanted = kernels::Wanted {
        digests: true,
        sections: false,
    };
    let _ = kernels::read(image, wanted);

    if is_small(image) {
        let _ = definitions::read(image.data());
        let _ = hollow(image.data(), |name| name.len() % 2 == 0);
    }
    if !matches!(image.kind(), Ok(Kind::Spirv)) {
        return;
    }
    let names = image.kernels().unwrap_or_default();
    if let Ok(listing) = SpirvText::of(image.data())
        && let Some(name) = names.first()
    {
        let _ = listing.digest(name);
    }
}

fn verify(inventory: &Inventory) {
    let checks = Checks {
        strict: true,
        required_targets: vec!["*9*".into()],
        ..Checks::default()
    };
    let Ok(findings) = FileChecker::new(&checks).and_then(|it| it.check(inventory)) else {
        return;
    };

    let symbols = findings.iter().flat_map(|finding| &finding.symbols);
    for name in symbols.take(MOST_ITEMS) {
        wording::demangle(name);
    }
}

/// Lists the package with these `bytes` and those in it, and reads the start of each file.
pub fn package(bytes: &[u8]) {
    let context = Context::with_threads(NonZeroUsize::MIN);
    if let Ok(Some(package)) = input(bytes).open_package(&context) {
        let mut files_left = MOST_FILES;
        read_package(&package, &mut files_left);
        if package.format() == PackageFormat::ContainerImage {
            thin_container_image(&context, &package, bytes);
        }
    }
}

/// Writes the layers and manifests again, but only to measure them.
fn thin_container_image(context: &Context, image: &Package, bytes: &[u8]) {
    let layers = image.listing.images.iter().flat_map(|it| &it.layers);
    if layers.map(|layer| layer.files).sum::<u64>() >= LARGEST_FILE {
        return;
    }
    let thin = Thin {
        gpus: GpuList::parse(context, &["sm_90,gfx90a,pvc"]).unwrap(),
        ..Thin::default()
    };
    let _ = thin.weigh(context, Path::new("input"), &input(bytes));
}

fn read_package(package: &Arc<Package>, files_left: &mut usize) {
    for (name, entry) in package.below(Path::new("")) {
        let mut parts = name.components();
        let stays_inside = parts.all(|part| matches!(part, Component::Normal(_)));
        assert!(stays_inside, "{name:?} leads out");

        if entry.size >= LARGEST_FILE {
            continue;
        }
        if *files_left == 0 {
            return;
        }
        *files_left -= 1;

        let _ = package.file(name).and_then(|data| data.head(64));
        if entry.class == Class::Packed
            && let Ok(Some(inner)) =
                FileRef::in_package(package, name).open_package(&package.reading.context)
        {
            read_package(&inner, files_left);
        }
    }
}

fn edit(context: &Context, unit: &Unit) {
    let _ = archive::indexed_symbols(&unit.data);
    wrap(unit);

    let original = unit.data.read_all().unwrap_or_default();
    for containers in [changed_containers(unit), Vec::new()] {
        let content = object::rewrite(context, unit, &containers);
        let written = content.and_then(|content| content.into_region(context));
        if unit.is_host() {
            reread(&original, written);
        } else {
            // An image that is an ELF file itself may become a container, or nothing.
            reread(&[], written);
        }
    }

    let Ok(Some(object)) = unit.object() else {
        return;
    };
    let _ = object.definitions();
    let _ = kpack::Reference::read(&object);
    let mut edit = Edit::default();
    edit.symbols.push(NewSymbol {
        name: "new".into(),
        section: None,
        size: 0,
    });
    reread(&original, edit.apply(&object));
    reread(
        &original,
        elf_needed::add_needed(&object, &"new.so".into(), None),
    );
    reread(
        &original,
        pe_import::add_import(&object, &"new.dll".into(), "new"),
    );
}

fn is_small(image: &Image) -> bool {
    image.data().len() < LARGEST_IMAGE
}

fn wrap(unit: &Unit) {
    let registered: Vec<Image> = unit
        .images()
        .filter(|image| image.record().is_some() && is_small(image))
        .cloned()
        .collect();
    if let Ok(object) = fatbundle_bundler::wrap::object(&registered, Platform::Linux, None, &[]) {
        let _ = object.take(LARGEST_FILE).read_all();
    }
}

/// Returns the containers of `unit`, each without its first image, and a new one.
fn changed_containers(unit: &Unit) -> Vec<Container> {
    let mut changed = Vec::new();
    for container in &unit.containers {
        if changed.len() < MOST_ITEMS && container.images.iter().all(is_small) {
            changed.push(Container {
                stored: None,
                images: container.images.iter().skip(1).cloned().collect(),
                ..container.clone()
            });
        }
    }

    let image = Image::new("sycl-spir64", vec![1].into());
    changed.push(bundle_sections::container(image));
    changed
}

/// Checks that a second reader takes what an editor has `written`, if it took the `original`.
pub fn reread(original: &[u8], written: Result<Region>) {
    let Ok(written) = written.and_then(|data| data.take(LARGEST_FILE).read_all()) else {
        return;
    };
    if written.len() < LARGEST_FILE as usize && is_sound(original) {
        assert!(
            is_host(&written),
            "goblin refuses an edited file: {:?}",
            Object::parse(&written).err()
        );
    }
}

/// goblin takes symbol numbers beyond the dynamic table as long as they stay inside the file. No
/// loader would.
fn is_sound(bytes: &[u8]) -> bool {
    let Ok(Object::Elf(elf)) = Object::parse(bytes) else {
        return is_host(bytes);
    };
    let symbol_size = if elf.is_64 {
        sym64::SIZEOF_SYM
    } else {
        sym32::SIZEOF_SYM
    };
    let mut sections = elf.section_headers.iter();
    let table = sections.find(|section| section.sh_type == SHT_DYNSYM);
    let table_size = table.map_or(0, |table| table.sh_size);
    (elf.dynsyms.len() * symbol_size) as u64 <= table_size
}

fn is_host(bytes: &[u8]) -> bool {
    matches!(
        Object::parse(bytes),
        Ok(Object::Elf(_) | Object::PE(_) | Object::COFF(_))
    )
}
