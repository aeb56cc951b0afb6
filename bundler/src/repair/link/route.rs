//! The ways in which device code is finished, and the members that take each.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::Name;
use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;
use fatbundle_unbundler::Entry;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::cuda::links;
use fatbundle_unbundler::runtime::hip::symbols;
use fatbundle_unbundler::runtime::ties::names;
use fatbundle_unbundler::runtime::{self, Reach};

use super::library::Library;

/// A way in which device code is finished.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// The images of a SYCL device link go into a registration object of our own.
    Sycl,
    /// clang's relocatable link writes the object that embeds and registers the code of this model.
    Llvm(Model),
    /// `nvcc -dlink` writes it.
    Nvcc,
}

/// All routes, in the order in which they are taken.
pub(super) const ROUTES: [Route; 5] = [
    Route::Sycl,
    Route::Llvm(Model::OpenMp),
    Route::Llvm(Model::Hip),
    Route::Llvm(Model::Cuda),
    Route::Nvcc,
];

impl Route {
    /// Returns the model of its code.
    pub fn model(self) -> Model {
        match self {
            Self::Sycl => Model::Sycl,
            Self::Llvm(model) => model,
            Self::Nvcc => Model::Cuda,
        }
    }

    /// Returns whether `unit` is an object that can take part in its links.
    pub fn takes(self, unit: &Unit) -> bool {
        if !unit.is_host() || unit.is_linked() {
            return false;
        }
        let has_code = unit.unlinked(self.model()).next().is_some();
        match self {
            Self::Sycl => has_code || unit.launches_any(Model::Sycl),
            Self::Llvm(_) => has_code && !unit.has(Format::CUDA_FATBIN),
            Self::Nvcc => {
                has_code && links::awaited(unit).next().is_some() && !links::is_copy(unit)
            }
        }
    }

    /// Returns whether `unit` holds finished code of this route's model.
    pub fn is_finished_in(self, unit: &Unit) -> bool {
        match self {
            Self::Nvcc => links::served(unit).next().is_some(),
            _ => unit
                .entries()
                .any(|it| it.is(self.model()) && it.is_finished()),
        }
    }

    /// Returns whether the host code of `unit` needs finished code in each program that it goes into.
    pub fn is_needed_by(self, unit: &Unit) -> bool {
        let mut kernels = unit.unlinked(self.model()).flat_map(Entry::kernels);
        match self {
            Self::Sycl => unit.launches_any(Model::Sycl) || kernels.next().is_some(),
            _ => runtime::awaits_link(unit) || !unit.host().offload_entries.is_empty(),
        }
    }

    /// Returns whether a member of `libraries` lacks finished code of this route.
    pub fn is_needed_in(self, libraries: &[Library]) -> bool {
        (0..libraries.len()).any(|position| {
            let mut members = libraries[position].file.units();
            members.retain(|unit| self.takes(unit));
            let supply = Supply::of(libraries, position);
            members.iter().any(|unit| supply.is_lacking(self, unit))
        })
    }
}

/// The finished code that a plain link brings along with the members of one library.
pub(super) struct Supply<'a> {
    reach: Reach<'a>,
    /// The symbols of the members that hold finished code.
    symbols: HashSet<&'a Name>,
    /// The ids of the CUDA modules that have their device link.
    served_ids: HashSet<&'a [u8]>,
}

impl<'a> Supply<'a> {
    /// Returns the supply of the library at `position`.
    pub fn of(libraries: &'a [Library], position: usize) -> Self {
        let members = libraries[position].file.units();
        let mut supply = Self {
            reach: Reach::new(&members),
            symbols: HashSet::new(),
            served_ids: members.iter().flat_map(|it| links::served(it)).collect(),
        };
        for member in members {
            if member.entries().any(Entry::is_finished) {
                supply.symbols.extend(&member.host().exports);
            }
        }

        // Of the objects that share a CUDA device link, only the first takes it in.
        if libraries[position].is_lone_object {
            let objects = libraries.iter().filter(|library| library.is_lone_object);
            for object in objects.flat_map(|library| library.file.units()) {
                supply.served_ids.extend(links::served(object));
            }
        }
        supply
    }

    /// Returns the SYCL kernels of `member` that a plain link would lose.
    pub fn lost_sycl_kernels(&self, member: &'a Unit) -> BTreeSet<&'a Name> {
        let mut own: BTreeSet<&Name> = member.launched(Model::Sycl).collect();
        own.extend(member.unlinked(Model::Sycl).flat_map(Entry::kernels));
        &own & &self.reach.lost_in_plain_link(member)
    }

    /// Returns whether `member`, which `route` takes, would be left without its device code.
    pub fn is_lacking(&self, route: Route, member: &'a Unit) -> bool {
        match route {
            Route::Sycl => !self.lost_sycl_kernels(member).is_empty(),
            Route::Nvcc => links::awaited(member).any(|id| !self.served_ids.contains(id)),
            Route::Llvm(_) if route.is_finished_in(member) || !route.is_needed_by(member) => false,
            Route::Llvm(model) => {
                let mut needed = names::anchors_of(member, model);
                needed.extend(symbols::awaited(member));
                needed.is_empty() || needed.iter().any(|name| !self.symbols.contains(name))
            }
        }
    }
}
