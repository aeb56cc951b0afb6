//! The edit of one archive or folder of container images.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, Location, Name, Region, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::spool::Spool;
use fatbundle_unbundler::package::container_image::documents::digits;
use fatbundle_unbundler::package::container_image::{self, Catalog, ContainerImage, Layer};
use fatbundle_unbundler::package::{Class, Listing, PackedFile, Storage};
use fatbundle_unbundler::{Context, Finding};

use super::config::{NewLayers, Provenance};
use super::documents::{DocumentEdit, NewDocuments};
use super::entries::{
    Entries, SavedEntry, SavedKind, UNPACKING_SHARE, UnpackedLayer, layer_progress,
};
use super::last_layer::Stack;
use super::layer::{EditedLayer, NewLayer, OpenLayer, PackedLayer};
use super::output::ContainerImageOutput;
use super::saved::SavedContainerImage;
use super::summary::LayerSummary;
use super::view::{ContainerImageName, ContainerImageView};
use crate::edit::package::{ONLY_THINNED, PackageEdit, only_read};
use crate::edit::{FileEdit, Rewrite};

/// In an eStargz layer, this says where in the compressed stream each file lies.
const ESTARGZ_INDEX: &str = "stargz.index.json";

/// Hands out the layers of saved images one by one, and writes the images again.
pub(in crate::edit) struct ContainerImageEdit<'a> {
    /// Only whole layers count as progress, so the work on them runs in a context where nothing does.
    context: Context,
    progress: Context,
    image: &'a SavedContainerImage,
    rewrite: &'a Rewrite<'a>,
    provenance: Provenance<'a>,
    output: &'a mut dyn ContainerImageOutput,
    /// What the images consist of, where that could be read beforehand.
    catalog: Option<Catalog>,
    entries: Entries,
    /// All files and links so far. The layers among them have no bytes.
    saved: Listing,
    /// The files and links that are no layers. They are written last.
    waiting: Vec<SavedEntry>,
    layers: HashMap<PathBuf, EditedLayer>,
    summaries: Spool,
    piped_bytes: u64,
}

/// The layers that an image gains.
#[derive(Default)]
struct AddedLayers {
    /// Those that lie below a layer which was read, by its position among such layers.
    between: BTreeMap<usize, NewLayer>,
    last: Option<NewLayer>,
}

impl<'a> ContainerImageEdit<'a> {
    /// Starts to read `image`. Where it can be seen now that a blob is missing, this fails.
    pub(in crate::edit) fn begin(
        rewrite: &'a Rewrite<'a>,
        image: &'a SavedContainerImage,
        output: &'a mut dyn ContainerImageOutput,
    ) -> Result<Self> {
        let context = rewrite.context;
        let Some(provenance) = rewrite.provenance else {
            return Err(only_read(ONLY_THINNED));
        };
        let quiet = context.with_weight(0.0);
        let mut catalog = None;
        let mut layer_names = None;
        if let Some(package) = image.package() {
            package.require_whole()?;
            let whole = read_whole_catalog(&quiet, &package.listing)?;
            layer_names = Some(
                all_layers(&whole)
                    .filter_map(|it| it.file.clone())
                    .collect(),
            );
            catalog = Some(whole);
        }
        Ok(Self {
            progress: layer_progress(context, image),
            image,
            rewrite,
            provenance,
            output,
            catalog,
            entries: Entries::start(context, image, layer_names)?,
            saved: Listing::default(),
            waiting: Vec::new(),
            layers: HashMap::new(),
            summaries: Spool::new(&quiet),
            piped_bytes: 0,
            context: quiet,
        })
    }

    /// Returns the next layer, which must go to [`Self::finish_layer`] before the one after it.
    pub(in crate::edit) fn next_layer(&mut self) -> Result<Option<OpenLayer>> {
        let batch = self.entries.next_batch()?;
        self.piped_bytes = batch.piped_bytes;
        for entry in batch.others {
            self.note(&entry, entry.data.clone())?;
            match entry.kind {
                SavedKind::Other => self.output.keep(&entry)?,
                SavedKind::File | SavedKind::Link(_) => self.waiting.push(entry),
            }
        }

        let Some(layer) = batch.layer else {
            return Ok(None);
        };
        self.note(&layer.entry, Region::default())?;
        self.check_early(&layer)?;
        let name = Name::of_path(&layer.entry.name);
        let layer = OpenLayer::open(&self.context, self.image, layer);
        layer.map(Some).map_err(|fault| fault.context(name))
    }

