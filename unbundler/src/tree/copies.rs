//! Which binaries are copies of others. A wheel has no links, so it holds a library once for each of its names.

use std::collections::HashMap;

use fatbundle_format::{Region, Result};

use super::Found;
use crate::Context;
use crate::package::{Class, checksum};

/// Sets `same_as`.
pub(super) fn mark(context: &Context, files: &mut [Found]) {
    let mut by_size: HashMap<u64, Vec<usize>> = HashMap::new();
    for (position, found) in files
        .iter()
        .enumerate()
        .filter(|(_, found)| found.class == Class::Binary)
    {
        by_size.entry(found.size).or_default().push(position);
    }
    let groups = Vec::from_iter(by_size.into_values().filter(|group| group.len() > 1));
    let copies = context.map(&groups, |group| {
        // Two files are quicker compared than hashed.
        let sums = context.map(group, |&position| match stored(&files[position]) {
            Some((_, sum)) => Ok(sum),
            None if group.len() == 2 => Ok(0),
            None => checksum(&files[position].data(context)?),
        });
        let mut firsts = HashMap::new();
        let pairs = group
            .iter()
            .zip(sums)
            .filter_map(|(&copy, sum)| Some((*firsts.entry(sum.ok()?).or_insert(copy), copy)));
        let pairs = Vec::from_iter(pairs.filter(|(first, copy)| first != copy));
        context.map(&pairs, |&(first, copy)| {
            are_same(context, &files[first], &files[copy])
                .ok()?
                .then_some((first, copy))
        })
    });
    for (first, copy) in copies.into_iter().flatten().flatten() {
        files[copy].same_as = Some(files[first].path.clone());
    }
}

fn stored(found: &Found) -> Option<(&Region, u32)> {
    let (package, name) = found.package.as_ref()?;
    package.find(name)?.1.stored()
}

fn are_same(context: &Context, a: &Found, b: &Found) -> Result<bool> {
    match stored(a).zip(stored(b)) {
        Some(((a, _), (b, _))) if are_equal(a, b)? => Ok(true),
        _ => are_equal(&a.data(context)?, &b.data(context)?),
    }
}

fn are_equal(a: &Region, b: &Region) -> Result<bool> {
    const STEP: u64 = 64 << 10;
    for offset in (0..a.len()).step_by(STEP as usize) {
        if a.skip(offset).head(STEP)? != b.skip(offset).head(STEP)? {
            return Ok(false);
        }
    }
    Ok(a.len() == b.len())
}
