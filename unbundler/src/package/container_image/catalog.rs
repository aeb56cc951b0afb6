//! Follows the indexes, manifests and configurations of saved container images.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Name, Result, limits};
use serde_json::Value;

use super::documents::{
    self, INDEX, MANIFEST, OCI_LAYOUT, REF_NAME, digest_in_blob_name, digest_text, find_blob,
    is_index, items, missing, parse_digest,
};
use super::layer::Layer;
use crate::Context;
use crate::package::faults::{damaged, is_local, require_within};
use crate::package::listing::Listing;
use crate::records::Digest;

/// The annotation in which containerd keeps an image's full name.
const FULL_NAME: &str = "io.containerd.image.name";

/// cosign's tags for signatures, attestations and lists of materials end so.
const COSIGN_ENDINGS: [&str; 3] = [".sig", ".att", ".sbom"];

/// The container images of one archive or folder.
#[derive(Default)]
pub struct Catalog {
    /// The images. One that an index and Docker's list both name is here twice.
    pub images: Vec<ContainerImage>,
    /// Every index, manifest and configuration that was read, and Docker's list, by real name.
    pub documents: BTreeMap<PathBuf, Value>,
    /// The name of the index or manifest that leads to all others, if there is one.
    pub root: Option<PathBuf>,
    /// The platforms that an index lists, but that were not saved.
    pub unsaved: Vec<String>,
    /// What is missing or damaged.
    pub faults: Vec<Error>,
}

/// One container image, for one platform.
pub struct ContainerImage {
    /// Its name, such as `app:1`.
    pub tag: Option<String>,
    /// Its platform, such as `linux/amd64`, where an index states it.
    pub platform: Option<String>,
    /// Where its layers are listed.
    pub listed_in: ListedIn,
    /// The real name of its configuration.
    pub config: Option<PathBuf>,
    /// Its layers, the lowest first.
    pub layers: Vec<Layer>,
    /// Whether it only says something about an image, as a signature or an attestation does.
    pub is_attachment: bool,
}

/// Where the layers of a container image are listed.
#[derive(Clone, PartialEq, Eq)]
pub enum ListedIn {
    /// In the manifest with this real name.
    Manifest(PathBuf),
    /// In the item at this position of Docker's list.
    DockerItem(usize),
}

/// What the indexes above a manifest say about it.
#[derive(Clone, Default)]
struct Inherited {
    tag: Option<String>,
    platform: Option<String>,
    depth: u64,
    /// Whether it is one of several platforms. `docker save` writes only those that were pulled.
    may_be_unsaved: bool,
}

struct CatalogReader<'a> {
    context: &'a Context,
    saved: &'a Listing,
    catalog: Catalog,
    counted_manifests: u64,
}

impl Catalog {
    /// Reads the catalog of an archive or folder that has the `saved` files. No layer is read.
    pub fn read(context: &Context, saved: &Listing) -> Result<Self> {
        let mut reader = CatalogReader {
            context,
            saved,
            catalog: Self::default(),
            counted_manifests: 0,
        };
        if saved.get(OCI_LAYOUT).is_some() {
            let read = reader.read_layout();
            reader.keep_damage(read)?;
        }
        if saved.get(MANIFEST).is_some() {
            let read = reader.read_manifest_file();
            reader.keep_damage(read)?;
        }
        Ok(reader.catalog)
    }
}