    /// Returns the bytes that have come through the pipe, once there is no further layer.
    pub(in crate::edit) fn piped_bytes(&self) -> u64 {
        self.piped_bytes
    }

    fn note(&mut self, entry: &SavedEntry, data: Region) -> Result<()> {
        self.saved.count_entry(&entry.name, 0)?;
        let file = match &entry.kind {
            SavedKind::File => PackedFile::new(data.len(), Class::Plain, Storage::Ready(data)),
            SavedKind::Link(target) => PackedFile::link(target.clone()),
            SavedKind::Other => return Ok(()),
        };
        self.saved.entries.insert(entry.name.clone(), file);
        Ok(())
    }

    /// A damaged layer is best told as such, before its files are read.
    fn check_early(&self, layer: &UnpackedLayer) -> Result<()> {
        let name = &layer.entry.name;
        let Some(catalog) = &self.catalog else {
            return Layer::named(&name.to_string_lossy()).check(&layer.digests);
        };
        for stated in all_layers(catalog).filter(|it| it.file.as_ref() == Some(name)) {
            stated.check(&layer.digests)?;
        }
        Ok(())
    }

    /// Writes `layer`, with the `edit` of its files if there is one.
    ///
    /// [`Self::views`] will tell of the files whose data starts at the `noted` offsets.
    pub(in crate::edit) fn finish_layer(
        &mut self,
        layer: OpenLayer,
        edit: Option<PackageEdit>,
        noted: &HashSet<u64>,
        warnings: &mut Vec<Finding>,
    ) -> Result<()> {
        let packing_share = layer.digests.size as f64 * (1.0 - UNPACKING_SHARE);
        let mut changes = HashMap::new();
        let mut new = None;
        if let Some(edit) = edit {
            self.remove_estargz_index(&edit, warnings)?;
            let plain;
            (plain, changes) = edit.finish_as_layer()?;
            let progress = self
                .progress
                .with_weight(packing_share / plain.len() as f64);
            new = Some(self.replace_layer(&layer, &plain, &progress)?);
        } else {
            self.output.keep(&layer.entry)?;
            self.progress.advance(packing_share as u64)?;
        }

        let summary = LayerSummary::new(&layer.package, &changes, noted, &mut self.summaries)?;
        let edited = EditedLayer {
            entry: SavedEntry {
                data: Region::default(),
                ..layer.entry
            },
            codec: layer.codec,
            digests: layer.digests,
            new,
            summary,
        };
        self.layers.insert(edited.entry.name.clone(), edited);
        Ok(())
    }

    fn remove_estargz_index(&self, edit: &PackageEdit, warnings: &mut Vec<Finding>) -> Result<()> {
        if edit.package().listing.get(ESTARGZ_INDEX).is_none() {
            return Ok(());
        }
        self.allow_loss(
            "a change voids the index of an eStargz layer, which goes",
            warnings,
        )?;
        edit.change(Path::new(ESTARGZ_INDEX), &FileEdit::Remove)
    }

    fn allow_loss(&self, message: &str, warnings: &mut Vec<Finding>) -> Result<()> {
        let loss = codes::FORCED
            .says(message)
            .at(&Location::of(&self.image.path));
        if warnings.contains(&loss) {
            return Ok(());
        }
        let otherwise = "change the image before it is signed, attested or indexed";
        self.rewrite.permissions.allow(loss, otherwise, warnings)
    }

    fn replace_layer(
        &mut self,
        layer: &OpenLayer,
        plain: &Region,
        progress: &Context,
    ) -> Result<NewLayer> {
        let old = &layer.entry;
        let packed = PackedLayer::pack(progress, plain, old, layer.codec)?;
        let renamed = packed.named_like(old, &layer.digests);
        let new = renamed.unwrap_or_else(|| packed.named(&old.name));

        self.output.write(&new.blob.name, &packed.data, old)?;
        self.output.remove(old);
        Ok(new)
    }

