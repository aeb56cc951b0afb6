//! Where a host and its companions find each other: in one folder, or in wheels that lie side by side.

use std::path::{Path, PathBuf};

use fatbundle_format::split::{Companion, Identity};
use fatbundle_format::{Name, Result};

use crate::Context;
use crate::files::FileRef;
use crate::io::system;

/// How the name of every companion ends.
pub const COMPANION_ENDING: &str = ".companion";

/// Returns the file `name` where the loader would find it: beside `file`, or beside what that leads to.
pub(super) fn beside(file: &FileRef, name: &Name) -> FileRef {
    let name = system::path_from_bytes(name);
    let beside_link = file.with_name(&file.path.name().with_file_name(&name));
    let beside_real = file.beside(&name);
    if beside_link.is_file() || !beside_real.is_file() {
        return beside_link;
    }
    beside_real
}

/// Returns where `host` has this companion, or else where it expects it.
pub(super) fn companion_file(
    context: &Context,
    host: &FileRef,
    companion: &Companion,
) -> Result<FileRef> {
    let expected = beside(host, &companion.file_name);
    if expected.is_file() {
        return Ok(expected);
    }
    let Some(wheel) = sibling_wheel(host, &companion.wheel) else {
        return Ok(expected);
    };
    let Some(package) = wheel.open_package(context)? else {
        return Ok(expected);
    };
    let name = in_wheel(expected.path.name(), &companion.wheel.text());
    Ok(FileRef::in_package(&package, &name))
}

/// Returns the wheel of the host, where `companion` lies in a wheel beside that.
pub(super) fn host_wheel(companion: &FileRef, identity: &Identity) -> Option<FileRef> {
    sibling_wheel(companion, &identity.host_wheel)
}

/// Returns the wheel whose name starts with `stem`, and that lies beside the wheel around `file`.
///
/// It has the same tags, as a folder may hold the wheels of several platforms.
pub(super) fn sibling_wheel(file: &FileRef, stem: &Name) -> Option<FileRef> {
    if stem.is_empty() {
        return None;
    }
    let own = FileRef::of_package(file.package()?);
    let own_name = own.path.file_name().to_str()?;
    let tags = own_name.strip_prefix(wheel_stem(own_name)?)?;

    let sibling = beside(&own, &format!("{}{tags}", stem.text()).into());
    sibling.is_file().then_some(sibling)
}

/// Returns the name and the version with which the file name of a wheel starts, as in `demo-1.0`.
pub fn wheel_stem(file_name: &str) -> Option<&str> {
    let (second_dash, _) = file_name.strip_suffix(".whl")?.match_indices('-').nth(1)?;
    Some(&file_name[..second_dash])
}

/// Returns the name that a file of one wheel has in the wheel `stem`, to be installed at the same place.
pub fn in_wheel(name: &Path, stem: &str) -> PathBuf {
    let mut parts = name.iter();
    let top = parts.next().unwrap_or_default().to_string_lossy();
    if !top.ends_with(".data") || !top.contains('-') || parts.as_path() == Path::new("") {
        return name.into();
    }
    Path::new(&format!("{stem}.data")).join(parts.as_path())
}
