//! Seeded random cases: the same ones on every run.

use fastrand::Rng;
use fatbundle_bundler::edit::object;
use fatbundle_format::container::attributes::{KernelEntry, Property, PropertySet, Record};
use fatbundle_format::container::{
    self, Attributes, Compression, Container, Format, bundle_sections, sycl_object,
};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Image, Location, Name, Region};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::model::Unit;

use crate::scratch::sample;

const INTEGER_PROPERTY: u32 = 1;
const BYTES_PROPERTY: u32 = 2;

/// Returns fewer than `most` bytes, all of them printable and none a letter.
fn random_bytes(random: &mut Rng, most: usize) -> Vec<u8> {
    let len = random.usize(..most);
    (0..len).map(|_| random.u8(b' '..b'@')).collect()
}

fn random_name(random: &mut Rng) -> Name {
    random_bytes(random, 30).into()
}

/// Returns a few images, each for another GPU.
fn random_images(random: &mut Rng) -> Vec<Image> {
    let first = random.u32(900..905);
    let mut images = Vec::new();
    for number in first..first + random.u32(1..5) {
        let id = format!("hip-amdgcn-amd-amdhsa--gfx{number}");
        images.push(Image::new(id, random_bytes(random, 3000).into()));
    }
    images
}

/// Returns the target and the bytes of each image, sorted.
fn contents<'a>(images: impl IntoIterator<Item = &'a Image>) -> Vec<(Name, Vec<u8>)> {
    let mut all = Vec::new();
    for image in images {
        all.push((image.target().clone(), image.data().to_vec().unwrap()));
    }
    all.sort();
    all
}

#[test]
fn containers_decode_to_what_was_encoded() {
    let formats = [Format::BUNDLE, Format::OFFLOAD_BINARY, Format::TEXT_BUNDLE];
    let context = Context::default();
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let format = formats[seed as usize % formats.len()];
        let mut container = Container::new(format, random_images(random));
        container.options.alignment = Some(1 << random.u32(..13));
        if format != Format::OFFLOAD_BINARY && random.bool() {
            let version = random.u16(1..=3);
            container.options.compression = Some(Compression::new(Some(version), 0));
        }
        let expected = contents(&container.images);

        let content = object::stand_alone(&context, &[container]).unwrap();
        let decoded = container::decode_all(&content.into_region(&context).unwrap()).unwrap();
        let images = decoded.iter().flat_map(|found| &found.images);
        assert_eq!(contents(images), expected, "seed {seed}");
    }
}

fn random_property(random: &mut Rng) -> Property {
    let mut property = Property {
        name: random_name(random),
        kind: INTEGER_PROPERTY,
        integer: 0,
        bytes: Vec::new(),
    };
    if random.bool() {
        property.integer = random.u64(..);
    } else {
        property.kind = BYTES_PROPERTY;
        property.bytes = random_bytes(random, 40);
    }
    property
}

fn random_record(random: &mut Rng, version: u16, wide_entries: bool) -> Record {
    let mut record = Record {
        version,
        format: random.choice([0, container::sycl::COMPRESSED]).unwrap(),
        compile_options: random_name(random),
        link_options: random_name(random),
        manifest: Vec::new(),
        wide_entries,
        entries: Vec::new(),
        property_sets: Vec::new(),
    };
    if version == 2 {
        record.manifest = random_bytes(random, 9);
    }

    for _ in 0..random.usize(1..4) {
        record.entries.push(KernelEntry {
            name: random_name(random),
            size: random.u64(..9),
            flags: random.u32(..),
        });
    }
    for _ in 0..random.usize(..3) {
        let count = random.usize(..3);
        record.property_sets.push(PropertySet {
            name: random_name(random),
            properties: (0..count).map(|_| random_property(random)).collect(),
        });
    }
    record
}

