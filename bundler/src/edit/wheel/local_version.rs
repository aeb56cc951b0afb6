//! Local versions, such as `1.0+h100`, by which a changed wheel is told from the published one.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::package::Package;

use super::metadata::Metadata;
use super::name::WheelName;
use super::pin;
use crate::edit::package::PackageEdit;
use crate::edit::{FileEdit, Permissions};

/// The field that names a requirement.
const REQUIRES_DIST: &str = "Requires-Dist";

/// The label of a local version, in the form to which installers bring it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalVersion {
    label: String,
    /// The wheels that get it together.
    wheels: Vec<WheelName>,
}

impl FromStr for LocalVersion {
    type Err = Error;

    fn from_str(label: &str) -> Result<Self> {
        let mut parts = Vec::new();
        for part in label
            .strip_prefix('+')
            .unwrap_or(label)
            .split(['.', '-', '_'])
        {
            if part.is_empty() || !part.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                let cause = format!("{:?} is no label for a local version", Name::from(label));
                let hint = "use letters and digits, with dots between them, as in sm90";
                return Err(Error::refused(cause).hint(hint));
            }
            match part.parse::<u128>() {
                Ok(number) => parts.push(number.to_string()),
                Err(_) => parts.push(part.to_ascii_lowercase()),
            }
        }
        Ok(Self {
            label: parts.join("."),
            wheels: Vec::new(),
        })
    }
}

impl LocalVersion {
    /// Returns it as the label of all wheels among `paths`, which may pin one another's versions.
    pub fn for_all(mut self, paths: &[PathBuf]) -> Self {
        self.wheels = paths
            .iter()
            .filter_map(|it| WheelName::of_file(it))
            .collect();
        self
    }

    /// Returns the new form of a `requirement` that pins the old version of one of the wheels.
    fn repinned(&self, requirement: &str) -> Option<String> {
        let range = pin::exact_version_in(requirement)?;
        let distribution = pin::distribution_in(requirement);
        let wanted = pin::comparable(&self.added_to(&requirement[range.clone()]));
        for wheel in &self.wheels {
            let version = self.added_to(&wheel.version);
            if pin::distribution_in(&wheel.distribution) == distribution
                && pin::comparable(&version) == wanted
            {
                let mut new = requirement.to_owned();
                new.replace_range(range, &version);
                return Some(new);
            }
        }
        None
    }

    /// Returns `version` with this label. One that it has already stays, as in `2.11.0+cu130.h100`.
    pub fn added_to(&self, version: &str) -> String {
        let label = &self.label;
        match version.split_once('+') {
            None => format!("{version}+{label}"),
            Some((_, own)) if format!(".{own}").ends_with(&format!(".{label}")) => version.into(),
            Some(_) => format!("{version}.{label}"),
        }
    }

    /// Returns the name that the wheel `name` needs once it has this label.
    pub fn renamed(&self, name: &WheelName) -> WheelName {
        WheelName {
            version: self.added_to(&name.version),
            ..name.clone()
        }
    }

    /// Returns `wheel` with this label in its metadata, its folders and its `RECORD`.
    pub fn apply(
        &self,
        wheel: &Arc<Package>,
        permissions: Permissions,
        warnings: &mut Vec<Finding>,
    ) -> Result<Region> {
        let Some(dist_info) = wheel.wheel_record().and_then(Path::parent) else {
            return Err(Self::no_wheel().in_file(&wheel.path));
        };
        let metadata_name = dist_info.join("METADATA");
        let mut metadata = Metadata::from(wheel.file(&metadata_name)?.read_all()?);
        let stem = dist_info.file_stem().unwrap_or_default().to_string_lossy();
        let versions = metadata.values("Version");
        let (Some(version), Some((distribution, in_stem))) =
            (versions.first(), stem.rsplit_once('-'))
        else {
            return Err(Error::refused("its metadata states no version").in_file(&wheel.path));
        };
        let requirements = metadata.values(REQUIRES_DIST);
        metadata.revise(REQUIRES_DIST, |old| self.repinned(old));
        let has_label = self.added_to(version) == *version;
        if has_label && metadata.values(REQUIRES_DIST) == requirements {
            return Ok(wheel.data.clone());
        }

        let edit = PackageEdit::new(wheel);
        metadata.set("Version", &self.added_to(version));
        edit.change(
            &metadata_name,
            &FileEdit::Write(metadata.into_bytes().into()),
        )?;
        let new_stem = format!("{distribution}-{}", self.added_to(in_stem));
        if !has_label {
            for ending in ["dist-info", "data"] {
                edit.rename_folder(&format!("{stem}.{ending}"), &format!("{new_stem}.{ending}"))?;
            }
        }
        edit.finish(permissions, warnings)
    }

    /// Returns the refusal for an input that is no wheel.
    pub fn no_wheel() -> Error {
        Error::refused("this is no wheel, so it cannot get a local version")
            .hint("name the wheels themselves, or leave out --local-version")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_normalised_and_added_once() {
        let label: LocalVersion = "SM_090".parse().unwrap();
        assert_eq!(label.added_to("1.0"), "1.0+sm.90");
        assert_eq!(label.added_to("1.0+cu130"), "1.0+cu130.sm.90");
        assert_eq!(label.added_to("1.0+cu130.sm.90"), "1.0+cu130.sm.90");
        assert_eq!(label.added_to("1.0+asm.90"), "1.0+asm.90.sm.90");
    }

    #[test]
    fn what_pip_would_refuse_is_no_label() {
        for label in ["", "a..b", "a b", "a/b", "é", "a+b", "-a"] {
            assert!(label.parse::<LocalVersion>().is_err(), "{label}");
        }
    }
}
