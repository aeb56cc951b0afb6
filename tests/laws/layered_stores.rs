//! Laws 2 and 5 on a store whose files and links lie in any layers of a container image.

use std::collections::BTreeSet;
use std::fs;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::container_images::{PlainLayer, save};
use crate::tool::{Scratch, cases};

const TARGETS: [&str; 4] = ["gfx90a", "gfx1100", "gfx1101", "gfx11-generic"];
const LAYERS: usize = 3;

/// A name in the store, and the layer that has it.
#[derive(Clone, Debug)]
struct Item {
    name: String,
    kind: Kind,
    layer: usize,
}

#[derive(Clone, Debug)]
enum Kind {
    CodeFor(&'static str),
    LinkTo(String),
}

/// Each target has a folder. Some links, named for other GPUs, lead to one of those or to its file.
fn stores() -> impl Strategy<Value = Vec<Item>> {
    let files = prop::collection::vec(0..LAYERS, TARGETS.len());
    let link = (select(&TARGETS[..]), any::<bool>(), 0..LAYERS);
    let links = prop::collection::vec(link, 0..3);
    (subsequence(&TARGETS[1..], 1..4), files, links).prop_map(|(others, layers, links)| {
        let mut items = Vec::new();
        for (&target, layer) in [&TARGETS[0]].into_iter().chain(&others).zip(layers) {
            let name = format!("k/{target}/gemm.co");
            let kind = Kind::CodeFor(target);
            items.push(Item { name, kind, layer });
        }
        for (gpu, (target, is_folder, layer)) in ["gfx1102", "gfx942"].iter().zip(links) {
            let mut name = format!("k/{gpu}");
            let mut way = target.to_string();
            if !is_folder {
                name += "/gemm.co";
                way = format!("../{target}/gemm.co");
            }
            let kind = Kind::LinkTo(way);
            if target == TARGETS[0] || others.contains(&target) {
                items.push(Item { name, kind, layer });
            }
        }
        items
    })
}

fn tar_of<'a>(items: impl Iterator<Item = &'a Item>) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for item in items {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        match &item.kind {
            Kind::CodeFor(target) => {
                let sample = xtask::repository().join(format!("testdata/stores/{target}.hsaco"));
                let code = fs::read(sample).unwrap();
                header.set_size(code.len() as u64);
                builder
                    .append_data(&mut header, &item.name, &code[..])
                    .unwrap();
            }
            Kind::LinkTo(target) => {
                header.set_entry_type(tar::EntryType::Symlink);
                header.set_size(0);
                builder
                    .append_link(&mut header, &item.name, target)
                    .unwrap();
            }
        }
    }
    builder.into_inner().unwrap()
}

/// Thins `input`, and returns the names of the files with code that are left.
fn left_of(scratch: &Scratch, input: &str, gpu: &str) -> BTreeSet<String> {
    scratch.run(&format!(
        "fatbundle thin {input} --for gfx90a,{gpu} -o out.tar"
    ));
    let report = scratch.json("fatbundle list out.tar");
    let files = report["files"].as_array().unwrap().iter();
    files.map(|file| file["path"].to_string()).collect()
}

proptest! {
    #![proptest_config(cases(48))]

    #[test]
    fn a_store_in_layers_keeps_all_that_it_would_in_one_tree(
        items in stores(),
        gpu in select(&["gfx90a", "gfx1100", "gfx1102", "gfx942"][..]),
    ) {
        let scratch = Scratch::new();
        scratch.write("tree.tar", tar_of(items.iter()));
        let mut layers = Vec::new();
        for layer in 0..LAYERS {
            let tar = tar_of(items.iter().filter(|item| item.layer == layer));
            layers.push(PlainLayer { tar, is_compressed: true });
        }
        scratch.write("image.tar", save(&layers));

        let in_tree = left_of(&scratch, "tree.tar", gpu);
        let in_image = left_of(&scratch, "image.tar", gpu);
        prop_assert!(!in_tree.is_empty());
        prop_assert!(in_tree.is_subset(&in_image), "{:?} against {:?}", in_tree, in_image);
    }
}
