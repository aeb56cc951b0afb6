//! The objects that `nvcc -dlink` writes, and whether they still match the members beside them.
//!
//! A relocatable module calls a function that only its device link defines, and that link refers
//! back to every module.

use std::collections::{HashMap, HashSet};

use fatbundle_format::gpu::Model;
use fatbundle_format::{Name, Result};

use super::machine_code;
use crate::digest;
use crate::model::{Entry, Unit};

/// Starts the name of the function that a module calls. The id of the module follows.
pub(super) const REGISTER: &[u8] = b"__cudaRegisterLinkedBinary";

/// Starts the name of the record by which the device link refers to a module.
pub(super) const WRAPPER: &[u8] = b"__fatbinwrap";

/// Starts the names of the symbols in which `repair` notes what a device link was made from.
const SOURCE: &[u8] = b"__fatbundle_linked";

fn ids<'a>(names: &'a [Name], prefix: &'static [u8]) -> impl Iterator<Item = &'a [u8]> {
    names.iter().filter_map(move |it| it.strip_prefix(prefix))
}

/// Returns the ids of the modules in `unit` that wait for a device link.
pub fn awaited(unit: &Unit) -> impl Iterator<Item = &[u8]> {
    ids(&unit.host().imports, REGISTER)
}

/// Returns the ids of the modules that `unit` is the device link of.
pub fn served(unit: &Unit) -> impl Iterator<Item = &[u8]> {
    ids(&unit.host().exports, REGISTER)
}

/// Returns whether `id` is that of a module of `cudadevrt`.
pub fn is_device_runtime(id: &[u8]) -> bool {
    Name::from(id).contains("_cuda_device_runtime_")
}

/// Returns whether `unit` is a device link and nothing else, so that it can be made anew.
pub fn is_device_link(unit: &Unit) -> bool {
    let mut exports = unit.host().strong_exports.iter();
    served(unit).next().is_some()
        && exports.all(|name| name.starts_with(REGISTER) || name.starts_with(SOURCE))
}

fn fingerprint(entry: Entry) -> Result<String> {
    Ok(format!("{:.16}", digest::sha256(&entry.image().data)?))
}

/// Returns the symbols by which the device link of the module `id` remembers the images in `unit`.
pub fn source_symbols(id: &[u8], unit: &Unit) -> Result<Vec<Name>> {
    let mut symbols = Vec::new();
    for entry in unit.unlinked(Model::Cuda) {
        symbols.push(
            [SOURCE, id, b"_", fingerprint(entry)?.as_bytes()]
                .concat()
                .into(),
        );
    }
    Ok(symbols)
}

/// Returns the positions of the device links among `members` that were made before a member changed
/// or left. Their modules may also lie `elsewhere`.
pub fn stale(members: &[&Unit], elsewhere: &[&Unit]) -> Vec<usize> {
    let mut homes: HashMap<&[u8], &Unit> = HashMap::new();
    for &unit in elsewhere.iter().chain(members) {
        homes.extend(ids(&unit.host().exports, WRAPPER).map(|id| (id, unit)));
    }
    (0..members.len())
        .filter(|&position| is_stale(members[position], &homes))
        .collect()
}

/// `homes` has the object that holds each module.
fn is_stale(link: &Unit, homes: &HashMap<&[u8], &Unit>) -> bool {
    let mut inputs = Vec::new();
    for id in served(link) {
        match homes.get(id) {
            Some(home) => inputs.extend(home.unlinked(Model::Cuda)),
            None if is_device_runtime(id) => {}
            None => return true,
        }
    }
    if inputs.is_empty() {
        return false;
    }

    let sources: HashSet<&[u8]> = ids(&link.host().exports, SOURCE)
        .filter_map(|rest| rest.rsplit(|&byte| byte == b'_').next())
        .collect();
    if sources.is_empty() {
        let mut images = link.entries();
        return images.any(|linked| machine_code::differs(linked, &inputs).unwrap_or(false));
    }
    let mut fingerprints = inputs.into_iter().flat_map(fingerprint);
    fingerprints.any(|own| !sources.contains(own.as_bytes()))
}
