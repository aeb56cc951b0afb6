//! Decides which companions hold each image.

use std::collections::{HashMap, HashSet};

use fatbundle_format::gpu::Gpu;
use fatbundle_unbundler::Entry;
use fatbundle_unbundler::gpus::{self, Coverage, Kept};
use fatbundle_unbundler::model::Leaf;
use fatbundle_unbundler::runtime::{self, GpuRules, Load, Loadable, Way};

use super::groups::Group;

/// The images that one companion holds.
#[derive(Default)]
pub(super) struct Holding {
    /// The addresses of their leaves, which are quicker to compare than their locations.
    leaves: HashSet<usize>,
    /// Further leaves, which only add to other companions. Each has a bit for those beside which it
    /// is used.
    additions: HashMap<usize, u64>,
}

fn address(leaf: &Leaf) -> usize {
    std::ptr::from_ref(leaf).addr()
}

/// The GPUs that lose no module where only one companion is installed.
#[derive(Default)]
pub(super) struct Served {
    pub gpus: Vec<Gpu>,
    /// Whether that holds for the GPUs that no table knows yet.
    pub later: bool,
}

impl Holding {
    fn has_leaf(&self, leaf: &Leaf) -> bool {
        self.leaves.contains(&address(leaf))
    }

    fn add<'a>(&mut self, leaves: impl IntoIterator<Item = &'a Leaf>) {
        for leaf in leaves {
            self.leaves.insert(address(leaf));
            self.additions.remove(&address(leaf));
        }
    }

    /// Returns whether it holds this image.
    pub fn has(&self, entry: Entry) -> bool {
        let leaves = entry.leaves().unwrap_or_default();
        leaves.iter().any(|leaf| self.has_leaf(leaf)) || self.needs_of(entry) != 0
    }

    /// Returns a bit for each companion beside which this image is used, if it only adds to those.
    pub fn needs_of(&self, entry: Entry) -> u64 {
        match entry.leaves().unwrap_or_default() {
            [leaf] => self.additions.get(&address(leaf)).copied().unwrap_or(0),
            _ => 0,
        }
    }

    /// Returns whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.leaves.is_empty() && self.additions.is_empty()
    }
}

/// What one GPU loads from the whole file.
struct Needs<'a> {
    rules: Box<dyn GpuRules>,
    is_later: bool,
    /// One for each module.
    loads: Vec<Load<'a>>,
}

/// Shares out the images of one file.
pub(super) struct Assigner<'c, 'a> {
    coverage: &'c Coverage<'a>,
    /// Whether each module moves to companions.
    moves: Vec<bool>,
    /// Those of each GPU whose maker it has code for.
    needs: Vec<Needs<'a>>,
}

impl<'c, 'a> Assigner<'c, 'a> {
    /// Asks every GPU what it loads. `moves` says which modules move.
    pub fn new(
        coverage: &'c Coverage<'a>,
        groups: &[Group],
        moves: impl Fn(&Loadable) -> bool,
    ) -> Self {
        let mut assigner = Self {
            coverage,
            moves: coverage.modules.iter().map(moves).collect(),
            needs: Vec::new(),
        };

        let mut known = gpus::all_known();
        for group in groups {
            known.extend(group.list.gpus.iter().cloned());
        }
        let targets = assigner
            .moving_leaves()
            .filter_map(|leaf| leaf.gpu.as_ref());
        let targets: HashSet<Gpu> = targets.map(Gpu::without_suffix).collect();
        known.extend(targets);
        let mut variants = Vec::new();
        let mut later = Vec::new();
        for gpu in &known {
            let rules = runtime::rules_for(gpu);
            variants.extend(rules.variants());
            later.extend(rules.later_gpu());
        }
        assigner.add_needs(variants, false);
        assigner.add_needs(later, true);
        assigner
    }

    fn add_needs(&mut self, mut gpus: Vec<Gpu>, is_later: bool) {
        gpus.sort();
        gpus.dedup();
        for gpu in gpus {
            let rules = runtime::rules_for(&gpu);
            if self.moving_leaves().any(|leaf| rules.is_for_maker(leaf)) {
                self.needs.push(Needs {
                    loads: rules.load_all(&self.coverage.modules),
                    rules,
                    is_later,
                });
            }
        }
    }

    /// Returns the modules that move, with their positions.
    fn moving(&self) -> impl Iterator<Item = (usize, &'c Loadable<'a>)> {
        let modules = self.coverage.modules.iter().enumerate();
        modules.filter(|(position, _)| self.moves[*position])
    }

