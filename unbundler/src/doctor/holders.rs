//! Finds the files that have the kernel of a pasted error, and says why it fails there.

use std::collections::BTreeSet;
use std::sync::Arc;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{FilePath, Name};

use super::file::{FileOnGpu, JudgedFile};
use super::installed::Owner;
use super::message::PastedError;
use crate::finding::codes;
use crate::gpus::Coverage;
use crate::kernels::pattern::{Finder, Spelling};
use crate::runtime::registrations::Registered;
use crate::{Finding, Severity};

/// A file that has, or asks for, a kernel that the pasted error names.
pub struct Holder {
    /// The package that it is of.
    pub owner: Owner,
    /// The file.
    pub path: FilePath,
    /// Those kernels.
    pub kernels: BTreeSet<Name>,
    /// Why they do not run. There are none where they do.
    pub causes: Vec<Finding>,
    /// Whether the file has code for the maker of some GPU of the machine.
    pub is_for_maker: bool,
}

/// Returns the kernels of one file that `error` may mean.
pub(super) fn candidates(coverage: &Coverage, error: &PastedError) -> Vec<Arc<Spelling>> {
    let inventory = coverage.inventory;
    // The host code names its kernels without any image being decompressed, and lost ones too.
    let registering = inventory.linked().filter(|it| !it.wrappers().is_empty());
    let registered = registering.and_then(|unit| Registered::read(unit).ok().flatten());
    let by_module = inventory.context.map(&coverage.modules, |module| {
        let mut names = Vec::new();
        if let Some(registered) = &registered {
            names = registered.of(module.module);
        }
        if names.is_empty() {
            names.extend(module.names().unwrap_or_default());
        }
        names
    });

    let mut names: BTreeSet<&Name> = by_module.into_iter().flatten().collect();
    for unit in inventory.units() {
        names.extend(unit.wanted());
    }
    if !error.mangled.is_empty() {
        names.retain(|&name| error.mangled.contains(name));
    }

    let finder = Finder::new(&error.patterns);
    let names: Vec<&Name> = names.into_iter().collect();
    let mut spellings = inventory.context.map(&names, |name| finder.spell(name));
    spellings.retain(|spelling| spelling.is_candidate());
    spellings
}

impl Holder {
    /// Takes the causes from all `findings` of its `file`, and puts the file at fault for them.
    pub(super) fn explain(&mut self, findings: Vec<Finding>, file: &mut JudgedFile, gpus: &[Gpu]) {
        for finding in findings {
            if self.is_caused_by(&finding, gpus) {
                self.causes.push(finding);
            }
        }
        self.causes
            .sort_by_key(|cause| cause.severity == Severity::Undecided);

        for gpu in gpus {
            let mut causes = self.causes.iter();
            let Some(cause) = causes.find(|it| it.gpus.is_empty() || it.gpus.contains(gpu)) else {
                continue;
            };
            if !file.gpus.iter().any(|on_gpu| on_gpu.gpu == *gpu) {
                file.gpus.push(FileOnGpu::new(&self.path, gpu));
            }
            for on_gpu in file.gpus.iter_mut().filter(|on_gpu| on_gpu.gpu == *gpu) {
                on_gpu.is_for_others = false;
                if on_gpu.finding.is_none() {
                    on_gpu.blame(cause);
                }
            }
        }
        self.is_for_maker = !file.gpus.is_empty();
    }

    fn is_caused_by(&self, finding: &Finding, gpus: &[Gpu]) -> bool {
        if !finding.gpus.is_empty() && !finding.gpus.iter().any(|gpu| gpus.contains(gpu)) {
            return false;
        }
        let fails = finding.severity.fails(false);
        if finding.symbols.is_empty() {
            // The companions of other GPUs are not loaded.
            let is_for_others = finding.is(codes::COMPANION_MISSING) && finding.gpus.is_empty();
            return fails && !finding.is(codes::GPU_PARTIAL) && !is_for_others;
        }

        // A module for other GPUs' own features is only a note, until its kernel is launched.
        let has_kernel = finding.symbols.iter().any(|it| self.kernels.contains(it));
        has_kernel && (fails || finding.is(codes::GPU_PARTIAL))
    }
}
