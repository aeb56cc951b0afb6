//! AdaptiveCpp's container: a tree of keys and values as text, and behind a marker the images that it describes.

use std::str::Lines;

use super::image::refuse_overlaps;
use super::{Candidate, Container, Format, Hidden, Image, whole};
use crate::Region;
use crate::limits::Budget;

/// What ends the tree: today, and when the project was called hipSYCL.
const MARKERS: [&[u8]; 2] = [
    b"__acpp_hcf_binary_appendix",
    b"__hipsycl_hcf_binary_appendix",
];

impl Format {
    /// AdaptiveCpp's container.
    pub const ADAPTIVE_CPP: Self = Self {
        hidden: Some(Hidden {
            needle: b"object-id=",
            decode: |candidate| Ok(decode(candidate)),
        }),
        ..Self::named("adaptivecpp")
    };
}

fn decode(candidate: &Candidate) -> Option<Container> {
    let text = whole::text_at(candidate)?.read_all().ok()?;
    let (tree, appendix_start) = split_at_marker(&text)?;
    let data = candidate.rest();
    let images = read_tree(str::from_utf8(tree).ok()?, &data.skip(appendix_start))?;
    refuse_overlaps(images.iter().map(|image| &image.data)).ok()?;

    let end = images.iter().map(|image| image.data.end()).max()?;
    let stored = data.take(end - data.start());
    let container = Container::new(Format::ADAPTIVE_CPP, images).stored_in(stored);
    Some(candidate.place(container))
}

/// Returns the text before the marker, and the offset behind it.
fn split_at_marker(text: &[u8]) -> Option<(&[u8], u64)> {
    for marker in MARKERS {
        if let Some(start) = memchr::memmem::find(text, marker) {
            return Some((&text[..start], (start + marker.len()) as u64));
        }
    }
    None
}

/// Returns the images that the tree describes. Each is named after the node that holds its `__binary` node.
fn read_tree(tree: &str, appendix: &Region) -> Option<Vec<Image>> {
    let budget = Budget::for_size(tree.len() as u64);
    let mut images = Vec::new();
    let mut open_nodes: Vec<&str> = Vec::new();
    let mut lines = tree.lines();
    while let Some(line) = lines.next() {
        if line == "{.__binary" {
            let start = next_number(&mut lines, "start=")?;
            let size = next_number(&mut lines, "size=")?;
            let data = appendix.slice(start, size, "the image").ok()?;
            let parent = open_nodes.last().copied().unwrap_or("image");
            budget.spend(parent.len() as u64).ok()?;
            let target = format!("adaptivecpp.{}", parent.replace('-', "_"));
            images.push(Image::new(target, data));
        }

        if let Some(name) = line.strip_prefix("{.") {
            open_nodes.push(name);
        } else if line.starts_with("}.") {
            open_nodes.pop();
        }
    }
    Some(images)
}

fn next_number(lines: &mut Lines, key: &str) -> Option<u64> {
    lines.next()?.strip_prefix(key)?.parse().ok()
}
