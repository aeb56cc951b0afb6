//! What must stay of a file's device code, so that some GPUs lose nothing.

use std::collections::HashSet;

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Gpu;

use super::{Coverage, GpuList, names};
use crate::model::{Entry, Leaf};
use crate::runtime::{self, Choice, GpuRules, Load, Loadable, Role, ThinMark, Way};

/// The leaves of one file that stay.
pub struct Kept<'c, 'a> {
    coverage: &'c Coverage<'a>,
    /// The addresses of the leaves that go, which are quicker to compare than their locations.
    dropped: HashSet<usize>,
}

fn address(leaf: &Leaf) -> usize {
    std::ptr::from_ref(leaf).addr()
}

/// Returns the rules for each state that each of `gpus` may be in.
fn rules_for_variants(gpus: &[Gpu]) -> Vec<Box<dyn GpuRules>> {
    let variants = gpus
        .iter()
        .flat_map(|gpu| runtime::rules_for(gpu).variants());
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
    /// Starts with all leaves.
    pub fn all(coverage: &'c Coverage<'a>) -> Self {
        Self {
            coverage,
            dropped: HashSet::new(),
        }
    }

    /// Returns whether `leaf` stays.
    pub fn contains(&self, leaf: &Leaf) -> bool {
        !self.dropped.contains(&address(leaf))
    }

    /// Lets `leaf` go, whatever needs it.
    pub fn drop(&mut self, leaf: &Leaf) {
        self.dropped.insert(address(leaf));
    }

    fn keep(&mut self, leaves: impl IntoIterator<Item = &'a Leaf>) {
        for leaf in leaves {
            self.dropped.remove(&address(leaf));
        }
    }

    fn kept_of(&self, module: &Loadable<'a>) -> Vec<&'a Leaf> {
        let mut leaves = module.leaves.clone();
        leaves.retain(|leaf| self.contains(leaf));
        leaves
    }

    /// Lets go of all that these GPUs do not need, but for the leaves for which `stays` holds.
    ///
    /// Code for other makers stays. With `keep_portable`, the PTX and SPIR-V stay too.
    pub fn narrow_to(
        &mut self,
        list: &GpuList,
        keep_portable: bool,
        stays: impl Fn(Entry, &Leaf) -> bool,
    ) {
        for module in &self.coverage.modules {
            for entry in module.module.entries() {
                let leaves = entry.leaves().unwrap_or_default().iter();
                let unwanted = leaves.filter(|leaf| !stays(entry, leaf));
                self.dropped.extend(unwanted.map(address));
            }
        }
        self.add_needs_of(list, keep_portable);
    }

    fn add_needs_of(&mut self, list: &GpuList, keep_portable: bool) {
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
        loop {
            let samples = self.samples();
            let starting: Vec<_> = others
                .extract_if(.., |it| starts(&**it, &samples))
                .collect();
            if starting.is_empty() {
                return;
            }
            for rules in starting {
                let loads = rules.load_all(&self.coverage.modules);
                for (module, load) in self.coverage.modules.iter().zip(&loads) {
                    if self.loses(&*rules, module, load) {
                        self.keep_load(&*rules, module, load);
                    }
                }
            }
        }
    }

    /// Returns one kept leaf of each target and kind.
    fn samples(&self) -> Vec<&'a Leaf> {
        let mut seen = HashSet::new();
        let mut samples = Vec::new();
        for module in self.coverage.modules.iter().filter(|it| it.counts) {
            for &leaf in &module.leaves {
                if self.contains(leaf) && seen.insert((&leaf.image.target.id, &leaf.gpu, leaf.kind))
                {
                    samples.push(leaf);
                }
            }
        }
        samples
    }

    /// Returns the known GPUs that can run some of the kept machine code, but lose a module.
    pub fn half_served(&self) -> Vec<Gpu> {
        let mut gpus = self.starting_gpus();
        gpus.retain(|gpu| self.loses_module(gpu));
        gpus
    }

    /// Returns the known GPUs that can run some of the kept machine code.
    pub fn starting_gpus(&self) -> Vec<Gpu> {
        let samples = self.samples();
        let mut gpus = names::all_known();
        gpus.retain(|gpu| starts(&*runtime::rules_for(gpu), &samples));
        gpus
    }

    /// Returns the known GPUs that lose a module.
    pub fn losing_gpus(&self) -> Vec<Gpu> {
        let mut gpus = names::all_known();
        gpus.retain(|gpu| self.loses_module(gpu));
        gpus
    }

    fn loses_module(&self, gpu: &Gpu) -> bool {
        let rules = &*runtime::rules_for(gpu);
        let modules = &self.coverage.modules;
        let mut loads = modules.iter().zip(rules.load_all(modules));
        loads.any(|(module, load)| module.counts && self.loses(rules, module, &load))
    }

    /// Returns whether any leaf goes that `gpu` would load.
    pub fn takes_from(&self, gpu: &Gpu) -> bool {
        let loads = runtime::rules_for(gpu).load_all(&self.coverage.modules);
        let mut loaded = loads.iter().flat_map(|load| &load.leaves);
        loaded.any(|leaf| !self.contains(leaf))
    }

    /// Returns whether a GPU that had `load` for `module` would now get nothing.
    fn loses(&self, rules: &dyn GpuRules, module: &Loadable<'a>, load: &Load<'a>) -> bool {
        if load.way == Way::Nothing || load.leaves.iter().all(|leaf| self.contains(leaf)) {
            return false;
        }
        rules
            .choose(&self.kept_of(module), module.role)
            .leaf()
            .is_none()
    }

    /// Returns whether the GPU had no gap before, and loses no module.
    fn stays_whole(&self, rules: &dyn GpuRules) -> bool {
        let coverage = self.coverage;
        // For most GPUs the first module decides, and asking about all may mean reading their PTX.
        let mut modules = coverage.modules.iter();
        if modules.any(|module| self.surely_lacks(rules, module)) {
            return false;
        }

        let loads = rules.load_all(&coverage.modules);
        let mut due = coverage.due_modules(rules).into_iter();
        !due.any(|at| self.loses(rules, &coverage.modules[at], &loads[at]))
            && coverage
                .own_verdict(&rules.gpu())
                .is_some_and(|it| it.is_whole())
    }

    /// Returns whether `module` shows by itself that it is for the GPU, and will have no code for it.
    fn surely_lacks(&self, rules: &dyn GpuRules, module: &Loadable<'a>) -> bool {
        let mut leaves = module.leaves.iter();
        let is_for_all = leaves.any(|leaf| rules.is_for_maker(leaf) && !rules.is_specific(leaf));
        let stands_alone = module.role == Role::Registered && module.sources.is_empty();
        module.counts
            && is_for_all
            && stands_alone
            && matches!(
                rules.choose(&self.kept_of(module), module.role),
                Choice::Nothing
            )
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
        if let Some(later) = named
            .first()
            .and_then(|it| runtime::rules_for(it).later_gpu())
        {
            mark.is_whole_on_later = self.stays_whole(&*runtime::rules_for(&later));
        }
        mark
    }
}

