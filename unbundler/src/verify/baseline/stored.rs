//! What a baseline accepts, and the TOML file that holds it.

use std::collections::BTreeMap;

use fatbundle_format::{Error, Name, Result};
use serde::{Deserialize, Serialize};

use super::place::{FileName, Place};
use super::{comments, names};
use crate::gpus::GpuList;
use crate::{Context, Finding};

const FORMAT: u32 = 1;

const HEADING: &str = "\
# The findings that `fatbundle verify --baseline` accepts. `--update-baseline` writes this file.
# A number says how many instances of a kernel may be affected.
";

/// How much is accepted at one place, or was found there.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Accepted {
    /// How many instances of each kernel.
    pub kernels: BTreeMap<String, usize>,
    /// How many modules, or whole findings, that name no kernel.
    pub unnamed: usize,
    /// What people have written beside it.
    pub comments: Vec<String>,
}

impl Accepted {
    pub(super) fn of(finding: &Finding) -> Self {
        let mut found = Self {
            kernels: BTreeMap::new(),
            unnamed: finding.unnamed_modules,
            comments: Vec::new(),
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
        self.comments.extend(other.comments);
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    package: Option<String>,
    file: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    exact: bool,
    code: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gpus: Vec<String>,
    /// Without it, an entry that names no kernel accepts one finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unnamed: Option<usize>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    kernels: BTreeMap<String, usize>,
    #[serde(skip)]
    comments: Vec<String>,
}

impl AcceptTable {
    fn new(place: &Place, accepted: &Accepted) -> Self {
        let implied = usize::from(accepted.kernels.is_empty());
        Self {
            package: place.file.package.clone(),
            file: place.file.path.clone(),
            exact: place.file.is_exact,
            code: place.code.clone(),
            gpus: Vec::from_iter(place.gpu.clone()),
            unnamed: Some(accepted.unnamed).filter(|&unnamed| unnamed != implied),
            kernels: accepted.kernels.clone(),
            comments: accepted.comments.clone(),
        }
    }

    fn accepted(&self) -> Accepted {
        Accepted {
            kernels: self.kernels.clone(),
            comments: self.comments.clone(),
            unnamed: self.unnamed.unwrap_or(usize::from(self.kernels.is_empty())),
        }
    }

    fn places(&self, context: &Context) -> Result<Vec<Place>> {
        let file = FileName {
            package: self.package.as_ref().map(|it| it.trim().to_lowercase()),
            path: self.file.replace('\\', "/"),
            is_exact: self.exact,
        };
        if self.gpus.is_empty() {
            return Ok(vec![Place::new(&file, &self.code, None)]);
        }
        let gpus = GpuList::parse(context, &self.gpus)?.gpus.into_iter();
        Ok(gpus
            .map(|gpu| Place::new(&file, &self.code, Some(gpu.to_string())))
            .collect())
    }

    fn is_about(&self, place: &Place) -> bool {
        self.package == place.file.package
            && self.file == place.file.path
            && self.code == place.code
    }
}

pub(super) fn parse(context: &Context, text: &[u8]) -> Result<BTreeMap<Place, Accepted>> {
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
    let mut comments = comments::by_entry(&String::from_utf8_lossy(text), HEADING).into_iter();
    for mut entry in file.accept {
        entry.comments = comments.next().unwrap_or_default();
        for place in entry.places(context)? {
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
        let mut of_file = latest.take_while(|it| it.is_about(place));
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
    let tables = toml::to_string(&file)
        .map_err(|error| Error::unsupported(format!("cannot write the baseline: {error}")))?;

    let mut text = String::from(HEADING);
    let mut entries = file.accept.iter();
    for line in tables.lines() {
        if line == comments::ENTRY_START
            && let Some(entry) = entries.next()
        {
            text.extend(entry.comments.iter().map(|comment| format!("{comment}\n")));
        }
        text += line;
        text.push('\n');
    }
    Ok(text)
}
