//! The wheels among which `split` has shared out the files of kernel stores.

use std::path::{Path, PathBuf};

use fatbundle_format::{Error, ErrorKind, Result, limits};
use serde::{Deserialize, Serialize};

use super::search;
use crate::Context;
use crate::files::{FileRef, Found};

/// The most bytes that the list may have.
const MOST_BYTES: u64 = 1 << 20;

/// A host wheel and its device wheels. Each of them has this list among its metadata.
#[derive(Deserialize, Serialize)]
pub struct WheelSet {
    /// The version of this format.
    pub schema: u32,
    /// How the name of the host's wheel starts, as in `demo-1.0`.
    pub host: String,
    /// Whether the host is meant to be installed with only some of the others.
    pub optional: bool,
    /// The device wheels.
    pub devices: Vec<DeviceWheel>,
}

/// One device wheel of a [`WheelSet`].
#[derive(Deserialize, Serialize)]
pub struct DeviceWheel {
    /// How its name starts, as in `demo_device_sm90-1.0`.
    pub wheel: String,
    /// The GPUs that it was made for. The one with all other code has none.
    pub gpus: Vec<String>,
    /// The digest of the files of kernel stores in it.
    pub stores: Option<String>,
}

impl WheelSet {
    /// The name of the list in a `.dist-info` folder.
    pub const FILE_NAME: &str = "fatbundle-split.json";
    /// The version of the format that is written.
    pub const SCHEMA: u32 = 1;

    /// Reads `file` if it is such a list.
    pub fn read(context: &Context, file: &FileRef) -> Result<Option<Self>> {
        if file.path.file_name() != Self::FILE_NAME || !file.is_file() {
            return Ok(None);
        }
        let data = file.data(context)?;
        limits::check("the size of a list of wheels", data.len(), MOST_BYTES)?;
        let set: Self = serde_json::from_slice(&data.read_all()?)
            .map_err(|_| Error::new(ErrorKind::Damaged, "this is no list of wheels"))?;

        if set.schema != Self::SCHEMA {
            let cause = format!("lists of wheels of version {} are not known", set.schema);
            return Err(Error::unsupported(cause).hint("use a later fatbundle"));
        }
        if !set.wheels().all(is_stem) {
            let cause = "it lists a name that no wheel can have";
            return Err(Error::new(ErrorKind::Damaged, cause));
        }
        Ok(Some(set))
    }

    /// Returns how the name of each wheel starts, the host's first.
    fn wheels(&self) -> impl Iterator<Item = &str> {
        let devices = self.devices.iter().map(|device| device.wheel.as_str());
        std::iter::once(self.host.as_str()).chain(devices)
    }
}

fn is_stem(text: &str) -> bool {
    let mut characters = text.chars();
    text.contains('-') && characters.all(|it| it.is_ascii_alphanumeric() || "._-+!".contains(it))
}

/// Returns the name of the folder that holds the metadata of the wheel whose name starts so.
pub fn dist_info_of(stem: &str) -> PathBuf {
    format!("{stem}.dist-info").into()
}

/// Returns whether `wheel` is installed beside the `list`, or lies beside the wheel around that.
pub fn is_beside(list: &FileRef, wheel: &str) -> bool {
    let site = list.path.name().ancestors().nth(2).unwrap_or(Path::new(""));
    list.with_name(&site.join(dist_info_of(wheel))).is_folder()
        || search::sibling_wheel(list, &wheel.into()).is_some()
}

/// Returns whether `wheel` lies beside the wheel around the `list`, and the same walk reads it.
pub fn is_walked_with(list: &Found, wheel: &str) -> bool {
    let sibling = search::sibling_wheel(&list.file, &wheel.into());
    sibling.is_some_and(|it| list.is_walked_with(&it))
}

/// Returns what the other wheels of its set would install at the path of `file`. None need exist.
///
/// A wheel that is missing or cannot be read is left out, as it has a finding of its own.
pub fn in_other_wheels(context: &Context, file: &FileRef) -> Vec<FileRef> {
    let Some(set) = set_around(context, file) else {
        return Vec::new();
    };
    let mut files = Vec::new();
    for stem in set.wheels() {
        if let Some(wheel) = search::sibling_wheel(file, &stem.into())
            && file.path.package() != Some(&wheel.path)
            && let Ok(Some(package)) = wheel.open_package(context)
        {
            let name = search::in_wheel(file.path.name(), stem);
            files.push(FileRef::in_package(&package, &name));
        }
    }
    files
}

fn set_around(context: &Context, file: &FileRef) -> Option<WheelSet> {
    let record = file.package()?.wheel_record()?;
    let list = file.with_name(&record.with_file_name(WheelSet::FILE_NAME));
    WheelSet::read(context, &list).ok()?
}
