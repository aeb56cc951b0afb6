//! What each file says about each GPU, and the sum over all files.

use std::collections::BTreeSet;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{FilePath, Name, Result};
use fatbundle_unbundler::Answer;
use fatbundle_unbundler::files::Found;
use fatbundle_unbundler::gpus::{self, Coverage, GpuVerdict};

use crate::commands::report::UnreadRow;
use crate::process::CONTEXT;

/// One file, on each GPU that may get a row.
#[derive(Default)]
pub(super) struct Survey {
    pub verdicts: Vec<(Gpu, GpuVerdict, Vec<Name>)>,
    pub worth_a_row: Vec<Gpu>,
    pub unread: Vec<UnreadRow>,
}

/// One GPU, over all files.
pub(super) struct Total {
    pub gpu: Gpu,
    pub verdict: GpuVerdict,
    pub is_worth_a_row: bool,
    pub left_out: BTreeSet<Name>,
    /// The files that have modules with nothing for it, the worst first.
    pub lacking: Vec<(FilePath, Answer)>,
}

/// The GPUs that were `asked` for, or else all that are known.
pub(super) fn candidates(asked: &[Gpu]) -> Vec<Gpu> {
    if asked.is_empty() {
        gpus::usual(|_| true)
    } else {
        asked.to_vec()
    }
}

impl Survey {
    /// Unless it `names_all` kernels that are left out, it reads one small image for a sample.
    pub fn of(found: &Found, asked: &[Gpu], names_all: bool) -> Result<Self> {
        let inventory = found.open(&CONTEXT)?;
        if found.is_named() {
            inventory.require_known()?;
        }
        let coverage = Coverage::of(&inventory)?;
        let worth_a_row = if asked.is_empty() {
            coverage.usual_gpus()
        } else {
            asked.to_vec()
        };
        let judge = |gpu: Gpu| {
            let verdict = coverage.verdict(&gpu)?;
            let left_out = match verdict.answer() == Answer::Partial && worth_a_row.contains(&gpu) {
                true if names_all => Vec::from_iter(coverage.left_out(&verdict.unserved()).names),
                true => coverage.sample(&verdict.unserved()),
                false => Vec::new(),
            };
            Some((gpu, verdict, left_out))
        };
        let verdicts = candidates(asked).into_iter().filter_map(judge).collect();
        Ok(Self {
            verdicts,
            unread: UnreadRow::all(&inventory),
            worth_a_row,
        })
    }
}

impl Total {
    pub fn new(gpu: Gpu, is_worth_a_row: bool) -> Self {
        Self {
            gpu,
            verdict: GpuVerdict::default(),
            is_worth_a_row,
            left_out: BTreeSet::new(),
            lacking: Vec::new(),
        }
    }

    /// A file that could not be read has no `survey`.
    pub fn add(&mut self, path: &FilePath, survey: Option<&Survey>) {
        let Some(survey) = survey else {
            return self.verdict.modules.unknown += 1;
        };
        self.is_worth_a_row |= survey.worth_a_row.contains(&self.gpu);
        let Some((_, verdict, left_out)) =
            survey.verdicts.iter().find(|(gpu, ..)| *gpu == self.gpu)
        else {
            return;
        };
        self.verdict.add(verdict);
        self.left_out.extend(left_out.iter().cloned());
        match verdict.answer() {
            Answer::No => self.lacking.insert(0, (path.into(), Answer::No)),
            answer => self
                .lacking
                .extend((verdict.modules.no > 0).then(|| (path.into(), answer))),
        }
    }
}
