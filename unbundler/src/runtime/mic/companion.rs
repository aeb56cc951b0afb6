//! `xMIC.o` beside `x.o`, and `libxMIC.a` beside `libx.a`: do the two halves belong together?

use std::collections::{HashMap, HashSet};

use fatbundle_format::archive::{Member, base_name};
use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;
use fatbundle_format::{ErrorKind, Name, Result};

use super::entries::{self, halves, offloads};
use super::pairing::{Pairing, companion_name, companion_of, pair};
use super::symbols;
use crate::Finding;
use crate::files::FileRef;
use crate::finding::codes;
use crate::io::paths::pending_path;
use crate::model::{Entry, Inventory, SideFile, SideRole, Unit};
use crate::runtime::{Scope, repair_command};
use crate::wording::quote;

/// Returns the companion of `host`, with each half given to the member that has none of its own.
pub(super) fn side_file(host: &Inventory) -> Option<SideFile> {
    let file = host.file.with_name(&companion_of(host.path().name()));
    if host.linked().is_some() || !file.is_file() {
        return None;
    }
    as_side_file(host, file)
}

/// Reads `file` as the companion of `host`. Returns `None` where it is none.
pub fn as_side_file(host: &Inventory, file: FileRef) -> Option<SideFile> {
    let mut side_file = SideFile::open(&host.context, SideRole::MicCompanion, file);
    let Some(companion) = side_file.inventory() else {
        return Some(side_file);
    };

    // A file whose name only happens to end in `MIC`, and that holds host code, is no companion.
    let device = companion.units();
    if device.iter().any(|unit| unit.is_host()) {
        return None;
    }
    let mut owners = vec![None; device.len()];
    if companion.is_archive() == host.is_archive() {
        let hosts = host.units();
        for (position, pairing) in pair(&members(&hosts), &members(&device)).iter().enumerate() {
            let needs_half = hosts[position].is_host() && halves(hosts[position]).next().is_none();
            if needs_half
                && let Some(half) = pairing.half()
                && halves(device[half]).next().is_some()
            {
                owners[half] = Some(position);
            }
        }
    }
    side_file.owners = owners;
    Some(side_file)
}

fn members(units: &[&Unit]) -> Vec<Member> {
    units.iter().map(|unit| unit.as_member()).collect()
}

/// Returns the MIC companion of `host`, if it has one. Fails where that cannot be read.
pub fn companion(host: &Inventory) -> Result<Option<&Inventory>> {
    let Some(side_file) = host.side_file(SideRole::MicCompanion) else {
        return Ok(None);
    };
    match side_file.fault() {
        Some(fault) => Err(fault.clone()),
        None => Ok(side_file.inventory()),
    }
}

/// Checks an object or library, with its companion.
pub(super) fn check(scope: &Scope) -> Result<Vec<Finding>> {
    let inventory = scope.inventory;
    let path = inventory.path();
    if path
        .on_disk()
        .is_some_and(|path| pending_path(path).exists())
    {
        let message = "an update of this library and its MIC companion was killed half-way, so the \
                       two may be out of step";
        let fix = format!("fatbundle ar -qoffload-build s {}", quote(&path.to_name()));
        return Ok(vec![codes::MIC_UPDATE_INTERRUPTED.says(message).fix(fix)]);
    }

    let mut hosts = inventory.units();
    hosts.retain(|unit| !unit.has(Format::BARE));
    let companion = match companion(inventory) {
        Err(fault) if fault.kind() == ErrorKind::Damaged => {
            return Ok(vec![codes::of_fault(&fault)?.fix(repair_command(path, ""))]);
        }
        Ok(_) if hosts.is_empty() => None,
        other => other?,
    };
    let both = Halves::new(inventory, companion);

    let mut findings = Vec::new();
    for fault in both.device.iter().flat_map(|unit| unit.faults()) {
        findings.push(codes::of_fault(fault)?);
    }
    findings.extend(hosts.iter().filter_map(|host| check_own_half(host)));
    findings.extend(both.check_pairs(&hosts));

    let device_code = both.device_code(&hosts);
    if !device_code.is_empty() {
        let on_host = hosts.iter().flat_map(|unit| &unit.host().exports).collect();
        findings.extend(symbols::check(scope, &device_code, &on_host)?);
    }
    Ok(findings)
}

/// Checks that the companion has the half of a member that a link takes from the library.
pub(super) fn check_member(library: &Inventory, host: &Unit) -> Option<Finding> {
    let both = Halves::new(library, companion(library).unwrap_or_default());
    let name = half_name(host);
    let namesake = both.device.iter().position(|it| it.name() == Some(&name));
    let finding = both.check_host(host, namesake.map_or(Pairing::None, Pairing::Own))?;
    Some(finding).filter(|finding| finding.is_any(codes::MIC_COMPANION_FAULTS))
}

/// Checks a fat object against its own half.
fn check_own_half(host: &Unit) -> Option<Finding> {
    halves(host).next()?;
    let own: HashSet<&Name> = halves(host).flat_map(Entry::kernels).collect();
    let lacking = entries::lacking(host, &own);
    if lacking.is_empty() || host.has_faults() {
        return None;
    }
    Some(entries::mismatch(&lacking, &own).at(&host.location))
}

/// Returns the name that the half of a library's member has in the companion.
fn half_name(host: &Unit) -> Name {
    let name = host.name().map(|name| companion_name(base_name(name)));
    name.unwrap_or_default()
}