    /// Returns what each image shows, once all layers are finished.
    pub(in crate::edit) fn views(&mut self) -> Result<Vec<ContainerImageView>> {
        let catalog = self.take_catalog()?;
        let mut seen = HashSet::new();
        let mut images = Vec::new();
        for image in catalog.images.iter().filter(|image| !image.is_attachment) {
            let files: Vec<_> = image.layers.iter().map(|layer| &layer.file).collect();
            if seen.insert(files) {
                images.push(image);
            }
        }

        let mut views = Vec::new();
        for image in &images {
            let names = image.layers.iter().filter_map(|layer| layer.file.as_ref());
            let layers: Vec<_> = names.filter_map(|name| self.layers.get(name)).collect();
            let mut name = ContainerImageName {
                path: self.image.path.clone(),
                title: None,
            };
            if images.len() > 1 {
                name.title = Some(title_of(image));
            }
            views.push(ContainerImageView {
                name: Arc::new(name),
                visible: Stack::new(&self.context, self.image, &layers)?.visible(),
            });
        }
        self.catalog = Some(catalog);
        Ok(views)
    }

    fn take_catalog(&mut self) -> Result<Catalog> {
        match self.catalog.take() {
            Some(catalog) => Ok(catalog),
            None => self.catalog_of_stream(),
        }
    }

    /// Checks all digests, and writes what is left. Returns whether anything has changed.
    pub(in crate::edit) fn finish(mut self, warnings: &mut Vec<Finding>) -> Result<bool> {
        let _span = tracing::info_span!("write manifests").entered();
        let catalog = self.take_catalog()?;
        self.check_layers(&catalog, warnings)?;

        let layers = std::mem::take(&mut self.layers);
        let saved = std::mem::take(&mut self.saved);
        let context = self.context.clone();
        let mut documents = DocumentEdit::new(&context, &catalog, &saved, self.provenance);
        let mut added = HashMap::new();
        for image in &catalog.images {
            let new_layers = self.new_layers(image, &layers, &mut added, warnings)?;
            if let Some(new_layers) = new_layers {
                documents.set_layers(image, &new_layers)?;
            }
        }

        let documents = documents.finish()?;
        if documents.loses_attachments {
            let message = "a change voids its signatures, attestations or lazy-loading indexes, \
                           which go";
            self.allow_loss(message, warnings)?;
        }
        self.write_waiting(&documents, &layers, &saved)?;
        Ok(layers.values().any(|layer| layer.new.is_some()))
    }

    fn catalog_of_stream(&self) -> Result<Catalog> {
        if !container_image::is_saved_in(&self.context, &self.saved) {
            let refusal =
                Error::refused("it starts as a container image does, but has no manifest");
            return Err(refusal.hint("save the image again, or unpack it and name the folder"));
        }
        read_whole_catalog(&self.context, &self.saved)
    }

    /// Holds each layer to its digests, and tells of those that were not read.
    fn check_layers(&self, catalog: &Catalog, warnings: &mut Vec<Finding>) -> Result<()> {
        let mut unread = Vec::new();
        for platform in &catalog.unsaved {
            unread.push(format!(
                "{} was not saved with it",
                Name::from(platform.as_str())
            ));
        }
        for image in &catalog.images {
            for layer in &image.layers {
                let why_unread = self.check_layer(layer, image.is_attachment)?;
                unread.extend(why_unread.map(|fault| fault.description()));
            }
        }

        let mut told = HashSet::new();
        for cause in unread.iter().filter(|cause| told.insert(*cause)) {
            let warning = codes::LEFT_AS_IT_IS.says(format!("{cause}, so that stays as it is"));
            warnings.push(warning.at(&Location::of(&self.image.path)));
        }
        Ok(())
    }

    /// Returns why `layer` was not read, where that is worth telling.
    fn check_layer(&self, layer: &Layer, is_attachment: bool) -> Result<Option<Error>> {
        if let Some(edited) = layer.file.as_ref().and_then(|name| self.layers.get(name)) {
            layer.check(&edited.digests)?;
            return Ok(None);
        }
        if is_attachment {
            return Ok(None);
        }
        match layer.file.as_ref().and_then(|name| self.saved.get(name)) {
            Some(file) => Ok(Some(layer.no_tar_file(&file.unpack(&self.context)?)?)),
            None => Ok(Some(layer.why_absent())),
        }
    }

