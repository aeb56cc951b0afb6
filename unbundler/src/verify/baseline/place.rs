//! Where a finding occurs, told in a way that outlasts a release.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use fatbundle_format::FilePath;

use crate::Finding;
use crate::files::without_versions;
use crate::verify::{FileReport, Subject};

/// The words of a wheel's local version that name a build, as `cu124` does, start so.
const BUILD_TAGS: [&str; 4] = ["cu", "rocm", "xpu", "cpu"];

/// A file, as a baseline names it.
#[derive(Clone)]
pub(super) struct FileName {
    /// The name of its wheel with the tag of the build, such as `torch+cu124`.
    pub package: Option<String>,
    /// Its path within its folder or package.
    pub path: String,
    /// Whether the numbers in that path count, as they tell it from a file beside it.
    pub is_exact: bool,
}

/// One code of finding in one file, on one GPU.
#[derive(Clone)]
pub(super) struct Place {
    pub file: FileName,
    /// The file's path without what does not count, by which places are compared.
    key: String,
    pub code: String,
    pub gpu: Option<String>,
}

impl FileName {
    /// Returns the name of each file of `subject`, in their order.
    pub(super) fn all_in(subject: &Subject) -> Vec<Self> {
        let mut namesakes: HashMap<_, usize> = HashMap::new();
        for file in subject.files.iter().filter(|it| it.same_as.is_none()) {
            *namesakes.entry(group_of(file)).or_default() += 1;
        }

        let mut names = Vec::new();
        for file in &subject.files {
            names.push(Self {
                package: wheel_of(&file.path),
                path: path_of(file),
                is_exact: namesakes.get(&group_of(file)).is_some_and(|&it| it > 1),
            });
        }
        names
    }
}

fn path_of(file: &FileReport) -> String {
    // A file that is named as `x.whl!lib/a.so` is the one that a walk of the wheel finds.
    let path = match file.path.package() {
        Some(_) => file.path.name(),
        None => &file.name_in_tree,
    };
    path.to_string_lossy().replace('\\', "/")
}

fn group_of(file: &FileReport) -> (Option<&FilePath>, String) {
    (
        file.path.package(),
        without_versions(Path::new(&path_of(file))),
    )
}

/// Returns the name and the build of the wheel that `file` is, or lies in.
pub(super) fn wheel_of(file: &FilePath) -> Option<String> {
    let name = file.file_name().to_string_lossy().to_lowercase();
    let Some(stem) = name.strip_suffix(".whl") else {
        return wheel_of(file.package()?);
    };
    let (project, rest) = stem.split_once('-')?;
    let version = rest.split('-').next()?;
    let local = version.split_once('+').map_or("", |(_, local)| local);
    let mut words = local.split('.');
    match words.find(|word| BUILD_TAGS.iter().any(|tag| word.starts_with(tag))) {
        Some(build) => Some(format!("{project}+{build}")),
        None => Some(project.into()),
    }
}

impl Place {
    pub(super) fn new(file: &FileName, code: &str, gpu: Option<String>) -> Self {
        let mut key = file.path.clone();
        if !file.is_exact {
            key = without_versions(Path::new(&key));
        }
        Self {
            file: file.clone(),
            key,
            code: code.trim().to_lowercase(),
            gpu,
        }
    }

    /// Returns the places of a finding in `file`: one for each of its GPUs.
    pub(super) fn all_of(file: &FileName, finding: &Finding) -> Vec<Self> {
        if finding.gpus.is_empty() {
            return vec![Self::new(file, finding.code, None)];
        }
        let gpus = finding.gpus.iter().map(ToString::to_string);
        gpus.map(|gpu| Self::new(file, finding.code, Some(gpu)))
            .collect()
    }

    /// Returns whether this entry of a baseline is about the place that was `found`.
    pub(super) fn covers(&self, found: &Self) -> bool {
        let has_same_package = match (&self.file.package, &found.file.package) {
            (Some(own), Some(other)) => own == other,
            _ => true,
        };
        let has_same_path = if self.file.is_exact || found.file.is_exact {
            self.file.path == found.file.path
        } else {
            self.key == found.key
        };
        has_same_package && has_same_path && self.code == found.code && self.gpu == found.gpu
    }

    fn order(&self) -> impl Ord {
        (&self.file.package, &self.key, &self.code, &self.gpu)
    }
}

impl Ord for Place {
    fn cmp(&self, other: &Self) -> Ordering {
        self.order().cmp(&other.order())
    }
}

impl PartialOrd for Place {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Place {}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.code, self.file.path)?;
        match &self.gpu {
            Some(gpu) => write!(f, " on {gpu}"),
            None => Ok(()),
        }
    }
}
