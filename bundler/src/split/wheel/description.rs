//! What a wheel says about itself, and what the wheels that it is split into say.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::companions::{DeviceWheel, WheelSet};
use fatbundle_unbundler::package::Package;

use crate::edit::wheel::{Metadata, NewWheel, WheelName};
use crate::edit::{FileEdit, FileMode, PackageEdit};
use crate::split::groups::Group;
use crate::split::naming::Distribution;

/// The extra that installs every companion.
const ALL: &str = "all";
/// The first version of the metadata that has extras.
const WITH_EXTRAS: &str = "2.1";

/// The fields that a device wheel has as its host does.
const SHARED_FIELDS: [&str; 12] = [
    "Metadata-Version",
    "Version",
    "Requires-Python",
    "License",
    "License-Expression",
    "License-File",
    "Author",
    "Author-email",
    "Maintainer",
    "Maintainer-email",
    "Home-page",
    "Project-URL",
];

/// How the names of licences start, where the metadata does not list them.
const LICENCE_NAMES: [&str; 4] = ["licen", "copying", "notice", "authors"];

/// The name and the metadata of a wheel.
pub(in crate::split) struct Description {
    package: Arc<Package>,
    name: WheelName,
    dist_info: PathBuf,
    metadata: Metadata,
    pub distribution: Distribution,
}

impl Description {
    /// Fails unless `package` is a wheel that pip would take.
    pub fn read(package: &Arc<Package>) -> Result<Self> {
        Self::read_fields(package).map_err(|error| error.in_file(&package.path))
    }

    fn read_fields(package: &Arc<Package>) -> Result<Self> {
        let Some(dist_info) = package.wheel_record().and_then(Path::parent) else {
            let refusal = Error::refused("of all packages, only wheels are split");
            return Err(refusal.hint("split the folder before it is packaged"));
        };
        let Some(name) = WheelName::of_file(package.path.name()) else {
            let refusal = Error::refused("its name is not NAME-VERSION-PYTHON-ABI-PLATFORM.whl");
            return Err(refusal.hint("give it the name that it was built with"));
        };

        let metadata = Metadata::from(package.file(&dist_info.join("METADATA"))?.read_all()?);
        let distribution = Distribution {
            name: plain_value(&metadata, "Name", "._-")?,
            version: plain_value(&metadata, "Version", "._-+!")?,
            stem: format!("{}-{}", name.distribution, name.version),
        };
        Ok(Self {
            package: package.clone(),
            name,
            dist_info: dist_info.into(),
            metadata,
            distribution,
        })
    }

    /// Returns the folder that holds the metadata.
    pub fn dist_info(&self) -> &Path {
        &self.dist_info
    }

    /// Returns where the wheel has its [`WheelSet`], if it has one.
    pub fn wheel_set_path(&self) -> PathBuf {
        self.dist_info.join(WheelSet::FILE_NAME)
    }

    /// Returns the list of this wheel and of those for `groups`.
    pub fn wheel_set(&self, groups: &[Group], is_optional: bool) -> WheelSet {
        let mut devices = Vec::new();
        for group in groups {
            devices.push(DeviceWheel {
                wheel: self.distribution.device_stem(group),
                gpus: group.list.gpus.iter().map(ToString::to_string).collect(),
                stores: None,
            });
        }
        WheelSet {
            schema: WheelSet::SCHEMA,
            host: self.distribution.stem.clone(),
            optional: is_optional,
            devices,
        }
    }

    /// Returns the file name of the wheel of this other distribution, for the same version and tags.
    pub fn name_for(&self, distribution: &str) -> WheelName {
        WheelName {
            distribution: distribution.replace('-', "_"),
            ..self.name.clone()
        }
    }

    /// Returns the file name of the wheel for `group`.
    pub fn device_name(&self, group: &Group) -> WheelName {
        self.name_for(&self.distribution.device_name(group))
    }

    /// Adds the licences and the metadata to the wheel for `group`, and returns its bytes.
    pub fn finish_device_wheel(&self, group: &Group, mut wheel: NewWheel) -> Result<Region> {
        let dist_info = self.device_name(group).dist_info();
        for licence in self.licences() {
            let data = self.package.file(&self.dist_info.join(&licence))?;
            wheel.add(&format!("{dist_info}/{licence}"), &data, FileMode::Plain)?;
        }

        // Where purelib and platlib are two folders, both wheels must go into the same one.
        let own = Metadata::from(
            self.package
                .file(&self.dist_info.join("WHEEL"))?
                .read_all()?,
        );
        let values = own.values("Root-Is-Purelib");
        wheel.is_pure = values.iter().any(|it| it.eq_ignore_ascii_case("true"));
        wheel.finish(self.device_metadata(group))
    }

    /// Returns the names of the licences, below the folder of the metadata.
    fn licences(&self) -> Vec<String> {
        let listed = self.metadata.values("License-File");
        let mut licences = Vec::new();
        for (path, _) in self.package.listing.below(&self.dist_info) {
            let below = path.strip_prefix(&self.dist_info).unwrap_or(path);
            let name = below.to_string_lossy().replace('\\', "/");
            let lowercase = name.to_lowercase();
            if listed.contains(&name) || LICENCE_NAMES.iter().any(|it| lowercase.starts_with(it)) {
                licences.push(name);
            }
        }
        licences
    }

