//! The objects that `nvcc -dlink` writes, and whether they still match the members beside them.
//!
//! A relocatable module calls a function that only its device link defines, and that link refers
//! back to every module.

use fatbundle_format::container::sycl_object::TIE_PREFIX;
use fatbundle_format::gpu::Model;
use fatbundle_format::{Name, Result};
use foldhash::{HashMap, HashSet};

use super::machine_code;
use crate::digest;
use crate::model::{Entry, Unit};
use crate::runtime::ties::names;

/// Starts the name of the function that a module calls. The id of the module follows.
pub(super) const REGISTER: &[u8] = b"__cudaRegisterLinkedBinary";

/// Starts the name of the record by which the device link refers to a module.
pub(super) const WRAPPER: &[u8] = b"__fatbinwrap";

/// Starts the names of the symbols in which the first release noted what a link was made from.
const SOURCE: &[u8] = b"__fatbundle_linked";

/// Starts the name of a member that was copied in for a device link, and that goes when that does.
pub const COPY_PREFIX: &str = "dlink-copy.";

/// Returns whether `unit` is a member of another library, which a device link needs beside it.
pub fn is_copy(unit: &Unit) -> bool {
    let name = unit.name();
    name.is_some_and(|name| name.starts_with(COPY_PREFIX.as_bytes()))
}

/// Returns whether `symbol` is the record by which a device link refers to a module.
pub fn is_wrapper(symbol: &Name) -> bool {
    symbol.starts_with(WRAPPER)
}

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
        && exports.all(|name| name.starts_with(REGISTER) || names::is_tie(name))
}

fn fingerprint(entry: Entry) -> Result<String> {
    Ok(format!("{:.16}", digest::sha256(&entry.image().data)?))
}

/// Returns the object that holds each module.
fn homes<'a>(units: &[&'a Unit]) -> HashMap<&'a [u8], &'a Unit> {
    let mut homes = HashMap::default();
    for &unit in units {
        homes.extend(ids(&unit.host().exports, WRAPPER).map(|id| (id, unit)));
    }
    homes
}

/// Returns the positions of the device links among `members` whose notes show that a member changed.
pub fn with_changed_sources(members: &[&Unit]) -> Vec<usize> {
    let homes = homes(members);
    let mut positions = Vec::new();
    for (position, link) in members.iter().enumerate() {
        let sources: HashSet<&[u8]> = ids(&link.host().exports, SOURCE)
            .filter_map(|rest| rest.rsplit(|&byte| byte == b'_').next())
            .collect();
        if sources.is_empty() {
            continue;
        }
        let modules = served(link).filter_map(|id| homes.get(id));
        let images = modules.flat_map(|home| home.unlinked(Model::Cuda));
        let mut fingerprints = images.flat_map(fingerprint);
        if fingerprints.any(|own| !sources.contains(own.as_bytes())) {
            positions.push(position);
        }
    }
    positions
}

/// Returns the device links among `members` that have lost a module or, where `repair` has not made
/// them, hold other machine code than their modules. Those may also lie `elsewhere`.
pub fn outdated<'a>(members: &[&'a Unit], elsewhere: &[&Unit]) -> Vec<&'a Unit> {
    let homes = homes(&[elsewhere, members].concat());
    let links = members.iter().copied();
    links.filter(|link| is_outdated(link, &homes)).collect()
}

fn is_outdated(link: &Unit, homes: &HashMap<&[u8], &Unit>) -> bool {
    let mut inputs = Vec::new();
    for id in served(link) {
        match homes.get(id) {
            Some(home) => inputs.extend(home.unlinked(Model::Cuda)),
            None if is_device_runtime(id) => {}
            None => return true,
        }
    }
    let has_notes = ids(&link.host().exports, TIE_PREFIX.as_bytes()).count() > 0;
    if inputs.is_empty() || has_notes {
        return false;
    }
    let mut images = link.entries();
    images.any(|linked| machine_code::differs(linked, &inputs).unwrap_or(false))
}
