//! Sets right, in one further layer, what no layer could by itself.
//!
//! A record may list a file of another layer, and a link may lead to one. Mending that where it
//! stands would give a layer another digest in each image, and a base would no longer be shared.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatbundle_format::gpu::Gpu;
use fatbundle_format::plan::{self, Plan};
use fatbundle_format::{Error, FilePath, Name, Region, Result};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::io::spool::{self, Spool};
use fatbundle_unbundler::package::container_image::overlay::{self, WHITEOUT};
use fatbundle_unbundler::package::tar::{BLOCK, TarEntry, TarReader};
use fatbundle_unbundler::package::{Listing, Package, PackedFile, unpack};
use fatbundle_unbundler::records::Algorithm;
use fatbundle_unbundler::stores::StoreLabels;
use fatbundle_unbundler::{Context, Finding};

use super::layer::EditedLayer;
use super::saved::SavedImage;
use super::summary::Tracked;
use crate::edit::Permissions;
use crate::edit::package::SettledChange;
use crate::edit::package::tar::Headers;
use crate::edit::records::{Digests, Edited, EditedFile};

/// The layers of one container image, laid over one another.
pub(super) struct Stack<'a> {
    context: &'a Context,
    image: &'a SavedImage,
    layers: &'a [&'a EditedLayer],
    /// What the image had before the edit, as far as it may matter.
    old: Listing,
    /// What the edited layers leave of that.
    edited: Listing,
    /// The entries of the further layer, by their names.
    entries: BTreeMap<PathBuf, Region>,
}

