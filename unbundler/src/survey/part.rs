//! What a survey knows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use fatbundle_format::container::Format;
use fatbundle_format::image::Details;
use fatbundle_format::requests::Wrapper;
use fatbundle_format::target::{Model, Target};
use fatbundle_format::{Error, Image, Kind, Location, Name, Result};

use crate::Inventory;
use crate::tree::{Module, Node};

pub struct Survey {
    pub inventory: Inventory,
    /// One for each of the inventory's units.
    pub parts: Vec<Part>,
    /// `xMIC.o` beside `x.o`, or `libxMIC.a` beside `libx.a`.
    pub companion: Option<Result<Box<Survey>>>,
    /// The libraries that `repair` wrote beside a linked file.
    pub side_libraries: Vec<Survey>,
}

pub struct Part {
    pub node: Arc<Node>,
    pub host: Host,
    pub code: Vec<Code>,
    pub modules: Vec<Module>,
    /// Why parts of it could not be read.
    pub faults: Vec<Error>,
}

/// What a host's code will ask for, and what it defines.
#[derive(Default)]
pub struct Host {
    /// The kernels that it asks each runtime for by name.
    pub launches: BTreeMap<Model, BTreeSet<Name>>,
    /// The kernels in LLVM's offload entries, which serve several models.
    pub entries: BTreeSet<Name>,
    pub wrappers: Vec<Wrapper>,
    pub symbol_rows: Vec<(Name, Name)>,
    /// In an object: the global symbols that it defines, and those of them that no other may define.
    pub exports: Vec<Name>,
    pub strong_exports: Vec<Name>,
    pub imports: Vec<Name>,
    pub libraries: Vec<Name>,
    /// Intel's compilers leave only this in an object under `-ipo`.
    pub has_intermediate_code: bool,
}

pub struct Code {
    pub image: Image,
    pub format: Format,
    /// The position of its module in the part.
    pub module: usize,
    /// Whether it is finished and part of the program, so that any linker keeps it.
    pub ready: bool,
    /// `None` where the image does not parse.
    pub details: Option<Details>,
}

impl Host {
    pub fn launched(&self, model: Model) -> impl Iterator<Item = &Name> {
        self.launches.get(&model).into_iter().flatten()
    }

    pub fn imports_any(&self, prefix: &str) -> bool {
        self.imports
            .iter()
            .any(|name| name.starts_with(prefix.as_bytes()))
    }
}

impl Code {
    pub fn target(&self) -> &Target {
        &self.image.target
    }

    pub fn is(&self, model: Model) -> bool {
        self.image.target.model == model
    }

    pub fn kind(&self) -> Option<Kind> {
        self.details.as_ref().map(|details| details.kind)
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Name> {
        self.details.iter().flat_map(Details::kernel_names)
    }

    pub fn exports(&self) -> impl Iterator<Item = &Name> {
        self.details.iter().flat_map(|details| &details.exports)
    }

    pub fn imports(&self) -> impl Iterator<Item = &Name> {
        self.details.iter().flat_map(|details| &details.imports)
    }

    /// The names that a runtime will find it by: those of its record where it has one, and else its own.
    pub fn offered(&self) -> Vec<&Name> {
        self.image.record().map_or_else(
            || self.kernels().collect(),
            |record| record.names().collect(),
        )
    }

    /// Whether nothing can be said about its kernels.
    pub fn is_opaque(&self) -> bool {
        self.kind().is_none_or(|kind| kind == Kind::Opaque) && self.kernels().next().is_none()
    }

    /// Whether it is lost unless the vendor's driver does a device link.
    pub fn needs_device_link(&self) -> bool {
        !self.ready && self.format.feeds_device_link
    }
}

impl Part {
    pub fn location(&self) -> &Location {
        &self.node.location
    }

    /// The names under which this part registers device code when it is part of a program.
    pub fn registered(&self) -> impl Iterator<Item = &Name> {
        self.code
            .iter()
            .filter(|code| code.ready)
            .flat_map(Code::offered)
    }

    pub fn offered(&self) -> impl Iterator<Item = &Name> {
        self.code.iter().flat_map(Code::offered)
    }

    /// All that it asks of code in the same link. MIC's device half is linked apart.
    pub fn wanted(&self) -> impl Iterator<Item = &Name> {
        let launches = self
            .host
            .launches
            .iter()
            .filter(|(model, _)| **model != Model::Mic);
        launches
            .flat_map(|(_, names)| names)
            .chain(&self.host.entries)
    }

    pub fn code_of(&self, format: Format) -> impl Iterator<Item = &Code> {
        self.code.iter().filter(move |code| code.format == format)
    }

    pub fn has(&self, format: Format) -> bool {
        self.code_of(format).next().is_some()
    }

    pub fn unlinked(&self, model: Model) -> impl Iterator<Item = &Code> {
        self.code
            .iter()
            .filter(move |code| code.is(model) && code.needs_device_link())
    }
}

impl Survey {
    /// A file whose name only happens to end in `MIC`, and that holds host code, is no companion.
    pub fn companion(&self) -> Result<Option<&Survey>> {
        let found = self
            .companion
            .as_ref()
            .map(|found| found.as_deref().map_err(Error::clone))
            .transpose()?;
        Ok(found.filter(|found| found.parts.iter().all(|part| !part.node.is_host())))
    }

    pub fn path(&self) -> &Path {
        self.inventory.path()
    }

    pub fn is_archive(&self) -> bool {
        self.inventory.archive().is_some()
    }

    /// The one part of a program or shared library.
    pub fn linked(&self) -> Option<&Part> {
        self.parts
            .first()
            .filter(|_| self.inventory.root.is_linked())
    }

    pub fn with_side_libraries(&self) -> impl Iterator<Item = &Survey> + Clone {
        [self].into_iter().chain(&self.side_libraries)
    }

    pub fn code(&self) -> impl Iterator<Item = &Code> {
        self.parts.iter().flat_map(|part| &part.code)
    }

    pub fn registered(&self) -> BTreeSet<&Name> {
        self.parts.iter().flat_map(Part::registered).collect()
    }
}
