//! Does all that the commands do with an input, in memory. The fuzzer and the tests on damaged files share it.

use std::path::Path;

use fatbundle_format::container::{Container, bundle_sections};
use fatbundle_format::host::edit::{Edit, NewSymbol};
use fatbundle_format::host::{elf_needed, pe_import};
use fatbundle_format::{Image, Kind, Region, Result, archive, kernels};
use fatbundle_unbundler::io::text;
use fatbundle_unbundler::kernels::spirv_text::Listing;
use fatbundle_unbundler::report::size;
use fatbundle_unbundler::survey::Survey;
use fatbundle_unbundler::tree::Node;
use fatbundle_unbundler::{Checks, Context, Inventory, rewrite};

/// Errors are fine. Panics, hangs and runaway allocations are not.
pub fn file(bytes: &[u8]) {
    let context = &Context::with_threads(std::num::NonZeroUsize::MIN);
    let Ok(inventory) = Inventory::of(context, Path::new("input"), bytes.to_vec().into()) else { return };
    let _ = size::measure(&inventory, size::Detail { by: Some(size::By::Template), tiles: true, gpus: &[] });
    for image in inventory.entries().take(8).map(|entry| entry.image()) {
        let _ = kernels::read(image, kernels::Wanted { digests: true, sections: false });
    }
    for entry in inventory.entries().take(8).filter(|entry| entry.image().kind().is_ok_and(|kind| kind == Kind::Spirv))
    {
        let (listing, names) = (Listing::of(entry.image().data()), entry.image().kernels().unwrap_or_default());
        let _ = listing.map(|listing| names.first().map(|name| listing.digest(name)));
    }
    inventory.units().iter().take(8).for_each(|unit| edit(context, unit));
    let survey = Survey::of(inventory);
    let mut checks = Checks::default();
    (checks.strict, checks.required_targets) = (true, vec!["*9*".into()]);
    let findings = checks.verifier().and_then(|verifier| verifier.check(&survey)).unwrap_or_default();
    findings.iter().flat_map(|finding| &finding.symbols).take(8).for_each(|name| drop(text::demangle(name)));
}

fn drain(written: Result<Region>) {
    let _ = written.and_then(|data| data.take(1 << 22).read_all());
}

fn edit(context: &Context, unit: &Node) {
    let _ = archive::indexed_symbols(&unit.data);
    let images: Vec<Image> =
        unit.images().filter(|image| image.record().is_some() && image.data().len() < 1 << 20).cloned().collect();
    drain(fatbundle_bundler::wrap::object(&images, fatbundle_format::host::startup::Platform::Linux, None, &[]));
    let thinned = |container: &Container| Container {
        stored: None,
        images: container.images.iter().skip(1).cloned().collect(),
        ..container.clone()
    };
    let is_small = |container: &&Container| container.images.iter().all(|image| image.data().len() < 1 << 20);
    let mut changed: Vec<Container> = unit.containers.iter().filter(is_small).take(8).map(thinned).collect();
    changed.push(bundle_sections::container(Image::new("sycl-spir64", vec![1].into())));
    for containers in [&changed[..], &[]] {
        drain(rewrite::rewrite(context, unit, containers).and_then(|content| content.into_region(context)));
    }
    if let Ok(Some(object)) = unit.object() {
        let _ = object.definitions();
        drain(
            Edit { symbols: vec![NewSymbol { name: "new".into(), section: None, size: 0 }], ..Edit::default() }
                .apply(&object),
        );
        drain(elf_needed::add_needed(&object, &"new.so".into(), None));
        drain(pe_import::add_import(&object, &"new.dll".into(), "new"));
    }
}
