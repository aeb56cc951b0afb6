//! Laws 4 to 6 for container images, which this file writes and reads by itself.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::driver::{self, some_gpus};
use crate::edits::assert_no_half_library;
use crate::fatbin::{libraries, modules_in};
use crate::packages::{self, Member};
use crate::tool::{Scratch, cases};
use crate::trees::trees;
use crate::writes::assert_same_but_thinned;

const LAYER_TYPE: &str = "application/vnd.oci.image.layer.v1.tar";
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

#[derive(Clone, Debug)]
struct Layer {
    members: Vec<Member>,
    is_compressed: bool,
}

/// An image that was read back, with all of its digests checked.
struct Image {
    layers: Vec<Layer>,
    digests: Vec<Value>,
    config: Value,
}

/// Later layers often replace the files of earlier ones, as there are few names. Some delete them.
fn layers() -> impl Strategy<Value = Vec<Layer>> {
    let whiteouts = vec![".wh.kernels.so", ".wh.lib", "lib/.wh..wh..opq"];
    let whiteouts = prop::sample::subsequence(whiteouts, 0..2);
    let layer = (trees(), whiteouts, any::<bool>()).prop_map(|(tree, whiteouts, is_compressed)| {
        let mut members: Vec<Member> = whiteouts.iter().map(|it| Member::new(it, b"")).collect();
        members.extend(tree.members());
        Layer {
            members,
            is_compressed,
        }
    });
    prop::collection::vec(layer, 1..5)
}

fn digest_of(bytes: &[u8]) -> String {
    let digest = Sha256::digest(bytes);
    let digits: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{digits}")
}

fn blob_name(digest: &str) -> String {
    format!("blobs/{}", digest.replace(':', "/"))
}

/// Adds a blob to `files`, and returns its descriptor.
fn add_blob(files: &mut Vec<Member>, media_type: &str, bytes: &[u8]) -> Value {
    let digest = digest_of(bytes);
    let blob = Member::new(&blob_name(&digest), bytes);
    if !files.contains(&blob) {
        files.push(blob);
    }
    json!({ "mediaType": media_type, "digest": digest, "size": bytes.len() })
}

/// A layer's tar file, before it is compressed or not.
pub struct PlainLayer {
    pub tar: Vec<u8>,
    pub is_compressed: bool,
}

fn saved(layers: &[Layer]) -> Vec<u8> {
    let mut plain = Vec::new();
    for layer in layers {
        plain.push(PlainLayer {
            tar: packages::tar(&layer.members),
            is_compressed: layer.is_compressed,
        });
    }
    save(&plain)
}

/// Returns the archive that `docker save` writes, which has an OCI index and Docker's list.
pub fn save(layers: &[PlainLayer]) -> Vec<u8> {
    let mut files = Vec::new();
    let mut descriptors = Vec::new();
    let mut diff_ids = Vec::new();
    for layer in layers {
        let plain = &layer.tar;
        diff_ids.push(digest_of(plain));
        descriptors.push(if layer.is_compressed {
            add_blob(
                &mut files,
                &format!("{LAYER_TYPE}+gzip"),
                &packages::gzip(plain),
            )
        } else {
            add_blob(&mut files, LAYER_TYPE, plain)
        });
    }

    let config = json!({
        "config": { "Env": ["A=1"], "Labels": { "own": "label" } },
        "rootfs": { "type": "layers", "diff_ids": diff_ids },
        "history": vec![json!({ "created_by": "COPY" }); layers.len()],
    });
    let config_type = "application/vnd.oci.image.config.v1+json";
    let config = add_blob(&mut files, config_type, config.to_string().as_bytes());
    let manifest = json!({ "schemaVersion": 2, "config": config, "layers": descriptors });
    let list = docker_list(&manifest);
    let manifest = add_blob(&mut files, MANIFEST_TYPE, manifest.to_string().as_bytes());
    let index = json!({ "schemaVersion": 2, "manifests": [manifest] });

    files.push(Member::new("index.json", index.to_string().as_bytes()));
    files.push(Member::new("manifest.json", list.to_string().as_bytes()));
    files.push(Member::new(
        "oci-layout",
        br#"{"imageLayoutVersion":"1.0.0"}"#,
    ));
    packages::tar(&files)
}

fn name_of(descriptor: &Value) -> String {
    blob_name(descriptor["digest"].as_str().unwrap())
}

fn docker_list(manifest: &Value) -> Value {
    let layers: Vec<String> = manifest["layers"]
        .as_array()
        .unwrap()
        .iter()
        .map(name_of)
        .collect();
    json!([{ "Config": name_of(&manifest["config"]), "RepoTags": ["app:1"], "Layers": layers }])
}

