//! Clang's text bundle: source files between comment lines.

use super::{Container, Format, Image, Signature};
use crate::bytes::HEAD_SIZE;
use crate::image::Kind;
use crate::plan::Plan;
use crate::{Error, Name, Region, Result, limits};

/// What starts a comment in the languages that are bundled as text.
const COMMENTS: [&str; 3] = ["//", "#", ";"];

impl Format {
    /// Clang's text bundle.
    pub const TEXT_BUNDLE: Self = Self {
        name: Self::BUNDLE.name,
        signature: Some(Signature {
            matches: is_text_bundle,
            decode,
            kind: Kind::Opaque,
        }),
        encode,
        ..Self::named("text-bundle")
    };
}

/// The starts of the lines around each text, from the line break before them up to their target id.
struct Markers {
    start: Vec<u8>,
    end: Vec<u8>,
}

impl Markers {
    fn new(comment: &str) -> Self {
        Self {
            start: format!("\n{comment} __CLANG_OFFLOAD_BUNDLE____START__ ").into_bytes(),
            end: format!("\n{comment} __CLANG_OFFLOAD_BUNDLE____END__ ").into_bytes(),
        }
    }
}

/// Returns what starts a comment in the text bundle that starts with `head`, if it is one.
fn comment_of(head: &[u8]) -> Option<&'static str> {
    COMMENTS
        .into_iter()
        .find(|comment| head.starts_with(&Markers::new(comment).start))
}

/// Tells whether `head` is the start of a text bundle.
pub(super) fn is_text_bundle(head: &[u8]) -> bool {
    head.starts_with(b"\n") && comment_of(head).is_some()
}

/// Decodes a text bundle that starts with a marker.
pub(super) fn decode(data: &Region) -> Result<Container> {
    let comment = comment_of(&data.head(HEAD_SIZE)?).unwrap_or_default();
    decode_with(data, comment)
}

/// Decodes a text bundle whose markers start with `comment`.
///
/// Text outside the markers is passed over, so this also reads a bundle that does not start the file.
pub fn decode_with(data: &Region, comment: &str) -> Result<Container> {
    let markers = Markers::new(comment);
    let ends = offsets_of(data, &markers.end)?;
    let mut container = Container::new(Format::TEXT_BUNDLE, Vec::new()).stored_in(data.clone());
    container.options.comment = Some(comment.into());

    // The offset behind the target id of the last end marker.
    let mut done = 0;
    for start in offsets_of(data, &markers.start)? {
        if start < done {
            continue;
        }
        container.options.has_outer_text |= !is_blank(&data.take(start).skip(done))?;

        let id_start = start + markers.start.len() as u64;
        let target = id_at(data, id_start)?;
        let text_start = id_start + target.len() as u64 + 1;
        let Some(&end) = ends.get(ends.partition_point(|&end| end < text_start)) else {
            return Err(data.damaged(start, format!("the text for {target} has no end marker")));
        };
        let end_id_start = end + markers.end.len() as u64;
        if id_at(data, end_id_start)? != target {
            let cause = format!("the text for {target} ends with the marker of another target");
            return Err(data.damaged(end, cause));
        }
        done = end_id_start + target.len() as u64;

        let text = data.slice(text_start, end - text_start, "the text")?;
        container.images.push(Image::new(target, text));
    }
    container.options.has_outer_text |= !is_blank(&data.skip(done))?;
    Ok(container)
}

fn offsets_of(data: &Region, marker: &[u8]) -> Result<Vec<u64>> {
    let mut found = Vec::new();
    data.search(marker, |offset| {
        found.push(offset);
        limits::check("the number of entries", found.len() as u64, limits::ENTRIES)
    })?;
    Ok(found)
}

/// Reads the target id from `offset` to the end of its line.
fn id_at(data: &Region, offset: u64) -> Result<Name> {
    let id = data.terminated(offset, b'\n', "a bundle's marker line")?;
    Ok(id.into())
}

/// Tells whether `text` is only white space and padding.
fn is_blank(text: &Region) -> Result<bool> {
    let mut is_blank = true;
    text.for_each_chunk(|chunk| {
        is_blank &= chunk
            .iter()
            .all(|&byte| byte == 0 || byte.is_ascii_whitespace());
        Ok(())
    })?;
    Ok(is_blank)
}

fn encode(container: &Container) -> Result<Region> {
    container.check_limits()?;
    if container.options.has_outer_text {
        let cause = "this bundle has text outside its markers, which would be lost";
        return Err(Error::refused(cause).hint("move that text between two markers, or delete it"));
    }

    let markers = Markers::new(container.options.comment.as_deref().unwrap_or("//"));
    let mut plan = Plan::default();
    for image in &container.images {
        if !offsets_of(&image.data, &markers.end)?.is_empty() {
            let cause = format!(
                "the text for {} holds an end marker, so it could not be taken out again",
                image.target
            );
            return Err(Error::refused(cause));
        }
        let id = image.target.id.as_bytes();
        plan.bytes(&[&markers.start, id, b"\n"].concat());
        plan.copy(&image.data);
        plan.bytes(&[&markers.end, id, b"\n"].concat());
    }
    Ok(plan.finish())
}
