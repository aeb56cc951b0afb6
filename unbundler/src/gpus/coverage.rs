//! Asks a GPU's rules about each module of a file, and sums up.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::gpu::{Gpu, Model};
use fatbundle_format::{Name, Result};

use super::modules::Counting;
use super::{GpuVerdict, ModuleCounts, alternatives, modules, names};
use crate::companions;
use crate::model::{Inventory, Leaf};
use crate::runtime::{self, GpuRules, Load, Loadable, ThinMark, Way, registrations};
use crate::stores::OwnStore;

/// The modules of one file, ready to be judged for any GPU.
pub struct Coverage<'a> {
    /// The file.
    pub inventory: &'a Inventory,
    /// Its modules, with those of the side files that are loaded along with it.
    pub modules: Vec<Loadable<'a>>,
    /// How many parts were not read, and could hold code for any GPU.
    unread: usize,
    /// The kernel store from which it loads code, and without which it does not run.
    own_store: Option<OwnStore>,
}

/// The kernels of some modules that do not run.
#[derive(Default, PartialEq)]
pub struct LeftOut {
    /// The kernels, or the variables of a module that has no kernel.
    pub names: BTreeSet<Name>,
    /// How many of the modules tell no names.
    pub unnamed_modules: usize,
}

impl<'a> Coverage<'a> {
    /// Reads the headers of the file's images, and the smallest image of each small module.
    pub fn of(inventory: &'a Inventory) -> Result<Self> {
        Self::read(inventory, Counting::Exact)
    }

    /// Gives the answers that [`Self::of`] gives, but reads fewer images. Its numbers of modules
    /// may include empty ones.
    pub fn for_answers(inventory: &'a Inventory) -> Result<Self> {
        Self::read(inventory, Counting::ByTargets)
    }

    fn read(inventory: &'a Inventory, counting: Counting) -> Result<Self> {
        let _span = tracing::info_span!("read modules", path = %inventory.path()).entered();
        let entries = inventory.entries();
        let undecided = entries.filter(|entry| modules::is_undecided(entry.format()));
        Ok(Self {
            inventory,
            modules: modules::read(inventory, counting)?,
            unread: inventory.unread_in_files().len() + undecided.count(),
            own_store: OwnStore::of(inventory)?,
        })
    }

