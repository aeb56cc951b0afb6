//! Finds the donors' modules that are the same as those of a file or member.

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::{Name, Result};
use fatbundle_unbundler::model::{Module, Unit};
use fatbundle_unbundler::runtime::{self, registrations::Registered};

use crate::repair::donors::{DonorModule, Donors, ModuleKey};

/// Where a module lies among the donors'.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    /// The position of its file or member.
    pub unit: usize,
    /// Its position there.
    pub module: usize,
}

/// The donors' modules, by what they are known by.
pub(super) struct Matcher<'a> {
    units: &'a [Vec<DonorModule>],
    by_key: HashMap<&'a ModuleKey, Vec<Place>>,
}

/// What is known of a module that is to be matched.
struct Clues<'a> {
    module: Module<'a>,
    keys: BTreeSet<ModuleKey>,
    /// For a module without images, the kernels that its host registers.
    kernels: Vec<&'a Name>,
    is_finished: bool,
}

impl Clues<'_> {
    fn has_kernels_of(&self, key: &ModuleKey) -> bool {
        key.is_finished == self.is_finished
            && self.kernels.iter().all(|&name| key.names.contains(name))
    }

    fn is_blank(&self) -> bool {
        self.keys.is_empty() && self.kernels.is_empty()
    }

    fn has_format_of(&self, donor: &DonorModule) -> bool {
        let format = self.module.container().format;
        donor.containers.iter().all(|it| it.format == format)
    }

    fn may_be(&self, donor: &DonorModule) -> bool {
        let fits = if !self.keys.is_empty() {
            !self.keys.is_disjoint(&donor.keys)
        } else if !self.kernels.is_empty() {
            donor.keys.iter().any(|key| self.has_kernels_of(key))
        } else {
            self.module.is_empty() || donor.keys.is_empty()
        };
        fits && self.has_format_of(donor)
    }
}

impl<'a> Matcher<'a> {
    /// Indexes the modules of `donors`.
    pub fn new(donors: &'a Donors) -> Self {
        let mut by_key: HashMap<&ModuleKey, Vec<Place>> = HashMap::new();
        for (unit, modules) in donors.modules.iter().enumerate() {
            for (module, donor) in modules.iter().enumerate() {
                for key in &donor.keys {
                    by_key.entry(key).or_default().push(Place { unit, module });
                }
            }
        }
        Self {
            units: &donors.modules,
            by_key,
        }
    }

    /// Returns the module at `place`.
    pub fn module(&self, place: Place) -> &'a DonorModule {
        &self.units[place.unit][place.module]
    }

    /// Returns all modules of the file or member in which `place` lies.
    pub fn neighbours(&self, place: Place) -> &'a [DonorModule] {
        &self.units[place.unit]
    }

    /// Returns the candidates for each of `modules`, which are those of `unit`.
    ///
    /// A donor with the same modules in the same order matches them one by one. That also tells
    /// apart those with equal symbols, or with none.
    pub fn candidates(&self, unit: &Unit, modules: &[Module]) -> Result<Vec<Vec<Place>>> {
        let mut registered = None;
        if modules.iter().any(|module| module.is_empty()) {
            registered = Registered::read(unit)?;
        }
        let all_clues: Vec<Clues> = modules
            .iter()
            .map(|&module| clues_of(module, registered.as_ref()))
            .collect();
        let twins = self.twins(&all_clues);

        let mut all = Vec::new();
        for (module, clues) in all_clues.iter().enumerate() {
            let mut places = BTreeSet::new();
            if twins.is_empty() || !clues.keys.is_empty() {
                places = self.by_symbols(unit, clues);
            }
            places.retain(|&it| !twins.contains(&it.unit) && clues.has_format_of(self.module(it)));
            places.extend(twins.iter().map(|&unit| Place { unit, module }));
            all.push(places.into_iter().collect());
        }
        Ok(all)
    }

    fn twins(&self, all_clues: &[Clues]) -> Vec<usize> {
        if all_clues.iter().all(Clues::is_blank) {
            return Vec::new();
        }
        let mut twins = Vec::new();
        for (position, donors) in self.units.iter().enumerate() {
            let mut pairs = all_clues.iter().zip(donors);
            if donors.len() == all_clues.len() && pairs.all(|(clues, donor)| clues.may_be(donor)) {
                twins.push(position);
            }
        }
        twins
    }

    fn by_symbols(&self, unit: &Unit, clues: &Clues) -> BTreeSet<Place> {
        let keys: Vec<&ModuleKey> = if !clues.module.is_empty() {
            clues.keys.iter().collect()
        } else if !clues.kernels.is_empty() {
            self.closest_keys(clues)
        } else {
            self.keys_of_hosts_symbols(unit, clues)
        };
        let places = keys.into_iter().filter_map(|key| self.by_key.get(key));
        places.flatten().copied().collect()
    }

    /// Returns the smallest keys that have all kernels of an emptied module.
    fn closest_keys(&self, clues: &Clues) -> Vec<&'a ModuleKey> {
        let mut keys: Vec<&ModuleKey> = self.by_key.keys().copied().collect();
        keys.retain(|key| clues.has_kernels_of(key));
        let fewest = keys.iter().map(|key| key.names.len()).min();
        keys.retain(|key| Some(key.names.len()) == fewest);
        keys
    }

    /// Where the host's calls show no kernel, the one emptied module of a file is known by the
    /// file's symbols.
    fn keys_of_hosts_symbols(&self, unit: &Unit, clues: &Clues) -> Vec<&'a ModuleKey> {
        let Ok(Some(object)) = unit.object() else {
            return Vec::new();
        };
        if unit.modules().filter(|module| module.is_empty()).count() > 1 {
            return Vec::new();
        }
        let defined = object.definitions().unwrap_or_default();
        let mut without_code: HashSet<&Name> = defined.iter().collect();
        without_code.extend(unit.launched(clues.module.model()));
        for name in unit.offered() {
            without_code.remove(name);
        }

        let mut keys: Vec<&ModuleKey> = self.by_key.keys().copied().collect();
        keys.retain(|key| {
            key.is_finished == clues.is_finished
                && key.names.iter().all(|name| without_code.contains(name))
        });
        keys
    }
}

fn clues_of<'a>(module: Module<'a>, registered: Option<&'a Registered>) -> Clues<'a> {
    let mut clues = Clues {
        module,
        keys: ModuleKey::all_of(module),
        kernels: Vec::new(),
        is_finished: runtime::of(module.model()).is_finished(module.container()),
    };
    if module.is_empty()
        && let Some(registered) = registered
    {
        clues.kernels = registered.of(module);
    }
    clues
}
