//! A module, as the rules for GPUs see it.

use std::sync::{Arc, OnceLock};

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;
use fatbundle_format::image::Details;
use fatbundle_format::{Kind, Name, Result, stream};

use super::ThinMark;
use crate::model::{Leaf, Module};

/// How a module comes to a GPU.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// The runtime is given it, or the file is nothing else.
    Registered,
    /// The library's own code picks it from among its data.
    Hidden,
    /// It still needs a device link.
    Unlinked,
    /// It went into a device link, whose result is there too.
    Superseded,
}

/// A module with its leaves, and with its place among the other modules of its file.
pub struct Loadable<'a> {
    /// The module.
    pub module: Module<'a>,
    /// Its programming model.
    pub model: Model,
    /// How it comes to a GPU.
    pub role: Role,
    /// The images among which a driver chooses.
    pub leaves: Vec<&'a Leaf>,
    /// Whether it has a kernel or variable, or a function that a device link may need.
    pub counts: bool,
    /// The positions of the modules that it was device-linked from.
    pub sources: Arc<[usize]>,
    /// What `thin --for` has noted in it.
    pub mark: Option<ThinMark>,
    names: OnceLock<Option<Vec<Name>>>,
}

impl<'a> Loadable<'a> {
    /// Collects the leaves of `module`.
    pub fn new(module: Module<'a>, role: Role) -> Result<Self> {
        let mut leaves = Vec::with_capacity(module.entries().len());
        for entry in module.entries() {
            leaves.extend(entry.leaves()?);
        }
        // Intel's own drivers hold such images, so they say nothing of what a program runs on.
        let format = module.container().format;
        let is_judged = format != Format::EMBEDDED_INTEL;
        Ok(Self {
            module,
            model: module.model(),
            role,
            counts: is_judged && (!leaves.is_empty() || format.may_be_empty),
            leaves,
            sources: Arc::default(),
            mark: ThinMark::of(module.container()),
            names: OnceLock::new(),
        })
    }

    /// Returns the leaf that is quickest to read.
    pub fn smallest(&self) -> Option<&'a Leaf> {
        let leaves = self.leaves.iter().copied();
        leaves.min_by_key(|leaf| (leaf.is_undecoded(), leaf.stored_size()))
    }

    /// Returns its kernels, or else its variables. That is `None` where they cannot be read.
    pub fn names(&self) -> Option<&[Name]> {
        self.names.get_or_init(|| self.read_names()).as_deref()
    }

    fn read_names(&self) -> Option<Vec<Name>> {
        let smallest = self.smallest()?;
        let mut parsed = self.module.entries().filter(|entry| entry.is_parsed());
        if let Some(entry) = parsed.find(|entry| entry.location() == smallest.location) {
            return names_in(entry.details()?);
        }

        let details = smallest.image.inspect();
        stream::release(&smallest.image.data);
        names_in(&details.ok()?)
    }
}

fn names_in(details: &Details) -> Option<Vec<Name>> {
    if matches!(details.kind, Kind::CudaLto | Kind::TileIr | Kind::Opaque) {
        return None;
    }
    if details.kernels.is_empty() {
        return Some(details.variables.clone());
    }
    Some(details.kernel_names().cloned().collect())
}
