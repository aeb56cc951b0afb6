//! Whether a donor was built from the same sources. Equal kernel names do not prove it.

use fatbundle_format::FilePath;
use std::collections::{BTreeSet, HashMap};

use fatbundle_format::host::{Object, Symbol};
use fatbundle_format::{Error, Image, Location, Name, Result};
use fatbundle_unbundler::digest;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::sycl::constant_data;
use fatbundle_unbundler::wording::{count, demangle};

use super::job::Job;

const CAVEAT: &str = "equal kernel names do not prove equal source";

/// DPC++ names each file-local specialization constant and device global `uid<mark of the compile>____<symbol>`.
const LOCAL_NAME: &[u8] = b"____Z";

fn local_names(unit: &Unit, object: &Object) -> Result<BTreeSet<Name>> {
    let mut names = BTreeSet::new();
    for data in constant_data(object, &unit.containers) {
        data.search(LOCAL_NAME, |offset| {
            let before = data
                .take(offset)
                .skip(offset.saturating_sub(40))
                .read_all()?;
            let start = (0..before.len()).rfind(|&at| before[at..].starts_with(b"uid"));
            names.extend(
                start
                    .and_then(|start| {
                        data.c_string(offset - (before.len() - start) as u64, "a name")
                            .ok()
                    })
                    .map(Name::from),
            );
            Ok(())
        })?;
    }
    Ok(names)
}

fn function_sizes(object: &Object) -> Result<HashMap<Name, u64>> {
    // Of an inline function each link keeps any copy, and start-up code and helpers come with the driver that links.
    let is_reserved = |name: &Name| name.starts_with(b"_") && !name.starts_with(b"_Z");
    let is_users = |symbol: &Symbol| {
        !symbol.weak
            && !is_reserved(&symbol.name)
            && symbol.name != "main"
            && symbol.name != "atexit"
    };
    let functions = object.symbols()?.into_iter().filter(|symbol| {
        symbol.function && symbol.is_exported() && symbol.size > 0 && is_users(symbol)
    });
    Ok(functions.map(|symbol| (symbol.name, symbol.size)).collect())
}

/// Refuses where the files show that the images would not work, and says what else they show.
pub(super) fn weigh_images(job: &Job, hosts: &[&Unit], chosen: &[(FilePath, Image)]) -> Result<()> {
    let properties = chosen
        .iter()
        .filter_map(|(_, image)| image.record())
        .flat_map(|record| &record.property_sets)
        .flat_map(|set| &set.properties);
    let on_device: BTreeSet<&Name> = properties
        .map(|property| &property.name)
        .filter(|name| name.starts_with(b"uid"))
        .collect();
    let (mut on_host, mut sizes) = (BTreeSet::new(), HashMap::new());
    for unit in hosts {
        if let Some(object) = unit.object()? {
            on_host.extend(if on_device.is_empty() {
                BTreeSet::new()
            } else {
                local_names(unit, &object)?
            });
            sizes.extend(function_sizes(&object)?);
        }
    }
    let symbol = |name: &Name| {
        Name::from(
            name.text()
                .split_once("___")
                .map_or("", |(_, symbol)| symbol),
        )
    };
    let unmatched: BTreeSet<Name> = on_host
        .iter()
        .filter(|name| !on_device.contains(name))
        .map(symbol)
        .collect();
    let foreign: Vec<Name> = on_device
        .iter()
        .filter(|name| !on_host.contains(**name))
        .map(|name| symbol(name))
        .filter(|name| unmatched.contains(name))
        .collect();
    if !foreign.is_empty() {
        let cause = format!(
            "the donor comes from another compile, in which these constants or globals have other ids: {}",
            Name::list(foreign.iter().map(demangle))
        );
        return Err(
            Error::refused(cause).hint("use a donor that was linked from the very same objects")
        );
    }

    let (mut same, mut different) = (0, BTreeSet::new());
    let is_used = |path: &FilePath| chosen.iter().any(|(donor, _)| donor == path);
    for unit in job
        .donors
        .files
        .iter()
        .filter(|inventory| is_used(inventory.path()))
        .flat_map(|inventory| inventory.units())
    {
        for (name, size) in unit
            .object()?
            .map(|object| function_sizes(&object))
            .transpose()?
            .unwrap_or_default()
        {
            match sizes.get(&name) {
                Some(&own) if own == size => same += 1,
                Some(_) => _ = different.insert(name),
                None => {}
            }
        }
    }
    job.warn(match (on_device.iter().any(|name| on_host.contains(*name)), same, different.len()) {
        (_, _, 1..) => format!(
            "{CAVEAT}, and the donor was built otherwise: these host functions differ in size: {}",
            Name::list(different.iter().map(demangle))
        ),
        (true, ..) => {
            format!("{CAVEAT}, but the ids of its constants or globals show that the donor comes from the same compile")
        }
        (_, 0, _) => format!("{CAVEAT}, and the files give no stronger evidence"),
        _ => format!(
            "{CAVEAT}; all that the files add is that {} in both have equal sizes",
            count(same, "host function")
        ),
    });
    Ok(())
}

/// A digest of an object's machine code and constants, which removing device sections does not change.
pub(super) fn host_code_digest(unit: &Unit) -> Result<String> {
    let Some(object) = unit.object()? else {
        return Ok(String::new());
    };
    let code = (1..object.sections.len())
        .filter(|&index| object.sections[index].executable)
        .map(|index| object.section_data(index));
    digest::sha256(&fatbundle_format::plan::join(
        &code
            .chain(constant_data(&object, &unit.containers))
            .collect::<Vec<_>>(),
    ))
}

pub(super) fn on_restored_member(member: &Location, is_identical: bool) -> String {
    match is_identical {
        true => format!("{member}: {CAVEAT}, but the donor's host code is identical"),
        false => {
            format!("{member}: {CAVEAT}, and the donor's host code differs, so its kernels may too")
        }
    }
}

pub(super) fn on_own_registration(member: &Location) -> String {
    format!("{member}: {CAVEAT}; if it is older than the other members, delete it and repair again")
}
