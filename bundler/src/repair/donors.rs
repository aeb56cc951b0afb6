//! What `--from` offers.

use fatbundle_unbundler::files::{Links, Walk};
use fatbundle_unbundler::model::SideRole;
use fatbundle_unbundler::verify::FileChecker;
use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use fatbundle_format::container::attributes::Record;
use fatbundle_format::{Error, FilePath, Image, Name, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::manifest::{self, Manifest};
use fatbundle_unbundler::model::{Inventory, Unit};
use fatbundle_unbundler::runtime::mic::companion_of;
use fatbundle_unbundler::wording::{count, demangle};
use fatbundle_unbundler::{Checks, Context, Finding, Severity};

use super::offer::Offer;

#[derive(Default)]
pub(super) struct Donors {
    pub files: Vec<Inventory>,
    /// The images that come with a registration record, and where from.
    pub registered: Vec<(FilePath, Image)>,
    pub modules: Vec<Offer>,
    pub has_manifest: bool,
}

impl Donors {
    pub fn open(context: &Context, paths: &[PathBuf]) -> Result<Self> {
        let paths: Vec<PathBuf> = paths
            .iter()
            .map(|path| {
                Some(path.join(manifest::FILE_NAME))
                    .filter(|file| file.is_file())
                    .unwrap_or(path.clone())
            })
            .collect();
        let mut donors = Self::default();
        for found in Walk::new(context, &paths, Links::Follow) {
            match found
                .open(context)
                .map(Inventory::with_side_files)
                .and_then(sound)
            {
                Ok(inventory) if found.is_named() && inventory.is_no_binary() => {
                    let manifest = Manifest::read(context, found.path().name())?;
                    let images = manifest.load_images()?;
                    donors.has_manifest = true;
                    donors
                        .modules
                        .extend(Offer::of_manifest(&manifest, &images)?);
                    let registered = images.into_iter().filter(|image| image.record().is_some());
                    donors
                        .registered
                        .extend(registered.map(|image| (found.path().clone(), image)));
                }
                Ok(mut inventory) => {
                    let side_files = std::mem::take(&mut inventory.side_files);
                    donors.files.push(inventory);
                    for side_file in side_files {
                        if side_file.role == SideRole::KernelLibrary {
                            donors.files.extend(side_file.contents.and_then(Result::ok));
                        }
                    }
                }
                Err(fault) if found.is_named() => return Err(fault),
                Err(_) => {}
            }
        }
        for inventory in &donors.files {
            donors
                .modules
                .extend(inventory.units().into_iter().flat_map(Offer::of_unit));
            let images = inventory
                .own_entries()
                .into_iter()
                .filter(|code| code.image().record().is_some());
            donors
                .registered
                .extend(images.map(|code| (inventory.path().to_owned(), code.image().clone())));
        }
        Ok(donors)
    }

    /// The objects and archive members among the donors.
    pub fn objects(&self) -> impl Iterator<Item = &Unit> {
        self.files
            .iter()
            .flat_map(Inventory::units)
            .filter(|unit| !unit.is_linked())
    }

    /// The registered images that hold any of `kernels`, from the first donor that has each, and the images that those import from.
    pub fn images_for(&self, kernels: &BTreeSet<&Name>) -> Vec<usize> {
        let (mut chosen, mut supplied) = (BTreeSet::new(), HashSet::new());
        let positions: Vec<usize> = (0..self.registered.len()).collect();
        let record = |position: usize| self.registered[position].1.record().into_iter();
        for donor in positions.chunk_by(|&a, &b| self.registered[a].0 == self.registered[b].0) {
            let is_needed = |&position: &usize| {
                record(position)
                    .flat_map(|record| record.names())
                    .any(|name| kernels.contains(name) && !supplied.contains(name))
            };
            let mut pending: Vec<usize> = donor.iter().copied().filter(is_needed).collect();
            while let Some(position) = pending.pop() {
                if chosen.insert(position) {
                    supplied.extend(record(position).flat_map(|record| record.names()));
                    let near = Vec::from_iter(
                        self.imported_by(position, donor)
                            .into_iter()
                            .map(|index| donor[index]),
                    );
                    pending.extend(if near.is_empty() {
                        self.imported_by(position, &positions)
                    } else {
                        near
                    });
                }
            }
        }
        chosen.into_iter().collect()
    }

    /// Which of the images `among` export what the image at `position` imports, or hold virtual functions that it
    /// may call, as indexes into `among`.
    pub fn imported_by(&self, position: usize, among: &[usize]) -> Vec<usize> {
        let links = |position: usize, symbols, sets| {
            let record = self.registered[position].1.record();
            let names = record
                .into_iter()
                .flat_map(move |record| record.property_names(symbols));
            names
                .map(|name| (false, name.as_bytes()))
                .chain(virtual_sets(record, sets).map(|set| (true, set)))
        };
        let needs: HashSet<_> = links(
            position,
            "SYCL/imported symbols",
            "uses-virtual-functions-set",
        )
        .collect();
        let candidates = 0..if needs.is_empty() { 0 } else { among.len() };
        let supplies = |&index: &usize| {
            links(
                among[index],
                "SYCL/exported symbols",
                "virtual-functions-set",
            )
            .any(|link| needs.contains(&link))
        };
        candidates.filter(supplies).collect()
    }

    pub fn lacks(&self, kernels: &BTreeSet<&Name>) -> Error {
        let names = format!(
            "{}: {}",
            count(kernels.len(), "kernel"),
            Name::list(
                kernels
                    .iter()
                    .map(|name| format!("{} ({name})", demangle(name)))
            )
        );
        if self.files.is_empty() && self.registered.is_empty() {
            let hint = "name a good binary, a manifest or the original objects with --from; if no build ever had the \
                        code, compile with -fsycl";
            return Error::refused(format!("there is no device code for {names}")).hint(hint);
        }
        Error::refused(format!("no donor has the device code for {names}"))
            .hint("use a donor that was built from the same sources")
    }
}

/// The value is its length in bits, in eight bytes, and then names between commas.
fn virtual_sets<'a>(
    record: Option<&'a Record>,
    property: &'a str,
) -> impl Iterator<Item = &'a [u8]> {
    let sets = record
        .into_iter()
        .flat_map(|record| &record.property_sets)
        .filter(|set| set.name == "SYCL/virtual functions");
    let values = sets
        .flat_map(|set| &set.properties)
        .filter(move |found| found.name == property);
    values
        .flat_map(|value| {
            value
                .bytes
                .get(8..)
                .unwrap_or_default()
                .split(|byte| b",\0".contains(byte))
        })
        .filter(|name| !name.is_empty())
}

