//! Tells whether two linked files differ in nothing but their device code.

use std::collections::BTreeSet;
use std::ops::Range;

use fatbundle_format::host::{Object, Section};
use fatbundle_format::{Name, Region, Result};
use fatbundle_unbundler::model::Unit;

use super::{block, section_of};

/// The sections that say where device code lies, or that move to make room for more segments.
const REWRITTEN: [&str; 9] = [
    ".nvFatBinSegment",
    ".hipFatBinSegment",
    ".dynamic",
    ".dynsym",
    ".gnu.hash",
    ".hash",
    ".rela.dyn",
    ".relr.dyn",
    ".note.gnu.property",
];

/// Returns whether `changed` has the host code, data and libraries of `original`, and no others.
pub(crate) fn has_same_host(changed: &Unit, original: &Unit) -> Result<bool> {
    let (Some(new), Some(old)) = (changed.object()?, original.object()?) else {
        return Ok(false);
    };
    if !old.is_linked()
        || unloaded_sections(&new) != unloaded_sections(&old)
        || new.libraries()? != old.libraries()?
    {
        return Ok(false);
    }

    let registered = original.containers.iter().filter(|it| !it.hidden);
    let device_sections: BTreeSet<usize> = registered.filter_map(section_of).collect();
    let device_code = block::device_ranges(&original.containers, &old);
    for (index, section) in new.sections.iter().enumerate() {
        if !section.loaded || section.size == 0 || REWRITTEN.iter().any(|it| section.name == *it) {
            continue;
        }
        let Some(counterpart) = counterpart(&old, section) else {
            return Ok(false);
        };
        if device_sections.contains(&counterpart) {
            continue;
        }

        let whole = &old.sections[counterpart];
        let mut old_bytes = old.section_data(counterpart);
        if whole.size != section.size {
            old_bytes = old_bytes.skip(section.address.wrapping_sub(whole.address));
        }
        let new_bytes = new.section_data(index);
        for part in outside(section, &device_code) {
            if !are_equal(&new_bytes, &old_bytes, &part)? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

fn unloaded_sections(object: &Object) -> BTreeSet<&Name> {
    let unloaded = object.sections.iter().filter(|section| !section.loaded);
    unloaded.map(|section| &section.name).collect()
}

/// Returns the section of `old` that `section` is, or that it was cut from.
fn counterpart(old: &Object, section: &Section) -> Option<usize> {
    let around = old.section_at(section.address);
    if around.is_some_and(|index| old.sections[index].name == section.name) {
        return around;
    }
    let is_same = |it: &Section| it.name == section.name && it.size == section.size;
    old.sections.iter().position(is_same)
}

/// Returns the parts of `section` that lie in none of the sorted `addresses`, as offsets into it.
fn outside(section: &Section, addresses: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut parts = Vec::new();
    let mut start = 0;
    for range in addresses {
        let end = range
            .start
            .saturating_sub(section.address)
            .min(section.size);
        if end > start {
            parts.push(start..end);
        }
        start = start.max(range.end.saturating_sub(section.address));
    }
    if start < section.size {
        parts.push(start..section.size);
    }
    parts
}

fn are_equal(a: &Region, b: &Region, part: &Range<u64>) -> Result<bool> {
    let size = part.end - part.start;
    let own = a.skip(part.start).take(size);
    own.equals(&b.skip(part.start).take(size))
}
