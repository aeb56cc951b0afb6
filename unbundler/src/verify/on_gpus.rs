//! The checks for GPUs that need only the headers of images, for a caller with very many files.

use fatbundle_format::Result;

use super::contents::Contents;
use super::file::FileChecker;
use super::runs_on::Gate;
use super::{Checks, stores};
use crate::Finding;
use crate::files::Found;
use crate::finding::codes;
use crate::gpus::{Coverage, CudaDriver};

/// Judges files for the GPUs of some [`Checks`].
pub(crate) struct GpuChecker<'a> {
    checks: &'a Checks,
    gate: Gate,
    in_full: FileChecker<'a>,
}

impl<'a> GpuChecker<'a> {
    /// Returns a checker for the GPUs of `checks`, with this `driver`.
    pub fn new(checks: &'a Checks, driver: Option<CudaDriver>) -> Result<Self> {
        let mut in_full = FileChecker::new(checks)?;
        in_full.gate.driver = driver;

        let mut gate = Gate::new(checks)?;
        gate.driver = driver;
        gate.names_kernels = false;
        Ok(Self {
            checks,
            gate,
            in_full,
        })
    }

    /// Returns what the headers show of a file. The findings name no kernels.
    pub fn check(&self, coverage: &Coverage) -> Result<Vec<Finding>> {
        let inventory = coverage.inventory;
        let mut findings = Vec::new();
        for unread in &inventory.root.unread {
            findings.push(codes::of_fault(&unread.reason)?);
        }
        findings.extend(self.gate.check_coverage(coverage).findings);
        stores::check(inventory, self.gate.rules(), &mut findings)?;
        Ok(findings)
    }

    /// Returns all that `verify` finds in a file.
    pub fn check_in_full(&self, found: &Found) -> Result<Vec<Finding>> {
        let contents = Contents::new(&self.checks.context);
        Ok(self.in_full.check_found(found, &contents)?.findings)
    }
}