    /// Returns the layers that `image` gets, or `None` where it stays as it is.
    ///
    /// Images with the same layers share those that they gain, which `added` remembers.
    fn new_layers<'l>(
        &mut self,
        image: &ContainerImage,
        layers: &'l HashMap<PathBuf, EditedLayer>,
        added: &mut HashMap<Vec<&'l Path>, AddedLayers>,
        warnings: &mut Vec<Finding>,
    ) -> Result<Option<NewLayers<'l>>> {
        let mut stack = Vec::new();
        let mut replacements = Vec::new();
        let mut positions = Vec::new();
        for (position, layer) in image.layers.iter().enumerate() {
            let edited = layer.file.as_ref().and_then(|name| layers.get(name));
            if let Some(edited) = edited {
                stack.push(edited);
                positions.push(position);
            }
            replacements.push(edited.and_then(|edited| edited.new.as_ref()));
        }
        let Some(&highest_changed) = stack.iter().rfind(|layer| layer.new.is_some()) else {
            return Ok(None);
        };

        let names: Vec<&Path> = stack.iter().map(|it| it.entry.name.as_path()).collect();
        if !added.contains_key(&names) {
            let new = self.add_layers(&stack, highest_changed, warnings)?;
            added.insert(names.clone(), new);
        }
        let added = &added[&names];
        let mut between = BTreeMap::new();
        for (&position, layer) in &added.between {
            between.insert(positions[position], layer.clone());
        }
        Ok(Some(NewLayers {
            replacements,
            between,
            last: added.last.clone(),
        }))
    }

    /// Writes the layers that those of `stack` need besides. They are stored as `model` is.
    fn add_layers(
        &mut self,
        stack: &[&EditedLayer],
        model: &EditedLayer,
        warnings: &mut Vec<Finding>,
    ) -> Result<AddedLayers> {
        let stack = Stack::new(&self.context, self.image, stack)?;
        let between = stack.layers_between()?;
        let last = stack.last_layer(self.rewrite, self.provenance.thinned_for, warnings)?;

        let mut added = AddedLayers::default();
        for (position, plain) in between {
            added
                .between
                .insert(position, self.add_layer(&plain, model)?);
        }
        if let Some(plain) = last {
            added.last = Some(self.add_layer(&plain, model)?);
        }
        Ok(added)
    }

    fn add_layer(&mut self, plain: &Region, model: &EditedLayer) -> Result<NewLayer> {
        let packed = PackedLayer::pack(&self.context, plain, &model.entry, model.codec)?;
        let renamed = packed.named_like(&model.entry, &model.digests);
        let new = renamed.unwrap_or_else(|| packed.named(digits(packed.digest()) + ".tar"));

        self.output
            .write(&new.blob.name, &packed.data, &model.entry)?;
        Ok(new)
    }

    fn write_waiting(
        &mut self,
        documents: &NewDocuments,
        layers: &HashMap<PathBuf, EditedLayer>,
        saved: &Listing,
    ) -> Result<()> {
        for entry in std::mem::take(&mut self.waiting) {
            let real_name = saved
                .find(&entry.name)
                .map_or(&*entry.name, |(name, _)| name);
            let new_layer = layers.get(real_name).and_then(|layer| layer.new.as_ref());
            let new_document = documents.replaced.get(real_name);
            let new_blob = new_document
                .map(|it| &it.blob)
                .or(new_layer.map(|it| &it.blob));

            if documents.dropped.contains(real_name) {
                self.output.remove(&entry);
            } else if real_name != entry.name
                && let Some(blob) = new_blob.filter(|blob| blob.name != real_name)
            {
                self.output.relink(&entry, &blob.name)?;
            } else if real_name == entry.name
                && let Some(document) = new_document
            {
                self.output
                    .write(&document.blob.name, &document.data, &entry)?;
                self.output.remove(&entry);
            } else {
                self.output.keep(&entry)?;
            }
        }
        Ok(())
    }
}

fn title_of(image: &ContainerImage) -> String {
    let mut title = image.tag.clone().unwrap_or("an image without a tag".into());
    if let Some(platform) = &image.platform {
        title += &format!(" ({platform})");
    }
    title
}

fn all_layers(catalog: &Catalog) -> impl Iterator<Item = &Layer> {
    catalog.images.iter().flat_map(|image| &image.layers)
}

/// Reads the catalog of the `saved` files. Fails where anything is damaged or missing.
fn read_whole_catalog(context: &Context, saved: &Listing) -> Result<Catalog> {
    let catalog = Catalog::read(context, saved)?;
    if let Some(fault) = catalog.faults.first() {
        return Err(fault.clone());
    }
    for image in catalog.images.iter().filter(|image| !image.is_attachment) {
        let mut layers = image.layers.iter();
        if let Some(layer) = layers.find(|layer| layer.file.is_none() && !layer.is_foreign) {
            return Err(layer.why_absent());
        }
    }
    Ok(catalog)
}