impl<'a> Stack<'a> {
    /// Lays the `layers` over one another, the lowest first.
    pub(super) fn new(
        context: &'a Context,
        image: &'a SavedImage,
        layers: &'a [&'a EditedLayer],
    ) -> Result<Self> {
        let mut stack = Self {
            context,
            image,
            layers,
            old: Listing::default(),
            edited: Listing::default(),
            entries: BTreeMap::new(),
        };
        let all_tracked = layers.iter().flat_map(|layer| layer.summary.all_tracked());
        let removed = all_tracked.filter(|file| file.is_removed());
        let removed: HashSet<&Path> = removed.map(|file| file.name.as_path()).collect();

        for (position, layer) in (0..).zip(layers) {
            context.check()?;
            stack.add_layer(layer.summary.listing(position)?, &removed)?;
        }
        Ok(stack)
    }

    fn add_layer(&mut self, layer: Listing, removed: &HashSet<&Path>) -> Result<()> {
        self.require_targets_of_hard_links(&layer)?;
        let mut edited = layer.clone();
        edited.entries.retain(|_, file| !self.is_removed(file));
        overlay::apply(&mut self.edited, edited);
        overlay::apply(&mut self.old, layer);

        // Most files have done their part once they have hidden what lay under them.
        let layers = self.layers;
        for files in [&mut self.old, &mut self.edited] {
            files.entries.retain(|name, file| {
                file.is_link() || tracked(layers, file).is_some() || removed.contains(&**name)
            });
        }
        Ok(())
    }

    /// A layer cannot be unpacked where the file of one of its hard links is gone.
    fn require_targets_of_hard_links(&self, layer: &Listing) -> Result<()> {
        for name in &layer.outward_links {
            if let Some(target) = layer.get(name).and_then(PackedFile::link_target)
                && let Some((target, file)) = self.old.find(target)
                && self.is_removed(file)
            {
                let refusal =
                    Error::refused("it would go, but a later layer has a hard link to it");
                let refusal = refusal.hint("keep it with --exclude");
                return Err(refusal.in_file(self.image.path.inside(target)));
            }
        }
        Ok(())
    }

    fn is_removed(&self, file: &PackedFile) -> bool {
        tracked(self.layers, file).is_some_and(Tracked::is_removed)
    }

    /// Returns the tar file of the further layer, or `None` where the image needs none.
    pub(super) fn last_layer(
        mut self,
        gpus: &[Gpu],
        permissions: Permissions,
        warnings: &mut Vec<Finding>,
    ) -> Result<Option<Region>> {
        let mut restored = self.still_linked();
        restored.extend(self.still_needed_by(gpus));
        self.restore(&restored)?;
        self.hide_uncovered(&restored)?;
        self.revise_records(&restored, permissions, warnings)?;
        if self.entries.is_empty() {
            return Ok(None);
        }
        self.add_folders()?;

        let mut plan = Plan::default();
        for entry in self.entries.values() {
            plan.copy(entry);
            plan.align(BLOCK);
        }
        plan.pad_to(plan.offset() + 2 * BLOCK);
        Ok(Some(plan.finish()))
    }

    /// Returns the files that their own layers have lost, but that another has a link to.
    fn still_linked(&self) -> HashSet<PathBuf> {
        let mut needed = HashSet::new();
        for (name, link) in &self.old.entries {
            if link.is_link()
                && !self.is_removed(link)
                && let Some((target, file)) = self.old.find(name)
                && self.is_removed(file)
            {
                needed.insert(target.into());
            }
        }
        needed
    }

    /// Returns the files of stores that their own layers have lost, but that `gpus` or their
    /// relatives need because of another layer.
    fn still_needed_by(&self, gpus: &[Gpu]) -> HashSet<PathBuf> {
        let mut all_labels = StoreLabels::default();
        for layer in self.layers {
            all_labels.add(&layer.summary.store_labels);
        }

        let mut removed_by_layer: BTreeMap<u64, Vec<&Path>> = BTreeMap::new();
        for (name, file) in &self.old.entries {
            if let Some(place) = file.place
                && self.is_removed(file)
            {
                removed_by_layer.entry(place.stream).or_default().push(name);
            }
        }

        let mut needed = HashSet::new();
        for (position, removed) in removed_by_layer {
            // What its own layer needed, and lost all the same, the user has dropped by name.
            let own_labels = &self.layers[position as usize].summary.store_labels;
            let dropped_by_name = own_labels.needed_among(&removed, gpus);
            let by_all = all_labels.needed_among(&removed, gpus);
            needed.extend(by_all.difference(&dropped_by_name).map(PathBuf::from));
        }
        needed
    }

    /// Takes these files from the old layers again.
    fn restore(&mut self, names: &HashSet<PathBuf>) -> Result<()> {
        for (position, layer) in (0..).zip(self.layers) {
            let mut by_offset: BTreeMap<u64, Vec<&Path>> = BTreeMap::new();
            for name in names {
                if let Some(file) = self.old.get(name)
                    && file.place.is_some_and(|place| place.stream == position)
                    && let Some(tracked) = tracked(self.layers, file)
                {
                    by_offset.entry(tracked.offset).or_default().push(name);
                }
            }
            if let Some(some) = by_offset.values().next() {
                let saved = self.saved_files(some[0])?;
                let entries = restored_entries(self.context, saved, layer, &by_offset)?;
                self.entries.extend(entries);
            }
        }
        Ok(())
    }

    fn saved_files(&self, needed: &Path) -> Result<&'a Package> {
        if let Some(package) = self.image.package() {
            return Ok(package);
        }
        let cause = "another layer needs this file, which was dropped while the stream went by";
        let hint = "save the image to a file that is not compressed, or keep this with --exclude";
        let refusal = Error::refused(cause).hint(hint);
        Err(refusal.in_file(self.image.path.inside(needed)))
    }

    /// Hides each file of an earlier layer that a removed one used to hide.
    fn hide_uncovered(&mut self, restored: &HashSet<PathBuf>) -> Result<()> {
        for (name, file) in &self.old.entries {
            if self.is_removed(file) && !restored.contains(name) && self.edited.get(name).is_some()
            {
                let mut whiteout = OsString::from(WHITEOUT);
                whiteout.push(name.file_name().unwrap_or_default());
                let whiteout = name.with_file_name(whiteout);
                self.entries
                    .insert(whiteout.clone(), empty_file(&whiteout)?);
            }
        }
        Ok(())
    }

    /// Adds each record that its layer does not have as an edit of the unpacked image would.
    fn revise_records(
        &mut self,
        restored: &HashSet<PathBuf>,
        permissions: Permissions,
        warnings: &mut Vec<Finding>,
    ) -> Result<()> {
        let mut changed = Vec::new();
        let mut records = Vec::new();
        for (name, file) in &self.old.entries {
            let Some(tracked) = tracked(self.layers, file) else {
                continue;
            };
            if let Some(entry) = &tracked.record
                && !tracked.is_removed()
            {
                records.push(OldRecord::read(name, entry, tracked)?);
            } else if let Some(change) = &tracked.change
                && !restored.contains(name)
            {
                let path = self.image.path.inside(name);
                changed.push(VisibleChange { path, change });
            }
        }

        let files = changed
            .iter()
            .map(|it| (it.path.name().into(), it as &dyn EditedFile));
        let candidates = records
            .iter()
            .map(|it| FileRef::planned(it.name, it.text.clone()));
        let revised = Edited::new(self.context, files, &|name: &Path| {
            Some(self.old.find(name)?.0.into())
        })
        .with_links(self.old.links())
        .revise_records(candidates, permissions, warnings)?;
        let revised: BTreeMap<&Path, &Region> = revised
            .iter()
            .map(|(file, text)| (file.path.name(), text))
            .collect();

        for record in &records {
            if let Some(entry) = record.entry_unless_right(revised.get(record.name).copied())? {
                self.entries.insert(record.name.into(), entry);
            }
        }
        Ok(())
    }

    /// Without entries of their own, Docker would give the folders on the way other rights.
    fn add_folders(&mut self) -> Result<()> {
        let mut wanted: HashSet<PathBuf> = HashSet::new();
        for name in self.entries.keys() {
            wanted.extend(name.ancestors().skip(1).map(Path::to_owned));
        }
        for layer in self.layers {
            for folder in layer.summary.folders(|name| wanted.contains(name))? {
                self.entries.insert(folder.name, folder.blocks.into());
            }
        }
        Ok(())
    }
}