/// An object or library, with what its companion holds.
struct Halves<'a> {
    host: &'a Inventory,
    has_companion: bool,
    device: Vec<&'a Unit>,
    /// All entries of the companion.
    entries: HashSet<&'a Name>,
}

impl<'a> Halves<'a> {
    fn new(host: &'a Inventory, companion: Option<&'a Inventory>) -> Self {
        let device = companion.map(Inventory::units).unwrap_or_default();
        Self {
            host,
            has_companion: companion.is_some(),
            entries: device.iter().flat_map(|unit| unit.offered()).collect(),
            device,
        }
    }

    /// A fat member's half is in the companion too, and counts once.
    fn device_code(&self, hosts: &[&'a Unit]) -> Vec<Entry<'a>> {
        let mut code: Vec<Entry> = hosts.iter().flat_map(|host| halves(host)).collect();
        let embedded: HashSet<Name> = code.iter().map(|half| half_name(half.unit)).collect();
        for unit in &self.device {
            if !embedded.contains(&unit.as_member().name) {
                code.extend(halves(unit));
            }
        }
        code
    }

    fn check_pairs(&self, hosts: &[&Unit]) -> Vec<Finding> {
        let mut pairings = vec![Pairing::None; hosts.len()];
        if !self.device.is_empty() {
            pairings = pair(&members(hosts), &members(&self.device));
        }
        let mut findings = Vec::new();
        for (host, pairing) in hosts.iter().zip(pairings) {
            findings.extend(self.check_host(host, pairing));
        }
        if self.host.is_archive() && !self.device.is_empty() {
            findings.extend(self.check_orphans(hosts, !findings.is_empty()));
        }
        findings
    }

    /// Where the hosts' own findings `explain` a half of another build, it is not reported again.
    fn check_orphans(&self, hosts: &[&Unit], explain: bool) -> Vec<Finding> {
        let mut expected = HashSet::new();
        let mut wanted = HashSet::new();
        let mut without_entries = HashMap::new();
        for &host in hosts {
            expected.extend([half_name(host), host.as_member().name]);
            wanted.extend(host.launched(Model::Mic));
            if !host.launches_any(Model::Mic) {
                without_entries.insert(half_name(host), host);
            }
        }

        let mut findings = Vec::new();
        for half in &self.device {
            let host = half.name().and_then(|name| without_entries.get(name));
            if host.is_some_and(|host| defines_all_symbols_of(host, half)) {
                continue;
            }
            let unused: Vec<&Name> = half.offered().filter(|it| !wanted.contains(it)).collect();
            // Version 13 has no tables in its objects, so only names can be compared there.
            let is_orphan = half.name().is_some_and(|name| !expected.contains(name))
                && unused.len() == half.offered().count();
            if is_orphan || (!explain && !unused.is_empty()) {
                let message =
                    "this device half belongs to no member of the host's library as it is now";
                let finding = codes::MIC_COMPANION_STALE.says(message).at(&half.location);
                let fix = repair_command(self.host.path(), "");
                findings.push(finding.symbols(unused).fix(fix));
            }
        }
        findings
    }

    /// Checks that the companion has what `host` needs of it.
    fn check_host(&self, host: &Unit, pairing: Pairing) -> Option<Finding> {
        let is_archive = self.host.is_archive();
        let is_fat = halves(host).next().is_some();
        let lacking = entries::lacking(host, &self.entries);
        let lacks_nameless_half = is_archive
            && !is_fat
            && pairing == Pairing::None
            && !host.launches_any(Model::Mic)
            && offloads(host);
        if lacking.is_empty() && !lacks_nameless_half {
            return None;
        }
        // From version 15, a library of fat objects needs no companion.
        if is_fat && !(self.has_companion && is_archive) {
            return None;
        }

        let mut finding = self.what_is_wrong(&lacking, pairing);
        if is_archive {
            let donor = if is_fat {
                ""
            } else {
                " --from FOLDER_OF_MIC_OBJECTS"
            };
            finding = finding.fix(repair_command(self.host.path(), donor));
        }
        Some(finding.at(&host.location).symbols(lacking))
    }

    fn what_is_wrong(&self, lacking: &[&Name], pairing: Pairing) -> Finding {
        let path = self.host.path();
        let name = path.with_name(companion_of(path.name()));
        let is_archive = self.host.is_archive();

        if !self.has_companion && !is_archive {
            let message = format!("this is the host's half alone, and {name} is not beside it");
            codes::MIC_HALF_UNKNOWN.says(message)
        } else if !self.has_companion {
            codes::MIC_COMPANION_MISSING.says(format!(
                "it offloads, but {name} is missing: the library was made without -qoffload-build"
            ))
        } else if self.device.is_empty() {
            codes::MIC_COMPANION_EMPTY.says(format!("it offloads, but {name} is empty"))
        } else if !is_archive {
            entries::mismatch(lacking, &self.entries)
        } else if pairing == Pairing::None {
            codes::MIC_COMPANION_STALE.says(format!("it offloads, but {name} has no half for it"))
        } else {
            codes::MIC_COMPANION_STALE.says(format!("its half in {name} comes from another build"))
        }
    }
}

/// A host that only defines device functions has no entries, so its symbols are all that can be compared.
fn defines_all_symbols_of(host: &Unit, half: &Unit) -> bool {
    let mut symbols = halves(half).flat_map(Entry::exports).peekable();
    symbols.peek().is_some() && symbols.all(|symbol| host.host().exports.contains(symbol))
}
