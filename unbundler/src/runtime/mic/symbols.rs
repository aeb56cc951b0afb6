//! Will the device's half link? This finds what the device link would report under `-z defs`.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::{Name, Result};

use super::entries::halves;
use super::supplied::is_supplied;
use crate::Finding;
use crate::finding::codes;
use crate::model::{Entry, SideRole};
use crate::runtime::Scope;
use crate::wording::demangle;

/// Checks the symbols that the `device` code needs. `on_host` are those that the host defines.
pub(super) fn check(
    scope: &Scope,
    device: &[Entry],
    on_host: &HashSet<&Name>,
) -> Result<Vec<Finding>> {
    if device.is_empty() {
        return Ok(Vec::new());
    }
    let mut defined: HashSet<&Name> = device.iter().flat_map(|half| half.exports()).collect();
    for half in supplied_halves(scope)? {
        defined.extend(half.exports());
    }

    let mut findings = Vec::new();
    for half in device {
        let (host_only, nowhere): (BTreeSet<&Name>, BTreeSet<&Name>) = half
            .imports()
            .iter()
            .filter(|name| !defined.contains(name) && !is_supplied(name))
            .partition(|name| on_host.contains(name));
        if !host_only.is_empty() {
            findings.push(only_on_host(host_only).at(&half.unit.location));
        }
        if scope.strict && !nowhere.is_empty() {
            findings.push(undefined(nowhere).at(&half.unit.location));
        }
    }
    Ok(findings)
}

/// Returns the device code of the libraries that the user has named, and of their companions.
fn supplied_halves<'a>(scope: &Scope<'a>) -> Result<Vec<Entry<'a>>> {
    let mut units = Vec::new();
    for supplier in scope.with {
        units.extend(supplier.units());
        if let Some(companion) = supplier.side_file(SideRole::MicCompanion) {
            if let Some(fault) = companion.fault() {
                return Err(fault.clone());
            }
            units.extend(
                companion
                    .inventory()
                    .map(|it| it.units())
                    .unwrap_or_default(),
            );
        }
    }
    Ok(units.into_iter().flat_map(halves).collect())
}

fn only_on_host(symbols: BTreeSet<&Name>) -> Finding {
    let names = Name::list(symbols.iter().map(|name| explain(name)));
    let message = format!("the device code needs what only the host defines: {names}");
    let fix = "mark it for offload, with `!DIR$ ATTRIBUTES OFFLOAD:MIC` or \
               `__attribute__((target(mic)))`, and compile again";
    codes::MIC_SYMBOL_HOST_ONLY
        .says(message)
        .symbols(symbols)
        .fix(fix)
}

fn undefined(symbols: BTreeSet<&Name>) -> Finding {
    let names = Name::list(symbols.iter().map(|name| explain(name)));
    let message =
        format!("the device code needs what no half and no known runtime defines: {names}");
    let fix = "name the device library that defines it with --with, and give it to the device link";
    codes::MIC_SYMBOL_UNDEFINED
        .says(message)
        .symbols(symbols)
        .fix(fix)
}

/// Says what a symbol is in its author's language.
fn explain(symbol: &Name) -> String {
    let name = symbol.to_string();
    let by_intel = name.strip_suffix('_').and_then(|it| it.split_once("_mp_"));
    let by_gnu = name
        .strip_prefix("__")
        .and_then(|it| it.split_once("_MOD_"));
    if let Some((module, item)) = by_intel.or(by_gnu) {
        return format!("`{item}` in Fortran module `{module}`");
    }
    if !name.starts_with('_')
        && let Some(procedure) = name.strip_suffix('_')
    {
        return format!("Fortran procedure or common block `{procedure}`");
    }
    format!("`{}`", demangle(symbol))
}
