//! What the wheels are called, and what the loader tells a user to install.

use fatbundle_format::Name;
use fatbundle_format::split::Companion;

use super::groups::Group;

/// How the results are published.
pub(super) struct Naming {
    /// The distribution, where they are wheels.
    pub distribution: Option<Distribution>,
    /// Whether the host is meant to be installed with only some companions.
    pub is_optional: bool,
}

/// A distribution of Python, as its wheel's metadata names it.
#[derive(Clone)]
pub(super) struct Distribution {
    /// Its name, such as `demo-kit`.
    pub name: String,
    /// Its version.
    pub version: String,
    /// How the name of its wheel starts, as in `demo_kit-1.0`.
    pub stem: String,
}

impl Distribution {
    /// Returns the name of the distribution that holds the companions of `group`.
    pub fn device_name(&self, group: &Group) -> String {
        self.device_prefix() + &group.label
    }

    /// Returns how the names of all those distributions start.
    pub fn device_prefix(&self) -> String {
        let words = self.name.split(['-', '_', '.']);
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        format!("{}-device-", words.join("-").to_lowercase())
    }

    /// Returns how the name of that distribution's wheel starts.
    pub fn device_stem(&self, group: &Group) -> String {
        let (_, version) = self.stem.split_once('-').unwrap_or_default();
        format!("{}-{version}", self.device_name(group).replace('-', "_"))
    }
}

impl Naming {
    /// Returns the naming for results that are no wheels.
    pub fn of_plain_files(is_optional: bool) -> Self {
        Self {
            distribution: None,
            is_optional,
        }
    }

    /// Returns how the name of the host's wheel starts, or nothing for plain files.
    pub fn host_stem(&self) -> String {
        match &self.distribution {
            Some(distribution) => distribution.stem.clone(),
            None => String::new(),
        }
    }

    /// Returns how the name of the wheel for `group` starts, or nothing for plain files.
    pub fn device_stem(&self, group: &Group) -> String {
        match &self.distribution {
            Some(distribution) => distribution.device_stem(group),
            None => String::new(),
        }
    }

    /// Returns the line for a host that finds none of these companions.
    pub fn advice(&self, groups: &[Group], companions: &[Companion]) -> String {
        let start = "no GPU code is installed";
        let Some(Distribution { name, version, .. }) = &self.distribution else {
            let files = Name::list(companions.iter().map(|it| &it.file_name));
            return format!("{start}; put the companion for your GPU beside it: {files}");
        };
        if !self.is_optional {
            return format!("{start}; install what it requires: pip install '{name}=={version}'");
        }

        let groups = &groups[..companions.len()];
        let extras: Vec<String> = groups.iter().flat_map(Group::extras).collect();
        format!(
            "{start}; pip install '{name}[all]=={version}', or in place of all your GPU's: {}",
            extras.join(", ")
        )
    }
}
