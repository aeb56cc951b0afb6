//! Sets right, in one further layer, what no layer could by itself.
//!
//! A record may list a file of another layer, and a link may lead to one. Mending that where it
//! stands would give a layer another digest in each image, and a base would no longer be shared.
//! Only a hard link cannot wait for that layer: its file comes back in one just below the link.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatbundle_format::gpu::Gpu;
use fatbundle_format::plan::Plan;
use fatbundle_format::{Error, FilePath, Location, Name, Region, Result};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::spool;
use fatbundle_unbundler::package::container_image::overlay::{self, WHITEOUT};
use fatbundle_unbundler::package::tar::{BLOCK, TarEntry, TarReader};
use fatbundle_unbundler::package::{Listing, Package, PackedFile, Place};
use fatbundle_unbundler::records::Algorithm;
use fatbundle_unbundler::stores;
use fatbundle_unbundler::{Context, Finding};

use super::folders;
use super::layer::EditedLayer;
use super::restore::{self, with_data};
use super::saved::SavedContainerImage;
use super::stores::SpanningStores;
use super::summary::Tracked;
use super::view::LayerFile;
use crate::edit::package::SettledChange;
use crate::edit::package::tar::Headers;
use crate::edit::records::{Digests, Edited, EditedFile};
use crate::edit::{Permissions, Rewrite};

/// The layers of one container image, laid over one another.
pub(super) struct Stack<'a> {
    context: &'a Context,
    image: &'a SavedContainerImage,
    layers: &'a [&'a EditedLayer],
    /// What the image had before the edit, as far as it may matter.
    old: Listing,
    /// What the edited layers leave of that.
    edited: Listing,
    /// The files that their layers have lost, by the position of the first with a hard link to them.
    hard_linked: BTreeMap<usize, Listing>,
    /// The places of those files, which no longer count as changed.
    revived: HashSet<Place>,
    /// The folders of the stores in which a later layer hides a file that its own layer has kept.
    with_hidden_files: HashSet<PathBuf>,
    /// The entries of the further layer, by their names.
    entries: BTreeMap<PathBuf, Region>,
}

