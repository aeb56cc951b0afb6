//! Shares out the files of a wheel.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::companions::{self, WheelSet};
use fatbundle_unbundler::files::{self, Exclusions, FileRef, Found, Links, Walk};
use fatbundle_unbundler::io::system;
use fatbundle_unbundler::package::{Class, Package};
use fatbundle_unbundler::stores::{Part, StoreFile};

use super::description::Description;
use super::store_digest::StoreDigest;
use super::store_files::{self, Home};
use crate::edit::wheel::NewWheel;
use crate::edit::{FileEdit, FileMode, FileModes, PackageEdit};
use crate::split::groups::Group;
use crate::split::movable::Staying;
use crate::split::naming::Naming;
use crate::split::output::Job;
use crate::split::report::{SplitReport, WrittenCompanion};
use crate::split::splitter::{SplitFile, Splitter, original_of};
use crate::split::tally::{Claims, Tally};

/// The wheels while they are filled, which several threads do at once.
struct Wheels<'a> {
    job: &'a Job<'a>,
    description: &'a Description,
    splitter: Splitter<'a>,
    host: PackageEdit,
    modes: FileModes,
    /// These have one for each group.
    devices: Vec<NewWheel>,
    store_digests: Vec<StoreDigest>,
    /// Whether the wheel for all other code has got a file.
    has_other: AtomicBool,
    /// Whether a file of a store has moved.
    has_moved_store: AtomicBool,
    claims: Mutex<Claims>,
}

/// Writes the host wheel and the device wheels side by side.
pub(in crate::split) fn split(job: &Job, package: &Arc<Package>) -> Result<SplitReport> {
    let description = Description::read(package)?;
    if package.find(&description.wheel_set_path()).is_some() {
        let refusal = Error::refused("it was written by `split`").in_file(&package.path);
        return Err(refusal.hint("join the wheels again with `fatbundle repair --from`"));
    }
    let naming = Naming {
        distribution: Some(description.distribution.clone()),
        is_optional: job.options.is_optional,
    };
    let mut devices = Vec::new();
    for group in &job.groups {
        devices.push(NewWheel::new(job.context, description.device_name(group)));
    }
    let wheels = Wheels {
        job,
        description: &description,
        splitter: Splitter::new(job, &naming),
        host: PackageEdit::new(package),
        modes: FileModes::of(package)?,
        devices,
        store_digests: job.groups.iter().map(|_| StoreDigest::default()).collect(),
        has_other: AtomicBool::default(),
        has_moved_store: AtomicBool::default(),
        claims: Mutex::default(),
    };

    let mut tally = Tally::new(job);
    let walk = Walk::below(job.context, job.path, &job.root, Links::Skip);
    files::for_each_file(
        job.context,
        walk.excluding(&Exclusions::new(&job.options.excluded)?),
        |found| wheels.take(found),
        |found, file| {
            job.context.check()?;
            match file {
                Ok(file) => tally.add(found.path(), &file),
                Err(failure) => tally.report.failures.push(failure),
            }
            Ok(())
        },
    )?;
    if !tally.report.failures.is_empty() {
        return Ok(tally.report);
    }

    let mut report = tally.conclude(&package.path)?;
    wheels.write(&mut report)?;
    Ok(report)
}

