//! The short way to ask which GPUs a file runs on.

use fatbundle_format::{Name, Result};

use super::{Answer, Coverage, GpuList, ModuleCounts};
use crate::Inventory;

/// How one file fares on one GPU.
#[derive(Clone, Debug)]
pub struct GpuSupport {
    /// The GPU, such as `sm_89`, `gfx90a:xnack+` or `pvc`.
    pub gpu: String,
    /// The answer.
    pub answer: Answer,
    /// What it rests on.
    pub modules: ModuleCounts,
    /// The least CUDA release, such as `12.4`, whose driver loads the chosen images.
    pub cuda_driver: Option<String>,
    /// For [`Answer::Partial`], the kernels and variables of the modules that do not run.
    pub left_out: Vec<Name>,
}

impl Inventory {
    /// Returns how the file fares on each GPU in `gpus`, a list such as `sm_80,h100,gfx90a`.
    ///
    /// An empty list means the usual GPUs. Those of a maker for whom it has no code are left out.
    pub fn runs_on(&self, gpus: &str) -> Result<Vec<GpuSupport>> {
        let coverage = Coverage::of(self)?;
        let gpus = match gpus {
            "" => coverage.usual_gpus(),
            list => GpuList::parse(&self.context, &[list])?.gpus,
        };

        let mut rows = Vec::new();
        for gpu in gpus {
            let Some(verdict) = coverage.verdict(&gpu) else {
                continue;
            };
            let mut left_out = Vec::new();
            if verdict.answer() == Answer::Partial {
                left_out.extend(coverage.left_out(&verdict.unserved()).names);
            }
            rows.push(GpuSupport {
                gpu: gpu.to_string(),
                answer: verdict.answer(),
                modules: verdict.modules,
                cuda_driver: verdict.driver.map(|need| need.release.to_string()),
                left_out,
            });
        }
        Ok(rows)
    }
}
