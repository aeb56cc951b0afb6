//! What goes wrong where finished libraries meet each other, or a program's own device code.

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::gpu::{Arch, Model};
use fatbundle_format::{Location, Name, Result};

use super::{DeviceSymbols, FinishedObject, names, stale};
use crate::Finding;
use crate::finding::codes;
use crate::link::Linked;
use crate::model::{Entry, Inventory, Unit};
use crate::runtime::cuda::links;
use crate::runtime::{self, Definers};
use crate::wording::demangle;

const FINISH_TOGETHER: &str = "name all of them in one `fatbundle repair ... -o FOLDER`";

/// Checks the objects that a link takes in. `inputs` are all of its files.
pub(crate) fn check(inputs: &[&Inventory], linked: &[Linked]) -> Result<Vec<Finding>> {
    let mut units: Vec<&Unit> = linked.iter().map(|item| item.unit).collect();
    units.retain(|unit| !unit.is_linked());
    let finished: Vec<FinishedObject> = units
        .iter()
        .filter_map(|unit| FinishedObject::of(unit))
        .collect();

    let mut findings = stale_objects(inputs, &units)?;
    if findings.is_empty() {
        findings.extend(missed_marks(&units));
    }
    findings.extend(guards_defined_twice(&finished));
    let mut shared = reserved_symbols_defined(&units);
    if shared.is_empty() {
        shared = variables_of_unfinished_code(&finished, &units)?;
    }
    findings.extend(shared);
    units.extend(linked_only_for_the_device(inputs, linked));
    findings.extend(calls_into_finished_code(inputs, &units));
    Ok(findings)
}

/// Returns the members that no host code needs, but whose OpenMP code for a CPU clang links.
///
/// Its linker wrapper takes every member whose device code defines a visible symbol.
fn linked_only_for_the_device<'a>(inputs: &[&'a Inventory], linked: &[Linked]) -> Vec<&'a Unit> {
    let mut targets = HashSet::new();
    for item in linked.iter().filter(|item| !item.is_searched()) {
        for entry in item.unit.unlinked(Model::OpenMp) {
            let is_for_cpu = matches!(entry.target().arch, Arch::X86_64 | Arch::Aarch64);
            if is_for_cpu && runtime::of(Model::OpenMp).does_device_link(item.link, entry) {
                targets.insert(&entry.target().id);
            }
        }
    }

    let on_host: HashSet<&Location> = linked.iter().map(|item| &item.unit.location).collect();
    let mut members: Vec<&Unit> = inputs.iter().flat_map(|input| input.units()).collect();
    members.retain(|member| {
        let mut entries = member.unlinked(Model::OpenMp);
        !on_host.contains(&member.location) && entries.any(|it| targets.contains(&it.target().id))
    });
    members
}

fn stale_objects(inputs: &[&Inventory], linked: &[&Unit]) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for input in inputs {
        let others = inputs.iter().filter(|other| other.path() != input.path());
        let others: Vec<&Unit> = others.flat_map(|other| other.units()).collect();
        for found in stale::find(&input.units(), &others)? {
            let finding = found.finding();
            let is_linked = linked.iter().any(|it| it.location == found.unit.location);
            if is_linked && !findings.contains(&finding) {
                findings.push(finding);
            }
        }
    }
    Ok(findings)
}

/// Finds the watchers that will stop the link, and the start checks that will stop the program.
fn missed_marks(units: &[&Unit]) -> Vec<Finding> {
    let definers = Definers::among(units.iter().copied());
    let is_missing = |symbol: &Name| definers.of(symbol).is_none();
    let mut findings = Vec::new();
    for unit in units {
        let host = unit.host();
        let is_watcher = host
            .exports
            .iter()
            .any(|it| names::library_of_borrower(it).is_some());
        if is_watcher && host.imports.iter().any(is_missing) {
            let message = "the member that it watches has changed, so the link fails";
            let finding = codes::REGISTRATION_STALE.says(message).at(&unit.location);
            findings.push(finding.fix(FINISH_TOGETHER));
        }

        for check in host.exports.iter().filter_map(names::start_check_of) {
            if is_missing(&check.mark) && !check.functions.iter().any(is_missing) {
                let message = "it holds the device code of a member for which another object stands \
                               in, so the program stops at its start";
                let finding = codes::REGISTRATION_STALE.says(message).at(&unit.location);
                let fix = "link the repaired member, or make this library anew and name the other with --with";
                findings.push(finding.symbols(&check.functions).fix(fix));
            }
        }
    }
    findings
}

