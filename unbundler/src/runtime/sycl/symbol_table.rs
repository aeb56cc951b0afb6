//! `.tgtsym`, by which Intel's driver picks device code from an archive.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::container::Format;
use fatbundle_format::target::Model;
use fatbundle_format::{Image, Name, Result};

use crate::survey::{Code, Part};

pub fn needs_rows(image: &Image) -> bool {
    image.target.model == Model::Sycl || image.target.parts().arch.starts_with("spir64")
}

/// The rows that Intel's bundler would write for an image.
pub fn rows_of(image: &Image) -> Result<Vec<(Name, Name)>> {
    let (details, mut seen) = (image.inspect()?, HashSet::new());
    let names = details
        .exports
        .iter()
        .chain(details.kernel_names())
        .filter(|name| seen.insert(*name));
    Ok(names
        .map(|name| (image.target.id.clone(), name.clone()))
        .collect())
}

/// The kernels that the driver cannot find in this member of an archive.
pub fn unlisted_kernels(part: &Part) -> BTreeSet<&Name> {
    let listed: HashSet<&Name> = part.host.symbol_rows.iter().map(|(_, name)| name).collect();
    // The driver of 2020, which spelled targets this way, took all of an archive.
    let by_symbols =
        |code: &&Code| code.is(Model::Sycl) && !code.target().id.contains("-sycldevice");
    let kernels = part
        .code_of(Format::BUNDLE_SECTION)
        .filter(by_symbols)
        .flat_map(Code::kernels);
    kernels.filter(|name| !listed.contains(name)).collect()
}