    fn moving_leaves(&self) -> impl Iterator<Item = &'a Leaf> {
        self.moving().flat_map(|(_, it)| it.leaves.iter().copied())
    }

    /// Returns what the companion of each group holds.
    pub fn holdings(&self, groups: &[Group]) -> Vec<Holding> {
        let named = groups.iter().filter(|group| !group.is_other());
        let mut holdings: Vec<Holding> = named.map(|group| self.of_group(group)).collect();
        let has_group_with_ptx = groups.iter().any(|it| !it.list.with_ptx.is_empty());
        holdings.push(self.of_other(&holdings, has_group_with_ptx));
        holdings
    }

    /// Returns what `thin --for` would keep, without the code for other makers.
    fn of_group(&self, group: &Group) -> Holding {
        let mut kept = Kept::all(self.coverage);
        kept.narrow_to(&group.list, false, |_, _| false);
        let rules: Vec<_> = group.list.gpus.iter().map(runtime::rules_for).collect();

        let mut holding = Holding::default();
        for leaf in self.moving_leaves() {
            if kept.contains(leaf) && rules.iter().any(|rules| rules.is_for_maker(leaf)) {
                holding.add([leaf]);
            }
        }
        holding
    }

    /// Returns what no group holds, and what later GPUs load unless a group was asked to hold that.
    ///
    /// A library may overlook a failed launch. So every GPU that can load some of this code, be it
    /// PTX, gets code for all of its modules here too. That would copy most of a group for the sake
    /// of a few images, such as `sm_103a` beside `sm_100`. So an image whose GPUs a group serves is
    /// used only beside that group, and needs no such copies.
    fn of_other(&self, groups: &[Holding], has_group_with_ptx: bool) -> Holding {
        let mut other = Holding::default();
        let serving: Vec<u64> = self
            .needs
            .iter()
            .map(|it| self.serving(groups, it))
            .collect();
        for (_, module) in self.moving() {
            for &leaf in &module.leaves {
                if groups.iter().any(|group| group.has_leaf(leaf)) {
                    continue;
                }
                match self.serving_all_users(module, leaf, &serving) {
                    0 => other.add([leaf]),
                    needs => {
                        other.additions.insert(address(leaf), needs);
                    }
                }
            }
        }
        if !has_group_with_ptx {
            for needs in self.needs.iter().filter(|needs| needs.is_later) {
                self.make_whole(&mut other, needs);
            }
        }

        // What is added for one GPU may let another start.
        let mut waiting: Vec<&Needs> = self.needs.iter().collect();
        while let Some(position) = waiting.iter().position(|it| self.starts(&other, it)) {
            self.make_whole(&mut other, waiting.remove(position));
        }
        other
    }

    /// Returns a bit for each of the groups that serve one GPU.
    fn serving(&self, groups: &[Holding], needs: &Needs) -> u64 {
        let mut bits = 0;
        for (position, group) in groups.iter().enumerate() {
            bits |= u64::from(self.serves(group, needs)) << position;
        }
        bits
    }

    /// Returns the groups that serve every GPU which can load `leaf`. `serving` has those of each GPU.
    fn serving_all_users(&self, module: &Loadable, leaf: &Leaf, serving: &[u64]) -> u64 {
        let mut common = None;
        for (needs, groups) in self.needs.iter().zip(serving) {
            if needs.rules.choose(&[leaf], module.role).leaf().is_some() {
                *common.get_or_insert(u64::MAX) &= groups;
            }
        }
        common.unwrap_or(0)
    }

    fn serves(&self, holding: &Holding, needs: &Needs) -> bool {
        let lost = self.lost_modules(holding, needs);
        lost.iter().all(|&at| !self.coverage.modules[at].counts) && self.starts(holding, needs)
    }

    fn gets_code(&self, holding: &Holding, rules: &dyn GpuRules, module: &Loadable<'a>) -> bool {
        let mut leaves = module.leaves.clone();
        leaves.retain(|leaf| holding.has_leaf(leaf));
        !leaves.is_empty() && rules.choose(&leaves, module.role).leaf().is_some()
    }

    /// Returns whether the GPU can load any of these images.
    fn starts(&self, holding: &Holding, needs: &Needs) -> bool {
        self.moving().any(|(position, module)| {
            let mut loaded = needs.loads[position].leaves.iter();
            module.counts
                && (self.gets_code(holding, &*needs.rules, module)
                    || loaded.any(|leaf| holding.has_leaf(leaf)))
        })
    }

    /// Returns the positions of the modules that had code for the GPU, and get none from `holding`.
    fn lost_modules(&self, holding: &Holding, needs: &Needs) -> Vec<usize> {
        let mut lost = Vec::new();
        for (position, module) in self.moving() {
            let load = &needs.loads[position];
            let has_same = load.leaves.iter().all(|leaf| holding.has_leaf(leaf));
            if load.way != Way::Nothing
                && !has_same
                && !self.gets_code(holding, &*needs.rules, module)
            {
                lost.push(position);
            }
        }
        lost
    }

    fn make_whole(&self, holding: &mut Holding, needs: &Needs<'a>) {
        for position in self.lost_modules(holding, needs) {
            let module = &self.coverage.modules[position];
            let load = &needs.loads[position];
            holding.add(load.leaves.iter().copied());
            holding.add(needs.rules.also_needs(module, load));
        }
    }

    /// Returns the GPUs that a companion serves by itself.
    pub fn served_by(&self, holding: &Holding) -> Served {
        let mut served = Served::default();
        for needs in &self.needs {
            if !self.serves(holding, needs) {
                continue;
            }
            if needs.is_later {
                served.later = true;
            } else {
                served.gpus.push(needs.rules.gpu());
            }
        }
        served
    }
}
