//! What a baseline accepts, and the TOML file that holds it.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use fatbundle_format::{Error, Name, Result};
use serde::{Deserialize, Serialize};

use super::names;
use crate::Finding;
use crate::files::without_versions;

const FORMAT: u32 = 1;

const HEADING: &str = "\
# The findings that `fatbundle verify --baseline` accepts. `--update-baseline` writes this file.
# A number says how many instances of a kernel may be affected.
";

/// Where a finding occurs.
#[derive(Clone)]
pub(super) struct Place {
    /// The file's path within its folder or package, as it was when the finding was accepted.
    file: String,
    /// That path without versions, by which places are compared.
    key: String,
    code: String,
    pub gpu: Option<String>,
}

impl Place {
    fn new(file: &str, code: &str, gpu: Option<&str>) -> Self {
        let file = file.replace('\\', "/");
        Self {
            key: without_versions(Path::new(&file)),
            file,
            code: code.trim().to_lowercase(),
            gpu: gpu.map(|gpu| gpu.trim().to_lowercase()),
        }
    }

    /// Returns the places of a finding in `file`: one for each of its GPUs.
    pub(super) fn all_of(file: &Path, finding: &Finding) -> Vec<Self> {
        let file = file.to_string_lossy();
        if finding.gpus.is_empty() {
            return vec![Self::new(&file, finding.code, None)];
        }
        let gpus = finding.gpus.iter().map(ToString::to_string);
        gpus.map(|gpu| Self::new(&file, finding.code, Some(&gpu)))
            .collect()
    }

    /// Returns whether a run for the `checked` GPUs would have met a finding here.
    pub(super) fn was_checked(&self, checked: &[String]) -> bool {
        self.gpu.as_ref().is_none_or(|gpu| checked.contains(gpu))
    }
}

impl Ord for Place {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.key, &self.code, &self.gpu).cmp(&(&other.key, &other.code, &other.gpu))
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
        write!(f, "{} in {}", self.code, self.file)?;
        match &self.gpu {
            Some(gpu) => write!(f, " on {gpu}"),
            None => Ok(()),
        }
    }
}

/// How much is accepted at one place, or was found there.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Accepted {
    /// How many instances of each kernel.
    pub kernels: BTreeMap<String, usize>,
    /// How many modules, or whole findings, that name no kernel.
    pub unnamed: usize,
}

impl Accepted {
    pub(super) fn of(finding: &Finding) -> Self {
        let mut found = Self {
            kernels: BTreeMap::new(),
            unnamed: finding.unnamed_modules,
        };
        for symbol in &finding.symbols {
            *found.kernels.entry(names::lasting(symbol)).or_default() += 1;
        }
        if found.is_empty() {
            found.unnamed = 1;
        }
        found
    }

    pub(super) fn is_empty(&self) -> bool {
        self.kernels.is_empty() && self.unnamed == 0
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.unnamed += other.unnamed;
        for (kernel, instances) in &other.kernels {
            *self.kernels.entry(kernel.clone()).or_default() += instances;
        }
    }

    /// Raises each number to that of `other`, where that is larger.
    pub(super) fn widen_to(&mut self, other: Self) {
        self.unnamed = self.unnamed.max(other.unnamed);
        for (kernel, instances) in other.kernels {
            let own = self.kernels.entry(kernel).or_default();
            *own = instances.max(*own);
        }
    }

    /// Returns what it has more of than `limit`.
    pub(super) fn beyond(&self, limit: Option<&Self>) -> Self {
        let mut excess = self.clone();
        if let Some(limit) = limit {
            excess.unnamed = self.unnamed.saturating_sub(limit.unnamed);
            excess.kernels.retain(|kernel, instances| {
                limit
                    .kernels
                    .get(kernel)
                    .is_none_or(|most| *instances > *most)
            });
        }
        excess
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default = "first_format")]
    format: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    accept: Vec<AcceptTable>,
}

fn first_format() -> u32 {
    1
}

/// One table of the file. It serves all GPUs that have the same findings.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct AcceptTable {
    file: String,
    code: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gpus: Vec<String>,
    /// Without it, an entry that names no kernel accepts one finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unnamed: Option<usize>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    kernels: BTreeMap<String, usize>,
}

impl AcceptTable {
    fn new(place: &Place, accepted: &Accepted) -> Self {
        let implied = usize::from(accepted.kernels.is_empty());
        Self {
            file: place.file.clone(),
            code: place.code.clone(),
            gpus: Vec::from_iter(place.gpu.clone()),
            unnamed: Some(accepted.unnamed).filter(|&unnamed| unnamed != implied),
            kernels: accepted.kernels.clone(),
        }
    }

    fn accepted(&self) -> Accepted {
        Accepted {
            kernels: self.kernels.clone(),
            unnamed: self.unnamed.unwrap_or(usize::from(self.kernels.is_empty())),
        }
    }

    fn places(&self) -> Vec<Place> {
        if self.gpus.is_empty() {
            return vec![Place::new(&self.file, &self.code, None)];
        }
        let gpus = self.gpus.iter();
        gpus.map(|gpu| Place::new(&self.file, &self.code, Some(gpu)))
            .collect()
    }
}

pub(super) fn parse(text: &[u8]) -> Result<BTreeMap<Place, Accepted>> {
    let file: File = toml::from_slice(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start.min(text.len()));
        let line = 1 + text[..start].iter().filter(|&&byte| byte == b'\n').count();
        let cause = Name::from(error.message().trim());
        Error::refused(format!("this is no valid baseline: line {line}: {cause}"))
    })?;
    if file.format != FORMAT {
        let cause = format!("baselines of format {} are not known", file.format);
        return Err(Error::unsupported(cause).hint("use a newer fatbundle"));
    }

    let mut accepted: BTreeMap<Place, Accepted> = BTreeMap::new();
    for entry in &file.accept {
        for place in entry.places() {
            accepted
                .entry(place)
                .or_default()
                .widen_to(entry.accepted());
        }
    }
    Ok(accepted)
}

pub(super) fn to_text(accepted: &BTreeMap<Place, Accepted>) -> Result<String> {
    let mut entries: Vec<AcceptTable> = Vec::new();
    for (place, accepted) in accepted {
        let latest = entries.iter_mut().rev();
        let mut of_file = latest.take_while(|it| it.file == place.file && it.code == place.code);
        let alike = of_file.find(|it| !it.gpus.is_empty() && it.accepted() == *accepted);
        match alike {
            Some(entry) => entry.gpus.extend(place.gpu.clone()),
            None => entries.push(AcceptTable::new(place, accepted)),
        }
    }

    let file = File {
        format: FORMAT,
        accept: entries,
    };
    let text = toml::to_string(&file)
        .map_err(|error| Error::unsupported(format!("cannot write the baseline: {error}")))?;
    Ok(format!("{HEADING}{text}"))
}
