//! Asks the runtimes' rules about each module, and sums up.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::target::nvidia::{self, Release};
use fatbundle_format::target::{Gpu, Model};
use fatbundle_format::{Kind, Location, Name, Result};

use super::modules::{self, Offer, Role};
use super::{Answer, GpuSupport, ModuleCounts, names};
use crate::runtime::choice::{Candidate, Choice};
use crate::runtime::{cuda, hip, sycl};
use crate::{Context, Inventory};

/// The modules of one file.
pub struct Support {
    context: Context,
    offers: Vec<Offer>,
    /// The parts that were not read, and could hold code for any GPU.
    unread: usize,
}

/// How a file fares on one GPU.
#[derive(Clone, Default)]
pub struct Verdict {
    pub modules: ModuleCounts,
    /// What the driver must compile.
    pub jit_bytes: u64,
    /// The least CUDA driver for the chosen machine code and the GPU itself, and for the chosen PTX.
    pub native_driver: Option<Release>,
    pub jit_driver: Option<Release>,
    /// Whether it takes a Tegra for its desktop relative, or the reverse, which NVIDIA does not promise.
    pub rests_on_tegra: bool,
    /// The positions of the modules that have nothing for it.
    unserved: Vec<usize>,
}

impl Verdict {
    pub fn answer(&self) -> Answer {
        self.modules.answer()
    }

    pub fn driver(&self) -> Option<Release> {
        self.native_driver.max(self.jit_driver)
    }

    /// For the sum over several files.
    pub fn add(&mut self, other: &Self) {
        self.modules.add(other.modules);
        self.jit_bytes += other.jit_bytes;
        (self.native_driver, self.jit_driver) = (
            self.native_driver.max(other.native_driver),
            self.jit_driver.max(other.jit_driver),
        );
        self.rests_on_tegra |= other.rests_on_tegra;
    }

    fn load(&mut self, offer: &Offer, candidate: &Candidate, gpu: &Gpu, is_jit: bool) {
        self.jit_bytes += if is_jit {
            candidate.image.data.len()
        } else {
            0
        };
        let (Gpu::Nvidia(gpu), Some(Gpu::Nvidia(code))) = (gpu, &candidate.gpu) else {
            return;
        };
        let [own, theirs] = [gpu, code].map(|side| nvidia::capability(side.version));
        // The module's other images give its toolkit away, whose code needs a driver of that major version.
        let toolkit = offer
            .candidates
            .iter()
            .map(|other| Release(other.release.0, 0))
            .max();
        self.native_driver = self
            .native_driver
            .max(own.map(|row| row.since))
            .max(toolkit);
        let least = if is_jit {
            &mut self.jit_driver
        } else {
            &mut self.native_driver
        };
        *least = Some(candidate.release).max(*least);
        self.rests_on_tegra |= !is_jit
            && gpu.version != code.version
            && [own, theirs].iter().flatten().any(|row| row.is_tegra);
    }
}

#[derive(Default)]
struct Relink<'a> {
    taken: Vec<&'a Candidate>,
    /// The positions of the modules that have nothing for the GPU.
    left_out: Vec<usize>,
}

fn choose(offer: &Offer, gpu: &Gpu) -> Choice {
    let is_linked = offer.role != Role::Unlinked;
    match gpu {
        Gpu::Nvidia(gpu) => cuda::gpus::choose(&offer.candidates, gpu, is_linked),
        Gpu::Amd(gpu) => hip::gpus::choose(&offer.candidates, gpu, is_linked),
        Gpu::Intel(gpu) => sycl::gpus::choose(&offer.candidates, gpu),
    }
}

impl Support {
    pub fn of(inventory: &Inventory) -> Result<Self> {
        let undecoded = inventory
            .entries()
            .filter(|entry| modules::is_undecided(entry))
            .count();
        let unread = inventory.unread().count() + undecoded;
        Ok(Self {
            context: inventory.context.clone(),
            offers: modules::read(inventory)?,
            unread,
        })
    }

    /// The usual GPUs of the vendors that it has code for, and any other that its code names.
    pub fn gpus(&self) -> Vec<Gpu> {
        let candidates = || self.offers.iter().flat_map(|offer| self.code_of(offer));
        let named: HashSet<&Gpu> = candidates()
            .filter_map(|candidate| candidate.gpu.as_ref())
            .collect();
        let named: HashSet<Gpu> = named
            .into_iter()
            .filter_map(|gpu| Some(names::describe(&gpu.without_suffix())?.gpu))
            .collect();
        let mut gpus = names::usual(|gpu| named.contains(gpu));
        gpus.retain(|gpu| candidates().any(|candidate| candidate.is_for_vendor_of(gpu)));
        gpus
    }

    /// What it has code for, among the GPUs of that vendor.
    pub fn targets_for(&self, gpu: &Gpu) -> BTreeSet<String> {
        let candidates = self.offers.iter().flat_map(|offer| self.code_of(offer));
        candidates
            .filter(|candidate| candidate.is_for_vendor_of(gpu))
            .map(Candidate::label)
            .collect()
    }

