//! Gives each module the images that it lacks, from the donors' module with the same symbols.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::container::{Container, cuda};
use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Image, Location, Name, Result};
use fatbundle_unbundler::model::{Leaf, Module, Unit};
use fatbundle_unbundler::runtime::ThinMark;
use fatbundle_unbundler::wording::count;
use fatbundle_unbundler::{Inventory, digest};

use super::matching::{Matcher, Place};
use crate::edit::{Change, Changes};
use crate::repair::donors::DonorModule;
use crate::repair::donors::evidence::{self, USE_SAME_SOURCE};
use crate::repair::job::{Job, Request};

/// Puts the lost images of all modules in `file` back.
pub fn restore(job: &Job, file: &mut Inventory) -> Result<()> {
    let donors = &job.means.donors;
    if donors.modules.iter().all(Vec::is_empty) {
        return Ok(());
    }
    // Other libraries among a folder's donors may have like modules, which the file never had.
    if super::original::restore(job, file)? && !job.means.has_one_file {
        return Ok(());
    }
    super::hollow::restore(job, file)?;

    let mut restorer = Restorer {
        job,
        matcher: Matcher::new(donors),
        changes: Changes::default(),
        has_matched: false,
    };
    for unit in file.units() {
        restorer
            .restore_unit(unit)
            .map_err(|error| error.within(&unit.location))?;
    }

    let own_images = file.units().into_iter().flat_map(Unit::modules);
    let has_gpu_modules = own_images.map(Module::model).any(has_only_modules);
    let mut donors_images = donors.modules.iter().flatten().flat_map(|it| it.images());
    if restorer.has_matched || job.step_count() > 0 {
        job.means.note(Request::Images, Ok(()))?;
    } else if has_gpu_modules && donors_images.any(|it| has_only_modules(it.target.model)) {
        let cause = "no module of a donor has the kernels and variables of one here";
        let hint =
            format!("{USE_SAME_SOURCE}, and like this file with or without relocatable code");
        let refusal = Error::refused(cause).hint(hint).in_file(file.path());
        job.means.note(Request::Images, Err(refusal))?;
    }
    job.apply(file, restorer.changes)
}

/// A donor of such a model can be of use in no other way than through its modules.
fn has_only_modules(model: Model) -> bool {
    matches!(model, Model::Cuda | Model::Hip)
}

struct Restorer<'a> {
    job: &'a Job<'a>,
    matcher: Matcher<'a>,
    changes: Changes,
    has_matched: bool,
}

/// What one unit has got back.
#[derive(Default)]
struct Restored<'a> {
    targets: Vec<String>,
    sources: BTreeSet<&'a str>,
}

/// How the images of a donor's module compare with those that a module has for the same targets.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Agreement {
    SomeDiffer,
    NoneShared,
    AllEqual,
}

impl<'a> Restorer<'a> {
    fn restore_unit(&mut self, unit: &Unit) -> Result<()> {
        let modules = DonorModule::modules_of(unit);
        let candidates = self.matcher.candidates(unit, &modules)?;

        let mut restored = Restored::default();
        let mut donors_of_modules = Vec::new();
        for (&module, candidates) in modules.iter().zip(candidates) {
            let donors = self.best(module, candidates)?;
            self.restore_module(module, &donors, &mut restored)?;
            self.has_matched |= !donors.is_empty();
            donors_of_modules.push(donors);
        }
        if restored.targets.is_empty() {
            return Ok(());
        }

        self.job.step(format!(
            "put {} ({}) back into {} from {}",
            count(restored.targets.len(), "image"),
            Name::list(BTreeSet::from_iter(&restored.targets)),
            unit.location,
            Name::list(restored.sources)
        ));
        self.revise_marks(&modules, &donors_of_modules);
        Ok(())
    }

    /// Returns the candidates that agree best with `module`. They must agree with each other too.
    fn best(&self, module: Module, mut candidates: Vec<Place>) -> Result<Vec<Place>> {
        if candidates.len() < 2 {
            return Ok(candidates);
        }
        let own: Vec<&Image> = module.entries().map(|entry| entry.image()).collect();
        let mut agreements = Vec::new();
        for &place in &candidates {
            agreements.push(agreement(&own, self.matcher.module(place))?);
        }
        let best = agreements.iter().max().copied();
        let mut agreements = agreements.into_iter();
        candidates.retain(|_| agreements.next() == best);

        let mut new_images = Vec::new();
        for &place in &candidates {
            let donor = self.matcher.module(place);
            if agreement(&new_images, donor)? == Agreement::SomeDiffer {
                let sources = candidates.iter().map(|&it| &self.matcher.module(it).source);
                let cause = format!(
                    "several donors have its kernels and variables, with different code: {}",
                    Name::list(sources)
                );
                return Err(Error::refused(cause).hint("name only the right one with --from"));
            }
            new_images.extend(donor.images().filter(|it| same_target(&own, it).is_none()));
        }
        Ok(candidates)
    }

    fn restore_module(
        &mut self,
        module: Module,
        donors: &[Place],
        restored: &mut Restored<'a>,
    ) -> Result<()> {
        let own: Vec<&Image> = module.entries().map(|entry| entry.image()).collect();
        let mut slots: HashSet<_> = own.iter().map(|image| image.target.slot()).collect();
        for &place in donors {
            let donor = self.matcher.module(place);
            let before = restored.targets.len();
            for container in &donor.containers {
                for image in container.device_images() {
                    if slots.insert(image.target.slot()) {
                        self.add(module, container, image);
                        restored.targets.push(image.target.short());
                    }
                }
            }
            if restored.targets.len() > before {
                self.require_same_source(&own, donor)?;
            }
            restored
                .targets
                .extend(self.complete_nested(module, donor)?);
            if restored.targets.len() > before {
                restored.sources.insert(&donor.source);
            }
        }
        Ok(())
    }

