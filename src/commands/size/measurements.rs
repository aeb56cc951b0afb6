//! Measures all files below the paths, and each path as a whole.

use std::collections::HashSet;
use std::path::PathBuf;

use fatbundle_bundler::thin::{Service, Thin};
use fatbundle_format::{Error, FilePath, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::files::{self, FileRef, Found, Links, Walk};
use fatbundle_unbundler::model::SideRole;
use fatbundle_unbundler::package::Package;
use fatbundle_unbundler::report::size::{Breakdown, Measure, Remainder};
use fatbundle_unbundler::stores::Membership;

use super::layers::ContainerImages;
use crate::commands::report::stores::StoreSums;
use crate::commands::report::{self, UnreadRow};
use crate::process::CONTEXT;

/// What the user wants to know about each file and path.
pub struct SizeRequest {
    /// What to work out about each file.
    pub measure: Measure,
    /// The thinning whose saving is to be told. It names no GPU where none is.
    pub thin: Thin,
    /// The most bytes that a path may have.
    pub budget: Option<u64>,
}

/// All that was measured.
#[derive(Default)]
pub struct Measurements {
    /// The files that were named, or that may hold device code.
    pub files: Vec<MeasuredFile>,
    /// The files that the sums leave out.
    pub other_files: Vec<OtherFile>,
    /// The paths on the command line.
    pub paths: Vec<MeasuredPath>,
    /// The stores among the files.
    pub stores: StoreSums,
    /// The container images among and below them.
    pub container_images: ContainerImages,
    /// The packages that are counted in `paths`, each with the position of its path.
    counted_packages: HashSet<(usize, FilePath)>,
}

/// A file of the walk, with its side files.
pub struct MeasuredFile {
    /// The file.
    pub found: Found,
    /// Its own bytes.
    pub own: FileSizes,
    /// The bytes of each of its side files.
    pub side_files: Vec<FileSizes>,
    /// Its place in a store, if it is a store's.
    pub store: Option<Membership>,
    /// The parts that were passed by.
    pub unread: Vec<UnreadRow>,
    /// Why it could not be measured.
    pub error: Option<Error>,
}

/// The bytes of one file.
#[derive(Default)]
pub struct FileSizes {
    /// The file.
    pub path: FilePath,
    /// Where its bytes go.
    pub breakdown: Breakdown,
    /// What `thin --for` would save, if that was asked.
    pub saving: Option<u64>,
    /// How its device code stands to the GPUs of `--for`.
    pub service: Service,
}

/// A file that has no device code, is a copy, or could not be read.
pub struct OtherFile {
    /// The file.
    pub path: FilePath,
    /// Its bytes on disk.
    pub size: u64,
    /// Its bytes in its package, where they can be told from those of the other files.
    pub packed: Option<u64>,
    /// The row that it counts in.
    pub remainder: Remainder,
}

/// One of the paths on the command line.
pub struct MeasuredPath {
    /// The path.
    pub path: FilePath,
    /// Its bytes as it is.
    pub size: u64,
    /// The bytes that it would have once it is thinned and packed again, if the budget is for those.
    pub thinned: Option<u64>,
    /// The bytes of the packages that it is or holds.
    pub packed: Option<u64>,
    /// The bytes of all its files, once those packages are unpacked.
    pub on_disk: u64,
    /// The most bytes that it may have.
    pub budget: Option<u64>,
    /// How the device code of all its files stands to the GPUs of `--for`.
    service: Service,
}

impl MeasuredPath {
    /// Returns whether `thin` would refuse it, as none of its device code runs on the GPUs.
    pub fn is_refused_by_thin(&self) -> bool {
        self.service == Service::OtherGpus
    }

    /// Returns the bytes that the budget applies to.
    pub fn judged_size(&self) -> u64 {
        self.thinned.unwrap_or(self.size)
    }

    /// Returns whether it is larger than its budget, if it has one.
    pub fn is_over_budget(&self) -> Option<bool> {
        Some(self.judged_size() > self.budget?)
    }
}

impl MeasuredFile {
    fn new(found: &Found) -> Self {
        Self {
            found: found.clone(),
            own: FileSizes::default(),
            side_files: Vec::new(),
            store: None,
            unread: Vec::new(),
            error: None,
        }
    }

    fn with_side_files(&self) -> impl Iterator<Item = &FileSizes> {
        std::iter::once(&self.own).chain(&self.side_files)
    }

    /// A store's data files count with its code, as they go with it.
    fn may_have_device_code(&self) -> bool {
        !self.own.breakdown.targets.is_empty()
            || self.store.is_some()
            || !self.side_files.is_empty()
            || !self.unread.is_empty()
    }
}

impl SizeRequest {
    /// Measures the files below `paths`.
    pub fn run(&self, paths: &[PathBuf]) -> Result<Measurements> {
        // A budget for the thinned result has each path read twice.
        let _pipes = CONTEXT.keep_pipes();
        let mut all = Measurements::default();
        for path in paths {
            all.paths.push(MeasuredPath {
                path: path.into(),
                size: 0,
                thinned: None,
                packed: None,
                on_disk: 0,
                budget: self.budget,
                service: Service::default(),
            });
        }

        files::for_each_file(
            &CONTEXT,
            Walk::new(&CONTEXT, paths, Links::Skip),
            |found| self.measure_with_side_files(found),
            |found, measured| {
                all.add(found, measured);
                CONTEXT.check()
            },
        )?;

        all.withdraw_refused_savings();

        // What could not be read could not be thinned either, and has its error.
        if self.budget.is_some() && !self.thin.gpus.is_empty() && all.errors().next().is_none() {
            for (path, measured) in paths.iter().zip(&mut all.paths) {
                if measured.is_refused_by_thin() {
                    continue;
                }
                let root = FileRef::named(&CONTEXT, path)?;
                measured.thinned = Some(self.thin.weigh(&CONTEXT, path, &root)?);
            }
        }
        Ok(all)
    }

    fn measure_with_side_files(&self, found: &Found) -> Result<MeasuredFile> {
        let mut inventory = report::open(found)?.with_side_files();
        let mut service = Service::default();
        if inventory.root.split.is_some() && !self.thin.gpus.is_empty() {
            service = self.thin.preview(&inventory)?.service;
        }

        let mut side_files = std::mem::take(&mut inventory.side_files);
        // Several hosts share a kpack archive, so it counts as a file of its own.
        side_files.retain(|side| side.role != SideRole::Kpack);
        if inventory.root.split.is_some() {
            // A split host is shown with the images of its companions, but their bytes are theirs.
            inventory = Inventory::of(&inventory.context, &inventory.file, inventory.root.data)?;
        }

        let mut file = MeasuredFile::new(found);
        file.own = self.measure_alone(&inventory)?;
        file.own.service = file.own.service.max(service);
        file.store = inventory.in_store().cloned();
        file.unread = UnreadRow::all(&inventory);
        let faults = file.own.breakdown.faults.iter();
        file.unread.extend(faults.map(UnreadRow::of));

        for contents in side_files.into_iter().filter_map(|side| side.contents) {
            match contents.and_then(|side| self.measure_alone(&side)) {
                Ok(sizes) => file.side_files.push(sizes),
                Err(error) => file.unread.push(UnreadRow::of(&error)),
            }
        }
        Ok(file)
    }

    /// The saving is what `thin` itself would make of the file.
    fn measure_alone(&self, inventory: &Inventory) -> Result<FileSizes> {
        inventory.require_whole()?;
        let mut sizes = FileSizes {
            path: inventory.path().clone(),
            breakdown: self.measure.file(inventory)?,
            ..FileSizes::default()
        };
        if !self.thin.gpus.is_empty() {
            let preview = self.thin.preview(inventory)?;
            sizes.saving = Some(inventory.root.data.len().saturating_sub(preview.size));
            sizes.service = preview.service;
        }
        Ok(sizes)
    }
}

impl Measurements {
    fn add(&mut self, found: &Found, measured: Result<MeasuredFile>) {
        self.add_to_its_path(found);
        self.container_images.note(found);
        let file = measured.unwrap_or_else(|error| MeasuredFile {
            error: Some(error),
            ..MeasuredFile::new(found)
        });

        let given = &mut self.paths[found.argument];
        for sizes in file.with_side_files() {
            given.service = given.service.max(sizes.service);
        }

        if file.error.is_some() {
            self.add_other(found, Remainder::NotRead);
        } else if !found.is_named() && !file.may_have_device_code() {
            self.add_other(found, Remainder::WithoutDeviceCode);
            return;
        } else if found.same_as.is_some() {
            self.add_other(found, Remainder::Copies);
        } else if let Some(membership) = &file.store {
            self.stores.add(membership, found.size);
        }
        self.files.push(file);
    }

    /// Nothing is saved below a path that `thin` would refuse.
    fn withdraw_refused_savings(&mut self) {
        for file in &mut self.files {
            if !self.paths[file.found.argument].is_refused_by_thin() {
                continue;
            }
            file.own.saving = Some(0);
            for side_file in &mut file.side_files {
                side_file.saving = Some(0);
            }
        }
    }

    fn add_other(&mut self, found: &Found, remainder: Remainder) {
        self.other_files.push(OtherFile {
            path: found.path().clone(),
            size: size_on_disk(found),
            packed: found.packed,
            remainder,
        });
    }

    fn add_to_its_path(&mut self, found: &Found) {
        let given = &mut self.paths[found.argument];
        given.on_disk += size_on_disk(found);
        let Some(package) = outermost_package_within(&given.path, found) else {
            given.size += size_on_disk(found);
            return;
        };

        let key = (found.argument, package.path.clone());
        if self.counted_packages.insert(key) {
            given.size += package.size;
            *given.packed.get_or_insert(0) += package.size;
        }
    }

    /// Returns the files that could be measured.
    pub fn sound_files(&self) -> impl Iterator<Item = &MeasuredFile> {
        self.files.iter().filter(|file| file.error.is_none())
    }

    /// Returns why some files could not be measured.
    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        self.files.iter().filter_map(|file| file.error.as_ref())
    }

    /// Returns what the sums are made of: no copy, and no side file twice.
    pub fn counted(&self) -> Vec<&FileSizes> {
        self.each_once(|found| found.same_as.is_none())
    }

    /// Returns what the saving is made of. `thin` shrinks each copy, and a hard link takes no room.
    pub fn with_own_bytes(&self) -> Vec<&FileSizes> {
        self.each_once(|found| found.hard_link_to.is_none())
    }

    fn each_once(&self, counts: fn(&Found) -> bool) -> Vec<&FileSizes> {
        let mut counted = Vec::new();
        let mut side_files = Vec::new();
        for file in self.sound_files() {
            if counts(&file.found) {
                counted.push(&file.own);
                side_files.extend(&file.side_files);
            }
        }
        counted.extend(side_files);

        let mut seen = HashSet::new();
        counted.retain(|file| seen.insert(real_path(&file.path)));
        counted
    }

    /// Returns how many of the other files count in this row, and their bytes.
    pub fn others_in(&self, remainder: Remainder) -> (usize, u64) {
        let files = self.other_files.iter();
        let files = files.filter(|file| file.remainder == remainder);
        (files.clone().count(), files.map(|file| file.size).sum())
    }
}

/// A further name of a file takes no room.
fn size_on_disk(found: &Found) -> u64 {
    if found.hard_link_to.is_some() && found.file.package().is_none() {
        return 0;
    }
    found.size
}

/// Where the user has named a part of a package, that package is not among what was asked for.
fn outermost_package_within<'a>(given: &FilePath, found: &'a Found) -> Option<&'a Package> {
    let mut outermost = None;
    let mut next = found.file.package();
    while let Some(package) = next
        && package.path.to_name().len() >= given.to_name().len()
    {
        outermost = Some(&**package);
        next = package.outer.as_ref();
    }
    outermost
}

fn real_path(path: &FilePath) -> FilePath {
    match path.on_disk().map(|path| path.canonicalize()) {
        Some(Ok(real)) => FilePath::from(&real),
        _ => path.clone(),
    }
}
