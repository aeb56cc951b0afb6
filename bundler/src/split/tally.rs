//! Sums up what has become of the files of one input.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Error, FilePath, Name, Result};
use fatbundle_unbundler::runtime;

use super::groups::Group;
use super::output::Job;
use super::report::SplitReport;
use super::splitter::SplitFile;

/// What the files so far have shown.
pub(super) struct Tally<'a> {
    groups: &'a [Group],
    /// The positions of the groups that have got code which one of their GPUs loads.
    served: BTreeSet<usize>,
    has_moved_anything: bool,
    has_exclusions: bool,
    pub report: SplitReport,
}

impl<'a> Tally<'a> {
    pub fn new(job: &'a Job) -> Self {
        Self {
            groups: &job.groups,
            has_exclusions: !job.options.excluded.is_empty(),
            served: BTreeSet::new(),
            has_moved_anything: false,
            report: SplitReport::default(),
        }
    }

    /// Takes in what has become of the file at `path`.
    pub fn add(&mut self, path: &FilePath, file: &SplitFile) {
        for companion in &file.companions {
            let gpus = &self.groups[companion.group].list.gpus;
            let serves = gpus
                .iter()
                .any(|gpu| is_among(gpu, &companion.listed.serves));
            if serves {
                self.served.insert(companion.group);
            }
        }
        self.served.extend(&file.served_groups);
        self.has_moved_anything |= file.has_moved_whole || !file.companions.is_empty();
        if file.staying.bytes() > 0 {
            self.report
                .staying
                .push((path.clone(), file.staying.clone()));
        }
        self.report.warnings.extend(file.warnings.iter().cloned());
    }

    /// Fails where nothing in `input` can move, or a group gets nothing, as it is likely mistyped.
    pub fn conclude(self, input: &FilePath) -> Result<SplitReport> {
        if !self.has_moved_anything {
            return Err(self.nothing_moves().in_file(input));
        }
        for (position, group) in self.groups.iter().enumerate() {
            if !group.is_other() && !self.served.contains(&position) {
                let gpus = Name::list(&group.list.gpus);
                let refusal =
                    Error::refused(format!("none of the code that can move runs on {gpus}"));
                return Err(refusal
                    .hint("`fatbundle gpus` shows where it runs")
                    .in_file(input));
            }
        }
        Ok(self.report)
    }

    fn nothing_moves(&self) -> Error {
        let staying = self.report.staying.iter().map(|(_, code)| code);
        let largest = staying.max_by_key(|code| code.bytes());
        match largest.and_then(|code| code.main_reason()) {
            Some(reason) => Error::refused(format!("none of its device code can move: {reason}")),
            None if self.has_exclusions => {
                Error::refused("it has no device code but what is excluded")
            }
            None => Error::refused("it has no device code"),
        }
    }
}

fn is_among(gpu: &Gpu, served: &[Gpu]) -> bool {
    let variants = runtime::rules_for(gpu).variants();
    variants.iter().any(|variant| served.contains(variant))
}

/// The paths that companions have got, each with the file that it is for.
#[derive(Default)]
pub(super) struct Claims(HashMap<PathBuf, FilePath>);

impl Claims {
    /// Returns whether `path` is new. Copies of one library in one folder share their companions.
    pub fn claim(&mut self, path: &Path, original: &FilePath) -> Result<bool> {
        match self.0.insert(path.into(), original.clone()) {
            None => Ok(true),
            Some(other) if other == *original => Ok(false),
            Some(other) => {
                let cause = format!("its companions would have the names of those of {other}");
                Err(Error::refused(cause).hint("leave one of them out with --exclude"))
            }
        }
    }
}