impl CatalogReader<'_> {
    fn keep_damage(&mut self, result: Result<()>) -> Result<()> {
        match result {
            Err(fault) if is_local(&fault) => {
                self.catalog.faults.push(fault);
                Ok(())
            }
            other => other,
        }
    }

    fn count_manifests(&mut self, count: usize) -> Result<()> {
        self.counted_manifests += count as u64;
        let what = "the number of its manifests";
        require_within(what, self.counted_manifests, limits::IMAGE_MANIFESTS)
    }

    /// Reads the document `name`, and returns its real name too.
    fn document(&mut self, name: &Path, stated: Option<&Digest>) -> Result<(PathBuf, Value)> {
        let Some((name, file)) = self.saved.find(name) else {
            return Err(missing("file", &name.to_string_lossy()));
        };
        let json = documents::read(self.context, name, file, stated)?;
        self.catalog.documents.insert(name.into(), json.clone());
        Ok((name.into(), json))
    }

    /// Reads the document that `descriptor` names. `what` is its role, such as "manifest".
    fn described_document(&mut self, what: &str, descriptor: &Value) -> Result<(PathBuf, Value)> {
        let digest = parse_digest(&descriptor["digest"])?;
        match find_blob(self.saved, &digest) {
            Some(name) => self.document(name, Some(&digest)),
            None => Err(missing(what, &digest_text(&digest))),
        }
    }

    fn is_saved(&self, descriptor: &Value) -> bool {
        let digest = parse_digest(&descriptor["digest"]);
        digest.is_ok_and(|digest| find_blob(self.saved, &digest).is_some())
    }

    fn read_layout(&mut self) -> Result<()> {
        let (name, index) = self.document(Path::new(INDEX), None)?;
        self.catalog.root = Some(name);
        self.read_index(&index, &Inherited::default())
    }

    fn read_manifest_file(&mut self) -> Result<()> {
        let (name, json) = self.document(Path::new(MANIFEST), None)?;
        if let Some(list) = json.as_array() {
            self.count_manifests(list.len())?;
            for (position, item) in list.iter().enumerate() {
                let read = self.read_docker_item(position, item);
                self.keep_damage(read)?;
            }
            return Ok(());
        }

        if self.catalog.root.is_some() {
            return Ok(());
        }
        self.catalog.root = Some(name.clone());
        if is_index(&json) {
            return self.read_index(&json, &Inherited::default());
        }
        self.read_manifest(name, &json, &Value::Null, &Inherited::default())
    }

    fn read_index(&mut self, index: &Value, outer: &Inherited) -> Result<()> {
        let descriptors = items(&index["manifests"]);
        self.count_manifests(descriptors.len())?;
        require_within(
            "the nesting of its indexes",
            outer.depth,
            limits::NESTING.into(),
        )?;

        let image_count = self.catalog.images.len();
        let unsaved_count = self.catalog.unsaved.len();
        for descriptor in descriptors {
            let read = self.read_descriptor(descriptor, &outer.below(descriptor));
            self.keep_damage(read)?;
        }

        let has_image = self.catalog.images[image_count..]
            .iter()
            .any(|it| !it.is_attachment);
        if !has_image && self.catalog.unsaved.len() > unsaved_count {
            let fault = damaged("every platform of an index is missing");
            return Err(fault.hint("save the image again"));
        }
        Ok(())
    }

    fn read_descriptor(&mut self, descriptor: &Value, inherited: &Inherited) -> Result<()> {
        // The specification says to pass over what is neither a manifest nor an index.
        let media_type = descriptor["mediaType"].as_str();
        if media_type.is_some_and(|it| !it.contains("manifest") && !it.contains("index")) {
            return Ok(());
        }
        if inherited.may_be_unsaved && !self.is_saved(descriptor) {
            self.note_unsaved(descriptor, inherited);
            return Ok(());
        }

        let (name, json) = self.described_document("manifest", descriptor)?;
        if is_index(&json) {
            return self.read_index(&json, inherited);
        }
        if inherited.may_be_unsaved && !self.is_saved(&json["config"]) {
            self.note_unsaved(descriptor, inherited);
            return Ok(());
        }
        self.read_manifest(name, &json, descriptor, inherited)
    }

    fn note_unsaved(&mut self, descriptor: &Value, inherited: &Inherited) {
        if !is_attestation(descriptor) {
            let platform = inherited.platform.as_deref().unwrap_or("one platform");
            self.catalog.unsaved.push(platform.into());
        }
    }

    fn read_manifest(
        &mut self,
        name: PathBuf,
        manifest: &Value,
        descriptor: &Value,
        inherited: &Inherited,
    ) -> Result<()> {
        if manifest["fsLayers"].is_array() {
            let error = Error::unsupported("it has a manifest of version 1, which is not read");
            return Err(error.hint("convert it with `skopeo copy --format oci`"));
        }
        let descriptors = items(&manifest["layers"]);
        require_few_layers(descriptors)?;
        let mut layers = Vec::new();
        for descriptor in descriptors {
            layers.push(self.described_layer(descriptor)?);
        }

        let mut image = ContainerImage {
            tag: inherited.tag.clone(),
            platform: inherited.platform.clone(),
            listed_in: ListedIn::Manifest(name),
            config: None,
            layers,
            is_attachment: is_attachment(manifest, descriptor),
        };
        let config_type = manifest["config"]["mediaType"].as_str();
        if !image.is_attachment && config_type.is_none_or(|it| it.ends_with("json")) {
            let config = self.described_document("configuration", &manifest["config"]);
            self.keep_damage(config.and_then(|(name, json)| image.configure(name, &json)))?;
        }
        self.catalog.images.push(image);
        Ok(())
    }

    fn described_layer(&self, descriptor: &Value) -> Result<Layer> {
        let digest = parse_digest(&descriptor["digest"])?;
        Ok(Layer {
            title: digest_text(&digest),
            file: find_blob(self.saved, &digest).map(Into::into),
            digest: Some(digest),
            size: descriptor["size"].as_u64(),
            is_foreign: !items(&descriptor["urls"]).is_empty(),
            ..Layer::default()
        })
    }

    fn read_docker_item(&mut self, position: usize, item: &Value) -> Result<()> {
        let names = items(&item["Layers"]);
        require_few_layers(names)?;
        let mut layers = Vec::new();
        for name in names {
            let name = name.as_str().unwrap_or_default();
            let file = self.saved.find(Path::new(name));
            layers.push(Layer {
                file: file.map(|(real_name, _)| real_name.into()),
                ..Layer::named(name)
            });
        }

        let mut image = ContainerImage {
            tag: item["RepoTags"][0].as_str().map(Into::into),
            platform: None,
            listed_in: ListedIn::DockerItem(position),
            config: None,
            layers,
            is_attachment: false,
        };
        if let Some(name) = item["Config"].as_str() {
            let config = self.document(Path::new(name), digest_in_blob_name(name).as_ref());
            self.keep_damage(config.and_then(|(name, json)| image.configure(name, &json)))?;
        }
        self.catalog.images.push(image);
        Ok(())
    }
}

