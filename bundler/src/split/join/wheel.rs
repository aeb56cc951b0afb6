//! Makes one wheel of a host wheel and its device wheels again.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, FilePath, Result};
use fatbundle_unbundler::companions::WheelSet;
use fatbundle_unbundler::files::{self, FileRef, Found, Links, Walk};
use fatbundle_unbundler::package::Package;
use fatbundle_unbundler::wording::count;
use fatbundle_unbundler::{Inventory, companions};

use super::library;
use super::request::{Join, Joined};
use crate::edit::{FileModes, PackageEdit};
use crate::split::wheel::{Description, StoreDigest, slashed};

/// Returns `None`, and writes nothing, where `package` is no wheel that was split.
pub(super) fn join(join: &Join, package: &Arc<Package>) -> Result<Option<Joined>> {
    let Ok(description) = Description::read(package) else {
        return Ok(None);
    };
    let mut devices = Vec::new();
    for name in description.devices() {
        devices.push(find_wheel(join, &description.name_for(&name).to_string())?);
    }
    if devices.is_empty() {
        return Ok(None);
    }
    join.require_no_exclusions()?;
    let mut offered = Vec::new();
    for device in &devices {
        offered.extend(installed_files(device)?);
    }

    let edit = PackageEdit::new(package);
    let mut done = Joined::default();
    let used = join_libraries(join, &edit, &offered, &mut done)?;
    offered.retain(|file| !used.contains(&file.path));
    require_same_stores(join, package, &description, &devices, &offered)?;
    take_back(join, &description, &edit, &offered)?;
    description.require_no_devices(&edit)?;
    done.steps.push(format!(
        "take back the files of {}",
        count(devices.len(), "device wheel")
    ));
    let whole = edit.finish(join.permissions, &mut done.warnings)?;

    let donors: Vec<_> = devices.iter().map(|it| it.path.clone()).collect();
    join.write(&package.data, whole, &donors, &mut done)?;
    Ok(Some(done))
}

/// Looks for a wheel among the donors, in those that are folders, and then beside the host.
fn find_wheel(join: &Join, name: &str) -> Result<Arc<Package>> {
    let mut places: Vec<PathBuf> = Vec::new();
    for path in join.from {
        places.push(if path.ends_with(name) {
            path.clone()
        } else {
            path.join(name)
        });
    }
    let mut candidates: Vec<FileRef> = places.iter().map(|it| FileRef::on_disk(it)).collect();
    candidates.push(join.root.beside(Path::new(name)));

    let Some(file) = candidates.iter().find(|file| file.is_file()) else {
        let refusal = Error::refused(format!("joining needs all device wheels, and lacks {name}"));
        return Err(refusal
            .hint("name them or their folder with --from")
            .in_file(&join.root.path));
    };
    let package = file.open_package(join.context)?;
    package.ok_or_else(|| Error::refused("this is no wheel").in_file(&file.path))
}

/// Returns the files of a device wheel, without its metadata.
fn installed_files(wheel: &Arc<Package>) -> Result<Vec<FileRef>> {
    if let Some(fault) = wheel.faults().first() {
        return Err(fault.clone());
    }
    let description = Description::read(wheel)?;
    let names = wheel.listing.entries.keys();
    let installed = names.filter(|name| !name.starts_with(description.dist_info()));
    Ok(installed
        .map(|name| FileRef::in_package(wheel, name))
        .collect())
}

/// Returns the companions that went into the libraries.
fn join_libraries(
    join: &Join,
    edit: &PackageEdit,
    offered: &[FileRef],
    done: &mut Joined,
) -> Result<HashSet<FilePath>> {
    let mut used = HashSet::new();
    files::for_each_file(
        join.context,
        Walk::below(join.context, join.path, &join.root, Links::Skip),
        |found| join_library(join, edit, offered, found),
        |_, result| {
            let (own, companions) = result?;
            done.steps.extend(own.steps);
            done.warnings.extend(own.warnings);
            used.extend(companions.into_iter().map(|file| file.path));
            Ok(())
        },
    )?;
    Ok(used)
}

fn join_library(
    join: &Join,
    edit: &PackageEdit,
    offered: &[FileRef],
    found: &Found,
) -> Result<(Joined, Vec<FileRef>)> {
    let mut done = Joined::default();
    let is_own = found
        .file
        .package()
        .is_some_and(|it| it.path == edit.package().path);
    if !found.is_binary() || !is_own {
        return Ok((done, Vec::new()));
    }
    let host = Inventory::of_declared(join.context, &found.file, found.data(join.context)?)?;
    if host.root.index().is_none() {
        return Ok((done, Vec::new()));
    }

    // Libraries in two folders may have companions of one name.
    let name = found.path().name();
    let mut beside = offered.to_vec();
    beside.retain(|file| installed_folder(file.path.name()) == installed_folder(name));
    let whole = library::join(&host, &beside, &mut done)?;
    edit.replace(name, &host.root.data, whole.data)?;
    Ok((done, whole.companions))
}

/// Returns the folder of a file, spelled alike whichever wheel holds it.
fn installed_folder(name: &Path) -> Option<PathBuf> {
    Some(companions::in_wheel(name, "").parent()?.into())
}

/// Fails unless the store `files` of the `devices` are those that were taken out of the host.
fn require_same_stores(
    join: &Join,
    host: &Arc<Package>,
    description: &Description,
    devices: &[Arc<Package>],
    files: &[FileRef],
) -> Result<()> {
    let list = FileRef::in_package(host, &description.wheel_set_path());
    let set = WheelSet::read(join.context, &list)?;
    for device in devices {
        let stem = Description::read(device)?.distribution.stem;
        let mut listed = set.iter().flat_map(|set| &set.devices);
        let Some(expected) = listed
            .find(|it| it.wheel == stem)
            .and_then(|it| it.stores.as_ref())
        else {
            continue;
        };

        let mut own = files.to_vec();
        own.retain(|file| file.path.package() == Some(&device.path));
        let found = StoreDigest::default();
        let added = join.context.map(&own, |file| {
            found.add(&slashed(file.path.name())?, &file.data(join.context)?)
        });
        added.into_iter().collect::<Result<()>>()?;
        if found.finish()? != *expected {
            let cause =
                "the files of its kernel stores are not those that were taken out of the host";
            let hint = "name the device wheels as `split` wrote them for this host";
            return Err(Error::refused(cause).hint(hint).in_file(&device.path));
        }
    }
    Ok(())
}

/// Puts back the files that had moved whole, such as those of a kernel store.
fn take_back(
    join: &Join,
    description: &Description,
    edit: &PackageEdit,
    files: &[FileRef],
) -> Result<()> {
    let stem = description.dist_info().file_stem().unwrap_or_default();
    for of_wheel in files.chunk_by(|a, b| a.path.package() == b.path.package()) {
        let Some(wheel) = of_wheel[0].package() else {
            return Err(Error::refused("it lies in no device wheel").in_file(&of_wheel[0].path));
        };
        let modes = FileModes::of(wheel)?;
        let added = join.context.map_in_turn(of_wheel, |file| {
            let name = companions::in_wheel(file.path.name(), &stem.to_string_lossy());
            let mode = modes.get(file.path.name());
            edit.add(&slashed(&name)?, &file.data(join.context)?, mode)
        });
        added.into_iter().collect::<Result<()>>()?;
    }
    Ok(())
}
