//! Container images, saved as OCI or Docker archives: the files that are left when all layers lie on one another.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fatbundle_format::{Name, Region, Result, limits};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::codec::damaged;
use super::listing::{Job, Listing, normal, within};
use super::packed_file::Content;
use super::tar;
use crate::io::file_names::FileNames;

const WHITEOUT: &[u8] = b".wh.";
/// Hides all that earlier layers have in its folder.
const OPAQUE: &[u8] = b".wh..wh..opq";
const JSON_BYTES: u64 = 4 << 20;
const MOST_MANIFESTS: u64 = 1024;

/// An item of Docker's `manifest.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Image {
    repo_tags: Option<Vec<String>>,
    layers: Vec<String>,
}

/// An OCI index or manifest.
#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    manifests: Vec<Descriptor>,
    #[serde(default)]
    layers: Vec<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    #[serde(default)]
    media_type: String,
    digest: String,
    platform: Option<Platform>,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

impl Descriptor {
    fn blob(&self) -> String {
        format!("blobs/{}", self.digest.replace(':', "/"))
    }
}

fn blob(job: &Job, archive: &Listing, name: &str) -> Result<Region> {
    let entry = archive
        .follow(&normal(name.as_bytes()))
        .and_then(|name| archive.get(name));
    entry
        .ok_or_else(|| damaged("it is missing from the image"))?
        .unpack(&job.context)
}

fn json<T: DeserializeOwned>(job: &Job, archive: &Listing, name: &str) -> Option<T> {
    let data = blob(job, archive, name)
        .ok()
        .filter(|data| data.len() <= JSON_BYTES)?;
    serde_json::from_slice(&data.read_all().ok()?).ok()
}

/// An index lists every platform, also those that were not saved, and attestations, whose layers are no tar files.
fn oci_images(job: &Job, archive: &Listing) -> Result<Vec<Image>> {
    let (mut pending, mut images, mut seen) = (
        vec![("index.json".to_owned(), "image".to_owned())],
        Vec::new(),
        0,
    );
    while let Some((name, label)) = pending.pop() {
        let Some(Manifest { manifests, layers }) = json(job, archive, &name) else {
            continue;
        };
        seen += manifests.len() as u64;
        within("the number of its manifests", seen, MOST_MANIFESTS)?;
        pending.extend(manifests.iter().rev().map(|inner| {
            let platform = inner
                .platform
                .as_ref()
                .map(|platform| format!("{}-{}", platform.os, platform.architecture));
            let tag = inner
                .annotations
                .get("org.opencontainers.image.ref.name")
                .cloned();
            (inner.blob(), platform.or(tag).unwrap_or(label.clone()))
        }));
        let layers = Vec::from_iter(
            layers
                .iter()
                .filter(|layer| !layer.media_type.ends_with("json"))
                .map(Descriptor::blob),
        );
        images.extend((!layers.is_empty()).then(|| Image {
            repo_tags: Some(vec![label]),
            layers,
        }));
    }
    Ok(images)
}

pub fn list(job: &Job, archive: &Listing) -> Result<Option<Listing>> {
    if archive.format != tar::NAME {
        return Ok(None);
    }
    let mut images: Vec<Image> = json(job, archive, "manifest.json").unwrap_or_default();
    if images.is_empty() && archive.get("oci-layout").is_some() {
        images = oci_images(job, archive)?;
    }
    images.dedup_by(|a, b| a.layers == b.layers);
    if images.is_empty() {
        return Ok(None);
    }
    let (mut all, mut labels) = (Listing::of("a container image"), FileNames::default());
    for image in &images {
        let files = flatten(job, archive, &image.layers)?;
        // Several images get a folder each.
        let tag = image
            .repo_tags
            .iter()
            .flatten()
            .next()
            .map_or("image", String::as_str);
        let root = PathBuf::from(if images.len() > 1 {
            labels.unique(&tag.into())
        } else {
            String::new()
        });
        for (name, mut entry) in files.entries {
            if let Content::Link(target) = &mut entry.content
                && let Ok(below_root) = target.strip_prefix("/")
            {
                *target = Path::new("/").join(&root).join(below_root);
            }
            all.entries
                .insert(normal(&Name::of_path(root.join(name))), entry);
        }
        all.faults.extend(files.faults);
    }
    Ok(Some(all))
}

fn flatten(job: &Job, archive: &Listing, layers: &[String]) -> Result<Listing> {
    within(
        "the number of its layers",
        layers.len() as u64,
        limits::PACKAGE_ENTRIES >> 10,
    )?;
    let read = |name: &String| {
        let mut layer = Listing::default();
        let listed = blob(job, archive, name).and_then(|data| tar::list(job, &data, &mut layer));
        layer
            .survive(
                listed.map_err(|fault| fault.context(format!("layer {}", Name::from(&**name)))),
            )
            .map(|()| layer)
    };
    let mut files = Listing::default();
    for layer in job.context.map(layers, read) {
        let mut layer = layer?;
        for name in layer.entries.keys() {
            let (folder, own) = (
                name.parent().unwrap_or(name),
                Name::of_path(name.file_name().unwrap_or_default()),
            );
            let hidden = match own.strip_prefix(WHITEOUT) {
                _ if own.as_bytes() == OPAQUE => folder.to_owned(),
                Some(deleted) => folder.join(normal(deleted)),
                None => name.clone(),
            };
            for name in Vec::from_iter(files.below(&hidden).map(|(name, _)| name.clone())) {
                files.entries.remove(&name);
            }
        }
        layer
            .folders
            .iter()
            .for_each(|folder| _ = files.entries.remove(folder));
        layer.entries.retain(|name, _| {
            !Name::of_path(name.file_name().unwrap_or_default()).starts_with(WHITEOUT)
        });
        files.entries.extend(layer.entries);
        files.faults.extend(layer.faults);
    }
    Ok(files)
}