impl Inherited {
    /// Returns what holds for the document that `descriptor` names.
    fn below(&self, descriptor: &Value) -> Self {
        let annotations = &descriptor["annotations"];
        let tag = annotations[FULL_NAME]
            .as_str()
            .or(annotations[REF_NAME].as_str());
        Self {
            tag: self.tag.clone().or(tag.map(Into::into)),
            platform: platform_of(descriptor).or(self.platform.clone()),
            depth: self.depth + 1,
            may_be_unsaved: self.depth > 0,
        }
    }
}

impl ContainerImage {
    /// Takes the diff id and the history of each layer from the configuration `name`.
    fn configure(&mut self, name: PathBuf, config: &Value) -> Result<()> {
        let Some(diff_ids) = config["rootfs"]["diff_ids"].as_array() else {
            return Ok(());
        };
        if diff_ids.len() != self.layers.len() {
            return Err(damaged(format!(
                "the configuration {} has {} diff ids for {} layers",
                Name::of_path(&name),
                diff_ids.len(),
                self.layers.len()
            )));
        }
        self.config = Some(name);

        let history = items(&config["history"]).iter();
        let mut steps = history.filter(|step| step["empty_layer"] != true);
        for (layer, diff_id) in self.layers.iter_mut().zip(diff_ids) {
            layer.diff_id = Some(parse_digest(diff_id)?);
            let created_by = steps.next().and_then(|step| step["created_by"].as_str());
            layer.created_by = created_by.map(Into::into);
        }
        Ok(())
    }
}

fn require_few_layers(layers: &[Value]) -> Result<()> {
    let count = layers.len() as u64;
    require_within("the number of its layers", count, limits::IMAGE_LAYERS)
}

fn platform_of(descriptor: &Value) -> Option<String> {
    let platform = &descriptor["platform"];
    let mut parts = vec![platform["os"].as_str()?, platform["architecture"].as_str()?];
    parts.extend(platform["variant"].as_str());
    Some(parts.join("/"))
}

/// BuildKit marks its attestations so.
fn is_attestation(descriptor: &Value) -> bool {
    descriptor["annotations"]["vnd.docker.reference.type"].is_string()
}

fn is_attachment(manifest: &Value, descriptor: &Value) -> bool {
    // cosign tags a signature with the digest of what it signs.
    let tag = descriptor["annotations"][REF_NAME].as_str();
    let is_tagged_by_digest = tag.is_some_and(|tag| {
        tag.contains("sha256-") && COSIGN_ENDINGS.iter().any(|end| tag.ends_with(end))
    });
    let is_soci_index = manifest["config"]["mediaType"]
        .as_str()
        .is_some_and(|it| it.contains(".soci.index."));
    let has_only_json = items(&manifest["layers"]).iter().all(|layer| {
        let media_type = layer["mediaType"].as_str();
        media_type.is_some_and(|it| it.ends_with("json"))
    });

    manifest["subject"].is_object()
        || is_attestation(descriptor)
        || is_tagged_by_digest
        || is_soci_index
        || has_only_json
}
