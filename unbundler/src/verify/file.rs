//! All checks of one file.

use std::collections::HashSet;
use std::path::PathBuf;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Region, Result};

use super::contents::Contents;
use super::hollow::Workload;
use super::ignored::IgnoredKernels;
use super::runs_on::Gate;
use super::{
    Checks, against, device_wheels, integrity, library, manifest, offload_entries, stores,
    suppliers, targets,
};
use crate::files::{Found, Links, Tree, Walk};
use crate::finding::codes;
use crate::manifest::Manifest;
use crate::model::{Inventory, SideRole};
use crate::package::sniff;
use crate::runtime::ties::stale;
use crate::runtime::{RUNTIMES, Scope};
use crate::{Context, Finding, companions};

/// [`Checks`] with their inputs read once, for any number of files.
pub struct FileChecker<'a> {
    checks: &'a Checks,
    against: Vec<Inventory>,
    with: Vec<Inventory>,
    manifest: Option<Manifest>,
    pub(super) gate: Gate,
    workload: Workload,
    /// What is wrong with `against` and `with` themselves.
    findings_of_inputs: Vec<Finding>,
}

/// What checking one file has shown.
#[derive(Default)]
pub(super) struct Checked {
    pub findings: Vec<Finding>,
    /// The GPUs for whose maker it has code, or may have.
    pub judged: Vec<Gpu>,
    /// The other GPUs for which it can compile kernels while it runs.
    pub compiles_for: Vec<Gpu>,
    /// Whether it was checked for the required targets, or is too damaged to tell.
    pub was_held_to_targets: bool,
}

/// Opens the binaries that `paths` name, or that lie below them.
fn open_all(context: &Context, paths: &[PathBuf]) -> Result<Vec<Inventory>> {
    let mut inventories = Vec::new();
    for found in Walk::new(context, paths, Links::Follow) {
        if found.is_named() || (found.is_binary() && found.same_as.is_none()) {
            let inventory = found.open(context)?.with_side_files();
            inventory.read_all();
            inventories.push(inventory);
        }
    }
    Ok(inventories)
}

impl<'a> FileChecker<'a> {
    /// Reads the files that `checks` name.
    pub fn new(checks: &'a Checks) -> Result<Self> {
        let context = &checks.context;
        let gate = Gate::new(checks)?;
        let against = open_all(context, &checks.against)?;
        let with = open_all(context, &checks.with)?;

        let mut findings_of_inputs = Vec::new();
        for input in against.iter().chain(&with) {
            for inventory in input.with_loaded_side_files() {
                for unit in inventory.units() {
                    findings_of_inputs.extend(integrity::faults(unit)?);
                }
                findings_of_inputs.extend(integrity::no_binary(inventory));
            }
        }

        let manifest = checks.manifest.as_deref();
        Ok(Self {
            checks,
            against,
            with,
            manifest: manifest
                .map(|path| Manifest::read(context, path))
                .transpose()?,
            gate,
            workload: Workload::Unknown,
            findings_of_inputs,
        })
    }

    /// Reads the profiles of `--used`, and looks for their kernels in the files of `walk`.
    pub(super) fn read_workload(&mut self, walk: Walk) -> Result<()> {
        let checks = self.checks;
        self.workload = Workload::read(&checks.context, &checks.used, walk, self.gate.gpus())?;
        self.findings_of_inputs.extend(self.workload.unmatched());
        Ok(())
    }

    pub(super) fn findings_of_inputs(&self) -> &[Finding] {
        &self.findings_of_inputs
    }

    /// Returns the findings for the GPUs for whose maker no file has code.
    ///
    /// Those are the named GPUs that are not in `judged`.
    pub(super) fn nothing_for(
        &self,
        judged: &HashSet<Gpu>,
        compiles_for: &HashSet<Gpu>,
    ) -> Vec<Finding> {
        self.gate.nothing_for(judged, compiles_for)
    }

    /// Returns the findings for the required targets, where no file has any device code.
    pub(super) fn no_targets(&self) -> impl Iterator<Item = Finding> {
        let patterns = self.checks.required_targets.iter();
        patterns.map(|pattern| targets::absent(&[], pattern))
    }

    /// Returns the finding for a folder of which nothing was checked.
    pub(super) fn no_files(&self) -> Finding {
        codes::UNREADABLE.says("it holds no file to check")
    }

    /// Checks a file of a walk. Damage is a finding, and a failure to read is an error.
    pub(super) fn check_found(&self, found: &Found, contents: &Contents) -> Result<Checked> {
        self.check_readable(found, contents).or_else(|fault| {
            // It could hold code for any GPU, so nothing is said about what it lacks.
            Ok(Checked {
                findings: vec![codes::of_fault(&fault)?],
                judged: self.gate.gpus().to_vec(),
                compiles_for: Vec::new(),
                was_held_to_targets: true,
            })
        })
    }

