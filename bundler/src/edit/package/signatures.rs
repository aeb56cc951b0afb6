//! The signatures of packages, which no change can keep right.

use std::path::{Path, PathBuf};

use fatbundle_format::{Location, Name, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::package::Package;

use crate::edit::Permissions;

/// Returns the files that sign `package`, which are to go. That needs `--force`.
pub(super) fn allow_removal<'a>(
    package: &'a Package,
    permissions: Permissions,
    warnings: &mut Vec<Finding>,
) -> Result<Vec<&'a PathBuf>> {
    if !package.is_zip() {
        return Ok(Vec::new());
    }
    let mut names: Vec<_> = package.listing.entries.keys().collect();
    names.retain(|name| is_signature(name));

    if let Some(first) = names.first() {
        let message = format!(
            "a change voids its signature, {}, which goes",
            Name::of_path(first)
        );
        let loss = codes::FORCED.says(message).at(&Location::of(&package.path));
        permissions.allow(loss, "change it before it is signed", warnings)?;
    }
    Ok(names)
}

/// Returns whether `name` signs a wheel, a NuGet package or a jar.
fn is_signature(name: &Path) -> bool {
    let name = name.to_string_lossy();
    match name.split('/').collect::<Vec<_>>()[..] {
        [".signature.p7s"] => true,
        ["META-INF", file] => [".SF", ".RSA", ".DSA", ".EC"]
            .iter()
            .any(|end| file.ends_with(end)),
        [folder, "RECORD.jws" | "RECORD.p7s"] => folder.ends_with(".dist-info"),
        _ => false,
    }
}