fn guards_defined_twice(finished: &[FinishedObject]) -> Vec<Finding> {
    let mut holders: HashMap<&Name, &FinishedObject> = HashMap::new();
    let mut findings = Vec::new();
    for object in finished {
        let mut shared = BTreeSet::new();
        let mut other = None;
        for &guard in &object.guards {
            let first = *holders.entry(guard).or_insert(object);
            if first.link != object.link {
                shared.extend(names::guarded(guard));
                other = Some(first.unit);
            }
        }
        if let Some(other) = other {
            findings.push(shared_variables(object.unit, other, &shared));
        }
    }
    findings
}

fn reserved_symbols_defined(units: &[&Unit]) -> Vec<Finding> {
    let definers = Definers::among(units.iter().copied());
    let mut reported = HashSet::new();
    let mut findings = Vec::new();
    for unit in units {
        for symbol in unit.host().exports.iter() {
            if let Some(usual) = names::before_reserving(symbol)
                && let Some(definer) = definers.of(&usual)
                && reported.insert(symbol)
            {
                findings.push(shared_variables(definer, unit, &BTreeSet::from([usual])));
            }
        }
    }
    findings
}

/// A variable without a symbol on the host cannot stop the link, so only this check finds it.
fn variables_of_unfinished_code(
    finished: &[FinishedObject],
    units: &[&Unit],
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for object in finished.iter().filter(|object| !object.guards.is_empty()) {
        for unit in units.iter().filter(|it| is_unfinished(it, object.model)) {
            let symbols = DeviceSymbols::of(unit, object.model)?;
            let mut shared: BTreeSet<Name> = symbols.merged_variables().cloned().collect();
            shared.retain(|name| object.guards.contains(&&names::guard(name)));
            if !shared.is_empty() {
                findings.push(shared_variables(unit, object.unit, &shared));
            }
        }
    }
    Ok(findings)
}

fn shared_variables(unit: &Unit, other: &Unit, variables: &BTreeSet<Name>) -> Finding {
    let message = format!(
        "it shares device variables with {}, which was finished without it, so they would exist \
         twice: {}",
        other.location,
        Name::list(variables.iter().map(demangle))
    );
    let finding = codes::LINK_VARIABLE_TWICE.says(message).at(&unit.location);
    finding.symbols(variables).fix(FINISH_TOGETHER)
}

fn is_unfinished(unit: &Unit, model: Model) -> bool {
    unit.unlinked(model).next().is_some()
        && names::mark_of(unit, model).is_none()
        && !links::is_copy(unit)
}

/// Finds the device code that needs symbols which the program's device link does not get to see.
fn calls_into_finished_code(inputs: &[&Inventory], linked: &[&Unit]) -> Vec<Finding> {
    let members: Vec<&Unit> = inputs.iter().flat_map(|input| input.units()).collect();
    let served: HashSet<&[u8]> = members.iter().flat_map(|it| links::served(it)).collect();

    let mut out_of_reach: HashMap<&Name, &Unit> = HashMap::new();
    let mut in_reach = HashSet::new();
    for entry in members.iter().flat_map(|member| member.entries()) {
        if is_out_of_reach(entry, &served) {
            out_of_reach.extend(entry.exports().iter().map(|name| (name, entry.unit)));
        } else if entry.needs_device_link() {
            in_reach.extend(entry.exports());
        }
    }

    let mut findings = Vec::new();
    for unit in linked.iter().filter(|unit| !names::has_mark(unit)) {
        let mut needed = BTreeSet::new();
        for entry in unit.entries() {
            if entry.needs_device_link() && !is_out_of_reach(entry, &served) {
                needed.extend(entry.imports());
            }
        }
        needed.retain(|name| out_of_reach.contains_key(name) && !in_reach.contains(name));
        let Some(first) = needed.first() else {
            continue;
        };

        let message = format!(
            "its device code needs symbols of {}, which is finished and takes no part in another \
             device link: {}",
            out_of_reach[first].location,
            Name::list(needed.iter().map(|name| demangle(name)))
        );
        let finding = codes::LINK_CALLS_FINISHED_CODE.says(message);
        let finding = finding.at(&unit.location).symbols(needed);
        findings.push(finding.fix(FINISH_TOGETHER));
    }
    findings
}

/// nvlink passes by a module for which an input has a device link already. Their ids are `served`.
fn is_out_of_reach(entry: Entry, served: &HashSet<&[u8]>) -> bool {
    let mut ids = links::awaited(entry.unit);
    entry.container.is_withheld()
        || (entry.needs_device_link() && ids.any(|id| served.contains(id)))
}