/// Returns whether the GPU can run one of these leaves as machine code.
fn starts(rules: &dyn GpuRules, leaves: &[&Leaf]) -> bool {
    leaves.iter().any(|leaf| rules.runs_natively(leaf))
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

#[cfg(test)]
mod tests {
    use std::path::Path;

    use fatbundle_format::Region;

    use super::*;
    use crate::files::FileRef;
    use crate::{Context, Inventory};

    /// Returns a fatbin's entry for a target such as `sm_90a` or `compute_80`. Only its header counts.
    fn entry(target: &str) -> Vec<u8> {
        let Some(Gpu::Nvidia(code)) = Gpu::of_id(target, &[]) else {
            panic!("{target} is not NVIDIA's");
        };
        let is_ptx = target.starts_with("compute_");
        let linux_with_wide_addresses = 0x11;
        let one_architecture = if code.suffix.is_some() { 0x10_0000 } else { 0 };
        let flags: u32 = linux_with_wide_addresses | one_architecture;

        let mut entry = vec![0; 64];
        entry[..5].copy_from_slice(&[if is_ptx { 1 } else { 2 }, 0, 1, 1, 64]);
        entry[8] = 8;
        entry[24..28].copy_from_slice(if is_ptx { &[0, 0, 7, 0] } else { &[7, 0, 1, 0] });
        entry[28..32].copy_from_slice(&code.version.to_le_bytes());
        entry[40..44].copy_from_slice(&flags.to_le_bytes());
        entry.extend(b"the code");
        entry
    }

    /// Returns a file of fatbins. `modules` has the targets of each, with `; ` between them.
    fn library(modules: &str) -> Inventory {
        let mut bytes = Vec::new();
        for module in modules.split("; ") {
            let entries: Vec<u8> = module.split(' ').flat_map(entry).collect();
            bytes.extend(b"\x50\xed\x55\xba\x01\0\x10\0");
            bytes.extend((entries.len() as u64).to_le_bytes());
            bytes.extend(entries);
        }
        let data = Region::from(bytes);
        let file = FileRef::planned(Path::new("k.fatbin"), data.clone());
        Inventory::of(&Context::default(), &file, data).unwrap()
    }

    /// Returns the targets that stay for `gpus`, in the form of `modules`, and the mark.
    fn thin(modules: &str, gpus: &str) -> (String, ThinMark) {
        let inventory = library(modules);
        let coverage = Coverage::of(&inventory).unwrap();
        let list = GpuList::parse(&inventory.context, &[gpus]).unwrap();
        let mut kept = Kept::all(&coverage);
        kept.narrow_to(&list, false, |_, _| false);
        assert_eq!(kept.half_served(), []);

        let mut staying = Vec::new();
        for module in &coverage.modules {
            let labels: Vec<String> = kept.kept_of(module).into_iter().map(Leaf::label).collect();
            staying.push(labels.join(" "));
        }
        (staying.join("; "), kept.mark(&list.gpus))
    }

    fn kept(modules: &str, gpus: &str) -> String {
        thin(modules, gpus).0
    }

    #[test]
    fn what_the_gpu_loads_stays_and_ptx_only_where_it_is_loaded_or_asked_for() {
        let module = "sm_75 sm_80 sm_90 compute_80";
        assert_eq!(kept(module, "h100"), "sm_90");
        assert_eq!(kept(module, "b200"), "compute_80");
        assert_eq!(kept(module, "9.0+PTX"), "sm_90 compute_80");
    }

    #[test]
    fn a_relative_that_can_start_keeps_all_its_modules() {
        // An A100 runs the first module's sm_80, and so must keep that of the second.
        assert_eq!(kept("sm_80; sm_80 sm_89", "l4"), "sm_80; sm_80 sm_89");
        assert_eq!(kept("sm_80 sm_89; sm_80 sm_89", "l4"), "sm_89; sm_89");
    }

    #[test]
    fn a_tegra_keeps_both_its_relatives_machine_code_and_the_ptx() {
        assert_eq!(kept("sm_75 sm_86 compute_75", "orin"), "sm_86 compute_75");
    }

    #[test]
    fn code_for_other_makers_stays() {
        assert_eq!(kept("sm_80 sm_90", "gfx90a"), "sm_80 sm_90");
    }

    #[test]
    fn the_mark_lists_only_the_gpus_that_had_no_gap_and_lost_nothing() {
        let (_, mark) = thin("sm_80 sm_90 sm_100; sm_90a", "h100");
        assert_eq!(mark.whole_on, [Gpu::nvidia(90)]);
        assert!(!mark.is_whole_on_later);

        let (_, with_gap) = thin("sm_80 sm_90; sm_80", "h100");
        assert_eq!(with_gap.whole_on, []);

        let (_, with_ptx) = thin("sm_80 sm_90 compute_90", "9.0+PTX");
        assert!(with_ptx.whole_on.contains(&Gpu::nvidia(120)) && with_ptx.is_whole_on_later);
    }
}
