//! How one file fares on each GPU.

use std::collections::HashSet;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Error, ErrorKind, FilePath, Result};

use super::advice;
use super::environment::SITE_FOLDERS;
use super::machine::Machine;
use crate::files::Found;
use crate::finding::codes;
use crate::gpus::{Coverage, GpuVerdict};
use crate::model::Form;
use crate::runtime::Role;
use crate::verify::{GpuChecker, Outcome};
use crate::{Answer, Finding, Inventory, ModuleCounts, Severity};

/// The endings of what only a linker reads. No program loads such a file.
const LINKER_INPUTS: [&str; 6] = ["a", "lib", "o", "obj", "bc", "rlib"];

/// A file that has device code, or may have.
pub(super) struct JudgedFile {
    /// The file.
    pub found: Found,
    /// One for each GPU of a maker that it has code for.
    pub gpus: Vec<FileOnGpu>,
}

/// How one file fares on one GPU.
#[derive(Clone)]
pub struct FileOnGpu {
    /// The file.
    pub path: FilePath,
    /// The GPU.
    pub gpu: Gpu,
    /// How its modules fare with the machine's driver.
    pub modules: ModuleCounts,
    /// Whether it is at fault.
    pub outcome: Outcome,
    /// Why it does not pass.
    pub finding: Option<Finding>,
    /// What to do, if it fails or a kernel that it lacks is needed.
    pub(super) remedy: Option<String>,
    /// Whether `thin --used` has made some of its kernels hollow.
    pub is_hollowed: bool,
    /// Whether it has machine code for the GPU in its usual place, and so was built with that in mind.
    is_built_for_gpu: bool,
    /// Whether nothing in it runs, and its package may well load it only on other GPUs.
    pub(super) is_for_others: bool,
}

/// Returns whether a program could load `found`, or the user has asked for it.
pub(super) fn may_be_loaded(found: &Found) -> bool {
    if found.is_named() {
        return true;
    }
    let ending = found.path().name().extension().unwrap_or_default();
    let is_linker_input = LINKER_INPUTS
        .iter()
        .any(|it| ending.eq_ignore_ascii_case(it));
    let is_unsupported = found.fault.as_ref().map(Error::kind) == Some(ErrorKind::Unsupported);
    let leads_nowhere = is_unsupported && !found.file.is_file() && !found.file.is_folder();
    found.is_binary() && !is_linker_input && !leads_nowhere && !is_test_data(found.path())
}

/// Returns whether the file lies among the tests that a Python package has installed.
fn is_test_data(path: &FilePath) -> bool {
    let names = path.name().iter();
    let mut in_package = names.skip_while(|name| !SITE_FOLDERS.iter().any(|site| name == site));
    in_package.any(|name| name == "tests")
}

/// Returns whether the file is for another kind of system, as a library for macOS is.
pub(super) fn is_foreign(inventory: &Inventory) -> bool {
    let root = &inventory.root;
    root.form == Form::Other
        && root.containers.is_empty()
        && root.unread.iter().all(|unread| unread.is_intact)
}

impl JudgedFile {
    /// Judges the file that `coverage` is of, by the headers of its images.
    pub(super) fn new(
        found: &Found,
        coverage: &Coverage,
        machine: &Machine,
        checker: &GpuChecker,
    ) -> Result<Self> {
        let mut findings = checker.check(coverage)?;
        findings.extend(lost_kernels(found, coverage.inventory, machine, checker)?);
        let mut gpus = Vec::new();
        for gpu in &machine.gpus {
            let mut own: Vec<&Finding> = findings.iter().collect();
            own.retain(|finding| finding.gpus.is_empty() || finding.gpus.contains(gpu));
            let verdict = coverage.verdict(gpu);
            let has_fault = own.iter().any(|it| it.severity == Severity::Error);
            let is_companion = own.iter().any(|it| it.is(codes::COMPANION));
            if is_companion || (verdict.is_none() && !has_fault) {
                continue;
            }

            let verdict = verdict.unwrap_or_default();
            let mut on_gpu = FileOnGpu::by_verdict(coverage, gpu, &verdict);
            on_gpu.add_findings(&own, &verdict, machine);
            gpus.push(on_gpu);
        }
        Ok(Self {
            found: found.clone(),
            gpus,
        })
    }

    /// Returns a file that could not be read, and so may have code for any GPU.
    pub(super) fn unreadable(found: &Found, fault: &Error, machine: &Machine) -> Self {
        let finding = codes::of_fault(fault);
        let finding = finding.unwrap_or_else(|_| codes::UNREADABLE.says(fault.description()));

        let mut gpus = Vec::new();
        for gpu in &machine.gpus {
            let mut on_gpu = FileOnGpu::new(found.path(), gpu);
            on_gpu.modules.unknown = 1;
            on_gpu.blame(&finding);
            gpus.push(on_gpu);
        }
        Self {
            found: found.clone(),
            gpus,
        }
    }
}

