//! Sums up many findings: one item for each code, with the files and GPUs that it holds for.

use std::collections::{BTreeMap, BTreeSet};

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{FilePath, Name};
use fatbundle_unbundler::verify::{FileReport, Subject};
use fatbundle_unbundler::wording::count;
use fatbundle_unbundler::{Finding, Severity};

use super::item::{Detail, Item};

/// How many files, and how many names, are shown under one code.
const MOST_FILES: usize = 6;
const MOST_NAMES: usize = 2;

/// What findings must share to be shown as one. Its order puts the gravest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    severity: Severity,
    is_accepted: bool,
    code: &'static str,
}

/// The findings of one kind in one file.
struct InFile<'a> {
    path: &'a FilePath,
    findings: Vec<&'a Finding>,
}

/// Returns one item for each kind of finding in `files`.
pub(super) fn items(subject: &Subject, files: &[&FileReport]) -> Vec<Item> {
    let mut groups: BTreeMap<Kind, Vec<InFile>> = BTreeMap::new();
    for file in files {
        for finding in &file.findings {
            let kind = Kind {
                severity: finding.severity,
                is_accepted: finding.is_accepted,
                code: finding.code,
            };
            let group = groups.entry(kind).or_default();
            match group.last_mut() {
                Some(last) if *last.path == file.path => last.findings.push(finding),
                _ => group.push(InFile {
                    path: &file.path,
                    findings: vec![finding],
                }),
            }
        }
    }
    groups.values().map(|group| item(subject, group)).collect()
}

/// The first finding is shown as it is, and the others by their files and GPUs.
fn item(subject: &Subject, group: &[InFile]) -> Item {
    let first = group[0].findings[0];
    let mut item = Item::of(group[0].path, first, Detail::Fitting);
    item.show_names(first, MOST_NAMES);
    item.remarks.clear();
    let findings = group.iter().flat_map(|file| &file.findings).copied();
    let is_alone = findings.clone().count() == 1;

    if first.severity == Severity::Note && !is_alone {
        item.file = subject.path.clone();
        item.place = None;
        item.fix = None;
        let accepted = if first.is_accepted { "accepted: " } else { "" };
        item.message = format!(
            "{accepted}{} in {}",
            extent(findings),
            count(group.len(), "file")
        );
        return item;
    }

    if *group[0].path != subject.path {
        let name = name_below(subject, group[0].path);
        item.place = Some(match item.place {
            Some(place) => format!("{name}: {place}"),
            None => name,
        });
    }
    if !is_alone {
        item.remarks = other_places(subject, group);
    }
    item
}

/// Returns a line for each file, or for the first few.
fn other_places(subject: &Subject, group: &[InFile]) -> Vec<String> {
    let mut lines = Vec::new();
    for file in group.iter().take(MOST_FILES) {
        let extent = extent(file.findings.iter().copied());
        lines.push(format!("{extent} in {}", name_below(subject, file.path)));
    }
    if group.len() > MOST_FILES {
        let rest = &group[MOST_FILES..];
        let extent = extent(rest.iter().flat_map(|file| &file.findings).copied());
        lines.push(format!("{extent} in {}", count(rest.len(), "further file")));
    }
    lines
}

/// Returns words such as `on sm_75, sm_120`, or else the number of findings.
fn extent<'a>(findings: impl Iterator<Item = &'a Finding> + Clone) -> String {
    let gpus: BTreeSet<&Gpu> = findings.clone().flat_map(|it| &it.gpus).collect();
    if gpus.is_empty() {
        return count(findings.count(), "finding");
    }
    format!("on {}", Name::list(gpus))
}

fn name_below(subject: &Subject, file: &FilePath) -> String {
    match file.below(&subject.path) {
        Some(way) if !way.as_os_str().is_empty() => Name::of_path(way).to_string(),
        _ => file.to_string(),
    }
}
