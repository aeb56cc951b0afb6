//! An inventory with every image parsed and every host's expectations read. All checks, and `repair`, work on this.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::container::{Container, Format};
use fatbundle_format::image::Details;
use fatbundle_format::target::Target;
use fatbundle_format::{Error, Image, Name, Result};

use super::expectations::Host;
use crate::side_files::sidecar_paths;
use crate::{Entry, Inventory, examine, parallel};

pub struct Survey {
    pub inventory: Inventory,
    /// One for each of the inventory's units.
    pub parts: Vec<Part>,
    /// `xMIC.o` beside `x.o`, or `libxMIC.a` beside `libx.a`.
    pub companion: Option<Result<Box<Survey>>>,
}

pub struct Part {
    pub path: Arc<Path>,
    pub member: Option<Name>,
    pub is_linked: bool,
    pub host: Host,
    pub code: Vec<Code>,
    pub faults: Vec<Error>,
}

pub struct Code {
    pub image: Image,
    pub target: Target,
    pub format: Format,
    /// The position of its container in the part.
    pub container: usize,
    /// Whether it is finished and part of the program, so that any linker keeps it.
    pub ready: bool,
    /// `None` where the image does not parse.
    pub details: Option<Details>,
}

impl Code {
    pub fn is_sycl(&self) -> bool {
        self.target.model == "sycl"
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
        self.image.record().map_or_else(|| self.kernels().collect(), |record| record.names().collect())
    }

    /// Whether nothing can be said about its kernels.
    pub fn is_opaque(&self) -> bool {
        self.details
            .as_ref()
            .is_none_or(|details| details.kind == fatbundle_format::Kind::Opaque && details.kernels.is_empty())
    }

    /// Whether it is lost unless the vendor's driver does a device link.
    pub fn needs_device_link(&self) -> bool {
        !self.ready && matches!(self.format, Format::BundleSection | Format::OffloadBinary | Format::CudaFatbin)
    }
}

impl Part {
    /// The names under which this part registers device code when it is part of a program.
    pub fn registered(&self) -> impl Iterator<Item = &Name> {
        self.code.iter().filter(|code| code.ready).flat_map(Code::offered)
    }

    pub fn offered(&self) -> impl Iterator<Item = &Name> {
        self.code.iter().flat_map(Code::offered)
    }

    pub fn wanted(&self) -> impl Iterator<Item = &Name> {
        self.host.kernels.iter().chain(&self.host.entries)
    }

    pub fn offloads_to_mic(&self) -> bool {
        !self.host.mic.entries.is_empty()
            || self.host.imports.iter().any(|name| name.starts_with(b"__offload_target_acquire"))
    }

    pub fn code_of(&self, format: Format) -> impl Iterator<Item = &Code> {
        self.code.iter().filter(move |code| code.format == format)
    }

    /// `libx.a(x.o)`, for messages.
    pub fn label(&self) -> String {
        let file = Name::of_path(&self.path);
        self.member.as_ref().map_or(file.to_string(), |member| format!("{file}({member})"))
    }
}

impl Survey {
    pub fn open(path: &Path) -> Result<Self> {
        let mut survey = Self::of(Inventory::open(path)?);
        let companion = survey.inventory.companion_path();
        if survey.linked().is_none() && companion.is_file() {
            survey.companion = Some(Inventory::open(companion).map(|inventory| Self::of(inventory).into()));
        }
        Ok(survey)
    }

    /// A file whose name only happens to end in `MIC`, and that holds host code, is no companion.
    pub fn companion(&self) -> Result<Option<&Survey>> {
        let found = self.companion.as_ref().map(|found| found.as_deref().map_err(Error::clone)).transpose()?;
        Ok(found.filter(|found| found.inventory.units.iter().all(|unit| !unit.is_object)))
    }

    pub fn of(inventory: Inventory) -> Self {
        let path: Arc<Path> = inventory.path.as_path().into();
        let mut parts = parallel::map(&inventory.units, |unit| {
            let mut faults = unit.problems.clone();
            let host = unit
                .object()
                .and_then(|object| object.map_or(Ok(Host::default()), |object| Host::read(&object, &unit.containers)));
            let mut host = host.map_err(|fault| faults.push(fault)).unwrap_or_default();
            let is_emptied = |container: &&Container| container.loaded && container.device_images().next().is_none();
            let lacks_relocatable_code = unit.containers.is_empty()
                && !unit.is_linked
                && host.imports.iter().any(|name| name.starts_with(b"__hip_fatbin"));
            host.wrappers.dangling +=
                unit.containers.iter().filter(is_emptied).count() + usize::from(lacks_relocatable_code);
            Part {
                path: path.clone(),
                member: unit.name().cloned(),
                is_linked: unit.is_linked,
                host,
                code: Vec::new(),
                faults,
            }
        });
        let entries: Vec<Entry> = inventory.entries().collect();
        for (entry, details) in entries.iter().zip(examine::each(&entries, |entry| entry.image.inspect())) {
            let (part, container) = (&mut parts[entry.place.0], entry.container);
            let details = details.map_err(|fault| part.faults.push(fault)).ok();
            let ready =
                container.loaded && container.section.as_ref().is_none_or(|section| !section.starts_with(b"__nv_rel"));
            part.code.push(Code {
                image: entry.image.clone(),
                target: entry.image.parsed_target(),
                format: container.format,
                container: entry.place.1,
                ready,
                details,
            });
        }
        parts.iter_mut().for_each(|part| part.faults.dedup_by_key(|fault| fault.to_string()));
        Self { inventory, parts, companion: None }
    }

    pub fn path(&self) -> &Path {
        &self.inventory.path
    }

    /// The one part of a program or shared library.
    pub fn linked(&self) -> Option<&Part> {
        self.parts.first().filter(|part| part.is_linked && self.inventory.archive.is_none())
    }

    pub fn code(&self) -> impl Iterator<Item = &Code> {
        self.parts.iter().flat_map(|part| &part.code)
    }

    pub fn registered(&self) -> BTreeSet<&Name> {
        self.parts.iter().flat_map(Part::registered).collect()
    }

    /// The libraries that `repair` has written for this file, which lie beside it.
    pub fn sidecar_paths(&self) -> Vec<PathBuf> {
        self.linked().map_or(Vec::new(), |part| sidecar_paths(self.path(), &part.host.libraries))
    }

    pub fn sidecars(&self) -> Result<Vec<Survey>> {
        self.sidecar_paths().iter().filter(|path| path.is_file()).map(|path| Self::open(path)).collect()
    }
}