    /// Returns the leaves that stand for `module`. One that does not count has none, and an empty
    /// device link has those of the modules that go into it.
    pub(super) fn code_of<'b>(
        &'b self,
        module: &'b Loadable<'a>,
    ) -> impl Iterator<Item = &'a Leaf> + 'b {
        let mut holders = Vec::new();
        if module.counts && module.leaves.is_empty() {
            holders.extend(module.sources.iter().map(|&source| &self.modules[source]));
        } else if module.counts {
            holders.push(module);
        }
        holders.into_iter().flat_map(|it| it.leaves.iter().copied())
    }

    fn all_code(&self) -> impl Iterator<Item = &'a Leaf> {
        self.modules.iter().flat_map(|module| self.code_of(module))
    }

    /// Returns what `thin` has noted about the code for the maker of `gpu`.
    pub fn marks(&self, gpu: &Gpu) -> Vec<&ThinMark> {
        let marks = self.modules.iter().filter_map(|it| it.mark.as_ref());
        marks.filter(|mark| mark.is_about(gpu)).collect()
    }

    /// Returns the usual GPUs of the makers that it has code for, and any other that it names.
    pub fn usual_gpus(&self) -> Vec<Gpu> {
        let code: Vec<&Leaf> = self.all_code().collect();
        let stated: HashSet<&Gpu> = code.iter().filter_map(|leaf| leaf.gpu.as_ref()).collect();
        let known = stated
            .iter()
            .filter_map(|gpu| names::describe(&gpu.without_suffix()));
        let named: HashSet<Gpu> = known.map(|known| known.gpu).collect();

        let mut gpus = names::usual(|gpu| named.contains(gpu));
        gpus.retain(|gpu| {
            let rules = runtime::rules_for(gpu);
            self.own_store
                .as_ref()
                .is_some_and(|store| store.concerns(gpu))
                || code.iter().any(|leaf| rules.is_for_maker(leaf))
                || !self.marks(gpu).is_empty()
        });
        gpus
    }

    /// Returns what it has code for, among the GPUs of this maker.
    pub fn targets(&self, rules: &dyn GpuRules) -> BTreeSet<String> {
        let code = self.all_code().filter(|leaf| rules.is_for_maker(leaf));
        code.map(Leaf::label).collect()
    }

    /// Returns the positions of the modules that must run on the GPU.
    ///
    /// A programming model is concerned if any of its modules has code for the GPU's maker, or had
    /// some before it was thinned. All its modules that count ([`Loadable::counts`]) must then run.
    pub fn due_modules(&self, rules: &dyn GpuRules) -> Vec<usize> {
        let gpu = rules.gpu();
        let mut models: HashSet<Model> = HashSet::new();
        for module in &self.modules {
            let was_for_maker = module.mark.as_ref().is_some_and(|mark| mark.is_about(&gpu));
            if !models.contains(&module.model)
                && (was_for_maker || self.code_of(module).any(|leaf| rules.is_for_maker(leaf)))
            {
                models.insert(module.model);
            }
        }

        let mut due: Vec<usize> = (0..self.modules.len()).collect();
        due.retain(|&at| self.modules[at].counts && models.contains(&self.modules[at].model));
        alternatives::pass_over_other_images(&self.modules, rules, &mut due);
        due
    }

    /// Returns how the file fares on `gpu`. That is `None` where it has no code for that maker, or
    /// where the GPU loads another file of its store.
    pub fn verdict(&self, gpu: &Gpu) -> Option<GpuVerdict> {
        let own = self.own_verdict(gpu);
        if let Some(store) = &self.own_store {
            return alternatives::with_own_store(self.inventory, store, gpu, own);
        }
        let own = own.or_else(|| alternatives::lack_of_resource(self.inventory, gpu));
        own.filter(|own| {
            !alternatives::is_for_other_gpus(self.inventory, gpu, own, |twin| {
                Coverage::of(twin).ok()?.own_verdict(gpu)
            })
        })
    }

    /// Works as [`Self::verdict`] does, but knows of no store.
    pub fn own_verdict(&self, gpu: &Gpu) -> Option<GpuVerdict> {
        let rules = &*runtime::rules_for(gpu);
        let mut verdict = GpuVerdict::default();
        verdict.modules.unknown = self.unread;
        if companions::lacks_required_for(self.inventory, gpu) {
            verdict.modules.unknown += 1;
        }

        let due = self.due_modules(rules);
        if !due.is_empty() {
            let loads = rules.load_all(&self.modules);
            for position in due {
                self.add_load(&mut verdict, rules, position, &loads[position]);
            }
            verdict.driver = verdict
                .driver
                .max(rules.least_driver_of_file(&self.modules));
        }
        self.sort_out_gaps(&mut verdict, rules);
        Some(verdict).filter(|verdict| verdict.modules != ModuleCounts::default())
    }

    /// Adds to `verdict` what the GPU loads of the module at position `at`.
    fn add_load(&self, verdict: &mut GpuVerdict, rules: &dyn GpuRules, at: usize, load: &Load) {
        match load.way {
            Way::Native => verdict.modules.native += 1,
            Way::Unpromised => {
                verdict.modules.native += 1;
                verdict.unpromised += 1;
            }
            Way::Jit => {
                verdict.modules.jit += 1;
                verdict.compiled.push(at);
                verdict.jit_bytes += load
                    .leaves
                    .iter()
                    .map(|it| it.image.data.len())
                    .sum::<u64>();
            }
            Way::Unknown => verdict.modules.unknown += 1,
            Way::Nothing => {
                verdict.gaps.push(at);
                return;
            }
        }

        verdict.gaps.extend(&load.left_out);
        for leaf in &load.leaves {
            let need = rules.least_driver(&self.modules[at], leaf);
            verdict.driver = verdict.driver.max(need);
        }
    }

    /// Counts the gaps, and applies what the marks of `thin` say.
    ///
    /// Then it moves the modules that are surely meant for other GPUs from `gaps` to `for_others`.
    fn sort_out_gaps(&self, verdict: &mut GpuVerdict, rules: &dyn GpuRules) {
        let marks = self.marks(&rules.gpu());
        verdict.is_thinned_away = marks.iter().any(|mark| !is_whole_on(mark, rules));
        verdict.is_hollowed = verdict.modules.native > 0 && marks.iter().any(|it| it.is_hollowed);
        verdict.modules.no = verdict.gaps.len();
        if verdict.is_thinned_away {
            // A module that was emptied among the host's data leaves no other trace.
            verdict.modules.no = verdict.modules.no.max(1);
            return;
        }

        (verdict.for_others, verdict.gaps) = verdict.gaps.iter().partition(|&&position| {
            let mut code = self.code_of(&self.modules[position]).peekable();
            match code.peek() {
                Some(_) => code.all(|leaf| rules.is_specific(leaf)),
                // `thin` has emptied it, and has noted that this GPU lost nothing by that.
                None => !marks.is_empty(),
            }
        });
    }

    /// Returns the positions of the modules without the portable code that `+PTX` asks for.
    pub fn without_portable_code(&self, gpu: &Gpu) -> Vec<usize> {
        let rules = &*runtime::rules_for(gpu);
        let mut lacking = self.due_modules(rules);
        lacking.retain(|&position| {
            let module = &self.modules[position];
            let mut code = module.leaves.clone();
            for &source in module.sources.iter() {
                code.extend(&self.modules[source].leaves);
            }
            rules.portable_choice(&code).is_none() && !code.iter().all(|it| rules.is_specific(it))
        });
        lacking
    }

    /// Reads the kernels of the modules at these positions.
    pub fn left_out(&self, positions: &[usize]) -> LeftOut {
        let context = &self.inventory.context;
        let lists = context.map(positions, |&position| self.modules[position].names());

        let mut left_out = LeftOut::default();
        let mut emptied = Vec::new();
        for (&position, names) in positions.iter().zip(lists) {
            let module = self.modules[position].module;
            match names {
                Some(names) => left_out.names.extend(names.iter().cloned()),
                None if module.is_empty() => emptied.push(module),
                None => left_out.unnamed_modules += 1,
            }
        }

        // The host code still names the kernels of a module that was emptied.
        for modules in emptied.chunk_by(|a, b| std::ptr::eq(a.unit, b.unit)) {
            let registered = registrations::Registered::read(modules[0].unit)
                .ok()
                .flatten();
            for &module in modules {
                let names = registered
                    .as_ref()
                    .map(|all| all.of(module))
                    .unwrap_or_default();
                left_out.unnamed_modules += usize::from(names.is_empty());
                left_out.names.extend(names.into_iter().cloned());
            }
        }
        left_out
    }

    /// Returns some of the kernels of these modules, at the cost of reading one small image.
    pub fn sample(&self, positions: &[usize]) -> Vec<Name> {
        let modules = positions.iter().map(|&position| &self.modules[position]);
        let smallest = modules.min_by_key(|module| {
            module
                .smallest()
                .map_or(u64::MAX, |leaf| leaf.image.data.len())
        });
        smallest
            .and_then(Loadable::names)
            .unwrap_or_default()
            .to_vec()
    }
}

/// Returns whether `mark` says that the GPU had no gap, and has lost nothing by thinning.
fn is_whole_on(mark: &ThinMark, rules: &dyn GpuRules) -> bool {
    let is_listed = rules
        .variants()
        .iter()
        .any(|gpu| mark.whole_on.contains(gpu));
    is_listed || (mark.is_whole_on_later && names::describe(&rules.gpu()).is_none())
}
