//! Whether a registration object that `repair` added still matches the members beside it.
//!
//! Rebuilding one member of a repaired library would otherwise leave its old kernels in use. These
//! checks go by kernels' names, and by the notes of the first release. `ties` has those for all models.

use std::collections::HashSet;

use fatbundle_format::container::sycl_object::ANCHOR_PREFIX;
use fatbundle_format::gpu::Model;
use fatbundle_format::{Image, Name, Result};

use crate::digest;
use crate::io::file_names::safe_part;
use crate::model::{Entry, Unit};

/// Parts the name of an anchor from the fingerprint of an image that went into its device link.
const SOURCE_MARK: &str = "_from_";

/// Returns whether `symbol` ties a registration object to the members of its archive.
pub fn is_anchor(symbol: &Name) -> bool {
    symbol.starts_with(ANCHOR_PREFIX.as_bytes()) && !symbol.contains(SOURCE_MARK)
}

/// It is the start of the image's digest, an underscore, and its architecture.
fn fingerprint(image: &Image) -> Result<String> {
    let arch = safe_part(image.target.parts().arch, 40);
    Ok(format!("{:.16}_{arch}", digest::sha256(&image.data)?))
}

/// Returns the positions of the registration objects among `members` that are out of date.
pub fn stale_registrations(members: &[&Unit]) -> Vec<usize> {
    let mut anchored: Vec<usize> = (0..members.len()).collect();
    anchored.retain(|&position| members[position].host().exports.iter().any(is_anchor));
    if !anchored.is_empty() {
        let sources = Sources::of(members);
        anchored.retain(|&position| sources.have_changed_since(members[position]));
    }
    anchored
}

/// The device code that the members have now.
#[derive(Default)]
struct Sources<'a> {
    fingerprints: HashSet<String>,
    arches: HashSet<&'a str>,
    /// The kernels of members that refer to no anchor, as after they were replaced.
    of_new_members: HashSet<&'a Name>,
}

impl<'a> Sources<'a> {
    fn of(members: &[&'a Unit]) -> Self {
        let mut sources = Self::default();
        for member in members {
            for entry in member.unlinked(Model::Sycl) {
                sources.fingerprints.extend(fingerprint(entry.image()));
                sources.arches.insert(entry.target().parts().arch);
            }

            let is_anchored = member.host().imports.iter().any(is_anchor);
            if !is_anchored && !member.entries().any(Entry::is_finished) {
                let kernels = member.entries().flat_map(Entry::kernels);
                sources
                    .of_new_members
                    .extend(member.wanted().chain(kernels));
            }
        }
        sources
    }

    fn have_changed_since(&self, registration: &Unit) -> bool {
        let mut symbols = registration.host().exports.iter();
        let mut kernels = registration.registered();
        symbols.any(|symbol| self.lack(symbol, registration))
            || kernels.any(|name| self.of_new_members.contains(name))
    }

    /// Returns whether `symbol` remembers an image that another has replaced.
    fn lack(&self, symbol: &Name, registration: &Unit) -> bool {
        let symbol = symbol.text();
        let Some((_, fingerprint)) = symbol.split_once(SOURCE_MARK) else {
            return false;
        };
        let (_, arch) = fingerprint.split_once('_').unwrap_or_default();

        // Sections may have been stripped, or a target thinned away. Then nothing can be compared.
        let mut linked = registration.entries();
        self.arches.contains(arch)
            && linked.any(|entry| entry.target().parts().arch == arch)
            && !self.fingerprints.contains(fingerprint)
    }
}
