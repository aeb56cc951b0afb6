//! Blocks are laid out in a made-up section of a real library.

use std::ops::Range;

use fatbundle_format::host::{Object, Section};
use fatbundle_format::plan;

use super::Layout;
use crate::linked::block::{Block, Pin};

/// The address of the section. Tests count from it.
const START: u64 = 0x10_0000;

/// A library with one more section, and the blocks in that.
struct Scene {
    object: Object,
    blocks: Vec<Block>,
}

fn library() -> Object {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/hip/libkernels.so");
    Object::parse_host(&std::fs::read(path).unwrap().into()).unwrap()
}

impl Scene {
    /// The section has `size` bytes, which are zero except in the blocks and at the offsets in `host_data`.
    fn new(size: u64, blocks: &[(u64, u64)], host_data: &[usize]) -> Self {
        let mut bytes = vec![0; size as usize];
        for &(start, end) in blocks {
            bytes[start as usize..end as usize].fill(1);
        }
        for &offset in host_data {
            bytes[offset] = 1;
        }

        let mut object = library();
        object.sections.push(Section {
            address: START,
            offset: object.data.len(),
            size,
            loaded: true,
            ..Section::default()
        });
        object.data = plan::join([&object.data, &bytes.into()]);

        let section = object.sections.len() - 1;
        let data = object.section_data(section);
        let blocks = blocks
            .iter()
            .map(|&(start, end)| Block::new(&object, section, &data.take(end).skip(start), 8))
            .collect();
        Self { object, blocks }
    }

    fn resize(&mut self, position: usize, size: usize) {
        self.blocks[position].change(vec![2; size].into());
    }

    fn arrange(&mut self) -> Layout {
        Layout::arrange(&self.object, &mut self.blocks).unwrap()
    }

    fn refusal(&mut self) -> String {
        let result = Layout::arrange(&self.object, &mut self.blocks);
        result.err().unwrap().to_string()
    }

    fn places(&self) -> Vec<(u64, u64)> {
        self.blocks
            .iter()
            .map(|block| offsets(&block.new))
            .collect()
    }
}

fn offsets(addresses: &Range<u64>) -> (u64, u64) {
    (addresses.start - START, addresses.end - START)
}

/// Returns the holes that must stay mapped, or those that need not.
fn holes(layout: &Layout, are_readable: bool) -> Vec<(u64, u64)> {
    let holes = layout
        .holes
        .iter()
        .filter(|hole| hole.is_readable == are_readable);
    holes.map(|hole| offsets(&hole.addresses)).collect()
}

#[test]
fn blocks_slide_to_the_front_and_keep_their_alignment() {
    let mut scene = Scene::new(400, &[(0, 100), (104, 200), (200, 300)], &[]);
    scene.resize(0, 10);
    let layout = scene.arrange();

    assert_eq!(scene.places(), [(0, 10), (16, 112), (112, 212)]);
    assert_eq!(holes(&layout, false), [(212, 400)]);
    let zeros: Vec<_> = layout.zeros.iter().map(offsets).collect();
    assert_eq!(zeros, [(10, 16), (212, 400)]);
}

#[test]
fn no_block_takes_the_room_that_a_pinned_one_frees() {
    let mut scene = Scene::new(400, &[(0, 96), (96, 200), (200, 300), (304, 400)], &[]);
    scene.blocks[1].pin(Pin::Pointer);
    scene.resize(0, 16);
    scene.resize(1, 24);
    scene.resize(2, 40);
    let layout = scene.arrange();

    assert_eq!(scene.places(), [(0, 16), (96, 120), (200, 240), (240, 336)]);
    assert_eq!(holes(&layout, true), [(120, 200)]);
    assert_eq!(holes(&layout, false), [(16, 96), (336, 400)]);
}

#[test]
fn no_block_slides_over_other_data() {
    let mut scene = Scene::new(300, &[(0, 96), (200, 296)], &[150]);
    scene.resize(0, 8);
    let layout = scene.arrange();

    assert_eq!(scene.places(), [(0, 8), (200, 296)]);
    assert_eq!(holes(&layout, false), [(8, 150)]);
}

#[test]
fn a_block_grows_into_padding_but_not_into_the_hosts_zeros() {
    for is_in_device_section in [true, false] {
        let mut scene = Scene::new(200, &[(0, 96)], &[]);
        scene.blocks[0].is_in_device_section = is_in_device_section;
        scene.resize(0, 150);
        scene.arrange();
        assert_eq!(scene.blocks[0].is_evicted, !is_in_device_section);
    }
}

#[test]
fn a_pinned_block_cannot_grow() {
    let mut scene = Scene::new(200, &[(0, 96)], &[]);
    scene.blocks[0].pin(Pin::Exported);
    scene.resize(0, 100);
    assert!(
        scene
            .refusal()
            .contains("grow by 4 bytes, but cannot move: a symbol exports it")
    );
}

#[test]
fn blocks_that_overlap_stay_and_cannot_be_changed() {
    let blocks = [(0, 96), (96, 200), (104, 150), (200, 296)];
    let mut scene = Scene::new(296, &blocks, &[]);
    scene.resize(0, 8);
    scene.arrange();
    assert_eq!(scene.places()[1..], blocks[1..]);
    assert_eq!(scene.blocks[2].pin, Some(Pin::Shared));

    scene.resize(2, 8);
    assert!(scene.refusal().contains("two modules share its bytes"));
}

#[test]
fn blocks_that_outgrow_their_section_move_to_one_that_takes_its_name() {
    let object = library();
    let section = object.find_section(".hip_fatbin").unwrap();
    let mut blocks = [Block::new(
        &object,
        section,
        &object.section_data(section),
        4096,
    )];
    let larger = vec![2; object.sections[section].size as usize + 1];
    blocks[0].change(larger.clone().into());

    let layout = Layout::arrange(&object, &mut blocks).unwrap();
    assert_eq!(layout.holes[0].addresses, blocks[0].old);
    let grown = layout.grow(&object, &mut blocks).unwrap().unwrap();

    assert_eq!(grown.sections_named(".hip_fatbin").count(), 1);
    assert_eq!(grown.sections[section].address, blocks[0].new.start);
    assert_eq!(blocks[0].new.start % 4096, 0);
    assert!(grown.section_data(section).to_vec().unwrap() == larger);
}
