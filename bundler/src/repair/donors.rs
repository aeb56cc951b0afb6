//! What `--from` offers.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Image, Name, Result};
use fatbundle_unbundler::manifest::{self, Manifest};
use fatbundle_unbundler::text::{count, demangle};
use fatbundle_unbundler::verify::{Part, Survey};
use fatbundle_unbundler::{Checks, Inventory, Severity, Unit, input};

#[derive(Default)]
pub(super) struct Donors {
    pub files: Vec<Survey>,
    /// The images that come with a registration record, and where from.
    pub registered: Vec<(PathBuf, Image)>,
}

fn is_manifest(path: &Path) -> Result<bool> {
    let head = input::open(path)?.head(64)?;
    Ok(head.iter().find(|byte| !byte.is_ascii_whitespace() && !b"\0\xef\xbb\xbf\xfe\xff".contains(byte)) == Some(&b'{'))
}

impl Donors {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let paths: Vec<PathBuf> = paths
            .iter()
            .map(|path| Some(path.join(manifest::FILE_NAME)).filter(|file| file.is_file()).unwrap_or(path.clone()))
            .collect();
        let mut donors = Self::default();
        for found in input::walk(&paths) {
            found.error.map_or(Ok(()), Err)?;
            if found.named && is_manifest(&found.path)? {
                let images = Manifest::read(&found.path)?.load_images()?;
                donors.registered.extend(
                    images
                        .into_iter()
                        .filter(|image| image.record().is_some())
                        .map(|image| (found.path.clone(), image)),
                );
                continue;
            }
            match Inventory::open(&found.path).map(Survey::of).and_then(sound) {
                Ok(survey) => {
                    let sidecars = survey.sidecars()?.into_iter().map(sound).collect::<Result<Vec<_>>>()?;
                    donors.files.extend([survey].into_iter().chain(sidecars));
                }
                Err(fault) if found.named => return Err(fault),
                Err(_) => {}
            }
        }
        for survey in &donors.files {
            let images = survey.code().filter(|code| code.image.record().is_some());
            donors.registered.extend(images.map(|code| (survey.path().to_owned(), code.image.clone())));
        }
        Ok(donors)
    }

    /// The objects and archive members among the donors.
    pub fn objects(&self) -> impl Iterator<Item = (&Part, &Unit)> {
        self.files
            .iter()
            .flat_map(|survey| survey.parts.iter().zip(&survey.inventory.units))
            .filter(|(part, _)| !part.is_linked)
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
                    pending.extend(self.imported_by(position, donor).into_iter().map(|index| donor[index]));
                }
            }
        }
        chosen.into_iter().collect()
    }

    /// Which of the images `among` export what the image at `position` imports, as indexes into `among`.
    pub fn imported_by(&self, position: usize, among: &[usize]) -> Vec<usize> {
        let names = |position: usize, set| {
            self.registered[position].1.record().into_iter().flat_map(move |record| record.property_names(set))
        };
        let imports: HashSet<&Name> = names(position, "SYCL/imported symbols").collect();
        let candidates = 0..if imports.is_empty() { 0 } else { among.len() };
        candidates
            .filter(|&index| names(among[index], "SYCL/exported symbols").any(|name| imports.contains(name)))
            .collect()
    }

    pub fn lacks(&self, kernels: &BTreeSet<&Name>) -> Error {
        let names = format!(
            "{}: {}",
            count(kernels.len(), "kernel"),
            Name::list(kernels.iter().map(|name| format!("{} ({name})", demangle(name))))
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

/// Damaged device code must not be spread.
fn sound(survey: Survey) -> Result<Survey> {
    let findings = Checks::default().verifier()?.check(&survey, &[])?;
    let is_damage = |code| ["damaged", "kernel-not-in-image", "image-target-mismatch"].contains(&code);
    let damage = findings.iter().find(|finding| finding.severity == Severity::Error && is_damage(finding.code));
    damage.map_or(Ok(survey), |finding| Err(super::refusal(finding, "this donor is unsound")))
}