impl<'a> Stack<'a> {
    /// Lays the `layers` over one another, the lowest first.
    pub(super) fn new(
        context: &'a Context,
        image: &'a SavedContainerImage,
        layers: &'a [&'a EditedLayer],
    ) -> Result<Self> {
        let mut stack = Self {
            context,
            image,
            layers,
            old: Listing::default(),
            edited: Listing::default(),
            hard_linked: BTreeMap::new(),
            revived: HashSet::new(),
            with_hidden_files: HashSet::new(),
            entries: BTreeMap::new(),
        };
        let all_tracked = layers.iter().flat_map(|layer| layer.summary.all_tracked());
        let removed = all_tracked.filter(|file| file.is_removed());
        let removed: HashSet<&Path> = removed.map(|file| file.name.as_path()).collect();

        for (position, layer) in layers.iter().enumerate() {
            context.check()?;
            let layer = layer.summary.listing(position as u64)?;
            stack.revive_targets_of_hard_links(position, &layer);
            stack.add_layer(layer, &removed);
        }
        Ok(stack)
    }

    fn add_layer(&mut self, layer: Listing, removed: &HashSet<&Path>) {
        let mut edited = layer.clone();
        edited.entries.retain(|_, file| !self.is_removed(file));
        overlay::apply(&mut self.edited, edited);
        let kept = self.kept_files_of_stores();
        overlay::apply(&mut self.old, layer);
        for (name, place) in kept {
            if self.old.get(&name).is_none_or(|file| file.place != place) {
                self.with_hidden_files
                    .extend(stores::store_folder_of(&name));
            }
        }

        // Most files have done their part once they have hidden what lay under them.
        let layers = self.layers;
        for files in [&mut self.old, &mut self.edited] {
            files.entries.retain(|name, file| {
                file.is_link()
                    || tracked(layers, file).is_some()
                    || removed.contains(&**name)
                    || stores::store_folder_of(name).is_some()
            });
        }
    }

    fn kept_files_of_stores(&self) -> Vec<(PathBuf, Option<Place>)> {
        let mut kept = Vec::new();
        for (name, file) in &self.old.entries {
            if !self.is_removed(file) && stores::store_folder_of(name).is_some() {
                kept.push((name.clone(), file.place));
            }
        }
        kept
    }

    /// A layer cannot be unpacked where the file of one of its hard links is gone.
    fn revive_targets_of_hard_links(&mut self, position: usize, layer: &Listing) {
        for name in &layer.outward_links {
            if let Some(target) = layer.get(name).and_then(PackedFile::link_target)
                && let Some((target, file)) = self.old.find(target)
                && self.is_removed(file)
            {
                self.revived.extend(file.place);
                self.edited.entries.insert(target.into(), file.clone());
                let needed = self.hard_linked.entry(position).or_default();
                needed.entries.insert(target.into(), file.clone());
            }
        }
    }

    /// Returns what the edit of its layer has made of `file`, unless a hard link has undone that.
    fn change_of(&self, file: &PackedFile) -> Option<&'a SettledChange> {
        if self.revived.contains(&file.place?) {
            return None;
        }
        tracked(self.layers, file)?.change.as_deref()
    }

    fn is_removed(&self, file: &PackedFile) -> bool {
        self.change_of(file).is_some_and(|it| it.new_size.is_none())
    }

    /// Returns those of the tracked files that no later layer hides.
    pub(super) fn visible(&self) -> HashSet<LayerFile> {
        let mut visible = HashSet::new();
        for file in self.old.entries.values() {
            if let Some(place) = file.place
                && let Some(tracked) = tracked(self.layers, file)
            {
                visible.insert(LayerFile {
                    layer: self.layers[place.stream as usize].entry.name.clone(),
                    offset: tracked.offset,
                });
            }
        }
        visible
    }

    /// Returns the tar files that must lie below layers with hard links, by the positions of those.
    pub(super) fn layers_between(&self) -> Result<BTreeMap<usize, Region>> {
        let mut layers = BTreeMap::new();
        for (&position, files) in &self.hard_linked {
            let entries = self.restored(files.entries.iter().collect())?;
            layers.insert(position, tar_file(entries, &self.layers[..position])?);
        }
        Ok(layers)
    }

    /// Returns the tar file of the further layer, or `None` where the image needs none.
    pub(super) fn last_layer(
        mut self,
        rewrite: &Rewrite,
        gpus: &[Gpu],
        warnings: &mut Vec<Finding>,
    ) -> Result<Option<Region>> {
        let mut restored = self.still_linked();
        restored.extend(self.still_needed_by(gpus));
        restored.extend(self.excluded(rewrite, warnings)?);
        let files = self.old.entries.iter();
        self.entries = self.restored(files.filter(|it| restored.contains(it.0)).collect())?;

        self.hide_uncovered(&restored)?;
        self.revise_records(&restored, rewrite.permissions, warnings)?;
        if self.entries.is_empty() {
            return Ok(None);
        }
        tar_file(self.entries, self.layers).map(Some)
    }

    /// Returns all names of the changed files that are excluded under a name which their layer lacks.
    fn excluded(&self, rewrite: &Rewrite, warnings: &mut Vec<Finding>) -> Result<Vec<PathBuf>> {
        let mut files = HashSet::new();
        if rewrite.exclusions.is_empty() {
            return Ok(Vec::new());
        }
        for (name, file) in self.files_by_all_names() {
            let path = self.image.path.inside(name);
            if let Some(tracked) = tracked(self.layers, file)
                && tracked.record.is_none()
                && self.change_of(file).is_some()
                && rewrite.exclusions.contains(rewrite.path, &path)
            {
                self.tell_of_late_exclusion(&path, tracked, warnings)?;
                files.extend(self.data_place(file));
            }
        }

        let mut names = Vec::new();
        for (name, file) in &self.old.entries {
            if self.data_place(file).is_some_and(|it| files.contains(&it)) {
                names.push(name.clone());
            }
        }
        Ok(names)
    }

    /// Returns each file under its own name, and under those that a symbolic link gives it.
    fn files_by_all_names(&self) -> Vec<(PathBuf, &PackedFile)> {
        let mut files = Vec::new();
        for name in self.old.entries.keys() {
            if let Some((_, file)) = self.old.find(name) {
                files.push((name.clone(), file));
            } else if let Some(folder) = self.old.follow(name) {
                for (inner, _) in self.old.below(&folder) {
                    let below = inner.strip_prefix(&folder).unwrap_or(inner);
                    if let Some((_, file)) = self.old.find(inner) {
                        files.push((name.join(below), file));
                    }
                }
            }
        }
        files
    }

    /// Fails for a stream, which cannot supply the file again.
    fn tell_of_late_exclusion(
        &self,
        path: &FilePath,
        file: &Tracked,
        warnings: &mut Vec<Finding>,
    ) -> Result<()> {
        let own_name = Name::of_path(&file.name);
        let cause = format!("it is excluded, but was changed as {own_name} in its layer");
        let hint = format!("exclude {own_name} too");
        if self.image.package().is_none() {
            return Err(Error::refused(cause).hint(hint).in_file(path));
        }

        let message = format!("{cause}, so a further layer restores it; to spare that, {hint}");
        let warning = codes::LEFT_AS_IT_IS.says(message).at(&Location::of(path));
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
        Ok(())
    }

    /// Returns the position of the layer that has the data of `file`, and where that starts.
    fn data_place(&self, file: &PackedFile) -> Option<Place> {
        Some(Place {
            stream: file.place?.stream,
            offset: tracked(self.layers, file)?.offset,
        })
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

    /// Returns the files of stores that their own layers have lost, and that the image needs for `gpus`.
    fn still_needed_by(&self, gpus: &[Gpu]) -> HashSet<PathBuf> {
        let stores = SpanningStores {
            layers: self.layers,
            visible: &self.old,
            with_hidden_files: &self.with_hidden_files,
            is_removed: &|file| self.is_removed(file),
        };
        stores.needed_by(gpus)
    }

    /// Takes these `files`, which are sorted by their names, from the old layers again.
    fn restored(&self, files: Vec<(&PathBuf, &PackedFile)>) -> Result<BTreeMap<PathBuf, Region>> {
        let Some((some_name, _)) = files.first() else {
            return Ok(BTreeMap::new());
        };
        let saved = self.saved_files(some_name)?;

        let mut by_layer: BTreeMap<u64, BTreeMap<u64, Vec<&Path>>> = BTreeMap::new();
        for (name, file) in files {
            if let Some(place) = self.data_place(file) {
                let by_offset = by_layer.entry(place.stream).or_default();
                by_offset.entry(place.offset).or_default().push(name);
            }
        }

        let mut entries = BTreeMap::new();
        for (position, names) in by_layer {
            let layer = self.layers[position as usize];
            entries.extend(restore::entries(self.context, saved, layer, &names)?);
        }
        Ok(entries)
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
            } else if let Some(change) = self.change_of(file)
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
}

/// Returns a layer of these `entries`, which is to lie on the layers `below`.
fn tar_file(mut entries: BTreeMap<PathBuf, Region>, below: &[&EditedLayer]) -> Result<Region> {
    folders::add(&mut entries, below)?;
    let mut plan = Plan::default();
    for entry in entries.values() {
        plan.copy(entry);
        plan.align(BLOCK);
    }
    plan.pad_to(plan.offset() + 2 * BLOCK);
    Ok(plan.finish())
}

fn tracked<'a>(layers: &[&'a EditedLayer], file: &PackedFile) -> Option<&'a Tracked> {
    let place = file.place?;
    layers[place.stream as usize].summary.tracked(place)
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
