//! The signatures that lie beside a file, or around its text. No change can keep them right.

use std::path::{Path, PathBuf};

use fatbundle_format::{FilePath, Location, Name, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::finding::codes;

use super::Permissions;

/// What GnuPG, minisign and Sigstore add to a file's name to name its signature.
const ENDINGS: [&str; 7] = [
    ".asc",
    ".sig",
    ".sign",
    ".gpg",
    ".minisig",
    ".sigstore",
    ".sigstore.json",
];

/// The signatures of an installed `RECORD`. Those in a wheel are removed along with its change.
const INSTALLED_ENDINGS: [&str; 2] = [".jws", ".p7s"];

const CLEAR_SIGNED: &[u8] = b"-----BEGIN PGP SIGNED MESSAGE-----";

/// Refuses, unless forced, to change `file` where it has a signature beside it.
///
/// `resolve` returns `None` for a name that leads to no file.
pub(super) fn allow_change(
    file: &FilePath,
    resolve: &dyn Fn(&Path) -> Option<PathBuf>,
    permissions: Permissions,
    warnings: &mut Vec<Finding>,
) -> Result<()> {
    let mut endings = ENDINGS.to_vec();
    if file.on_disk().is_some() {
        endings.extend(INSTALLED_ENDINGS);
    }
    for ending in endings {
        let mut name = file.name().as_os_str().to_owned();
        name.push(ending);
        if resolve(name.as_ref()).is_some() {
            return allow(file, &Name::of_path(&name), permissions, warnings);
        }
    }
    Ok(())
}

/// Refuses, unless forced, to change the `text` of `file` where it holds its own signature.
pub(super) fn allow_change_of_text(
    file: &FilePath,
    text: &[u8],
    permissions: Permissions,
    warnings: &mut Vec<Finding>,
) -> Result<()> {
    if !text.trim_ascii_start().starts_with(CLEAR_SIGNED) {
        return Ok(());
    }
    allow(file, &"its last lines".into(), permissions, warnings)
}

fn allow(
    file: &FilePath,
    place: &Name,
    permissions: Permissions,
    warnings: &mut Vec<Finding>,
) -> Result<()> {
    let message =
        format!("the change would void the signature in {place}, which must be made again");
    let loss = codes::FORCED.says(message).at(&Location::of(file));
    permissions.allow(loss, "change it before it is signed", warnings)
}
