//! Seeded random cases: the same ones on every run.

use std::fs;

use fastrand::Rng;
use fatbundle_format::container::attributes::{KernelEntry, Property, PropertySet, Record};
use fatbundle_format::container::{
    self, Attributes, Compression, Container, Format, bundle_sections, sycl_object,
};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Image, Name, Region};
use fatbundle_unbundler::tree::Node;
use fatbundle_unbundler::{Context, rewrite};

use crate::scratch::testdata;

fn bytes(random: &mut Rng, most: usize) -> Vec<u8> {
    (0..random.usize(..most))
        .map(|_| random.u8(b' '..b'@'))
        .collect()
}

fn some_images(random: &mut Rng) -> Vec<Image> {
    let first = random.u32(900..905);
    (first..first + random.u32(1..5))
        .map(|number| {
            Image::new(
                format!("hip-amdgcn-amd-amdhsa--gfx{number}"),
                bytes(random, 3000).into(),
            )
        })
        .collect()
}

fn contents<'a>(images: impl IntoIterator<Item = &'a Image>) -> Vec<(Name, Vec<u8>)> {
    let mut all: Vec<_> = images
        .into_iter()
        .map(|image| (image.target().clone(), image.data().to_vec().unwrap()))
        .collect();
    all.sort();
    all
}

#[test]
fn containers_decode_to_what_was_encoded() {
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let formats = [Format::BUNDLE, Format::OFFLOAD_BINARY, Format::TEXT_BUNDLE];
        let mut container = Container::new(formats[seed as usize % 3], some_images(random));
        container.options.alignment = Some(1 << random.u32(..13));
        container.options.compression = (container.format != Format::OFFLOAD_BINARY
            && random.bool())
        .then(|| Compression::new(Some(random.u16(1..=3)), 0));
        let encoded = rewrite::stand_alone(&Context::default(), std::slice::from_ref(&container))
            .unwrap()
            .into_region(&Context::default())
            .unwrap();
        let decoded = container::decode_all(&encoded).unwrap();
        assert_eq!(
            contents(decoded.iter().flat_map(|found| &found.images)),
            contents(&container.images),
            "seed {seed}"
        );
    }
}

#[test]
fn registration_records_decode_to_what_was_encoded() {
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let (version, wide_entries) = (random.u16(2..=3), random.bool());
        let name = |random: &mut Rng| Name::from(bytes(random, 30));
        let property = |random: &mut Rng| match random.bool() {
            true => Property {
                name: name(random),
                kind: 1,
                integer: random.u64(..),
                bytes: Vec::new(),
            },
            false => Property {
                name: name(random),
                kind: 2,
                integer: 0,
                bytes: bytes(random, 40),
            },
        };
        let image = |random: &mut Rng| {
            let record = Record {
                version,
                format: random.choice([0, container::sycl::COMPRESSED]).unwrap(),
                compile_options: name(random),
                link_options: name(random),
                manifest: if version == 2 {
                    bytes(random, 9)
                } else {
                    Vec::new()
                },
                wide_entries,
                entries: (0..random.usize(1..4))
                    .map(|_| KernelEntry {
                        name: name(random),
                        size: random.u64(..9),
                        flags: random.u32(..),
                    })
                    .collect(),
                property_sets: (0..random.usize(..3))
                    .map(|_| PropertySet {
                        name: name(random),
                        properties: (0..random.usize(..3)).map(|_| property(random)).collect(),
                    })
                    .collect(),
            };
            Image::new(
                random.choice(["sycl-spir64", "sycl-spir64_gen"]).unwrap(),
                [vec![1], bytes(random, 500)].concat().into(),
            )
            .with(Attributes::Sycl(record.into()))
        };
        let images: Vec<Image> = (0..random.usize(1..4)).map(|_| image(random)).collect();
        let startup = sycl_object::registration(&images, version, random.bool()).unwrap();
        for platform in [Platform::Linux, Platform::Windows] {
            for file in [
                startup.object(platform, &[]),
                startup.shared_library(platform, &"x".into(), &["sycl8.dll".into()]),
            ] {
                let file = file.unwrap().to_vec().unwrap();
                assert!(goblin::Object::parse(&file).is_ok(), "seed {seed}");
                let decoded = fatbundle_format::images(file).unwrap();
                assert!(
                    decoded
                        .iter()
                        .map(Image::record)
                        .eq(images.iter().map(Image::record)),
                    "seed {seed}"
                );
                assert_eq!(contents(&decoded), contents(&images), "seed {seed}");
            }
        }
    }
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
    let host_view = |unit: &Node| {
        let object = unit.object().unwrap().unwrap();
        let name_of =
            |section: Option<usize>| section.map(|section| object.sections[section].name.clone());
        let symbols: Vec<_> = object
            .symbols()
            .unwrap()
            .into_iter()
            .filter(|symbol| symbol.global)
            .map(|symbol| (name_of(symbol.section), symbol.name, symbol.value))
            .collect();
        let loaded = (1..object.sections.len()).filter(|&index| {
            object.sections[index].loaded && object.sections[index].name != ".tgtsym"
        });
        (
            symbols,
            loaded
                .map(|index| object.section_data(index).to_vec().unwrap())
                .collect::<Vec<_>>(),
        )
    };
    for seed in 0..90 {
        let random = &mut Rng::with_seed(seed);
        let mut unit = Node::scan(
            Default::default(),
            Region::from(fs::read(testdata().join(hosts[seed as usize % hosts.len()])).unwrap()),
        );
        let original = host_view(&unit);
        for _ in 0..4 {
            let added = some_images(random);
            let mut containers = unit.containers.clone();
            containers.retain(|container| {
                random.bool()
                    && added
                        .iter()
                        .all(|image| image.target() != container.images[0].target())
            });
            containers.extend(added.into_iter().map(bundle_sections::container));
            let edited = rewrite::rewrite(&Context::default(), &unit, &containers)
                .unwrap()
                .into_region(&Context::default())
                .unwrap()
                .to_vec()
                .unwrap();
            unit = Node::scan(Default::default(), edited.into());
            assert_eq!(
                contents(unit.images()),
                contents(containers.iter().flat_map(Container::device_images)),
                "seed {seed}"
            );
            assert_eq!(host_view(&unit), original, "seed {seed}");
        }
    }
}
