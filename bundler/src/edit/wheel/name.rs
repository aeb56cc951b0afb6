//! The file name of a wheel, by which installers choose it.

use std::fmt;
use std::path::Path;

/// The parts of a name such as `demo-1.0-cp312-cp312-manylinux_2_28_x86_64.whl`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WheelName {
    /// The distribution, with `_` for each `-`.
    pub distribution: String,
    /// Its version.
    pub version: String,
    /// The build tag, which tells apart wheels that are otherwise named alike.
    pub build: Option<String>,
    /// The Pythons that it is for, parted by dots.
    pub python: String,
    /// The ABIs that it is for, parted by dots.
    pub abi: String,
    /// The platforms that it is for, parted by dots.
    pub platform: String,
}

impl WheelName {
    /// Reads the last part of `path`. Returns `None` where that is not the name of a wheel.
    pub fn of_file(path: &Path) -> Option<Self> {
        let stem = path.file_name()?.to_str()?.strip_suffix(".whl")?;
        let parts: Vec<&str> = stem.split('-').collect();
        let [distribution, version, build @ .., python, abi, platform] = parts.as_slice() else {
            return None;
        };
        if build.len() > 1 || parts.contains(&"") {
            return None;
        }
        Some(Self {
            distribution: distribution.to_string(),
            version: version.to_string(),
            build: build.first().map(ToString::to_string),
            python: python.to_string(),
            abi: abi.to_string(),
            platform: platform.to_string(),
        })
    }

    /// Returns the name of the folder that holds the wheel's metadata.
    pub fn dist_info(&self) -> String {
        format!("{}-{}.dist-info", self.distribution, self.version)
    }

    /// Returns each combination of a Python, an ABI and a platform, as in `py3-none-any`.
    pub fn tags(&self) -> Vec<String> {
        let mut tags = Vec::new();
        for python in self.python.split('.') {
            for abi in self.abi.split('.') {
                for platform in self.platform.split('.') {
                    tags.push(format!("{python}-{abi}-{platform}"));
                }
            }
        }
        tags
    }
}

/// It shows as the file name.
impl fmt::Display for WheelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-", self.distribution, self.version)?;
        if let Some(build) = &self.build {
            write!(f, "{build}-")?;
        }
        write!(f, "{}-{}-{}.whl", self.python, self.abi, self.platform)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_and_shown_again() {
        let text = "a_b-1.0+cu130-2-py2.py3-none-any.whl";
        let name = WheelName::of_file(&Path::new("dist").join(text)).unwrap();
        assert_eq!(name.to_string(), text);
        assert_eq!(name.build.as_deref(), Some("2"));
        assert_eq!(name.dist_info(), "a_b-1.0+cu130.dist-info");
        assert_eq!(name.tags(), ["py2-none-any", "py3-none-any"]);
    }

    #[test]
    fn other_names_are_none() {
        for text in ["a.whl", "a-1-py3-none-any.zip", "a-b-c-1-py3-none-any.whl"] {
            assert_eq!(WheelName::of_file(Path::new(text)), None, "{text}");
        }
    }
}