impl Wheels<'_> {
    /// Splits one file, and hands its parts to the wheels.
    fn take(&self, found: &Found) -> Result<SplitFile> {
        if let Some(listed) = found.store.as_ref().map(|it| it.file())
            && listed.part == Part::Package
            && self.holds(&listed.file)
        {
            return self.take_store_package(found, listed);
        }
        if !found.is_binary() && found.store.is_none() {
            return Ok(SplitFile::default());
        }

        let inventory = found.open(self.job.context)?;
        if !self.holds(&found.file) {
            inventory.require_whole()?;
            let reason = "it lies in a package inside the wheel";
            return Ok(SplitFile::unchanged(&inventory, reason));
        }
        match inventory.in_store() {
            Some(membership) => self.take_store_file(&inventory, membership.file()),
            None => self.take_library(found, &inventory),
        }
    }

    /// Returns whether `file` lies right in the wheel, and not in a package inside that.
    fn holds(&self, file: &FileRef) -> bool {
        file.path.package() == Some(&self.host.package().path)
    }

    /// The walk yields the files inside such a package. The first of them moves all of it.
    fn take_store_package(&self, inner: &Found, listed: &StoreFile) -> Result<SplitFile> {
        let path = &listed.file.path;
        if !self.claims().claim(path.name(), path)? {
            return Ok(SplitFile::default());
        }
        let mut package = inner.clone();
        package.file = listed.file.clone();
        package.class = Class::Plain;
        self.take_store_file(&package.open(self.job.context)?, listed)
    }

    fn take_store_file(&self, inventory: &Inventory, listed: &StoreFile) -> Result<SplitFile> {
        let groups = &self.job.groups;
        let data = &inventory.root.data;
        let mut file = SplitFile {
            served_groups: store_files::served_groups(inventory, listed, groups),
            ..SplitFile::default()
        };
        match store_files::home_of(inventory, listed, groups) {
            Home::Host(reason) => file.staying = Staying([(reason.into(), data.len())].into()),
            Home::Group(group) => {
                let name = listed.file.path.name();
                let new_name = self.add(group, name, data)?;
                self.store_digests[group].add(&new_name, data)?;
                self.host.change(name, &FileEdit::Remove)?;
                self.has_moved_store.store(true, Ordering::Relaxed);
                file.has_moved_whole = true;
            }
        }
        Ok(file)
    }

    fn take_library(&self, found: &Found, inventory: &Inventory) -> Result<SplitFile> {
        let mut file = self.splitter.split(inventory, original_of(found))?;
        let name = found.path().name();
        if let Some(host) = file.host.take() {
            self.host.replace(name, &inventory.root.data, host)?;
        }
        for companion in &mut file.companions {
            let path = name.with_file_name(system::path_from_bytes(&companion.listed.file_name));
            // The bytes hold on to the unpacked library, whose temporary space is thus given back.
            let data = std::mem::take(&mut companion.data);
            if self.claim(&path, found)? {
                self.add(companion.group, &path, &data)?;
            }
        }
        Ok(file)
    }

    fn claim(&self, path: &Path, found: &Found) -> Result<bool> {
        if self.host.package().listing.get(path).is_some() {
            let file = self.host.package().path.inside(path);
            return Err(Error::refused(format!("a companion would replace {file}")));
        }
        self.claims().claim(path, original_of(found))
    }

    fn claims(&self) -> MutexGuard<'_, Claims> {
        self.claims.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the wheel of a group a file that is to be installed where the host's file `name` would be.
    ///
    /// Returns its name in that wheel.
    fn add(&self, group: usize, name: &Path, data: &Region) -> Result<String> {
        let stem = self
            .description
            .distribution
            .device_stem(&self.job.groups[group]);
        let mode = self.modes.get(name);
        let name = slashed(&companions::in_wheel(name, &stem))?;
        if self.job.groups[group].is_other() {
            self.has_other.store(true, Ordering::Relaxed);
        }
        self.devices[group].add(&name, data, mode)?;
        Ok(name)
    }

    /// Gives each wheel the list by which a reader finds all parts of a store.
    fn add_wheel_set(&self, groups: &[Group]) -> Result<()> {
        let is_optional = self.job.options.is_optional;
        let mut set = self.description.wheel_set(groups, is_optional);
        for (device, digest) in set.devices.iter_mut().zip(&self.store_digests) {
            device.stores = Some(digest.finish()?);
        }
        let text = Region::from(format!("{:#}\n", serde_json::json!(set)).into_bytes());

        let name = slashed(&self.description.wheel_set_path())?;
        self.host.add(&name, &text, FileMode::Plain)?;
        for (group, wheel) in groups.iter().zip(&self.devices) {
            let dist_info = self.description.device_name(group).dist_info();
            let name = format!("{dist_info}/{}", WheelSet::FILE_NAME);
            wheel.add(&name, &text, FileMode::Plain)?;
        }
        Ok(())
    }

    fn write(self, report: &mut SplitReport) -> Result<()> {
        let job = self.job;
        let mut groups = &job.groups[..];
        if !self.has_other.load(Ordering::Relaxed) {
            groups = &groups[..groups.len() - 1];
        }
        if self.has_moved_store.load(Ordering::Relaxed) {
            self.add_wheel_set(groups)?;
        }

        let mut files = Vec::new();
        for (group, wheel) in groups.iter().zip(self.devices) {
            let name = self.description.device_name(group);
            let path = job.output.join(name.to_string());
            let data = self.description.finish_device_wheel(group, wheel)?;
            report.companions.push(WrittenCompanion {
                path: path.clone(),
                size: data.len(),
                gpus: group.list.gpus.clone(),
            });
            files.push((path, data));
        }

        let old = self.host.package().data.clone();
        self.description
            .require(groups, job.options.is_optional, &self.host)?;
        let host = self
            .host
            .finish(job.options.permissions, &mut report.warnings)?;
        report.size_before = old.len();
        report.host = job.host_path();
        report.host_size = host.len();
        job.write(&old, host, files, &mut report.warnings)
    }
}

/// Returns the name of a file as a zip file spells it.
pub(in crate::split) fn slashed(name: &Path) -> Result<String> {
    let parts: Option<Vec<&str>> = name.iter().map(|part| part.to_str()).collect();
    let parts = parts.ok_or_else(|| Error::refused("the names in a wheel must be in UTF-8"))?;
    Ok(parts.join("/"))
}
