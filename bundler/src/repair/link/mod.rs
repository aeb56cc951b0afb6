//! Gives static libraries finished device code, which any linker keeps.
//!
//! `graph` finds the groups of members that must be linked together, over all libraries. `outdated`
//! drops the finished objects that no longer fit them. `run` starts the compiler for each group, in
//! the way of its `route`: `sycl`, `llvm` or `cuda`. `registrations` takes SYCL code that is
//! finished already. `tie` adds the results to the libraries, as `device_link` writes them. `lenders`
//! and `watchers` let them notice a change in each other, and `member_edit` changes the members.

mod cuda;
mod device_link;
mod finished;
mod graph;
mod lenders;
mod library;
mod llvm;
mod member_edit;
mod outdated;
mod private_copies;
mod registrations;
mod route;
mod run;
mod stand_ins;
mod stoppers;
mod sycl;
mod tie;
mod watchers;

use std::collections::BTreeSet;

use fatbundle_format::gpu::Model;
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::Entry;

use self::finished::Code;
use self::graph::Graph;
pub(super) use self::library::Library;
use self::route::{ROUTES, Route};
use super::donors::DonorImage;
use super::job::Job;

/// Drops the finished code that is out of date, and connects what the libraries and donors have.
pub(super) fn connect_finished_code(job: &Job, libraries: &mut [Library]) -> Result<()> {
    outdated::drop_stale(job, libraries)?;
    registrations::restore_targets(job, libraries)?;
    registrations::connect_own(job, libraries)?;
    registrations::add_from_donors(job, libraries)?;
    for library in libraries {
        llvm::seal_hand_finished(job, &mut library.file)?;
    }
    Ok(())
}

/// Does the device links that the libraries still need.
pub(super) fn finish(job: &Job, libraries: &mut [Library]) -> Result<()> {
    for route in ROUTES {
        if route == Route::Nvcc {
            cuda::require_relocatable_code(libraries)?;
        }
        if !route.is_needed_in(libraries) {
            continue;
        }
        outdated::drop_for_new_links(job, route, libraries)?;

        let graph = Graph::of_libraries(job, route, libraries)?;
        let mut groups = graph.groups();
        groups.retain(|group| group.needs_link());
        let finished = run::link_all(job, &graph, groups)?;
        let changes = tie::changes(job, libraries, finished)?;
        library::apply_all(job, libraries, changes)?;
    }
    Ok(())
}

/// Links those objects of the donors that hold `kernels`, and returns the finished SYCL images.
pub(super) fn donors_kernels(job: &Job, kernels: &BTreeSet<&Name>) -> Result<Vec<DonorImage>> {
    if kernels.is_empty() {
        return Ok(Vec::new());
    }
    let graph = Graph::of_objects(job, Route::Sycl, &job.means.donors.objects())?;
    let mut lacking = kernels.clone();
    let mut groups = Vec::new();
    for group in graph.groups() {
        let before = lacking.len();
        for member in &group.members {
            for kernel in member.unit.unlinked(Model::Sycl).flat_map(Entry::kernels) {
                lacking.remove(kernel);
            }
        }
        if lacking.len() < before {
            groups.push(group);
        }
    }
    if !lacking.is_empty() {
        return Err(job.means.donors.lack(&lacking));
    }

    let mut images = Vec::new();
    for finished in run::link_all(job, &graph, groups)? {
        let Code::Registration(linked) = finished.code else {
            continue;
        };
        for image in linked {
            let donor = finished.group.members[0].unit.location.file.clone();
            images.push(DonorImage { donor, image });
        }
    }
    Ok(images)
}
