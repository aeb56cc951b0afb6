//! The JSON files of a saved container image, and the descriptors by which they name other files.

use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Name, Result};
use serde_json::Value;

use crate::Context;
use crate::package::faults::{damaged, require_within};
use crate::package::listing::Listing;
use crate::package::packed_file::PackedFile;
use crate::records::{Algorithm, Digest};

/// Marks an OCI layout.
pub const OCI_LAYOUT: &str = "oci-layout";

/// The first index of an OCI layout.
pub const INDEX: &str = "index.json";

/// Docker's list of images. For `skopeo copy dir:`, it is the one manifest or index.
pub const MANIFEST: &str = "manifest.json";

/// The most bytes in one index, manifest or configuration.
pub const DOCUMENT_BYTES: u64 = 16 << 20;

/// The annotation that holds an image's tag.
pub const REF_NAME: &str = "org.opencontainers.image.ref.name";

/// Returns whether `text`, which is a file named [`MANIFEST`], describes container images.
pub fn is_image_manifest(text: &[u8]) -> bool {
    let Ok(json) = serde_json::from_slice::<Value>(text) else {
        return false;
    };
    let has_blobs = json["layers"][0]["digest"].is_string() || is_index(&json);
    json[0]["Layers"].is_array() || (json["schemaVersion"] == 2 && has_blobs)
}

/// Returns whether `document` lists manifests, and is none itself.
pub fn is_index(document: &Value) -> bool {
    document["manifests"].is_array()
}

/// Returns the items of a JSON array, or none where `value` is something else.
pub fn items(value: &Value) -> &[Value] {
    match value.as_array() {
        Some(items) => items,
        None => &[],
    }
}

/// Reads a digest such as `sha256:9f86…`.
pub fn parse_digest(text: &Value) -> Result<Digest> {
    let Some((name, digits)) = text.as_str().and_then(|text| text.split_once(':')) else {
        return Err(damaged("a descriptor in it has no digest"));
    };
    let Some(algorithm) = Algorithm::named(name) else {
        let cause = format!("it has digests by {}, which is not read", Name::from(name));
        return Err(Error::unsupported(cause));
    };
    match hex::decode(digits) {
        Ok(bytes) => Ok(Digest { algorithm, bytes }),
        Err(_) => Err(damaged(format!("{} is no digest", Name::from(digits)))),
    }
}

/// Returns the hexadecimal digits of `digest`, by which files are named.
pub fn digits(digest: &Digest) -> String {
    hex::encode(&digest.bytes)
}

/// Returns `digest` as descriptors state it.
pub fn digest_text(digest: &Digest) -> String {
    format!("{}:{}", digest.algorithm.name(), digits(digest))
}

/// Returns the name of the blob with this digest in an OCI layout.
pub fn blob_name(digest: &Digest) -> PathBuf {
    format!("blobs/{}/{}", digest.algorithm.name(), digits(digest)).into()
}

/// Returns the digest that a name such as `blobs/sha256/9f86…` promises.
pub(super) fn digest_in_blob_name(name: &str) -> Option<Digest> {
    let (algorithm, digits) = name.strip_prefix("blobs/")?.split_once('/')?;
    Some(Digest {
        algorithm: Algorithm::named(algorithm)?,
        bytes: hex::decode(digits).ok()?,
    })
}

/// Returns the real name of the blob with this digest, if it is among the `saved` files.
pub fn find_blob<'a>(saved: &'a Listing, digest: &Digest) -> Option<&'a Path> {
    // The last two are the names that `skopeo copy dir:` gives.
    let names = [
        blob_name(digest),
        digits(digest).into(),
        format!("{}.{MANIFEST}", digits(digest)).into(),
    ];
    let (name, _) = names.iter().find_map(|name| saved.find(name))?;
    Some(name)
}

/// Returns the error for a blob that is not there. `what` is its role, such as "layer".
pub fn missing(what: &str, name: &str) -> Error {
    damaged(format!("the {what} {} is missing", Name::from(name))).hint("save the image again")
}

/// Reads the JSON file `name`, which must have the `stated` digest.
pub(super) fn read(
    context: &Context,
    name: &Path,
    file: &PackedFile,
    stated: Option<&Digest>,
) -> Result<Value> {
    let what = "the size of an index, manifest or configuration";
    require_within(what, file.size, DOCUMENT_BYTES)?;
    let name = Name::of_path(name);
    let data = file.unpack(context).map_err(|fault| fault.context(&name))?;

    if let Some(stated) = stated
        && stated.algorithm.digest(&data)? != *stated
    {
        return Err(damaged(format!("{name} does not match its digest")));
    }
    serde_json::from_slice(&data.read_all()?).map_err(|error| {
        let cause = Name::from(error.to_string());
        damaged(format!("{name} is no JSON: {cause}"))
    })
}
