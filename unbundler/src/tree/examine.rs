//! Reads what is inside many images, in parallel, decompressing each stream once.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use fatbundle_format::{Image, Region, Result, stream};
use sha2::Digest;
use xxhash_rust::xxh3::Xxh3;

use crate::{Context, Entry};

/// Runs of images that come out of one compressed stream, as positions in the order of the stream.
pub fn groups(images: &[&Image]) -> Vec<Vec<usize>> {
    let positions: Vec<usize> = (0..images.len()).collect();
    let share_stream = |&a: &usize, &b: &usize| {
        images[a].is_compressed() && images[a].data.same_source(&images[b].data)
    };
    let in_stream_order = |group: &[usize]| {
        let mut group = group.to_vec();
        group.sort_by_key(|&position| images[position].data.start());
        group
    };
    positions
        .chunk_by(share_stream)
        .map(in_stream_order)
        .collect()
}

/// The result of `work` for each entry, or the error of a compressed stream whose hash is wrong.
pub fn each<T: Send>(
    context: &Context,
    entries: &[Entry],
    work: impl Fn(&Entry) -> Result<T> + Sync,
) -> Vec<Result<T>> {
    let results = some(context, entries, |entry| work(entry).map(Some));
    results.into_iter().filter_map(Result::transpose).collect()
}

/// As `each`. Where `work` passes by all images of a stream, the rest of that stream is not decompressed.
pub fn some<T: Send>(
    context: &Context,
    entries: &[Entry],
    work: impl Fn(&Entry) -> Result<Option<T>> + Sync,
) -> Vec<Result<Option<T>>> {
    context.expect(entries.iter().map(|entry| entry.image.data.len()).sum());
    let run = |group: &Vec<usize>| {
        let one = |entry: &Entry| {
            context
                .advance(entry.image.data.len())
                .and_then(|()| work(entry))
        };
        let results: Vec<_> = group
            .iter()
            .map(|&position| (position, one(&entries[position])))
            .collect();
        let (first, is_passed_by) = (
            &entries[group[0]],
            results.iter().all(|(_, result)| matches!(result, Ok(None))),
        );
        let verdict = if is_passed_by {
            Ok(())
        } else {
            stream::verify(&first.image.data)
        };
        stream::release(&first.image.data);
        let checked = |(position, result)| {
            (
                position,
                verdict
                    .clone()
                    .and(result)
                    .map_err(|error| error.within(&first.unit.location)),
            )
        };
        results.into_iter().map(checked).collect::<Vec<_>>()
    };
    let images: Vec<&Image> = entries.iter().map(|entry| entry.image).collect();
    let mut results: Vec<_> = context
        .map(&groups(&images), run)
        .into_iter()
        .flatten()
        .collect();
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}

/// The image with its bytes in memory, where reading them twice would cost more than holding them.
pub fn at_hand(image: &Image) -> Result<Image> {
    let limit = if image.is_compressed() {
        32 << 20
    } else {
        256 << 10
    };
    let mut image = image.clone();
    image.data = if image.data.len() <= limit {
        image.data.loaded()?
    } else {
        image.data
    };
    Ok(image)
}

pub fn sha256(data: &Region) -> Result<String> {
    let mut hasher = sha2::Sha256::new();
    data.for_each_chunk(|chunk| {
        hasher.update(chunk);
        Ok(())
    })?;
    Ok(hex::encode(hasher.finalize()))
}

/// Tells contents apart within one run, many times faster than `sha256`.
pub fn fingerprint(data: &Region) -> Result<u128> {
    let mut hasher = Xxh3::new();
    data.for_each_chunk(|chunk| {
        hasher.update(chunk);
        Ok(())
    })?;
    Ok(hasher.digest128())
}

/// Stands for a value that is too large to keep.
pub fn hash(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