fn blob<'a>(files: &'a BTreeMap<String, Vec<u8>>, descriptor: &Value) -> &'a [u8] {
    let bytes = &files[&name_of(descriptor)];
    assert_eq!(descriptor["digest"], digest_of(bytes));
    assert_eq!(descriptor["size"], bytes.len());
    bytes
}

fn parse(text: &[u8]) -> Value {
    serde_json::from_slice(text).unwrap()
}

fn load(archive: &[u8]) -> Image {
    let mut files = BTreeMap::new();
    for member in packages::untar(archive) {
        assert!(files.insert(member.name, member.bytes).is_none());
    }
    let manifest = parse(blob(&files, &parse(&files["index.json"])["manifests"][0]));
    assert_eq!(parse(&files["manifest.json"]), docker_list(&manifest));

    let mut image = Image {
        layers: Vec::new(),
        digests: Vec::new(),
        config: parse(blob(&files, &manifest["config"])),
    };
    let mut diff_ids = Vec::new();
    for descriptor in manifest["layers"].as_array().unwrap() {
        let is_compressed = descriptor["mediaType"] != LAYER_TYPE;
        let mut plain = blob(&files, descriptor).to_vec();
        if is_compressed {
            plain = packages::gunzip(&plain);
        }
        diff_ids.push(digest_of(&plain));
        image.digests.push(descriptor["digest"].clone());
        image.layers.push(Layer {
            members: packages::untar(&plain),
            is_compressed,
        });
    }
    assert_eq!(image.config["rootfs"]["diff_ids"], json!(diff_ids));
    image
}

fn thinned(scratch: &Scratch, layers: &[Layer]) -> Image {
    scratch.write("in.tar", saved(layers));
    scratch.run("fatbundle thin in.tar --for h100 -o out.tar");
    load(&scratch.read("out.tar"))
}

proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn an_image_keeps_all_but_its_device_code(layers in layers()) {
        let before = load(&saved(&layers));
        let after = thinned(&Scratch::new(), &layers);

        prop_assert_eq!(after.layers.len(), layers.len());
        for (position, (old, new)) in layers.iter().zip(&after.layers).enumerate() {
            assert_same_but_thinned(&old.members, &new.members);
            prop_assert_eq!(old.is_compressed, new.is_compressed);
            let has_its_digest = before.digests[position] == after.digests[position];
            prop_assert_eq!(has_its_digest, old.members == new.members);
        }
        prop_assert_eq!(&after.config["config"]["Env"], &before.config["config"]["Env"]);
        prop_assert_eq!(&after.config["config"]["Labels"]["own"], "label");
        let steps = after.config["history"].as_array().unwrap().iter();
        prop_assert_eq!(steps.filter(|step| step["empty_layer"] != true).count(), layers.len());
    }

    #[test]
    fn a_layer_gets_one_digest_in_every_image(layers in layers(), others in layers()) {
        let scratch = Scratch::new();
        let alone = thinned(&scratch, &layers);
        let above_others = thinned(&scratch, &[others.clone(), layers].concat());
        prop_assert_eq!(&alone.digests, &above_others.digests[others.len()..]);
    }

    #[test]
    fn thinning_an_image_takes_nothing_from_its_gpus(
        libraries in prop::collection::vec(libraries(), 1..4),
        gpus in some_gpus(),
    ) {
        let scratch = Scratch::new();
        let mut layers = Vec::new();
        for library in &libraries {
            let members = vec![Member::new("a.so", &library.bytes())];
            layers.push(Layer { members, is_compressed: true });
        }
        scratch.write("in.tar", saved(&layers));
        let status = scratch.status(&format!("fatbundle thin in.tar --for {} -o out.tar", driver::list(&gpus)));

        // The last layer hides the other libraries.
        let mut modules = libraries.last().unwrap().modules.iter();
        if !modules.any(|module| gpus.iter().any(|&gpu| driver::load(module, gpu).is_some())) {
            prop_assert_eq!(status, 2);
            prop_assert!(!scratch.path("out.tar").exists());
            return Ok(());
        }
        for (library, layer) in libraries.iter().zip(load(&scratch.read("out.tar")).layers) {
            let after = modules_in(&layer.members[0].bytes);
            assert_no_half_library(&library.modules, &after);
            for (old, new) in library.modules.iter().zip(&after) {
                for &gpu in &gpus {
                    prop_assert_eq!(driver::load(old, gpu), driver::load(new, gpu));
                }
            }
        }
    }

    #[test]
    fn size_promises_what_a_thinned_image_weighs(layers in layers()) {
        let scratch = Scratch::new();
        thinned(&scratch, &layers);
        let size = scratch.read("out.tar").len();

        let report = scratch.json("fatbundle size in.tar --for h100 --budget 1GB");
        prop_assert_eq!(&report["paths"][0]["thinned"], size);
        let report = scratch.json("fatbundle thin in.tar --for h100 --dry-run");
        prop_assert_eq!(&report["paths"][0]["after"], size);
    }
}
