//! `.tgtsym`, by which Intel's driver picks device code from an archive.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;
use fatbundle_format::{Image, Name, Result};

use crate::model::Unit;

/// Returns whether Intel's bundler would list the symbols of `image`.
pub fn needs_rows(image: &Image) -> bool {
    image.target.model == Model::Sycl || image.target.parts().arch.starts_with("spir64")
}

/// Returns the rows that Intel's bundler would write for `image`: its target id with each symbol.
pub fn rows_of(image: &Image) -> Result<Vec<(Name, Name)>> {
    let details = image.inspect()?;
    let mut seen = HashSet::new();
    let mut rows = Vec::new();
    for name in details.exports.iter().chain(details.kernel_names()) {
        if seen.insert(name) {
            rows.push((image.target.id.clone(), name.clone()));
        }
    }
    Ok(rows)
}

/// Returns the kernels that the driver cannot find in this member of an archive.
pub fn unlisted_kernels(member: &Unit) -> BTreeSet<&Name> {
    let rows = &member.host().symbol_rows;
    let listed: HashSet<&Name> = rows.iter().map(|(_, name)| name).collect();

    let mut unlisted = BTreeSet::new();
    for entry in member.entries_in(Format::BUNDLE_SECTION) {
        if entry.container.is_withheld() {
            continue;
        }
        // The driver of 2020, which spelled targets this way, took all of an archive.
        if entry.is(Model::Sycl) && !entry.target().id.contains("-sycldevice") {
            unlisted.extend(entry.kernels().filter(|name| !listed.contains(name)));
        }
    }
    unlisted
}
