//! Reads what is inside many images, in parallel, decompressing each stream once.

use std::cmp::Reverse;

use fatbundle_format::{Image, Result, stream};

use super::{Entry, Inventory};
use crate::Context;

/// Up to these sizes, holding an image in memory costs less than reading it twice.
const HELD_IF_COMPRESSED: u64 = 32 << 20;
const HELD_IF_PLAIN: u64 = 256 << 10;

/// Returns the positions of `images` in runs that come out of one compressed stream, each in the
/// order of that stream.
pub fn by_stream(images: &[&Image]) -> Vec<Vec<usize>> {
    let positions: Vec<usize> = (0..images.len()).collect();
    let mut runs = Vec::new();
    for run in positions.chunk_by(|&a, &b| share_stream(images[a], images[b])) {
        let mut run = run.to_vec();
        run.sort_by_key(|&position| images[position].data.start());
        runs.push(run);
    }
    runs
}

fn share_stream(a: &Image, b: &Image) -> bool {
    a.is_compressed() && a.data.same_source(&b.data)
}

/// Returns the result of `work` for each entry, or the error of a stream whose hash is wrong.
pub fn each<'a, T: Send>(
    context: &Context,
    entries: &[Entry<'a>],
    work: impl Fn(Entry<'a>) -> Result<T> + Sync,
) -> Vec<Result<T>> {
    let results = some(context, entries, |entry| work(entry).map(Some));
    results.into_iter().filter_map(Result::transpose).collect()
}

/// Works as [`each`] does, but `work` may pass an image by.
///
/// Where it passes by all images of a stream, the rest of that stream is not decompressed.
pub fn some<'a, T: Send>(
    context: &Context,
    entries: &[Entry<'a>],
    work: impl Fn(Entry<'a>) -> Result<Option<T>> + Sync,
) -> Vec<Result<Option<T>>> {
    let images: Vec<&Image> = entries.iter().map(|entry| entry.image()).collect();
    context.expect(images.iter().map(|image| image.data.len()).sum());

    // A huge image that came last would keep one core busy alone.
    let mut runs = by_stream(&images);
    runs.sort_by_key(|run| Reverse(images[run[0]].data.len() / HELD_IF_COMPRESSED));
    let by_run = context.map_in_turn(&runs, |run| {
        let mut results = Vec::new();
        for &position in run {
            let advanced = context.advance(images[position].data.len());
            results.push((position, advanced.and_then(|()| work(entries[position]))));
        }
        finish_stream(entries[run[0]], &mut results);
        results
    });

    let mut results: Vec<_> = by_run.into_iter().flatten().collect();
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Checks the hash of the stream that `first` comes out of, and frees what reading it took.
fn finish_stream<T>(first: Entry, results: &mut [(usize, Result<Option<T>>)]) {
    let data = &first.image().data;
    let is_passed_by = results.iter().all(|(_, it)| matches!(it, Ok(None)));
    let checked = if is_passed_by {
        Ok(())
    } else {
        stream::verify(data)
    };
    stream::release(data);

    for (_, result) in results {
        if let Some(fault) = checked.as_ref().err().or(result.as_ref().err()) {
            *result = Err(fault.clone().within(&first.unit.location));
        }
    }
}

/// Returns the image with its bytes in memory, unless it is too large for that.
pub fn at_hand(image: &Image) -> Result<Image> {
    let limit = if image.is_compressed() {
        HELD_IF_COMPRESSED
    } else {
        HELD_IF_PLAIN
    };
    let mut image = image.clone();
    if image.data.len() <= limit {
        image.data = image.data.loaded()?;
    }
    Ok(image)
}

/// Parses these images on all cores, so that [`Entry::details`] need not do it one by one.
pub fn parse_all(context: &Context, entries: &[Entry]) {
    let mut due = entries.to_vec();
    due.retain(|entry| !entry.is_parsed());
    let details = each(context, &due, Entry::parse);
    for (entry, details) in due.into_iter().zip(details) {
        entry.keep_details(details);
    }
}

impl Inventory {
    /// Parses the images of the file itself on all cores.
    pub fn parse_images(&self) {
        let _span = tracing::info_span!("parse images", path = %self.path()).entered();
        parse_all(&self.context, &self.own_entries());
    }
}
