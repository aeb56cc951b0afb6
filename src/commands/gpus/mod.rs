//! `fatbundle gpus`.

mod describe;
mod totals;

use crate::process::CONTEXT;
use std::path::PathBuf;

use clap::Args;
use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::ModuleCounts;
use fatbundle_unbundler::gpus::{GpuList, GpuVerdict};
use serde::Serialize;

use self::describe::Summary;
use self::totals::{Survey, Total};
use super::report::markup::Format;
use super::report::{Report, UnreadRow, for_each_file, json_name};
use crate::console::{self, Status};

/// Show which GPUs the device code runs on
#[derive(Args)]
#[command(
    after_help = "Examples:\n  fatbundle gpus libkernels.so\n  fatbundle gpus dist/*.whl --gpu 'RTX 4090,h100,mi300x'"
)]
pub struct Gpus {
    /// Files, folders or packages
    #[arg(required = true, value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Only these GPUs, such as sm_89, 8.9, h100, gfx90a:xnack+, pvc or native [default: the usual ones]
    #[arg(long, value_name = "GPU")]
    gpu: Vec<String>,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// Write for CI
    #[arg(long, value_name = "FORM", conflicts_with = "json")]
    format: Option<Format>,
}

#[derive(Serialize)]
struct Row {
    gpu: String,
    answer: &'static str,
    modules: ModuleCounts,
    cuda_driver: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_out: Vec<String>,
}

#[derive(Serialize)]
struct FileRows {
    gpus: Vec<Row>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unread: Vec<UnreadRow>,
}

#[derive(Serialize)]
struct Whole {
    #[serde(flatten)]
    report: Report<FileRows>,
    gpus: Vec<Row>,
}

impl Row {
    fn new(gpu: &Gpu, verdict: &GpuVerdict, left_out: &[Name]) -> Self {
        let (cuda_driver, left_out) = (
            verdict.driver.map(|need| need.release.to_string()),
            left_out.iter().map(json_name).collect(),
        );
        Self {
            gpu: gpu.to_string(),
            answer: verdict.answer().name(),
            modules: verdict.modules,
            cuda_driver,
            left_out,
        }
    }
}

fn json(report: Report<Survey>, totals: &[Total]) -> Whole {
    let rows = |survey: Survey| {
        let shown = survey
            .verdicts
            .iter()
            .filter(|(gpu, ..)| totals.iter().any(|total| total.gpu == *gpu));
        let gpus = shown
            .map(|(gpu, verdict, left_out)| Row::new(gpu, verdict, left_out))
            .collect();
        FileRows {
            gpus,
            unread: survey.unread,
        }
    };
    let gpus = totals
        .iter()
        .map(|total| Row::new(&total.gpu, &total.verdict, &[]))
        .collect();
    Whole {
        report: report.map(rows),
        gpus,
    }
}

pub fn run(arguments: &Gpus) -> Result<Status> {
    let (asked, mut report, mut status) = (
        GpuList::parse(&CONTEXT, &arguments.gpu)?.gpus,
        Report::new(),
        Status::Done,
    );
    let names_all = arguments.json || !asked.is_empty();
    let totals = totals::candidates(&asked)
        .into_iter()
        .map(|gpu| Total::new(gpu, !asked.is_empty()))
        .collect();
    let subject = Name::list(arguments.files.iter().map(Name::of_path));
    let mut summary = Summary {
        subject,
        totals,
        unread: Vec::new(),
        files: 0,
        names_all,
    };
    for_each_file(
        &arguments.files,
        |found| Survey::of(found, &asked, names_all),
        |found, survey| {
            status = status.max(survey.as_ref().err().map_or(Status::Done, console::report));
            let matters = !survey
                .as_ref()
                .is_ok_and(|survey| survey.verdicts.is_empty());
            if matters && found.same_as.is_none() {
                summary.files += 1;
                summary
                    .totals
                    .iter_mut()
                    .for_each(|total| total.add(found.path(), survey.as_ref().ok()));
                summary
                    .unread
                    .extend(survey.iter().flat_map(|survey| survey.unread.clone()));
            }
            if arguments.json && (matters || found.is_named()) {
                report.add_found(
                    found,
                    survey.as_ref().err().cloned().as_ref(),
                    survey.unwrap_or_default(),
                );
            }
            Ok(())
        },
    )?;
    summary.totals.retain(|total| total.is_worth_a_row);
    match arguments.format {
        _ if arguments.json => console::print_json(&json(report, &summary.totals))?,
        Some(Format::Github) => console::print(&summary.annotations())?,
        Some(Format::Markdown) => console::print(&summary.markdown())?,
        None => console::print(&summary.text())?,
    }
    Ok(status)
}
