//! Does all that the commands do with an input, in memory. The fuzzer and the tests on damaged files share it.

use std::num::NonZeroUsize;
use std::path::{Component, Path};
use std::sync::Arc;

use fatbundle_format::container::{Container, bundle_sections};
use fatbundle_format::host::edit::{Edit, NewSymbol};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::host::{elf_needed, pe_import};
use fatbundle_format::{Image, Kind, Region, Result, archive, kernels};
use fatbundle_unbundler::io::text;
use fatbundle_unbundler::kernels::spirv_text::Listing;
use fatbundle_unbundler::package::{Class, Package};
use fatbundle_unbundler::report::size;
use fatbundle_unbundler::survey::Survey;
use fatbundle_unbundler::tree::Node;
use fatbundle_unbundler::{Checks, Context, Inventory, rewrite};
use goblin::Object;

/// What unpacks to more is passed over, as it would only slow the search.
const LARGEST: u64 = 1 << 22;

/// Errors are fine. Panics, hangs and runaway allocations are not.
pub fn file(bytes: &[u8]) {
    let context = &Context::with_threads(NonZeroUsize::MIN);
    let Ok(inventory) = Inventory::of(context, Path::new("input"), bytes.to_vec().into()) else {
        return;
    };
    let _ = inventory.runs_on("sm_80,sm_120,gfx90a,pvc");
    let _ = size::measure(
        &inventory,
        size::Detail {
            by: Some(size::By::Template),
            tiles: true,
            gpus: &[],
        },
    );
    for image in inventory.entries().take(8).map(|entry| entry.image()) {
        let _ = kernels::read(
            image,
            kernels::Wanted {
                digests: true,
                sections: false,
            },
        );
    }
    for entry in inventory
        .entries()
        .take(8)
        .filter(|entry| entry.image().kind().is_ok_and(|kind| kind == Kind::Spirv))
    {
        let (listing, names) = (
            Listing::of(entry.image().data()),
            entry.image().kernels().unwrap_or_default(),
        );
        let _ = listing.map(|listing| names.first().map(|name| listing.digest(name)));
    }
    inventory
        .units()
        .iter()
        .take(8)
        .for_each(|unit| edit(context, unit));
    let survey = Survey::of(inventory);
    let mut checks = Checks::default();
    (checks.strict, checks.required_targets) = (true, vec!["*9*".into()]);
    let findings = checks
        .verifier()
        .and_then(|verifier| verifier.check(&survey))
        .unwrap_or_default();
    findings
        .iter()
        .flat_map(|finding| &finding.symbols)
        .take(8)
        .for_each(|name| drop(text::demangle(name)));
}

/// Lists a package and those in it, and reads the start of each file.
pub fn package(bytes: &[u8]) {
    let context = &Context::with_threads(NonZeroUsize::MIN);
    if let Ok(Some(package)) = Package::open(context, Path::new("input"), bytes.to_vec().into()) {
        read_package(&package, &mut 16);
    }
}

fn read_package(package: &Arc<Package>, files_left: &mut usize) {
    for (name, entry) in package
        .below(Path::new(""))
        .filter(|(_, entry)| entry.size < LARGEST)
    {
        assert!(
            name.components()
                .all(|part| matches!(part, Component::Normal(_))),
            "{name:?} leads out"
        );
        let Some(left) = files_left.checked_sub(1) else {
            return;
        };
        *files_left = left;
        let _ = package.file(name).and_then(|data| data.head(64));
        if let Some(Ok(Some(inner))) =
            (entry.class == Class::Packed).then(|| package.open_inner(name))
        {
            read_package(&inner, files_left);
        }
    }
}

/// goblin takes symbol numbers beyond the dynamic table as long as they stay inside the file. No loader would.
fn is_sound(bytes: &[u8]) -> bool {
    let Ok(Object::Elf(elf)) = Object::parse(bytes) else {
        return is_host(bytes);
    };
    let table = elf
        .section_headers
        .iter()
        .find(|section| section.sh_type == goblin::elf::section_header::SHT_DYNSYM);
    elf.dynsyms.len() as u64 * if elf.is_64 { 24 } else { 16 }
        <= table.map_or(0, |table| table.sh_size)
}

fn is_host(bytes: &[u8]) -> bool {
    matches!(
        Object::parse(bytes),
        Ok(Object::Elf(_) | Object::PE(_) | Object::COFF(_))
    )
}

/// A second reader takes what an editor wrote, if it took the original.
pub fn reread(original: &[u8], written: Result<Region>) {
    let Ok(written) = written.and_then(|data| data.take(LARGEST).read_all()) else {
        return;
    };
    if written.len() < LARGEST as usize && is_sound(original) {
        assert!(
            is_host(&written),
            "goblin refuses an edited file: {:?}",
            Object::parse(&written).err()
        );
    }
}

fn edit(context: &Context, unit: &Node) {
    let _ = archive::indexed_symbols(&unit.data);
    let images: Vec<Image> = unit
        .images()
        .filter(|image| image.record().is_some() && image.data().len() < 1 << 20)
        .cloned()
        .collect();
    let wrapped = fatbundle_bundler::wrap::object(&images, Platform::Linux, None, &[]);
    let _ = wrapped.and_then(|data| data.take(LARGEST).read_all());
    let original = &unit.data.read_all().unwrap_or_default();
    let thinned = |container: &Container| Container {
        stored: None,
        images: container.images.iter().skip(1).cloned().collect(),
        ..container.clone()
    };
    let is_small = |container: &&Container| {
        container
            .images
            .iter()
            .all(|image| image.data().len() < 1 << 20)
    };
    let mut changed: Vec<Container> = unit
        .containers
        .iter()
        .filter(is_small)
        .take(8)
        .map(thinned)
        .collect();
    changed.push(bundle_sections::container(Image::new(
        "sycl-spir64",
        vec![1].into(),
    )));
    for containers in [&changed[..], &[]] {
        let written = rewrite::rewrite(context, unit, containers)
            .and_then(|content| content.into_region(context));
        // An image that is an ELF file itself may become a container, or nothing.
        reread(if unit.is_host() { original } else { &[] }, written);
    }
    if let Ok(Some(object)) = unit.object() {
        let _ = object.definitions();
        reread(
            original,
            Edit {
                symbols: vec![NewSymbol {
                    name: "new".into(),
                    section: None,
                    size: 0,
                }],
                ..Edit::default()
            }
            .apply(&object),
        );
        reread(
            original,
            elf_needed::add_needed(&object, &"new.so".into(), None),
        );
        reread(
            original,
            pe_import::add_import(&object, &"new.dll".into(), "new"),
        );
    }
}