pub(super) fn findings(context: &Context, inventory: &Inventory) -> Result<Vec<Finding>> {
    let checks = Checks {
        context: context.clone(),
        ..Checks::default()
    };
    FileChecker::new(&checks)?.check(inventory)
}

/// Damaged device code must not be spread.
fn sound(inventory: Inventory) -> Result<Inventory> {
    let findings = findings(&inventory.context, &inventory)?;
    let damage = [
        codes::DAMAGED,
        codes::KERNEL_NOT_IN_IMAGE,
        codes::IMAGE_TARGET_MISMATCH,
    ];
    let is_damage = |finding: &&Finding| {
        finding.is_any(&damage)
            && finding.severity == Severity::Error
            && finding.location.file.name() != companion_of(inventory.path().name())
    };
    let damage = findings.iter().find(is_damage);
    damage.map_or(Ok(inventory), |finding| {
        Err(refusal(finding, "this donor is unsound"))
    })
}

pub(super) fn refusal(finding: &Finding, lead: &str) -> Error {
    let symbols = if finding.symbols.is_empty() {
        String::new()
    } else {
        format!(" ({})", Name::list(finding.symbols.iter().map(demangle)))
    };
    let error =
        Error::refused(format!("{lead}: {}{symbols}", finding.message)).within(&finding.location);

    finding.fix.iter().fold(error, |error, fix| error.hint(fix))
}
