//! Makes the configurations, manifests and indexes of edited container images fit their layers.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use fatbundle_format::{Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::package::Listing;
use fatbundle_unbundler::package::container_image::documents::{
    MANIFEST, digest_text, digits, find_blob, parse_digest,
};
use fatbundle_unbundler::package::container_image::{Catalog, ContainerImage, ListedIn};
use serde_json::{Value, json};

use super::attachments::{Fallout, descriptors_in, remove_lazy_loading};
use super::blob::{NewBlob, algorithm_of, renamed, replace_in_annotations, set_in};
use super::config::{self, NewLayers, Provenance, THINNED_FOR};

/// Old versions of Docker find here the top layer of each tag.
const REPOSITORIES: &str = "repositories";

/// Starts the media types of Docker's own manifests, which have no annotations.
const DOCKER_MEDIA_TYPE: &str = "application/vnd.docker.";

/// The new form of one JSON file.
pub(super) struct NewDocument {
    pub blob: NewBlob,
    pub data: Region,
    json: Value,
}

/// What becomes of the files of an image that are no layers.
#[derive(Default)]
pub(super) struct NewDocuments {
    /// The new forms, by the names of the old ones.
    pub replaced: BTreeMap<PathBuf, NewDocument>,
    /// The files of the signatures, attestations and lazy-loading indexes that go.
    pub dropped: BTreeSet<PathBuf>,
    /// Whether any signature, attestation or lazy-loading index is lost.
    pub loses_attachments: bool,
}

/// Revises the documents of one archive or folder.
pub(super) struct DocumentEdit<'a> {
    context: &'a Context,
    catalog: &'a Catalog,
    saved: &'a Listing,
    provenance: Provenance<'a>,
    new: NewDocuments,
    /// Docker's list, once an item of it has changed.
    docker_list: Option<Value>,
    /// The digits of the old and the new diff id of each changed layer.
    diff_ids: BTreeMap<String, String>,
    /// The old and the new digest of each changed configuration.
    config_digests: BTreeMap<String, String>,
}

impl<'a> DocumentEdit<'a> {
    pub(super) fn new(
        context: &'a Context,
        catalog: &'a Catalog,
        saved: &'a Listing,
        provenance: Provenance<'a>,
    ) -> Self {
        Self {
            context,
            catalog,
            saved,
            provenance,
            new: NewDocuments::default(),
            docker_list: None,
            diff_ids: BTreeMap::new(),
            config_digests: BTreeMap::new(),
        }
    }

    /// Gives `image` these `layers`.
    pub(super) fn set_layers(&mut self, image: &ContainerImage, layers: &NewLayers) -> Result<()> {
        for (old, new) in image.layers.iter().zip(&layers.replacements) {
            if let (Some(old), Some(new)) = (&old.diff_id, new) {
                self.diff_ids.insert(digits(old), digits(&new.diff_id));
            }
        }
        let mut new_config = None;
        if let Some(name) = &image.config {
            let json = config::revised(&self.catalog.documents[name], layers, self.provenance);
            new_config = Some(self.replace(name, json)?);
        }

        match &image.listed_in {
            ListedIn::Manifest(name) => self.revise_manifest(name, image, layers, new_config),
            ListedIn::DockerItem(position) => {
                self.revise_docker_item(*position, image, layers, new_config);
                Ok(())
            }
        }
    }

    fn revise_manifest(
        &mut self,
        name: &Path,
        image: &ContainerImage,
        layers: &NewLayers,
        new_config: Option<NewBlob>,
    ) -> Result<()> {
        let mut manifest = self.catalog.documents[name].clone();
        self.new.loses_attachments |= remove_lazy_loading(&mut manifest);
        if let Some(config) = new_config {
            let old_digest = manifest["config"]["digest"].as_str().unwrap_or_default();
            let new_digest = digest_text(&config.digest);
            self.config_digests.insert(old_digest.into(), new_digest);
            config.enter_in(&mut manifest["config"]);
        }
        if let Some(Value::Array(descriptors)) = manifest.get_mut("layers") {
            self.revise_layers(descriptors, image, layers);
        }

        let media_type = manifest["mediaType"].as_str().unwrap_or_default();
        if !media_type.starts_with(DOCKER_MEDIA_TYPE)
            && let Some(gpus) = self.provenance.gpu_list()
        {
            set_in(&mut manifest, "annotations", THINNED_FOR, &gpus);
        }
        self.replace(name, manifest)?;
        Ok(())
    }

    fn revise_layers(
        &mut self,
        descriptors: &mut Vec<Value>,
        image: &ContainerImage,
        layers: &NewLayers,
    ) {
        let mut last_media_type = Value::Null;
        for (position, new) in layers.replacements.iter().enumerate() {
            let Some(new) = new else {
                continue;
            };
            let descriptor = &mut descriptors[position];
            self.new.loses_attachments |= remove_lazy_loading(descriptor);
            new.blob.enter_in(descriptor);
            if let Some(old) = &image.layers[position].diff_id {
                replace_in_annotations(descriptor, &digits(old), &digits(&new.diff_id));
            }
            last_media_type = descriptor["mediaType"].clone();
        }

        // Added layers are compressed as the highest changed one is.
        for (&position, new) in layers.between.iter().rev() {
            descriptors.insert(position, descriptor_of(&new.blob, &last_media_type));
        }
        if let Some(last) = &layers.last {
            descriptors.push(descriptor_of(&last.blob, &last_media_type));
        }
    }

