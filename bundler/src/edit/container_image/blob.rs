//! The names of new blobs, and the descriptors that lead to them.

use std::path::{Path, PathBuf};

use fatbundle_unbundler::package::container_image::documents::{digest_text, digits};
use fatbundle_unbundler::records::{Algorithm, Digest};
use serde_json::Value;

/// A file that takes the place of one of an image's.
#[derive(Clone)]
pub(super) struct NewBlob {
    pub name: PathBuf,
    pub digest: Digest,
    pub size: u64,
}

/// Returns the kind of digest by which the blob `name` is known.
pub(super) fn algorithm_of(name: &Path) -> Algorithm {
    if name.starts_with("blobs/sha512") {
        Algorithm::Sha512
    } else {
        Algorithm::Sha256
    }
}

/// Returns `name` with the `new` digest in place of the `old` one, if it holds that.
pub(super) fn renamed(name: &Path, old: &Digest, new: &Digest) -> Option<PathBuf> {
    let (before, after) = name.to_str()?.split_once(&digits(old))?;
    Some(format!("{before}{}{after}", digits(new)).into())
}

impl NewBlob {
    /// Makes `descriptor` lead to this blob.
    pub(super) fn enter_in(&self, descriptor: &mut Value) {
        let Some(fields) = descriptor.as_object_mut() else {
            return;
        };
        let digest = digest_text(&self.digest);
        let old_digest = fields.insert("digest".into(), digest.as_str().into());
        fields.insert("size".into(), self.size.into());

        // These would give the old bytes.
        fields.remove("data");
        fields.remove("urls");
        if let Some(Value::String(old_digest)) = old_digest {
            replace_in_annotations(descriptor, &old_digest, &digest);
        }
    }
}

/// Puts `new` for `old` in each annotation of a descriptor or document.
pub(super) fn replace_in_annotations(json: &mut Value, old: &str, new: &str) {
    let Some(Value::Object(annotations)) = json.get_mut("annotations") else {
        return;
    };
    for value in annotations.values_mut() {
        if let Value::String(text) = value {
            *text = text.replace(old, new);
        }
    }
}

/// Sets `key` in the object that is the `field` of `json`, and makes that object if need be.
pub(super) fn set_in(json: &mut Value, field: &str, key: &str, value: &str) {
    let Some(fields) = json.as_object_mut() else {
        return;
    };
    let inner = fields.entry(field).or_insert(Value::Null);
    if !inner.is_object() {
        *inner = Value::Object(Default::default());
    }
    inner[key] = value.into();
}
