//! `--ignore-kernel`: the kernels that need not run on every GPU.

use std::collections::HashSet;
use std::sync::Arc;

use fatbundle_format::Name;

use crate::Finding;
use crate::finding::{Rule, codes};
use crate::kernels::pattern::Finder;
use crate::model::{Entry, Inventory};

/// The findings that name kernels which do not run somewhere.
const GAPS: [Rule; 4] = [
    codes::KERNEL_HOLLOW,
    codes::GPU_PARTIAL,
    codes::PTX_MISSING,
    codes::KERNEL_NOT_IN_IMAGE,
];

/// Patterns that name kernels just as `--kernel` does.
pub(super) struct IgnoredKernels<'a> {
    patterns: &'a [String],
}

impl<'a> IgnoredKernels<'a> {
    pub(super) fn new(patterns: &'a [String]) -> Self {
        Self { patterns }
    }

    /// Takes the ignored kernels out of the findings, and drops those that are left with none.
    pub(super) fn apply(&self, inventory: &Inventory, findings: &mut Vec<Finding>) {
        if self.patterns.is_empty() || !findings.iter().any(|it| it.is_any(&GAPS)) {
            return;
        }
        let ignored = self.named_in(inventory, findings);
        findings.retain_mut(|finding| {
            let before = finding.symbols.len();
            if finding.is_any(&GAPS) {
                finding.symbols.retain(|name| !ignored.contains(name));
            }
            let is_explained = finding.symbols.is_empty() && finding.unnamed_modules == 0;
            before == 0 || !is_explained
        });
    }

    /// A pattern names the kernels of the file that it fits best, whether or not they have a gap.
    fn named_in(&self, inventory: &Inventory, findings: &[Finding]) -> HashSet<Name> {
        let mut names: HashSet<&Name> = inventory.entries().flat_map(Entry::kernels).collect();
        names.extend(findings.iter().flat_map(|finding| &finding.symbols));
        let names: Vec<&Name> = names.into_iter().collect();

        let finder = Finder::new(self.patterns);
        let spellings = inventory.context.map(&names, |name| finder.spell(name));
        let is_best = finder.best_among(&mut spellings.iter().map(Arc::as_ref));
        let best = spellings.iter().filter(|spelling| is_best(spelling));
        best.map(|spelling| spelling.name.clone()).collect()
    }
}
