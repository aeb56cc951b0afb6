//! Writes zip files. Untouched entries stay byte for byte, and the directory is new.
//!
//! The `zip` crate's raw copy writes each entry's header anew, with other versions, flags and extra
//! fields than Info-ZIP, 7-Zip and libarchive gave it.

mod directory;
mod entry;

use fatbundle_format::plan::Plan;
use fatbundle_format::{Region, Result};
use fatbundle_unbundler::package::Reading;
use fatbundle_unbundler::package::faults::damaged;
use fatbundle_unbundler::package::zip::{ZipEntry, read_directory};

use self::entry::Described;
use super::change::{AddedFile, PackedChanges};

/// Returns the entries of the zip file `data`, in the order of its directory.
pub(super) fn entries(reading: &Reading, data: &Region) -> Result<Vec<ZipEntry>> {
    let (entries, _) = entries_and_comment(reading, data)?;
    Ok(entries)
}

fn entries_and_comment(reading: &Reading, data: &Region) -> Result<(Vec<ZipEntry>, Region)> {
    let mut entries = Vec::new();
    let comment = read_directory(reading, data, |entry| {
        entries.push(entry);
        Ok(())
    })?;
    Ok((entries, comment))
}

/// Returns a new zip file that holds these `files`, in this order.
pub(in crate::edit) fn create(files: &[AddedFile]) -> Result<Region> {
    let mut plan = Plan::default();
    let described = add_files(&mut plan, files)?;
    directory::finish(plan, &described, 0, &Region::default())
}

/// Returns the zip file `data` with these changes.
pub(super) fn rewrite(reading: &Reading, data: &Region, changes: &PackedChanges) -> Result<Region> {
    let (entries, comment) = entries_and_comment(reading, data)?;
    let mut in_file_order: Vec<usize> = (0..entries.len()).collect();
    in_file_order.sort_by_key(|&position| entries[position].header_offset);

    // A script may precede the entries.
    let mut plan = Plan::default();
    let mut base = 0;
    if let Some(&first) = in_file_order.first() {
        plan.copy(&data.take(entries[first].header_offset));
        base = Described::read(data, &entries[first])?.uncounted_prefix();
    }

    // A wheel should end with its metadata, so new files come before that.
    let metadata_start = entries.iter().position(is_wheel_metadata);
    let mut added = Vec::new();
    let mut kept = Vec::new();
    for (rank, &position) in in_file_order.iter().enumerate() {
        if Some(position) == metadata_start {
            added = add_files(&mut plan, changes.added)?;
        }
        let entry = &entries[position];
        if changes.removed.contains(&*entry.name) && !entry.is_folder {
            continue;
        }
        let end = match in_file_order.get(rank + 1) {
            Some(&next) => entries[next].header_offset,
            None => entries[0].directory_offset,
        };
        kept.push((
            position,
            add_old_entry(&mut plan, data, entry, end, changes)?,
        ));
    }
    if metadata_start.is_none() {
        added = add_files(&mut plan, changes.added)?;
    }

    kept.sort_by_key(|(position, _)| *position);
    let before_added = kept.partition_point(|(at, _)| metadata_start.is_none_or(|it| *at < it));
    let mut described: Vec<Described> = kept.into_iter().map(|(_, entry)| entry).collect();
    described.splice(before_added..before_added, added);
    let zip = directory::finish(plan, &described, base, &comment)?;

    // What stands behind the zip file stays, as what stands before it does.
    let trailer = data.skip(comment.end() - data.start());
    if trailer.is_empty() {
        return Ok(zip);
    }
    let mut whole = Plan::default();
    whole.copy(&zip);
    whole.copy(&trailer);
    Ok(whole.finish())
}

fn is_wheel_metadata(entry: &ZipEntry) -> bool {
    let top = entry.name.iter().next().unwrap_or_default();
    top.as_encoded_bytes().ends_with(b".dist-info")
}

fn add_files(plan: &mut Plan, files: &[AddedFile]) -> Result<Vec<Described>> {
    let mut all = Vec::new();
    for file in files {
        let mut described = Described::of_added(file);
        described.write_local_header(plan, &[])?;
        plan.copy(&file.contents.stored);
        all.push(described);
    }
    Ok(all)
}

/// Writes an `entry` of the old zip file `data`, in which the next one starts at `end`.
fn add_old_entry(
    plan: &mut Plan,
    data: &Region,
    entry: &ZipEntry,
    end: u64,
    changes: &PackedChanges,
) -> Result<Described> {
    let up_to_end = data.take(end);
    let (header, mut stream) = entry
        .stored(&up_to_end)
        .map_err(|_| damaged("its entries overlap"))?;
    let mut described = Described::read(data, entry)?;

    let mut is_changed = false;
    for folder in changes.renamed_folders {
        is_changed |= described.rename_folder(&folder.old, &folder.new);
    }
    if let Some(new) = changes.written.get(&entry.place()) {
        described.set_contents(new);
        stream = new.stored.clone();
        is_changed = true;
    }
    if !is_changed {
        described.offset = plan.offset();
        plan.copy(&up_to_end.skip(entry.header_offset));
        return Ok(described);
    }

    let extra_len = header.fields.extra_len.get().into();
    let extra_start = entry.header_offset + header.full_len() - extra_len;
    let extra = data.read(extra_start, extra_len, "the extra fields")?;
    described.write_local_header(plan, &extra)?;
    plan.copy(&stream);
    Ok(described)
}
