//! Shares out the files of a wheel.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::companions;
use fatbundle_unbundler::files::{self, Exclusions, Found, Links, Walk};
use fatbundle_unbundler::io::system;
use fatbundle_unbundler::package::Package;

use super::description::Description;
use crate::edit::wheel::NewWheel;
use crate::edit::{FileMode, PackageEdit};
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
    /// One for each group.
    devices: Vec<NewWheel>,
    /// The positions of those that have got a file.
    filled: Mutex<BTreeSet<usize>>,
    claims: Mutex<Claims>,
}

/// Writes the host wheel and the device wheels side by side.
pub(in crate::split) fn split(job: &Job, package: &Arc<Package>) -> Result<SplitReport> {
    let description = Description::read(package)?;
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
        devices,
        filled: Mutex::default(),
        claims: Mutex::default(),
    };

    let mut tally = Tally::new(&job.groups);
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
        if !found.is_binary() {
            return Ok(SplitFile::default());
        }
        let inventory = found.open(self.job.context)?;
        let package = self.host.package();
        if found
            .file
            .package()
            .is_none_or(|own| own.path != package.path)
        {
            inventory.require_whole()?;
            return Ok(SplitFile::unchanged(
                &inventory,
                "it lies in a package inside the wheel",
            ));
        }

        let mut file = self.splitter.split(&inventory, original_of(found))?;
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
        let mut claims = self.claims.lock().unwrap_or_else(PoisonError::into_inner);
        claims.claim(path, original_of(found))
    }

    /// Gives the wheel of a group a file that is to be installed where the host's file `name` would be.
    fn add(&self, group: usize, name: &Path, data: &Region) -> Result<()> {
        let stem = self
            .description
            .distribution
            .device_stem(&self.job.groups[group]);
        let name = slashed(&companions::in_wheel(name, &stem))?;
        self.devices[group].add(&name, data, FileMode::Plain)?;

        let mut filled = self.filled.lock().unwrap_or_else(PoisonError::into_inner);
        filled.insert(group);
        Ok(())
    }

    fn write(self, report: &mut SplitReport) -> Result<()> {
        let job = self.job;
        let filled = self
            .filled
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        let mut groups = Vec::new();
        let mut files = Vec::new();
        for (position, (group, wheel)) in job.groups.iter().zip(self.devices).enumerate() {
            if !filled.contains(&position) {
                continue;
            }
            let path = job
                .output
                .join(self.description.device_name(group).to_string());
            let data = self.description.finish_device_wheel(group, wheel)?;
            report.companions.push(WrittenCompanion {
                path: path.clone(),
                size: data.len(),
                gpus: group.list.gpus.clone(),
            });
            files.push((path, data));
            groups.push(group);
        }

        let old = self.host.package().data.clone();
        self.description
            .require(&groups, job.options.is_optional, &self.host)?;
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