    /// Runs all checks on a file of a walk: its digests, what its host code asks for, the required
    /// targets, and the GPUs. Damage is an error here, of which the caller makes a finding.
    fn check_readable(&self, found: &Found, contents: &Contents) -> Result<Checked> {
        let context = &self.checks.context;
        let data = &found.data(context)?;
        // This comes first, so that one pass takes the digest of a packed file and unpacks it.
        let mut checked = Checked {
            findings: contents.check(found, data)?,
            ..Checked::default()
        };

        let inventory = found
            .open_with_data(context, data.clone())?
            .with_side_files();
        if inventory.is_no_binary() && (!found.is_named() || misnamed(found, data)?.is_some()) {
            checked.findings.extend(misnamed(found, data)?);
            checked.findings.extend(device_wheels::check(
                context,
                found,
                self.gate.gpus(),
                &mut checked.judged,
            )?);
            return Ok(checked);
        }

        let _span = tracing::info_span!("check", path = %found.path()).entered();
        let mut findings = self.check_in(&inventory, found.tree.as_deref())?;

        if found.is_named() || has_offload(&inventory) {
            for pattern in &self.checks.required_targets {
                if !stores::leaves_target_to_others(&inventory, pattern) {
                    findings.extend(targets::check(&inventory, pattern));
                }
            }
            checked.was_held_to_targets = true;
        }
        let answers = self.gate.check(&inventory)?;
        findings.extend(answers.findings);
        findings.extend(self.workload.check(&inventory, self.gate.gpus()));
        stores::check(&inventory, self.gate.rules(), &mut findings)?;
        checked.judged = answers.judged;
        checked.compiles_for = answers.compiles_for;

        IgnoredKernels::new(&self.checks.ignored_kernels).apply(&inventory, &mut findings);
        checked.findings.extend(findings);
        inventory.discard();
        Ok(checked)
    }

    /// Checks one file, which the other libraries of its folder or package may supply.
    pub fn check_in(&self, inventory: &Inventory, tree: Option<&Tree>) -> Result<Vec<Finding>> {
        inventory.read_all();
        let findings = self.check_with_suppliers(inventory, &[])?;
        let can_be_supplied = [codes::KERNEL_MISSING, codes::ENTRY_MISSING];
        if let Some(tree) = tree
            && findings.iter().any(|it| it.is_any(&can_be_supplied))
        {
            return self.check_with_suppliers(inventory, &suppliers::of(inventory, tree));
        }
        Ok(findings)
    }

    /// Runs the checks that need no other file of a walk. Returns their findings, the gravest first.
    pub fn check(&self, inventory: &Inventory) -> Result<Vec<Finding>> {
        inventory.read_all();
        let mut findings = self.check_with_suppliers(inventory, &[])?;
        findings.sort_by_key(|finding| finding.severity);
        Ok(findings)
    }

    /// Checks that the file is intact, and has the device code that its host code asks for.
    ///
    /// That code may also lie in `suppliers`, which are libraries that the file loads.
    fn check_with_suppliers(
        &self,
        inventory: &Inventory,
        suppliers: &[Inventory],
    ) -> Result<Vec<Finding>> {
        let mut findings = Vec::from_iter(integrity::no_binary(inventory));
        for loaded in inventory.with_loaded_side_files() {
            findings.extend(integrity::check(loaded)?);
        }
        for side_file in &inventory.side_files {
            if let Some(fault) = side_file.fault()
                && side_file.role == SideRole::KernelLibrary
            {
                findings.push(codes::of_fault(fault)?);
            }
        }
        findings.extend(companions::check(inventory)?);
        if let Some(manifest) = &self.manifest {
            findings.extend(manifest::compare(inventory, manifest));
        }

        let with: Vec<&Inventory> = self.with.iter().chain(suppliers).collect();
        let mut scope = Scope {
            inventory,
            with: &with,
            strict: self.checks.strict,
            finished: self.checks.finished,
            gpus: self.gate.rules(),
            explained: &[],
        };
        let explained = against::check(&scope, &self.against)?;
        scope.explained = &explained;
        findings.extend(explained.iter().cloned());

        let (by_runtime, for_any_runtime) = check_side_by_side(&scope);
        for checked in by_runtime {
            match checked {
                Ok(own) => findings.extend(own),
                Err(fault) => findings.push(codes::of_fault(&fault)?),
            }
        }
        findings.extend(for_any_runtime?);

        let findings = findings.into_iter();
        Ok(findings.map(|it| it.in_file(inventory.path())).collect())
    }
}

/// Returns the findings of each runtime, and those that do not depend on one.
///
/// Each of these checks goes through all members of a library, so there they work side by side.
fn check_side_by_side(scope: &Scope) -> (Vec<Result<Vec<Finding>>>, Result<Vec<Finding>>) {
    if scope.inventory.is_archive() {
        let context = &scope.inventory.context;
        return context.join(
            || context.map(RUNTIMES, |runtime| runtime.check_file(scope)),
            || check_for_any_runtime(scope),
        );
    }
    let by_runtime = RUNTIMES.iter().map(|it| it.check_file(scope)).collect();
    (by_runtime, check_for_any_runtime(scope))
}

fn check_for_any_runtime(scope: &Scope) -> Result<Vec<Finding>> {
    let Some(linked) = scope.inventory.linked() else {
        return library::check(scope);
    };
    let mut findings = Vec::new();
    findings.extend(offload_entries::check(scope, linked));
    findings.extend(stale::in_linked_file(linked));
    Ok(findings)
}

/// Returns whether the file has device code, or host code that asks for some.
fn has_offload(inventory: &Inventory) -> bool {
    let mut units = inventory.units().into_iter();
    inventory.has_device_code() || units.any(|unit| unit.wanted().next().is_some())
}

/// Returns a finding where a file is named like a binary or a package, but is none.
///
/// An empty file or an error page may lie where a library should.
fn misnamed(found: &Found, data: &Region) -> Result<Option<Finding>> {
    if !sniff::is_named_like_binary(found.path().name())
        || sniff::is_linker_script(&data.head(sniff::HEAD)?)
    {
        return Ok(None);
    }
    let what = if data.is_empty() { "empty" } else { "none" };
    let message = format!("it is named like a binary or a package, but is {what}");
    let finding = codes::DAMAGED.says(message);
    Ok(Some(finding.fix("build or download it again")))
}
