//! The answers as JSON.

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Error, Name};
use fatbundle_unbundler::ModuleCounts;
use fatbundle_unbundler::files::Found;
use fatbundle_unbundler::gpus::GpuVerdict;
use serde::Serialize;

use super::answers::{AllAnswers, FileAnswers};
use crate::commands::report::stores::StoreJson;
use crate::commands::report::{Report, UnreadRow, json_name};

/// The whole report.
#[derive(Serialize)]
pub struct GpusJson {
    #[serde(flatten)]
    files: Report<FileJson>,
    gpus: Vec<GpuJson>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stores: Vec<StoreJson>,
}

#[derive(Default, Serialize)]
struct FileJson {
    gpus: Vec<GpuJson>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unread: Vec<UnreadRow>,
}

#[derive(Serialize)]
struct GpuJson {
    gpu: String,
    answer: &'static str,
    modules: ModuleCounts,
    cuda_driver: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_out: Vec<String>,
}

impl GpusJson {
    /// Returns the report on these files, for the GPUs that are left in `all`.
    pub fn new(files: &[(Found, Result<FileAnswers, Error>)], all: &AllAnswers) -> Self {
        let mut report = Report::new();
        for (found, answers) in files {
            match answers {
                Ok(answers) => report.add_found(found, None, FileJson::new(answers, all)),
                Err(error) => report.add_found(found, Some(error), FileJson::default()),
            }
        }

        let mut gpus = Vec::new();
        for sum in &all.gpus {
            gpus.push(GpuJson::new(&sum.gpu, &sum.verdict, &[]));
        }
        Self {
            files: report,
            gpus,
            stores: all.stores.json(),
        }
    }
}

impl FileJson {
    fn new(answers: &FileAnswers, all: &AllAnswers) -> Self {
        let mut gpus = Vec::new();
        for own in &answers.gpus {
            if all.gpus.iter().any(|sum| sum.gpu == own.gpu) {
                gpus.push(GpuJson::new(&own.gpu, &own.verdict, &own.left_out));
            }
        }
        Self {
            gpus,
            unread: answers.unread.clone(),
        }
    }
}

impl GpuJson {
    fn new(gpu: &Gpu, verdict: &GpuVerdict, left_out: &[Name]) -> Self {
        Self {
            gpu: gpu.to_string(),
            answer: verdict.answer().name(),
            modules: verdict.modules,
            cuda_driver: verdict.driver.map(|need| need.release.to_string()),
            left_out: left_out.iter().map(json_name).collect(),
        }
    }
}