    fn add(&mut self, module: Module, donors_container: &Container, image: &Image) {
        let mut image = image.clone();
        image.origin = None;
        // Only a fatbin's entry can be stored anywhere as it is.
        if cuda::EntryHeader::of(&image).is_none() {
            image.stored = None;
        }

        let location = &module.unit.location;
        if donors_container.format.one_target_each {
            let container = Container {
                origin: None,
                stored: None,
                images: vec![image],
                ..donors_container.clone()
            };
            self.changes.at(location, Change::AddContainer(container));
        } else {
            let container = location.at(&[module.container_position()]);
            self.changes.at(&container, Change::AddImage(image));
        }
    }

    /// Swaps each image that is a container, and has lost some of its own, for the donor's.
    ///
    /// Returns the targets that come back so.
    fn complete_nested(&mut self, module: Module, donor: &DonorModule) -> Result<Vec<String>> {
        let donors_images: Vec<&Image> = donor.images().collect();
        let mut targets = Vec::new();
        for entry in module.entries() {
            let Some(whole) = same_target(&donors_images, entry.image()) else {
                continue;
            };
            let own_leaves = entry.leaves()?;
            let mut new_leaves = Leaf::all_of(Location::default(), whole)?;
            let expected = new_leaves.len().saturating_sub(own_leaves.len());
            if expected == 0 {
                continue;
            }
            for leaf in own_leaves {
                let own = digest::sha256(&leaf.image.data)?;
                new_leaves.retain(|it| digest::sha256(&it.image.data).is_ok_and(|it| it != own));
            }
            if new_leaves.len() == expected {
                let change = Change::Replace(whole.data.clone());
                self.changes.at(&entry.location(), change);
                targets.extend(new_leaves.iter().map(Leaf::label));
            }
        }
        Ok(targets)
    }

    fn require_same_source(&self, own: &[&Image], donor: &DonorModule) -> Result<()> {
        if agreement(own, donor)? == Agreement::AllEqual {
            return Ok(());
        }
        let donors_images: Vec<&Image> = donor.images().collect();
        for &image in own {
            let counterpart = same_target(&donors_images, image).or(donors_images.first().copied());
            if let Some(counterpart) = counterpart
                && let Some(difference) = evidence::difference(image, counterpart)?
            {
                let loss = format!("{} was built from other source: {difference}", donor.source);
                return self.job.allow(loss, USE_SAME_SOURCE);
            }
        }
        Ok(())
    }

    /// Removes the mark of `thin --for` where all is back, and widens it where the donors are
    /// thinned too. `donors` are those of each module.
    fn revise_marks(&mut self, modules: &[Module], donors: &[Vec<Place>]) {
        for bearer in modules {
            let Some(mark) = ThinMark::of(bearer.container()) else {
                continue;
            };
            let mut donors_marks = Vec::new();
            let mut unmatched = 0;
            for (module, places) in modules.iter().zip(donors) {
                if module.model() != bearer.model() {
                    continue;
                }
                if places.is_empty() && !is_without_symbols(*module) {
                    unmatched += 1;
                }
                let marks: Option<Vec<ThinMark>> =
                    places.iter().map(|&it| self.mark_at(it)).collect();
                donors_marks.extend(marks.unwrap_or_default());
            }

            let location = bearer.unit.location.at(&[bearer.container_position()]);
            if unmatched > 0 {
                self.job.warn(format!(
                    "{} stays marked as thinned, as no donor has {} of it",
                    bearer.unit.location,
                    count(unmatched, "module")
                ));
            } else {
                let note = widened(mark, &donors_marks).map(|mark| mark.to_string());
                self.changes.at(&location, Change::Note(note));
            }
        }
    }

    fn mark_at(&self, place: Place) -> Option<ThinMark> {
        let neighbours = self.matcher.neighbours(place).iter();
        neighbours
            .flat_map(|it| &it.containers)
            .find_map(ThinMark::of)
    }
}

fn is_without_symbols(module: Module) -> bool {
    let mut entries = module.entries();
    !module.is_empty() && entries.all(|it| it.exports().is_empty() && it.offered().is_empty())
}

/// Returns `mark` with the GPUs that all of the donors' marks name, or `None` where there are none.
fn widened(mut mark: ThinMark, donors_marks: &[ThinMark]) -> Option<ThinMark> {
    let first = donors_marks.first()?;
    for gpu in &first.whole_on {
        if donors_marks.iter().all(|it| it.whole_on.contains(gpu)) && !mark.whole_on.contains(gpu) {
            mark.whole_on.push(gpu.clone());
        }
    }
    for gpu in &first.thinned_for {
        if !mark.thinned_for.contains(gpu) {
            mark.thinned_for.push(gpu.clone());
        }
    }
    mark.is_whole_on_later |= donors_marks.iter().all(|it| it.is_whole_on_later);
    Some(mark)
}

fn same_target<'a>(images: &[&'a Image], wanted: &Image) -> Option<&'a Image> {
    let slot = wanted.target.slot();
    images.iter().copied().find(|it| it.target.slot() == slot)
}

fn agreement(own: &[&Image], donor: &DonorModule) -> Result<Agreement> {
    let mut agreement = Agreement::NoneShared;
    for image in donor.images() {
        if let Some(own) = same_target(own, image) {
            if !evidence::are_equal(own, image)? {
                return Ok(Agreement::SomeDiffer);
            }
            agreement = Agreement::AllEqual;
        }
    }
    Ok(agreement)
}
