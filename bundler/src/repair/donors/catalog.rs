//! Opens the donors, and finds the SYCL images that hold some kernels.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, FilePath, Name, Result};
use fatbundle_unbundler::files::{Found, Links, Walk};
use fatbundle_unbundler::manifest::{self, Manifest};
use fatbundle_unbundler::model::{SideRole, Unit};
use fatbundle_unbundler::runtime::mic::companion_of;
use fatbundle_unbundler::wording::{count, demangle};
use fatbundle_unbundler::{Context, Inventory, Severity};

use super::findings::{DAMAGE, refusal, verify};
use super::modules::DonorModule;
use super::registered::{DonorImage, needs_of, supplies_of};
use crate::repair::units::registered_names;

/// All that `--from` names.
#[derive(Default)]
pub struct Donors {
    /// Every file that was read, those that a manifest names included.
    pub paths: Vec<FilePath>,
    /// The binaries, and the libraries of kernels that they load.
    pub files: Vec<Inventory>,
    /// The images that come with a SYCL record. Those of one donor lie together.
    pub images: Vec<DonorImage>,
    /// All other images, as the modules of each file or member.
    pub modules: Vec<Vec<DonorModule>>,
    /// Whether a manifest has code that still needs its device link.
    has_unlinked_manifest: bool,
}

impl Donors {
    /// Opens the donors at `paths`. In a folder or package, what is unsound is passed by.
    pub fn open(context: &Context, paths: &[PathBuf]) -> Result<Self> {
        let paths: Vec<PathBuf> = paths.iter().map(|path| manifest_or_self(path)).collect();
        let mut donors = Self::default();
        for found in Walk::new(context, &paths, Links::Follow) {
            match open_sound(context, &found) {
                Ok(inventory) if found.is_named() && inventory.is_no_binary() => {
                    donors.add_manifest(&Manifest::read(context, found.path().name())?)?;
                }
                Ok(inventory) => donors.add_file(inventory),
                Err(fault) if found.is_named() => return Err(fault),
                Err(_) => context.check()?,
            }
        }
        Ok(donors)
    }

    fn add_manifest(&mut self, manifest: &Manifest) -> Result<()> {
        let images = manifest.load_images()?;
        for modules in DonorModule::of_manifest(manifest, &images)? {
            let mut keys = modules.iter().flat_map(|module| &module.keys);
            self.has_unlinked_manifest |= keys.any(|key| !key.is_finished);
            self.modules.push(modules);
        }

        for image in images.into_iter().filter(|it| it.record().is_some()) {
            let donor = FilePath::from(&manifest.path);
            self.images.push(DonorImage { donor, image });
        }
        self.paths.extend(manifest.files()?.iter().map(Into::into));
        Ok(())
    }

    fn add_file(&mut self, mut inventory: Inventory) {
        for unit in inventory.units() {
            let source = unit.location.to_string();
            self.modules.push(DonorModule::of_unit(unit, &source));
            for image in unit.images().filter(|image| image.record().is_some()) {
                self.images.push(DonorImage {
                    donor: inventory.path().clone(),
                    image: image.clone(),
                });
            }
        }

        let side_files = std::mem::take(&mut inventory.side_files);
        // Nothing comes from the other files that a folder of donors holds.
        if inventory.has_device_code() {
            self.paths.push(inventory.path().clone());
        }
        self.files.push(inventory);
        for side_file in side_files {
            if side_file.role == SideRole::KernelLibrary
                && let Some(Ok(library)) = side_file.contents
            {
                self.add_file(library);
            }
        }
    }

    /// Returns the objects and archive members among the donors.
    pub fn objects(&self) -> Vec<&Unit> {
        let units = self.files.iter().flat_map(Inventory::units);
        units.filter(|unit| !unit.is_linked()).collect()
    }

    /// Returns whether a donor has code that still needs its device link.
    pub fn have_unlinked_code(&self) -> bool {
        let mut entries = self.objects().into_iter().flat_map(Unit::entries);
        self.has_unlinked_manifest || entries.any(|entry| entry.needs_device_link())
    }

    /// Returns the images that hold any of `kernels`, each from the first donor that has it, and
    /// the images that those need.
    pub fn images_for(&self, kernels: &BTreeSet<&Name>) -> Vec<&DonorImage> {
        let all: Vec<usize> = (0..self.images.len()).collect();
        let mut chosen = BTreeSet::new();
        let mut lacking = kernels.clone();
        for of_donor in all.chunk_by(|&a, &b| self.images[a].donor == self.images[b].donor) {
            let mut pending = of_donor.to_vec();
            pending.retain(|&at| self.names_at(at).iter().any(|name| lacking.contains(name)));

            while let Some(position) = pending.pop() {
                if !chosen.insert(position) {
                    continue;
                }
                for name in self.names_at(position) {
                    lacking.remove(name);
                }
                let mut suppliers = self.suppliers_of(position, of_donor);
                if suppliers.is_empty() {
                    suppliers = self.suppliers_of(position, &all);
                }
                pending.extend(suppliers);
            }
        }
        chosen.into_iter().map(|at| &self.images[at]).collect()
    }

    fn names_at(&self, position: usize) -> Vec<&Name> {
        registered_names(&self.images[position].image)
    }

    /// Returns those of `candidates` that have something which the image at `position` needs.
    fn suppliers_of(&self, position: usize, candidates: &[usize]) -> Vec<usize> {
        let needs: HashSet<_> = needs_of(&self.images[position].image).into_iter().collect();
        if needs.is_empty() {
            return Vec::new();
        }
        let mut suppliers = candidates.to_vec();
        suppliers.retain(|&at| {
            let supplies = supplies_of(&self.images[at].image);
            supplies.iter().any(|supply| needs.contains(supply))
        });
        suppliers
    }

    /// Returns the refusal for `kernels` that no donor has.
    pub fn lack(&self, kernels: &BTreeSet<&Name>) -> Error {
        let names = kernels.iter().map(|it| format!("{} ({it})", demangle(it)));
        let kernels = format!("{}: {}", count(kernels.len(), "kernel"), Name::list(names));
        if self.files.is_empty() && self.images.is_empty() {
            let hint = "name a good binary, a manifest or the original objects with --from; if no \
                        build ever had the code, compile with -fsycl";
            return Error::refused(format!("there is no device code for {kernels}")).hint(hint);
        }
        Error::refused(format!("no donor has the device code for {kernels}"))
            .hint("use a donor that was built from the same sources")
    }
}

/// A folder that `extract` wrote stands for its manifest.
fn manifest_or_self(path: &Path) -> PathBuf {
    let manifest = path.join(manifest::FILE_NAME);
    if manifest.is_file() {
        return manifest;
    }
    path.into()
}

/// Opens a donor, unless its device code is damaged. Its MIC companion does not count.
fn open_sound(context: &Context, found: &Found) -> Result<Inventory> {
    let inventory = found.open(context)?.with_side_files();
    let companion = companion_of(inventory.path().name());
    for finding in verify(&inventory, None)? {
        if finding.severity == Severity::Error
            && finding.is_any(DAMAGE)
            && finding.location.file.name() != companion
        {
            return Err(refusal(&finding, "this donor is unsound"));
        }
    }
    Ok(inventory)
}