    fn revise_docker_item(
        &mut self,
        position: usize,
        image: &ContainerImage,
        layers: &NewLayers,
        new_config: Option<NewBlob>,
    ) {
        let list = self.docker_list.get_or_insert_with(|| {
            let name = self.saved.find(Path::new(MANIFEST)).map(|(name, _)| name);
            self.catalog.documents[name.unwrap_or(Path::new(MANIFEST))].clone()
        });
        let Some(item) = list[position].as_object_mut() else {
            return;
        };
        if let Some(config) = new_config {
            item.insert("Config".into(), json_name(&config));
        }
        // Docker refuses a parent whose history is not the start of the child's.
        item.remove("Parent");

        for (position, new) in layers.replacements.iter().enumerate() {
            let Some(new) = new else {
                continue;
            };
            item["Layers"][position] = json_name(&new.blob);
            if let Some(Value::Object(sources)) = item.get_mut("LayerSources")
                && let Some(diff_id) = &image.layers[position].diff_id
            {
                sources.remove(&digest_text(diff_id));
            }
        }
        let Some(Value::Array(names)) = item.get_mut("Layers") else {
            return;
        };
        for (&position, new) in layers.between.iter().rev() {
            names.insert(position, json_name(&new.blob));
        }
        if let Some(last) = &layers.last {
            names.push(json_name(&last.blob));
        }
    }

    /// Revises all that leads to the changed images, and returns what becomes of each document.
    pub(super) fn finish(mut self) -> Result<NewDocuments> {
        let changed = self.new.replaced.keys().cloned().collect();
        let fallout = Fallout::of(self.catalog, self.saved, changed);
        if let Some(root) = &self.catalog.root {
            self.revise_index(root, &fallout)?;
        }
        if let Some(list) = self.docker_list.take() {
            self.replace(Path::new(MANIFEST), list)?;
            self.revise_repositories()?;
        }

        self.new.loses_attachments |= !fallout.dropped_files.is_empty();
        self.new.dropped = fallout.dropped_files;
        self.new
            .replaced
            .retain(|name, _| !self.new.dropped.contains(name));
        let used = self.used_blobs();
        self.new.dropped.retain(|name| !used.contains(name));
        Ok(self.new)
    }

    /// Returns the new form of the index or manifest `name`, if it gets one.
    fn revise_index(&mut self, name: &Path, fallout: &Fallout) -> Result<Option<NewBlob>> {
        if let Some(known) = self.new.replaced.get(name) {
            return Ok(Some(known.blob.clone()));
        }
        if !fallout.changed.contains(name) {
            return Ok(None);
        }

        let mut index = self.catalog.documents[name].clone();
        if let Some(Value::Array(descriptors)) = index.get_mut("manifests") {
            descriptors.retain(|it| {
                !fallout
                    .dropped
                    .contains(it["digest"].as_str().unwrap_or(""))
            });
            for descriptor in descriptors {
                if let Some(target) = self.target_of(descriptor)
                    && let Some(new) = self.revise_index(target, fallout)?
                {
                    self.revise_descriptor(descriptor, &new);
                }
            }
        }
        self.replace(name, index).map(Some)
    }

    fn revise_descriptor(&mut self, descriptor: &mut Value, new: &NewBlob) {
        self.new.loses_attachments |= remove_lazy_loading(descriptor);
        new.enter_in(descriptor);
        for (old, new) in &self.config_digests {
            replace_in_annotations(descriptor, old, new);
        }
    }

    fn target_of(&self, descriptor: &Value) -> Option<&'a Path> {
        find_blob(self.saved, &parse_digest(&descriptor["digest"]).ok()?)
    }

    fn revise_repositories(&mut self) -> Result<()> {
        let Some(file) = self.saved.get(REPOSITORIES) else {
            return Ok(());
        };
        let old_text = file.unpack(self.context)?.read_all()?;
        let mut text = String::from_utf8_lossy(&old_text).into_owned();
        for (old, new) in &self.diff_ids {
            text = text.replace(old, new);
        }
        if let Ok(json) = serde_json::from_str(&text) {
            self.replace(Path::new(REPOSITORIES), json)?;
        }
        Ok(())
    }

    /// Returns the old blobs that some remaining document still names.
    fn used_blobs(&self) -> HashSet<PathBuf> {
        let mut used = HashSet::new();
        for (name, old) in &self.catalog.documents {
            if self.new.dropped.contains(name) {
                continue;
            }
            let document = self.new.replaced.get(name).map_or(old, |new| &new.json);
            for descriptor in descriptors_in(document) {
                used.extend(self.target_of(descriptor).map(Path::to_owned));
            }
        }
        used
    }

    /// Gives the document `name` this new content. Where its name holds its digest, it gets another.
    fn replace(&mut self, name: &Path, json: Value) -> Result<NewBlob> {
        let data = Region::from(json.to_string().into_bytes());
        let algorithm = algorithm_of(name);
        let digest = algorithm.digest(&data)?;

        let mut new_name = None;
        if let Some(old) = self.saved.get(name) {
            let old_digest = algorithm.digest(&old.unpack(self.context)?)?;
            new_name = renamed(name, &old_digest, &digest);
        }
        let blob = NewBlob {
            name: new_name.unwrap_or(name.into()),
            digest,
            size: data.len(),
        };
        let document = NewDocument {
            blob: blob.clone(),
            data,
            json,
        };
        self.new.replaced.insert(name.into(), document);
        Ok(blob)
    }
}

fn descriptor_of(blob: &NewBlob, media_type: &Value) -> Value {
    let mut descriptor = json!({ "mediaType": media_type });
    blob.enter_in(&mut descriptor);
    descriptor
}

fn json_name(blob: &NewBlob) -> Value {
    blob.name.to_string_lossy().into()
}
