//! conda's records: `info/paths.json` in a package, and `conda-meta/*.json` in an environment.

use std::collections::HashSet;

use fatbundle_format::{Error, ErrorKind, Name, Result};
use serde_json::Value;

use super::{Algorithm, Digest, Revision, Row};

/// The digest of the file as the package has it.
const IN_PACKAGE: &str = "sha256";
/// The digest of the installed file, which differs where the installer has filled in its prefix.
const INSTALLED: &str = "sha256_in_prefix";

pub(super) fn revise(
    text: &[u8],
    decide: &mut dyn FnMut(&Row) -> Result<Revision>,
) -> Result<Option<Vec<u8>>> {
    let mut record: Value = serde_json::from_slice(text).map_err(invalid)?;
    let place = if record.get("paths_data").is_some() {
        "/paths_data/paths"
    } else {
        "/paths"
    };
    let Some(paths) = record.pointer_mut(place).and_then(Value::as_array_mut) else {
        return Ok(None);
    };

    let mut removed = HashSet::new();
    let mut is_changed = false;
    for path in paths.iter_mut() {
        let Some(row) = row(path) else { continue };
        match decide(&row)? {
            Revision::Keep => continue,
            Revision::Remove => {
                removed.insert(path["_path"].clone());
            }
            Revision::Change {
                digest,
                old_size,
                new_size,
            } => change(path, digest, old_size, new_size),
        }
        is_changed = true;
    }
    if !is_changed {
        return Ok(None);
    }

    paths.retain(|path| !removed.contains(&path["_path"]));
    if let Some(files) = record.get_mut("files").and_then(Value::as_array_mut) {
        files.retain(|file| !removed.contains(file));
    }
    Ok(Some(serde_json::to_vec_pretty(&record).map_err(invalid)?))
}

fn invalid(error: serde_json::Error) -> Error {
    let cause = format!("it is no JSON: {}", Name::from(error.to_string()));
    Error::new(ErrorKind::Damaged, cause)
}

fn row(path: &Value) -> Option<Row> {
    let digits = path[INSTALLED].as_str().or(path[IN_PACKAGE].as_str());
    let digest = digits.map(|digits| Digest {
        algorithm: Algorithm::Sha256,
        bytes: hex::decode(digits).unwrap_or_default(),
    });
    Some(Row {
        name: path["_path"].as_str()?.into(),
        digest,
        size: None,
        is_link: path["path_type"] == "softlink",
    })
}

fn change(path: &mut Value, digest: Option<Digest>, old_size: u64, new_size: u64) {
    if let Some(digest) = digest {
        let is_as_packed = !path[INSTALLED].is_string() || path[INSTALLED] == path[IN_PACKAGE];
        let digits = hex::encode(digest.bytes);
        if is_as_packed {
            path[IN_PACKAGE] = digits.clone().into();
        }
        if path[INSTALLED].is_string() {
            path[INSTALLED] = digits.into();
        }
    }
    // A link's row may have the size of the link itself.
    if path["size_in_bytes"] == old_size {
        path["size_in_bytes"] = new_size.into();
    }
}