fn random_registered_images(random: &mut Rng, version: u16) -> Vec<Image> {
    let wide_entries = random.bool();
    let mut images = Vec::new();
    for _ in 0..random.usize(1..4) {
        let id = random.choice(["sycl-spir64", "sycl-spir64_gen"]).unwrap();
        // A registered image is never empty.
        let mut data = vec![1];
        data.extend(random_bytes(random, 500));
        let record = random_record(random, version, wide_entries);
        images.push(Image::new(id, data.into()).with(Attributes::Sycl(record.into())));
    }
    images
}

#[test]
fn registration_records_decode_to_what_was_encoded() {
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let version = random.u16(2..=3);
        let images = random_registered_images(random, version);
        let startup = sycl_object::registration(&images, version, random.bool()).unwrap();

        let mut files = Vec::new();
        for platform in [Platform::Linux, Platform::Windows] {
            files.push(startup.object(platform));
            files.push(startup.shared_library(platform, &"x".into(), &["sycl8.dll".into()]));
        }
        for file in files {
            let bytes = file.unwrap().to_vec().unwrap();
            assert!(goblin::Object::parse(&bytes).is_ok(), "seed {seed}");

            let decoded = fatbundle_format::images(bytes).unwrap();
            let records = decoded.iter().map(Image::record);
            assert!(records.eq(images.iter().map(Image::record)), "seed {seed}");
            assert_eq!(contents(&decoded), contents(&images), "seed {seed}");
        }
    }
}

/// What a linker sees of an object, apart from its device code.
#[derive(Debug, Default, PartialEq)]
struct HostView {
    symbols: Vec<GlobalSymbol>,
    loaded_sections: Vec<Vec<u8>>,
}

#[derive(Debug, PartialEq)]
struct GlobalSymbol {
    name: Name,
    section: Option<Name>,
    value: u64,
}

impl HostView {
    fn of(node: &Unit) -> Self {
        let object = node.object().unwrap().unwrap();
        let mut view = Self::default();
        for symbol in object.symbols().unwrap() {
            if symbol.global {
                view.symbols.push(GlobalSymbol {
                    name: symbol.name,
                    section: symbol
                        .section
                        .map(|index| object.sections[index].name.clone()),
                    value: symbol.value,
                });
            }
        }

        for (index, section) in object.sections.iter().enumerate().skip(1) {
            if section.loaded && section.name != ".tgtsym" {
                let data = object.section_data(index);
                view.loaded_sections.push(data.to_vec().unwrap());
            }
        }
        view
    }
}

/// Returns some of the `old` containers, and sections for some new images.
fn random_edit(random: &mut Rng, old: &[Container]) -> Vec<Container> {
    let added = random_images(random);
    let mut containers = Vec::new();
    for container in old {
        let target = container.images[0].target();
        if random.bool() && added.iter().all(|image| image.target() != target) {
            containers.push(container.clone());
        }
    }
    containers.extend(added.into_iter().map(bundle_sections::container));
    containers
}

fn scan(bytes: Vec<u8>) -> Unit {
    Unit::scan(Location::default(), Region::from(bytes))
}

#[test]
fn editing_device_sections_leaves_the_host_as_it_was() {
    let hosts = [
        "host/x86_64.o",
        "host/i386.o",
        "host/ppc32.o",
        "host/s390x.o",
        "host/x86_64.obj",
        "host/bigobj.obj",
        "sycl/scale.o",
        "sycl/fill.obj",
        "mic/fat.o",
    ];
    let context = Context::default();
    for seed in 0..90 {
        let random = &mut Rng::with_seed(seed);
        let mut node = scan(sample(hosts[seed as usize % hosts.len()]));
        let original = HostView::of(&node);

        for _ in 0..4 {
            let containers = random_edit(random, &node.containers);
            let content = object::rewrite(&context, &node, &containers).unwrap();
            node = scan(content.into_region(&context).unwrap().to_vec().unwrap());

            let expected = contents(containers.iter().flat_map(Container::device_images));
            assert_eq!(contents(node.images()), expected, "seed {seed}");
            assert_eq!(HostView::of(&node), original, "seed {seed}");
        }
    }
}
