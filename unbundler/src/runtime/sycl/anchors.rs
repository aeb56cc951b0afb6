//! Whether a registration object that `repair` added still matches the members beside it.
//!
//! Rebuilding one member of a repaired library would otherwise leave its old kernels in use.

use std::collections::HashSet;

use fatbundle_format::container::sycl_object::ANCHOR_PREFIX;
use fatbundle_format::target::Model;
use fatbundle_format::{Image, Name, Result};

use crate::io::file_names::safe_part;
use crate::survey::{Code, Part};
use crate::tree::examine;

const SOURCE_MARK: &str = "_from_";

pub fn is_anchor(symbol: &Name) -> bool {
    symbol.starts_with(ANCHOR_PREFIX.as_bytes()) && !symbol.contains(SOURCE_MARK)
}

fn fingerprint(image: &Image) -> Result<String> {
    Ok(format!(
        "{:.16}_{}",
        examine::sha256(&image.data)?,
        safe_part(image.target.parts().arch, 40)
    ))
}

/// The symbol by which a registration object remembers an image that it was linked from.
pub fn source_symbol(anchor: &Name, source: &Image) -> Result<Name> {
    Ok(format!("{anchor}{SOURCE_MARK}{}", fingerprint(source)?).into())
}

/// The positions of the registration objects whose members have changed since.
pub fn stale_registrations(parts: &[Part]) -> Vec<usize> {
    let anchored: Vec<usize> = (0..parts.len())
        .filter(|&at| parts[at].host.exports.iter().any(is_anchor))
        .collect();
    if anchored.is_empty() {
        return anchored;
    }
    let unlinked = || parts.iter().flat_map(|part| part.unlinked(Model::Sycl));
    let present: HashSet<String> = unlinked()
        .filter_map(|code| fingerprint(&code.image).ok())
        .collect();
    let arches: HashSet<&str> = unlinked().map(|code| code.target().parts().arch).collect();
    // A member that was replaced has lost its reference to the anchor.
    let unconnected = parts.iter().filter(|part| {
        !part.host.imports.iter().any(is_anchor) && !part.code.iter().any(|code| code.ready)
    });
    let of_new_members: HashSet<&Name> = unconnected
        .flat_map(|part| {
            part.wanted()
                .chain(part.code.iter().flat_map(Code::kernels))
        })
        .collect();
    let is_stale = |part: &Part| {
        let has_changed = |symbol: &Name| {
            let source = symbol
                .text()
                .split_once(SOURCE_MARK)
                .map(|(_, source)| source.to_owned())
                .unwrap_or_default();
            let arch = source.split_once('_').map_or("", |(_, arch)| arch);
            // Sections may have been stripped, or a target thinned away, and then there is nothing to compare.
            arches.contains(arch)
                && part
                    .code
                    .iter()
                    .any(|code| code.target().parts().arch == arch)
                && !present.contains(&source)
        };
        part.host.exports.iter().any(has_changed)
            || part.registered().any(|name| of_new_members.contains(name))
    };
    anchored
        .into_iter()
        .filter(|&at| is_stale(&parts[at]))
        .collect()
}