    fn device_metadata(&self, group: &Group) -> Metadata {
        let host = &self.distribution.name;
        let gpus = if group.is_other() {
            "all other GPUs".into()
        } else {
            Name::list(&group.list.gpus)
        };

        let mut metadata = with_extras(self.metadata.clone());
        metadata.retain(|key, _| SHARED_FIELDS.iter().any(|it| it.eq_ignore_ascii_case(key)));
        metadata.add("Name", &self.distribution.device_name(group));
        metadata.add("Summary", &format!("The GPU code of {host} for {gpus}"));
        metadata.add("Description-Content-Type", "text/plain");
        metadata.with_description(&format!(
            "This package holds the GPU code of {host} for {gpus}. It is of use only beside the \
             same version of {host}.\n"
        ))
    }

    /// Makes the host require the wheels for these groups, or offer them as extras.
    pub fn require(&self, groups: &[Group], is_optional: bool, host: &PackageEdit) -> Result<()> {
        let mut metadata = with_extras(self.metadata.clone());
        for group in groups {
            let name = self.distribution.device_name(group);
            let requirement = format!("{name}=={}", self.distribution.version);
            if !is_optional {
                metadata.add("Requires-Dist", &requirement);
                continue;
            }
            for extra in group.extras().iter().map(String::as_str).chain([ALL]) {
                // A join knows the extras that are not the wheel's own by their following this.
                metadata.add(
                    "Requires-Dist",
                    &format!("{requirement}; extra == \"{extra}\""),
                );
                let provided = metadata.values("Provides-Extra");
                if !provided.iter().any(|it| it == extra) {
                    metadata.add("Provides-Extra", extra);
                }
            }
        }
        self.write(metadata, host)
    }

    /// Returns the distribution that `requirement` names, if it is one that `split` has added.
    fn device_required_by<'r>(&self, requirement: &'r str) -> Option<&'r str> {
        let (name, rest) = requirement.split_once("==")?;
        let version = rest.split(';').next()?;
        let is_device = name.starts_with(&self.distribution.device_prefix());
        (is_device && version == self.distribution.version).then_some(name)
    }

    /// Returns the distributions that hold its companions. A wheel that was not split has none.
    pub fn devices(&self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for requirement in self.metadata.values("Requires-Dist") {
            if let Some(name) = self.device_required_by(&requirement)
                && !names.iter().any(|known| known == name)
            {
                names.push(name.into());
            }
        }
        names
    }

    /// Takes out of the host's metadata what `split` has put in.
    pub fn require_no_devices(&self, host: &PackageEdit) -> Result<()> {
        let (ours, others): (Vec<String>, Vec<String>) = self
            .metadata
            .values("Requires-Dist")
            .into_iter()
            .partition(|it| self.device_required_by(it).is_some());

        if self.package.find(&self.wheel_set_path()).is_some() {
            host.change(&self.wheel_set_path(), &FileEdit::Remove)?;
        }
        let mut metadata = self.metadata.clone();
        let mut is_past_own_fields = false;
        metadata.retain(|key, value| {
            if key.eq_ignore_ascii_case("Provides-Extra") {
                let was_added = is_past_own_fields && mentions_extra(&ours, value);
                return !was_added || mentions_extra(&others, value);
            }
            let requires_device = key.eq_ignore_ascii_case("Requires-Dist")
                && self.device_required_by(value).is_some();
            is_past_own_fields |= requires_device;
            !requires_device
        });
        self.write(metadata, host)
    }

    fn write(&self, metadata: Metadata, host: &PackageEdit) -> Result<()> {
        let edit = FileEdit::Write(metadata.into_bytes().into());
        host.change(&self.dist_info.join("METADATA"), &edit)
    }
}

/// Returns a field that goes into names and commands, and so may have only these other characters.
fn plain_value(metadata: &Metadata, key: &str, allowed: &str) -> Result<String> {
    let value = metadata.values(key).into_iter().next().unwrap_or_default();
    let mut characters = value.chars();
    if value.is_empty() || !characters.all(|it| it.is_ascii_alphanumeric() || allowed.contains(it))
    {
        return Err(Error::refused(format!("its METADATA has no valid {key}")));
    }
    Ok(value)
}

fn with_extras(mut metadata: Metadata) -> Metadata {
    let versions = metadata.values("Metadata-Version");
    if versions
        .iter()
        .all(|it| it.starts_with("1.") || it == "2.0")
    {
        metadata.set("Metadata-Version", WITH_EXTRAS);
    }
    metadata
}

fn mentions_extra(requirements: &[String], extra: &str) -> bool {
    let quoted = format!("\"{extra}\"");
    requirements
        .iter()
        .any(|it| it.replace('\'', "\"").contains(&quoted))
}
