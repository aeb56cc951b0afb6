//! Sums up what the files of one input have shown.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Error, FilePath, Location, Name, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::finding::codes;

use super::{Saving, Thin, ThinReport};

/// What thinning one file has shown.
#[derive(Default)]
pub(super) struct Facts {
    /// Its size before and after, if it has changed.
    pub saving: Option<Saving>,
    /// The named GPUs for whose maker it has code.
    pub addressed: Vec<Gpu>,
    /// Those of them on which some of that code may run.
    pub served: Vec<Gpu>,
    pub needs: BTreeSet<String>,
    pub warnings: Vec<Finding>,
}

impl Facts {
    /// Returns whether it has code for the maker of some named GPU, and none that runs on one.
    pub(super) fn is_for_other_gpus(&self) -> bool {
        !self.addressed.is_empty() && self.served.is_empty()
    }
}

pub(super) struct Tally<'a> {
    options: &'a Thin,
    addressed: HashSet<Gpu>,
    is_any_served: bool,
    report: ThinReport,
}

impl<'a> Tally<'a> {
    pub(super) fn new(options: &'a Thin) -> Self {
        Self {
            options,
            addressed: HashSet::new(),
            is_any_served: false,
            report: ThinReport::default(),
        }
    }

    pub(super) fn add(&mut self, facts: Facts) {
        self.addressed.extend(facts.addressed);
        self.is_any_served |= !facts.served.is_empty();
        self.report.files.extend(facts.saving);
        self.report.needs.extend(facts.needs);
        self.report.warnings.extend(facts.warnings);
    }

    /// Fails where nothing in `input` runs on any of the GPUs, as one of them is likely mistyped.
    pub(super) fn conclude(mut self, input: &FilePath) -> Result<ThinReport> {
        let named = &self.options.gpus.gpus;
        if !self.addressed.is_empty() && !self.is_any_served && !self.options.permissions.force {
            let cause = format!("none of its device code runs on {}", Name::list(named));
            let refusal = Error::refused(cause).hint("check the GPU's name, or give --force");
            return Err(refusal.in_file(input));
        }

        let others: Vec<&Gpu> = named
            .iter()
            .filter(|it| !self.addressed.contains(it))
            .collect();
        if !others.is_empty() {
            let message = format!(
                "nothing was dropped for {}: no code is for that maker",
                Name::list(others)
            );
            let warning = codes::LEFT_AS_IT_IS.says(message);
            self.report.warnings.push(warning.at(&Location::of(input)));
        }
        self.report.total.path = input.clone();
        Ok(self.report)
    }
}