    /// The programming models that have any code for the vendor of `gpu`. All of their modules must run.
    fn models_for(&self, gpu: &Gpu) -> HashSet<Model> {
        let has_code = |offer: &&Offer| {
            self.code_of(offer)
                .any(|candidate| candidate.is_for_vendor_of(gpu))
        };
        self.offers
            .iter()
            .filter(has_code)
            .map(|offer| offer.model)
            .collect()
    }

    /// Nothing for a module that does not count. An empty device link stands for the modules that go into it.
    fn code_of<'a>(&'a self, offer: &'a Offer) -> impl Iterator<Item = &'a Candidate> {
        let sources = offer
            .sources
            .iter()
            .filter(|_| offer.candidates.is_empty())
            .map(|&source| &self.offers[source]);
        sources
            .chain([offer])
            .filter(|_| offer.counts)
            .flat_map(|offer| &offer.candidates)
    }

    /// Where a device link has nothing for the GPU, the driver links anew those of its modules that do.
    fn relinked(&self, offer: &Offer, gpu: &Gpu) -> Option<Relink<'_>> {
        let mut link = Relink::default();
        for (position, source) in offer
            .sources
            .iter()
            .map(|&position| (position, &self.offers[position]))
        {
            match choose(source, gpu).chosen() {
                Some(chosen) => link.taken.push(&source.candidates[chosen]),
                None => link.left_out.push(position),
            }
        }
        link.taken
            .iter()
            .find(|candidate| candidate.kind == Some(Kind::Ptx))?;
        let absent = link
            .left_out
            .iter()
            .filter_map(|&position| self.offers[position].smallest()?.image.inspect().ok());
        let absent: HashSet<Name> = absent.flat_map(|details| details.exports).collect();
        let fails = !absent.is_empty()
            && link
                .taken
                .iter()
                .any(|candidate| cuda::gpus::calls_any(candidate, &absent));
        link.left_out.retain(|&position| {
            self.offers[position]
                .names()
                .is_none_or(|names| !names.is_empty())
        });
        (!fails).then_some(link)
    }

    /// `None` where the file has no code for that vendor.
    pub fn verdict(&self, gpu: &Gpu) -> Option<Verdict> {
        let (models, mut verdict) = (self.models_for(gpu), Verdict::default());
        let offers = || {
            self.offers
                .iter()
                .enumerate()
                .filter(|(_, offer)| offer.counts && models.contains(&offer.model))
        };
        // One object without code for the GPU spoils the device link of all.
        let is_one_link =
            |offer: &Offer| offer.role == Role::Unlinked && offer.model == Model::Cuda;
        let link_fails =
            offers().any(|(_, offer)| is_one_link(offer) && choose(offer, gpu) == Choice::Nothing);
        for (position, offer) in offers() {
            let choice = if link_fails && is_one_link(offer) {
                Choice::Nothing
            } else {
                choose(offer, gpu)
            };
            let relinked = if choice == Choice::Nothing {
                self.relinked(offer, gpu)
            } else {
                None
            };
            let is_jit = matches!(choice, Choice::Jit(_)) || relinked.is_some();
            let Relink { taken, left_out } = relinked.unwrap_or_default();
            verdict.unserved.extend(left_out);
            let loaded = taken
                .into_iter()
                .chain(choice.chosen().map(|chosen| &offer.candidates[chosen]));
            loaded.for_each(|candidate| verdict.load(offer, candidate, gpu, is_jit));
            match choice {
                _ if is_jit => verdict.modules.jit += 1,
                Choice::Native(_) => verdict.modules.native += 1,
                Choice::Unknown => verdict.modules.unknown += 1,
                _ => verdict.unserved.push(position),
            }
        }
        (verdict.modules.no, verdict.modules.unknown) = (
            verdict.unserved.len(),
            verdict.modules.unknown + self.unread,
        );
        (verdict.modules != ModuleCounts::default()).then_some(verdict)
    }

    /// The kernels, or else variables, of the modules that have nothing for the GPU; and how many of those tell none.
    pub fn left_out(&self, verdict: &Verdict) -> (Vec<Name>, usize) {
        let lists = self
            .context
            .map(&verdict.unserved, |&position| self.offers[position].names());
        let names: BTreeSet<&Name> = lists.iter().copied().flatten().flatten().collect();
        (
            names.into_iter().cloned().collect(),
            lists.iter().filter(|names| names.is_none()).count(),
        )
    }

    /// Some of them, at the cost of reading one small image.
    pub fn sample_left_out(&self, verdict: &Verdict) -> Vec<Name> {
        let offers = verdict
            .unserved
            .iter()
            .map(|&position| &self.offers[position]);
        let smallest = offers.min_by_key(|offer| {
            offer
                .smallest()
                .map_or(u64::MAX, |candidate| candidate.image.data.len())
        });
        smallest.and_then(Offer::names).cloned().unwrap_or_default()
    }

    /// The images that none of `gpus` would load, among the modules of their vendors. Dropping them changes no answer:
    /// a module that serves none of them is emptied where it then still counts, and else keeps its smallest image.
    /// One such image stays where nothing else would show the gap.
    pub fn unneeded(&self, gpus: &[Gpu], keep_portable: bool) -> Vec<Location> {
        let mut kept: HashSet<&Location> = HashSet::new();
        for gpu in gpus {
            let states: Vec<Gpu> = if let Gpu::Amd(gpu) = gpu {
                hip::gpus::states(gpu).map(Gpu::Amd).collect()
            } else {
                vec![gpu.clone()]
            };
            for (offer, gpu) in self
                .offers
                .iter()
                .flat_map(|offer| states.iter().map(move |gpu| (offer, gpu)))
            {
                kept.extend(
                    self.needed(offer, gpu)
                        .into_iter()
                        .map(|candidate| &candidate.location),
                );
            }
            let verdict = self.verdict(gpu).unwrap_or_default();
            // An emptied module among the host's data leaves no trace.
            let leaves_trace = |&position: &usize| self.offers[position].role == Role::Registered;
            let is_shown =
                verdict.answer() == Answer::Partial && verdict.unserved.iter().any(leaves_trace);
            let unserved = if is_shown {
                Vec::new()
            } else {
                verdict.unserved
            };
            let witnesses = unserved.iter().filter_map(|&position| {
                Some((
                    self.offers[position].role,
                    self.offers[position].smallest()?,
                ))
            });
            let witness = witnesses.min_by_key(|(role, candidate)| {
                (*role == Role::Hidden, candidate.image.as_stored().len())
            });
            kept.extend(witness.map(|(_, candidate)| &candidate.location));
        }
        let is_ours = |offer: &&Offer| {
            offer
                .candidates
                .iter()
                .any(|candidate| gpus.iter().any(|gpu| candidate.is_for_vendor_of(gpu)))
        };
        for offer in &self.offers {
            let is_foreign = !is_ours(&offer);
            let portable = offer
                .candidates
                .iter()
                .filter(|candidate| is_foreign || (keep_portable && candidate.is_portable()));
            kept.extend(portable.map(|candidate| &candidate.location));
            let counts_when_empty = offer.counts
                && offer.role == Role::Registered
                && [Model::Cuda, Model::Hip].contains(&offer.model);
            if offer.role != Role::Hidden
                && !counts_when_empty
                && !offer
                    .candidates
                    .iter()
                    .any(|candidate| kept.contains(&candidate.location))
            {
                kept.extend(offer.smallest().map(|candidate| &candidate.location));
            }
        }
        let all = self
            .offers
            .iter()
            .flat_map(|offer| &offer.candidates)
            .map(|candidate| &candidate.location);
        all.filter(|location| !kept.contains(location))
            .cloned()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    fn needed<'a>(&'a self, offer: &'a Offer, gpu: &Gpu) -> Vec<&'a Candidate> {
        let choice = choose(offer, gpu);
        let chosen = choice.chosen().map(|chosen| &offer.candidates[chosen]);
        let is_needed = |candidate: &&Candidate| match (gpu, chosen) {
            (Gpu::Nvidia(gpu), _) if cuda::gpus::may_feed(candidate, gpu) => true,
            // A fatbin may hold several images for one target, of which the driver may take any.
            (Gpu::Nvidia(_), Some(chosen)) => {
                (candidate.kind, &candidate.gpu) == (chosen.kind, &chosen.gpu)
            }
            (_, Some(chosen)) => candidate.location == chosen.location,
            // Without it, the image that hides the SPIR-V would go, and the answer would change.
            (Gpu::Intel(_), None) => candidate.is_for_vendor_of(gpu),
            (_, None) => choice == Choice::Unknown && candidate.kind != Some(Kind::Cubin),
        };
        let relinked = if choice == Choice::Nothing {
            self.relinked(offer, gpu)
        } else {
            None
        };
        offer
            .candidates
            .iter()
            .filter(is_needed)
            .chain(relinked.unwrap_or_default().taken)
            .collect()
    }
}

impl Inventory {
    /// How the file fares on each GPU in `gpus`, a list such as `sm_80,h100,gfx90a`. An empty list means the usual GPUs.
    /// Those of a vendor for whom it has no code are left out.
    pub fn runs_on(&self, gpus: &str) -> Result<Vec<GpuSupport>> {
        let support = Support::of(self)?;
        let gpus = if gpus.is_empty() {
            support.gpus()
        } else {
            names::parse(&[gpus])?
        };
        let row = |gpu: &Gpu| {
            let verdict = support.verdict(gpu)?;
            let answer = verdict.answer();
            let left_out = if answer == Answer::Partial {
                support.left_out(&verdict).0
            } else {
                Vec::new()
            };
            let cuda_driver = verdict.driver().map(|release| release.to_string());
            Some(GpuSupport {
                gpu: gpu.to_string(),
                answer,
                modules: verdict.modules,
                cuda_driver,
                left_out,
            })
        };
        Ok(gpus.iter().filter_map(row).collect())
    }
}