fn tracked<'a>(layers: &[&'a EditedLayer], file: &PackedFile) -> Option<&'a Tracked> {
    let place = file.place?;
    layers[place.stream as usize].summary.tracked(place)
}

/// Returns an entry for each name of the files whose data starts at these offsets of the old `layer`.
fn restored_entries(
    context: &Context,
    saved: &Package,
    layer: &EditedLayer,
    names: &BTreeMap<u64, Vec<&Path>>,
) -> Result<Vec<(PathBuf, Region)>> {
    let mut stored = Region::default();
    if let Some(file) = saved.listing.get(&layer.entry.name) {
        stored = file.unpack(context)?;
    }
    let mut input = layer.codec.stream(context, &stored)?;
    let mut reader = TarReader::of_stream(&mut input);
    let mut spool = Spool::new(context);

    let mut entries = Vec::new();
    while let Some(entry) = reader.next_entry()? {
        let Some(names) = names.get(&entry.data_offset) else {
            continue;
        };
        let data = unpack::keep(&mut spool, &mut reader, entry.stored_size)?;
        for &name in names {
            let stored_name = Name::of_path(name);
            let headers = Headers::of(&entry).named(&stored_name);
            entries.push((name.into(), with_data(&headers, &data)));
        }
    }
    Ok(entries)
}

fn with_data(headers: &Headers, data: &Region) -> Region {
    plan::join([&headers.encode().into(), data])
}

fn empty_file(name: &Path) -> Result<Region> {
    let mut header = tar::Header::new_gnu();
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);

    let mut builder = tar::Builder::new(Vec::new());
    let appended = builder.append_data(&mut header, name, std::io::empty());
    appended.map_err(|error| spool::failure("write a whiteout", error))?;
    Ok(builder.get_ref().clone().into())
}

/// A record that the image shows, as it was before the edit.
struct OldRecord<'a> {
    name: &'a Path,
    header: TarEntry,
    text: Region,
    /// What the edit of its own layer has made of it.
    change: Option<&'a SettledChange>,
}

impl<'a> OldRecord<'a> {
    fn read(name: &'a Path, entry: &Region, tracked: &'a Tracked) -> Result<Self> {
        let header = TarReader::of_region(entry).next_entry()?;
        let Some(header) = header.filter(|header| !header.is_sparse()) else {
            let name = Name::of_path(name);
            return Err(Error::unsupported(format!("{name} is stored with holes")));
        };
        Ok(Self {
            name,
            text: entry.skip(header.data_offset).take(header.stored_size),
            header,
            change: tracked.change.as_deref(),
        })
    }

    /// Returns an entry with the `revised` or else the old text, unless its layer has that already.
    fn entry_unless_right(&self, revised: Option<&Region>) -> Result<Option<Region>> {
        let text = revised.unwrap_or(&self.text);
        let is_right = match self.change {
            Some(change) => {
                let in_layer = change.digests(Algorithm::Sha256)?.new;
                in_layer == Some(Algorithm::Sha256.digest(text)?)
            }
            None => revised.is_none(),
        };
        if is_right {
            return Ok(None);
        }
        let name = Name::of_path(self.name);
        let headers = Headers::of(&self.header).named(&name).with_size(text.len());
        Ok(Some(with_data(&headers, text)))
    }
}

/// A changed file, under a name that the image shows.
struct VisibleChange<'a> {
    path: FilePath,
    change: &'a SettledChange,
}

impl EditedFile for VisibleChange<'_> {
    fn path(&self) -> &FilePath {
        &self.path
    }

    fn old_size(&self) -> u64 {
        self.change.old_size
    }

    fn new_size(&self) -> Option<u64> {
        self.change.new_size
    }

    fn digests(&self, algorithm: Algorithm) -> Result<Digests> {
        let digests = self.change.digests(algorithm);
        digests.map_err(|error| error.in_file(&self.path))
    }
}
