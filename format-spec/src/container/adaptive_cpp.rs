//! AdaptiveCpp's container: a tree of keys and values as text, and behind a marker the images that it describes.

use super::{Container, Format, Hidden, Image};
use crate::host::Object;

const MARKER: &[u8] = b"__acpp_hcf_binary_appendix";
const EARLY_MARKER: &[u8] = b"__hipsycl_hcf_binary_appendix";

impl Format {
    pub const ADAPTIVE_CPP: Self = Self {
        hidden: Some(Hidden {
            needle: b"object-id=",
            decode,
        }),
        ..Self::named("adaptivecpp")
    };
}

fn decode(object: &Object, section: usize, offset: u64) -> Option<Container> {
    let text = super::whole::text_at(object, section, offset)?
        .read_all()
        .ok()?;
    let find =
        |marker: &[u8]| memchr::memmem::find(&text, marker).map(|at| (at, at + marker.len()));
    let (tree_end, start) = find(MARKER).or_else(|| find(EARLY_MARKER))?;
    let data = object.section_data(section).skip(offset);
    let (mut lines, mut nodes, mut images) = (
        str::from_utf8(&text[..tree_end]).ok()?.lines(),
        Vec::new(),
        Vec::new(),
    );
    while let Some(line) = lines.next() {
        if line.len() as u64 > crate::limits::NAME_BYTES && line.starts_with("{.") {
            return None;
        }
        if line == "{.__binary" {
            let mut value = |key| lines.next()?.strip_prefix(key)?.parse::<u64>().ok();
            let image = data
                .skip(start as u64)
                .slice(value("start=")?, value("size=")?, "the image")
                .ok()?;
            images.push(Image::new(
                format!("adaptivecpp.{}", nodes.last().unwrap_or(&"image")).replace('-', "_"),
                image,
            ));
        }
        match line.split_at_checked(2) {
            Some(("{.", name)) => nodes.push(name),
            Some(("}.", _)) => drop(nodes.pop()),
            _ => {}
        }
    }
    super::types::refuse_overlaps(images.iter().map(|image| &image.data)).ok()?;
    let end = images.iter().map(|image| image.data.end()).max()? - data.start();
    Some(
        Container::new(Format::ADAPTIVE_CPP, images)
            .stored_in(data.take(end))
            .placed(object, section),
    )
}
