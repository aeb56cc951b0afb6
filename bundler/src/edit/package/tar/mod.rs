//! Writes a tar file again. It keeps all its bytes, but for the entries that change or go.

mod headers;

use std::collections::HashMap;
use std::path::PathBuf;

use fatbundle_format::plan::Plan;
use fatbundle_format::{Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::package::tar::{BLOCK, EntryKind, TarEntry, TarReader};
use fatbundle_unbundler::package::{Codec, Place, normal};

pub(in crate::edit) use self::headers::Headers;
use super::change::PackedChanges;
use super::compress::compress;

/// Returns the tar file `stored` with those of the `changes` that concern this `stream`.
pub(super) fn rewrite(
    context: &Context,
    stored: &Region,
    stream: u64,
    changes: &PackedChanges,
) -> Result<Region> {
    let codec = Codec::of_file(stored)?;
    let old = codec.unpack(context, stored)?;
    let mut writer = TarWriter {
        old: &old,
        stream,
        changes,
        plan: Plan::default(),
        removed: HashMap::new(),
    };

    let mut reader = TarReader::of_region(&old);
    let mut end = 0;
    while let Some(entry) = reader.next_entry()? {
        context.check()?;
        end = entry.end();
        writer.add(entry)?;
    }

    let mut plan = writer.plan;
    let end_marker = plan.offset() + 2 * BLOCK;
    plan.copy(&old.skip(end));
    plan.pad_to(end_marker);
    compress(context, &plan.finish(), codec)
}

struct TarWriter<'a> {
    old: &'a Region,
    stream: u64,
    changes: &'a PackedChanges<'a>,
    plan: Plan,
    /// What a hard link to each removed name must become.
    removed: HashMap<PathBuf, Removed>,
}

/// What is left of a removed name for the later hard links to it.
#[derive(Clone)]
enum Removed {
    /// No name has the file so far. It was the entry that starts at this offset.
    Unnamed { start: u64 },
    /// The file has this name, as it is stored.
    Named(Vec<u8>),
}

impl TarWriter<'_> {
    fn add(&mut self, entry: TarEntry) -> Result<()> {
        let mut target = None;
        if entry.kind == EntryKind::HardLink {
            target = self.removed.get(&normal(&entry.link_target)).cloned();
        }

        if entry.kind != EntryKind::Folder && self.changes.removed.contains(&*entry.name) {
            self.remove(entry, target);
            return Ok(());
        }
        match target {
            None => self.add_with_data(&entry, Headers::of(&entry)),
            Some(Removed::Named(name)) => {
                self.plan
                    .bytes(&Headers::of(&entry).linking_to(&name).encode());
            }
            Some(Removed::Unnamed { start }) => self.take_over(start, &entry)?,
        }
        Ok(())
    }

    /// `target` is what a hard link leads to, where that is removed too.
    fn remove(&mut self, entry: TarEntry, target: Option<Removed>) {
        let left = match target {
            Some(target) => target,
            None if entry.kind == EntryKind::HardLink => Removed::Named(entry.link_target),
            None => Removed::Unnamed {
                start: entry.start(),
            },
        };
        self.removed.insert(entry.name, left);
    }

    /// Writes the removed entry at `start` under the name of `link`, its first name that stays.
    fn take_over(&mut self, start: u64, link: &TarEntry) -> Result<()> {
        let Some(mut file) = TarReader::of_region(&self.old.skip(start)).next_entry()? else {
            return Ok(());
        };
        file.data_offset += start;
        self.add_with_data(&file, Headers::of(&file).named(&link.stored_name));

        let heir = Removed::Named(link.stored_name.clone());
        self.removed.insert(file.name, heir.clone());
        self.removed.insert(normal(&link.link_target), heir);
        Ok(())
    }

    /// Writes `headers`, and the new or else the old data of `entry`.
    fn add_with_data(&mut self, entry: &TarEntry, headers: Headers) {
        let place = Place {
            stream: self.stream,
            offset: entry.data_offset,
        };
        if let Some(new) = self.changes.written.get(&place) {
            self.plan.bytes(&headers.with_size(new.size).encode());
            self.plan.copy(&new.stored);
        } else if headers.is_unchanged() {
            self.plan
                .copy(&self.old.take(entry.end()).skip(entry.start()));
        } else {
            self.plan.bytes(&headers.encode());
            self.plan
                .copy(&self.old.skip(entry.data_offset).take(entry.stored_size));
        }
        self.plan.align(BLOCK);
    }
}