impl FileOnGpu {
    /// Returns a file of which nothing is known yet.
    pub(super) fn new(path: &FilePath, gpu: &Gpu) -> Self {
        Self {
            path: path.clone(),
            gpu: gpu.clone(),
            modules: ModuleCounts::default(),
            outcome: Outcome::Passed,
            finding: None,
            remedy: None,
            is_hollowed: false,
            is_built_for_gpu: false,
            is_for_others: false,
        }
    }

    fn by_verdict(coverage: &Coverage, gpu: &Gpu, verdict: &GpuVerdict) -> Self {
        let mut file = Self::new(coverage.inventory.path(), gpu);
        file.modules = verdict.modules;
        file.is_hollowed = verdict.is_hollowed;
        file.is_built_for_gpu = is_built_for_gpu(coverage, verdict);
        if verdict.modules.no > 0 {
            file.remedy = Some(advice::for_lack_of_code(coverage, gpu, verdict));
        }

        // A library for `sm_90a` alone is an extra, and a package picks among its loose images.
        let inventory = coverage.inventory;
        let is_specific = verdict.modules.no == verdict.for_others.len();
        let is_loose = !inventory.root.is_host() && inventory.in_store().is_none();
        file.is_for_others =
            verdict.answer() == Answer::No && verdict.modules.no > 0 && (is_specific || is_loose);
        file
    }

    fn add_findings(&mut self, findings: &[&Finding], verdict: &GpuVerdict, machine: &Machine) {
        let mut faults = findings.to_vec();
        faults.retain(|it| it.severity.fails(false));
        // Libraries such as cuBLAS have modules for single GPUs, and choose among them.
        if self.is_built_for_gpu {
            faults.retain(|it| !it.is_any(&[codes::GPU_PARTIAL, codes::GPU_NOT_PROMISED]));
        }
        let Some(gravest) = faults.into_iter().min_by_key(|it| it.severity) else {
            return;
        };
        self.blame(gravest);

        if gravest.is(codes::CUDA_DRIVER_TOO_OLD)
            && let Some(need) = verdict.driver
            && let Some(driver) = machine.cuda_driver
        {
            self.remedy = Some(advice::for_old_driver(&self.path, &self.gpu, need, driver));
            self.modules.no += std::mem::take(&mut self.modules.jit);
            if !advice::stops_only_ptx(need, driver) {
                self.modules.no += std::mem::take(&mut self.modules.native);
            }
        }
    }

    /// Makes `finding` the reason why it does not pass.
    pub(super) fn blame(&mut self, finding: &Finding) {
        self.outcome = match finding.severity {
            Severity::Undecided => Outcome::NotFullyChecked,
            _ => Outcome::Failed,
        };
        self.remedy = advice::for_finding(finding).or(self.remedy.take());
        self.finding = Some(finding.clone());
    }
}

/// Old code among a library's data does not count, where none of its registered modules runs.
fn is_built_for_gpu(coverage: &Coverage, verdict: &GpuVerdict) -> bool {
    let unserved: HashSet<usize> = verdict.unserved().into_iter().collect();
    let mut registered: Vec<usize> = (0..coverage.modules.len()).collect();
    registered
        .retain(|&at| coverage.modules[at].counts && coverage.modules[at].role == Role::Registered);
    let starts = registered.is_empty() || registered.iter().any(|at| !unserved.contains(at));
    starts && verdict.modules.native > verdict.unpromised && !verdict.is_thinned_away
}

/// A program that a plain linker has made of SYCL objects shows its loss only in its host code.
fn lost_kernels(
    found: &Found,
    inventory: &Inventory,
    machine: &Machine,
    checker: &GpuChecker,
) -> Result<Vec<Finding>> {
    let mut of_intel = machine.gpus.clone();
    of_intel.retain(|gpu| matches!(gpu, Gpu::Intel(_)));
    let Some(linked) = inventory.linked() else {
        return Ok(Vec::new());
    };
    if of_intel.is_empty()
        || linked.images().any(|it| it.record().is_some())
        || linked.wanted().next().is_none()
    {
        return Ok(Vec::new());
    }

    let mut findings = checker.check_in_full(found)?;
    findings.retain(|finding| finding.is(codes::KERNEL_MISSING));
    Ok(findings.into_iter().map(|it| it.on(&of_intel)).collect())
}
