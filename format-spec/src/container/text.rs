//! Clang's text bundle: source files between comment lines.

use super::{Container, Format, Image, Signature};
use crate::image::Kind;
use crate::plan::Plan;
use crate::{Error, Name, Region, Result, limits};

const COMMENTS: [&str; 3] = ["//", "#", ";"];

impl Format {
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

fn marker(comment: &str, side: &str) -> Vec<u8> {
    format!("\n{comment} __CLANG_OFFLOAD_BUNDLE____{side}__ ").into_bytes()
}

fn comment(head: &[u8]) -> Option<&'static str> {
    COMMENTS
        .into_iter()
        .find(|comment| head.starts_with(&marker(comment, "START")))
}

pub(super) fn is_text_bundle(head: &[u8]) -> bool {
    comment(head).is_some()
}

pub(super) fn decode(data: &Region) -> Result<Container> {
    decode_with(data, comment(&data.head(64)?).unwrap_or_default())
}

fn offsets(data: &Region, marker: &[u8]) -> Result<Vec<u64>> {
    let mut found = Vec::new();
    data.search(marker, |offset| {
        found.push(offset);
        limits::check("the number of entries", found.len() as u64, limits::ENTRIES)
    })?;
    Ok(found)
}

/// The id on the line at `offset`.
fn id_at(data: &Region, offset: u64) -> Result<Name> {
    Ok(data
        .terminated(offset, b'\n', "a bundle's marker line")?
        .into())
}

/// Text outside the markers is passed over, so this also reads a bundle that does not start the file.
pub fn decode_with(data: &Region, comment: &str) -> Result<Container> {
    let (start_marker, end_marker) = (marker(comment, "START"), marker(comment, "END"));
    let ends = offsets(data, &end_marker)?;
    let (mut images, mut done) = (Vec::new(), 0);
    let mut outer = Vec::new();
    for start in offsets(data, &start_marker)? {
        if start < done {
            continue;
        }
        let target = id_at(data, start + start_marker.len() as u64)?;
        let text = start + (start_marker.len() + target.len() + 1) as u64;
        let end = ends.get(ends.partition_point(|&end| end < text)).copied();
        let end = end.ok_or_else(|| {
            data.damaged(start, format!("the text for {target} has no end marker"))
        })?;
        outer.push(
            data.take(start).skip(
                done + images
                    .last()
                    .map_or(0, |last: &Image| last.target.id.len() as u64),
            ),
        );
        done = end + end_marker.len() as u64;
        if id_at(data, done)? != target {
            return Err(data.damaged(
                end,
                format!("the text for {target} ends with the marker of another target"),
            ));
        }
        images.push(Image::new(
            target,
            data.slice(text, end - text, "the text")?,
        ));
    }
    outer.push(data.skip(done + images.last().map_or(0, |last| last.target.id.len() as u64)));
    let mut container = Container::new(Format::TEXT_BUNDLE, images).stored_in(data.clone());
    crate::plan::join(&outer).for_each_chunk(|chunk| {
        container.options.has_outer_text |= chunk
            .iter()
            .any(|&byte| byte != 0 && !byte.is_ascii_whitespace());
        Ok(())
    })?;
    container.options.comment = Some(comment.into());
    Ok(container)
}

fn encode(container: &Container) -> Result<Region> {
    let (mut plan, comment) = (
        Plan::default(),
        container.options.comment.as_deref().unwrap_or("//"),
    );
    container.check_limits()?;
    if container.options.has_outer_text {
        return Err(Error::refused(
            "this bundle has text outside its markers, which would be lost",
        )
        .hint("move that text between two markers, or delete it"));
    }
    for image in &container.images {
        if !offsets(&image.data, &marker(comment, "END"))?.is_empty() {
            return Err(Error::refused(format!(
                "the text for {} holds an end marker, so it could not be taken out again",
                image.target
            )));
        }
        plan.bytes(&[&marker(comment, "START"), image.target.id.as_bytes(), b"\n"].concat());
        plan.copy(&image.data);
        plan.bytes(&[&marker(comment, "END"), image.target.id.as_bytes(), b"\n"].concat());
    }
    Ok(plan.finish())
}
