//! A folder or package as a whole: which of its files count, and which libraries supply which.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use fatbundle_format::{Name, Result, archive};
use wildmatch::WildMatch;

use crate::Context;
use crate::survey::Survey;
use crate::tree::{self, Found};

/// The files below one path that the user named.
pub(super) struct Whole<'a> {
    path: &'a PathBuf,
    /// By file name in lower case, as Windows finds them. Only a file that lacks kernels has them listed.
    binaries: OnceLock<HashMap<Vec<u8>, Vec<PathBuf>>>,
}

fn key(name: &[u8]) -> Vec<u8> {
    archive::base_name(name)
        .rsplit(|&byte| byte == b'!')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase()
}

impl<'a> Whole<'a> {
    pub fn new(path: &'a PathBuf) -> Self {
        Self {
            path,
            binaries: OnceLock::new(),
        }
    }

    /// A pattern is for the whole path, or for any run of the names below the one that the user gave.
    pub fn excludes(&self, patterns: &[String], found: &Found) -> bool {
        let flat = |path: &str| path.replace(['!', '\\'], "/");
        let (whole, given) = (
            found.path.to_string_lossy(),
            self.path.parent().unwrap_or(Path::new("")),
        );
        let below = format!(
            "/{}/",
            flat(
                &found
                    .path
                    .strip_prefix(given)
                    .unwrap_or(&found.path)
                    .to_string_lossy()
            )
        );
        patterns.iter().any(|pattern| {
            let inner = flat(pattern).replace("**/", "");
            WildMatch::new(pattern).matches(&whole)
                || WildMatch::new(&format!(
                    "*/{}/*",
                    inner.trim_start_matches("./").trim_matches('/')
                ))
                .matches(&below)
        })
    }

    fn binaries(&self, context: &Context) -> &HashMap<Vec<u8>, Vec<PathBuf>> {
        self.binaries.get_or_init(|| {
            let mut binaries: HashMap<_, Vec<_>> = HashMap::new();
            for found in
                tree::files(context, std::slice::from_ref(self.path)).filter(Found::is_binary)
            {
                for name in found.links.iter().chain([&found.path]) {
                    binaries
                        .entry(key(&Name::of_path(name)))
                        .or_default()
                        .push(found.path.clone());
                }
            }
            binaries
        })
    }

    /// The libraries that the loader would bring along with `survey`.
    pub fn suppliers(&self, survey: &Survey) -> Result<Vec<Survey>> {
        let context = &survey.inventory.context;
        let (mut suppliers, mut seen) = (
            Vec::<Survey>::new(),
            HashSet::from([survey.path().to_owned()]),
        );
        let mut pending = self.needed_by(survey)?;
        while let Some(path) = pending.pop_first() {
            if seen.insert(path.clone()) {
                let library = Survey::open(context, &path)?;
                pending.extend(self.needed_by(&library)?);
                suppliers.push(library);
            }
        }
        Ok(suppliers)
    }

    /// Of several with one name, that on the file's own search path, and else the nearest.
    fn needed_by(&self, survey: &Survey) -> Result<BTreeSet<PathBuf>> {
        let (Some(part), own) = (survey.linked(), survey.path()) else {
            return Ok(BTreeSet::new());
        };
        let object = part.node.object()?;
        let searched = object
            .map(|object| search_path(&object))
            .transpose()?
            .unwrap_or_default();
        let searched: Vec<Vec<String>> = searched
            .iter()
            .map(|folder| steps(own, &format!("../{folder}")))
            .collect();
        let rank = |path: &&PathBuf| {
            let folder = steps(path, "..");
            let shared = folder
                .iter()
                .zip(steps(own, ".."))
                .take_while(|(theirs, ours)| *theirs == ours)
                .count();
            (
                searched
                    .iter()
                    .position(|known| *known == folder)
                    .unwrap_or(usize::MAX),
                std::cmp::Reverse(shared),
            )
        };
        let binaries = self.binaries(&survey.inventory.context);
        let find = |name: &Name| binaries.get(&key(name))?.iter().min_by_key(rank).cloned();
        Ok(part.host.libraries.iter().filter_map(find).collect())
    }
}

/// The names on the way to `relative`, as seen from `path`.
fn steps(path: &Path, relative: &str) -> Vec<String> {
    let mut steps = Vec::new();
    for step in format!("{}/{relative}", path.display()).split(['/', '\\', '!']) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            name => steps.push(name.to_owned()),
        }
    }
    steps
}

/// The folders of `RUNPATH` or `RPATH` that start at the file's own, relative to that.
fn search_path(object: &fatbundle_format::host::Object) -> Result<Vec<String>> {
    use object::elf::{DT_RPATH, DT_RUNPATH, DT_STRSZ, DT_STRTAB};
    let Some(header) = object.elf() else {
        return Ok(vec![String::new()]);
    };
    let dynamic = fatbundle_format::host::elf_tables::Dynamic::read(object, header)?;
    let Some(offset) = dynamic.get(DT_RUNPATH).or(dynamic.get(DT_RPATH)) else {
        return Ok(Vec::new());
    };
    let list = Name::from(
        dynamic
            .table(object, DT_STRTAB, DT_STRSZ)
            .c_string(offset, "the search path")?,
    );
    let relative = |folder: &str| {
        Some(
            folder
                .strip_prefix("$ORIGIN")
                .or(folder.strip_prefix("${ORIGIN}"))?
                .to_owned(),
        )
    };
    Ok(list.text().split(':').filter_map(relative).collect())
}
