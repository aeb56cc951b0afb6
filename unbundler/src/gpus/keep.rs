//! What must stay of a file's device code, so that some GPUs lose nothing.

use std::collections::HashSet;

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Gpu;

use super::{Coverage, GpuList, names};
use crate::model::Leaf;
use crate::runtime::{self, GpuRules, Load, Loadable, Role, ThinMark, Way};

/// The leaves of one file that stay.
pub struct Kept<'c, 'a> {
    coverage: &'c Coverage<'a>,
    /// The addresses of the leaves, which are quicker to compare than their locations.
    leaves: HashSet<usize>,
}

fn address(leaf: &Leaf) -> usize {
    std::ptr::from_ref(leaf).addr()
}

/// Returns the rules for each state that each of `gpus` may be in.
fn rules_for_variants(gpus: &[Gpu]) -> Vec<Box<dyn GpuRules>> {
    let variants = gpus.iter().flat_map(|gpu| runtime::rules_for(gpu).variants());
    variants.map(|gpu| runtime::rules_for(&gpu)).collect()
}

/// Returns the known GPUs that have the maker of one of `gpus`, and `gpus` themselves.
fn with_same_makers(gpus: &[Gpu]) -> Vec<Gpu> {
    let mut all = names::all_known();
    all.retain(|other| !gpus.contains(other) && gpus.iter().any(|gpu| gpu.has_maker_of(other)));
    all.extend_from_slice(gpus);
    all.sort();
    all
}

impl<'c, 'a> Kept<'c, 'a> {
    /// Keeps the leaves for which `stays` holds, and nothing else yet.
    pub fn new(coverage: &'c Coverage<'a>, stays: impl Fn(&Leaf) -> bool) -> Self {
        let leaves = coverage.modules.iter().flat_map(|module| &module.leaves);
        Self {
            coverage,
            leaves: leaves.filter(|it| stays(it)).map(|it| address(it)).collect(),
        }
    }

    /// Returns whether `leaf` stays.
    pub fn contains(&self, leaf: &Leaf) -> bool {
        self.leaves.contains(&address(leaf))
    }

    fn keep(&mut self, leaves: impl IntoIterator<Item = &'a Leaf>) {
        self.leaves.extend(leaves.into_iter().map(address));
    }

    fn kept_of(&self, module: &Loadable<'a>) -> Vec<&'a Leaf> {
        let mut leaves = module.leaves.clone();
        leaves.retain(|leaf| self.contains(leaf));
        leaves
    }

    /// Also keeps all that these GPUs need, and all code for other makers.
    ///
    /// With `keep_portable`, the PTX and SPIR-V stay too.
    pub fn add_needs_of(&mut self, list: &GpuList, keep_portable: bool) {
        let named = rules_for_variants(&list.gpus);
        for rules in &named {
            let loads = rules.load_all(&self.coverage.modules);
            for (module, load) in self.coverage.modules.iter().zip(&loads) {
                self.keep_load(&**rules, module, load);
            }
        }

        let with_ptx = rules_for_variants(&list.with_ptx);
        for module in &self.coverage.modules {
            for &leaf in &module.leaves {
                let mut own_makers = named.iter().filter(|it| it.is_for_maker(leaf)).peekable();
                let is_foreign = own_makers.peek().is_none();
                if is_foreign || (keep_portable && own_makers.any(|it| it.is_portable(leaf))) {
                    self.keep([leaf]);
                }
            }
            for rules in &with_ptx {
                self.keep(rules.portable_choice(&module.leaves));
            }
            if !may_be_emptied(module) && self.kept_of(module).is_empty() {
                self.keep(module.smallest());
            }
        }
        self.keep_relatives_whole(&list.gpus);
    }

    fn keep_load(&mut self, rules: &dyn GpuRules, module: &Loadable<'a>, load: &Load<'a>) {
        self.keep(load.leaves.iter().copied());
        self.keep(rules.also_needs(module, load));
    }

    /// A library starts on every GPU that can run some of its machine code, and may overlook a
    /// failed launch there. So such a GPU keeps code in every module that had some for it.
    fn keep_relatives_whole(&mut self, named: &[Gpu]) {
        let mut others = rules_for_variants(&with_same_makers(named));
        // What is kept for one relative may let another start.
        while let Some(position) = others.iter().position(|rules| self.lets_start(&**rules)) {
            let rules = &*others.remove(position);
            let loads = rules.load_all(&self.coverage.modules);
            for (module, load) in self.coverage.modules.iter().zip(&loads) {
                if self.loses(rules, module, load) {
                    self.keep_load(rules, module, load);
                }
            }
        }
    }

    fn lets_start(&self, rules: &dyn GpuRules) -> bool {
        let mut leaves = self.coverage.modules.iter().filter(|it| it.counts).flat_map(|it| &it.leaves);
        leaves.any(|leaf| self.contains(leaf) && rules.runs_natively(leaf))
    }

    /// Returns whether a GPU that had `load` for `module` would now get nothing.
    fn loses(&self, rules: &dyn GpuRules, module: &Loadable<'a>, load: &Load<'a>) -> bool {
        if load.way == Way::Nothing || load.leaves.iter().all(|leaf| self.contains(leaf)) {
            return false;
        }
        rules.choose(&self.kept_of(module), module.role).leaf().is_none()
    }

    /// Returns whether the GPU had no gap before, and loses no module.
    fn stays_whole(&self, rules: &dyn GpuRules) -> bool {
        let coverage = self.coverage;
        let loads = rules.load_all(&coverage.modules);
        let mut due = coverage.due_modules(rules).into_iter();
        !due.any(|at| self.loses(rules, &coverage.modules[at], &loads[at]))
            && coverage.verdict(&rules.gpu()).is_some_and(|it| it.is_whole())
    }

    /// Returns what the thinned file is to say about itself. `named` are GPUs of one maker.
    pub fn mark(&self, named: &[Gpu]) -> ThinMark {
        let mut mark = ThinMark {
            thinned_for: named.to_vec(),
            ..ThinMark::default()
        };
        for rules in rules_for_variants(&with_same_makers(named)) {
            if self.stays_whole(&*rules) && !mark.whole_on.contains(&rules.gpu()) {
                mark.whole_on.push(rules.gpu());
            }
        }
        if let Some(later) = named.first().and_then(|it| runtime::rules_for(it).later_gpu()) {
            mark.is_whole_on_later = self.stays_whole(&*runtime::rules_for(&later));
        }
        mark
    }
}

/// Any other module keeps its smallest image, as nothing else would show that it was there.
fn may_be_emptied(module: &Loadable) -> bool {
    let format = module.module.container().format;
    let is_seen_by_host = module.role == Role::Registered
        && module.counts
        && format.may_be_empty
        && format != Format::SYCL_REGISTRATION
        && runtime::of(module.model).may_be_emptied();
    is_seen_by_host || module.role == Role::Hidden
}
