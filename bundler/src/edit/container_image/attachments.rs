//! Signatures, attestations and lazy-loading indexes: what names an image by its digest, and so
//! cannot outlive a change to it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use fatbundle_unbundler::package::Listing;
use fatbundle_unbundler::package::container_image::documents::{
    digits, find_blob, is_index, items, parse_digest,
};
use fatbundle_unbundler::package::container_image::{Catalog, ListedIn};
use serde_json::Value;

/// These start the annotations of eStargz, zstd:chunked and SOCI, which say where a layer's files lie.
const LAZY_LOADING_KEYS: [&str; 5] = [
    "containerd.io/snapshot/stargz/",
    "io.containers.estargz.",
    "io.containers.zstd-chunked.",
    "io.github.containers.zstd-chunked.",
    "com.amazon.soci.index-digest",
];

/// Names the image that another was built on. That says nothing about the base itself.
const BASE_DIGEST: &str = "org.opencontainers.image.base.digest";

/// `cosign save` tells its attachments by these kinds, and does not name the image.
const COSIGN_KINDS: [&str; 2] = [
    "dev.cosignproject.cosign/sigs",
    "dev.cosignproject.cosign/atts",
];

/// What a change to some manifests does to the documents that lead to them, or speak of them.
#[derive(Default)]
pub(super) struct Fallout {
    /// The names of the manifests and indexes that change.
    pub changed: HashSet<PathBuf>,
    /// The digests of the attachments that go, as their descriptors state them.
    pub dropped: BTreeSet<String>,
    /// The files of those attachments, and the signatures that `skopeo copy dir:` writes.
    pub dropped_files: BTreeSet<PathBuf>,
    /// The digits of the old digests of all that changes or goes.
    outdated: Vec<String>,
}

struct Graph<'a> {
    catalog: &'a Catalog,
    saved: &'a Listing,
}

impl Fallout {
    /// Works out what follows where the manifests with the `changed` names change.
    pub(super) fn of(catalog: &Catalog, saved: &Listing, changed: HashSet<PathBuf>) -> Self {
        let graph = Graph { catalog, saved };
        let mut fallout = Self {
            changed,
            ..Self::default()
        };
        loop {
            let known = fallout.outdated.len() + fallout.changed.len();
            for (name, document) in &catalog.documents {
                for descriptor in items(&document["manifests"]) {
                    fallout.follow(&graph, name, descriptor);
                }
            }
            if fallout.outdated.len() + fallout.changed.len() == known {
                break;
            }
        }
        fallout.drop_loose_signatures(&graph);
        fallout
    }

    /// Looks at one `descriptor` of the index `name`.
    fn follow(&mut self, graph: &Graph, name: &Path, descriptor: &Value) {
        let Ok(digest) = parse_digest(&descriptor["digest"]) else {
            return;
        };
        let target = graph.target_of(descriptor);
        if !graph.leads_to_image(descriptor) && self.is_spoken_of(graph, descriptor) {
            let stated = descriptor["digest"].as_str().unwrap_or_default();
            self.dropped.insert(stated.into());
            graph.add_files(descriptor, &mut self.dropped_files);
        } else if !target.is_some_and(|target| self.changed.contains(target)) {
            return;
        }

        self.changed.insert(name.into());
        if !self.outdated.contains(&digits(&digest)) {
            self.outdated.push(digits(&digest));
        }
    }

    /// Returns whether what `descriptor` leads to speaks of something that changes or goes.
    fn is_spoken_of(&self, graph: &Graph, descriptor: &Value) -> bool {
        if self.outdated.is_empty() {
            return false;
        }
        let annotations = &descriptor["annotations"];
        if COSIGN_KINDS.iter().any(|kind| annotations["kind"] == *kind) {
            return true;
        }

        let mut texts = vec![&graph.document_of(descriptor)["subject"]["digest"]];
        if let Some(annotations) = annotations.as_object() {
            let others = annotations.iter().filter(|(key, _)| *key != BASE_DIGEST);
            texts.extend(others.map(|(_, text)| text));
        }
        let mut texts = texts.into_iter().filter_map(Value::as_str);
        texts.any(|text| self.outdated.iter().any(|digits| text.contains(digits)))
    }

    /// `skopeo copy dir:` writes `signature-1` for its first document, and `DIGITS.signature-1`.
    fn drop_loose_signatures(&mut self, graph: &Graph) {
        let root = graph.catalog.root.as_ref();
        let is_root_changed = root.is_some_and(|root| self.changed.contains(root));
        for name in graph.saved.entries.keys() {
            let is_outdated = match name.to_string_lossy().split_once("signature-") {
                Some(("", _)) => is_root_changed,
                Some((before, _)) => self.outdated.iter().any(|it| before == format!("{it}.")),
                None => false,
            };
            if is_outdated {
                self.dropped_files.insert(name.clone());
            }
        }
    }
}

impl<'a> Graph<'a> {
    fn target_of(&self, descriptor: &Value) -> Option<&'a Path> {
        find_blob(self.saved, &parse_digest(&descriptor["digest"]).ok()?)
    }

    fn document_of(&self, descriptor: &Value) -> &'a Value {
        let target = self.target_of(descriptor);
        let document = target.and_then(|name| self.catalog.documents.get(name));
        document.unwrap_or(&Value::Null)
    }

    fn leads_to_image(&self, descriptor: &Value) -> bool {
        let document = self.document_of(descriptor);
        if is_index(document) {
            let mut inner = items(&document["manifests"]).iter();
            return inner.any(|descriptor| self.leads_to_image(descriptor));
        }
        let Some(target) = self.target_of(descriptor) else {
            return false;
        };
        let listed_in = ListedIn::Manifest(target.into());
        let mut images = self.catalog.images.iter();
        images.any(|image| !image.is_attachment && image.listed_in == listed_in)
    }

    /// Adds the blob that `descriptor` names to `files`, with all that it leads to.
    fn add_files(&self, descriptor: &Value, files: &mut BTreeSet<PathBuf>) {
        if let Some(target) = self.target_of(descriptor)
            && files.insert(target.into())
        {
            for inner in descriptors_in(self.document_of(descriptor)) {
                self.add_files(inner, files);
            }
        }
    }
}

/// Returns the descriptors of all that an index or a manifest consists of.
pub(super) fn descriptors_in(document: &Value) -> Vec<&Value> {
    let mut descriptors = vec![&document["config"]];
    descriptors.extend(items(&document["layers"]));
    descriptors.extend(items(&document["manifests"]));
    descriptors
}

/// Removes what a descriptor or manifest says about lazy loading. Returns whether it said anything.
pub(super) fn remove_lazy_loading(json: &mut Value) -> bool {
    let Some(Value::Object(annotations)) = json.get_mut("annotations") else {
        return false;
    };
    let count = annotations.len();
    annotations.retain(|key, _| !LAZY_LOADING_KEYS.iter().any(|start| key.starts_with(start)));
    annotations.len() < count
}
