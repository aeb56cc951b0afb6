//! Which binaries are copies of others.
//!
//! A wheel has no links, so it holds a library once for each of its names.

use std::collections::HashMap;

use fatbundle_format::{Region, Result};

use super::Found;
use crate::package::Class;
use crate::stores::Part;
use crate::{Context, digest};

/// Two positions among the files: a binary, and a later one that may equal it.
struct Pair {
    first: usize,
    copy: usize,
}

/// Sets `same_as` in each binary that equals an earlier one.
pub(super) fn mark(context: &Context, files: &mut [Found]) {
    let mut by_size: HashMap<u64, Vec<usize>> = HashMap::new();
    for (position, found) in files.iter().enumerate() {
        // A store has thousands of files of a few sizes, and no names that are meant as links.
        let is_in_store = found
            .store
            .as_ref()
            .is_some_and(|it| it.file().part == Part::Code);
        if found.class == Class::Binary && found.fault.is_none() && !is_in_store {
            by_size.entry(found.size).or_default().push(position);
        }
    }

    let mut groups: Vec<Vec<usize>> = by_size.into_values().collect();
    groups.retain(|group| group.len() > 1);
    let pairs = context.map(&groups, |group| equal_pairs(context, files, group));
    for pair in pairs.into_iter().flatten() {
        files[pair.copy].same_as = Some(files[pair.first].path().clone());
    }
}

/// Compares the files at the positions in `group`, which have one size.
fn equal_pairs(context: &Context, files: &[Found], group: &[usize]) -> Vec<Pair> {
    let checksums = context.map(group, |&position| match stored(&files[position]) {
        Some((_, checksum)) => Ok(checksum),
        // Two files are quicker compared than hashed.
        None if group.len() == 2 => Ok(0),
        None => digest::crc32(&files[position].data(context)?),
    });

    let mut firsts = HashMap::new();
    let mut pairs = Vec::new();
    for (&copy, checksum) in group.iter().zip(checksums) {
        let Ok(checksum) = checksum else { continue };
        let first = *firsts.entry(checksum).or_insert(copy);
        if first != copy {
            pairs.push(Pair { first, copy });
        }
    }

    // A file that cannot be read is no copy, and gets its error when it is opened.
    let verdicts = context.map(&pairs, |pair| {
        are_same(context, &files[pair.first], &files[pair.copy]).unwrap_or(false)
    });
    let mut verdicts = verdicts.into_iter();
    pairs.retain(|_| verdicts.next() == Some(true));
    pairs
}

/// Returns the packed bytes and the checksum of a file that has its own.
fn stored(found: &Found) -> Option<(&Region, u32)> {
    found.file.packed()?.stored()
}

fn are_same(context: &Context, first: &Found, copy: &Found) -> Result<bool> {
    if copy.hard_link_to.as_ref() == Some(first.path()) {
        return Ok(true);
    }
    if let (Some((own, _)), Some((other, _))) = (stored(first), stored(copy))
        && own.equals(other)?
    {
        return Ok(true);
    }
    first.data(context)?.equals(&copy.data(context)?)
}
