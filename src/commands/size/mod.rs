//! `fatbundle size`.

mod describe;
mod json;
mod layers;
mod measurements;
mod page;
mod tables;

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fatbundle_bundler::thin::Thin;
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::gpus::GpuList;
use fatbundle_unbundler::report::size::{Breakdown, Grouping, Measure};

use self::describe::SizeReport;
use self::json::SizeJson;
use self::measurements::{FileSizes, Measurements, SizeRequest};
use super::report::markup::Format;
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// Show where the bytes go: by target, file, member, section, kernel or template
#[derive(Args)]
#[command(after_help = "Examples:
  fatbundle size libkernels.so --by template
  fatbundle size libkernels.so --html sizes.html
  fatbundle size dist/*.whl --for sm_80,sm_90 --budget 100MB")]
pub struct Size {
    /// Files, folders or packages
    #[arg(required = true, value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Divide all bytes among rows of this kind
    #[arg(long, value_name = "WHAT", value_parser = grouping(), ignore_case = true)]
    by: Option<Grouping>,
    /// Say what `thin --for` would save, if only these GPUs were served
    #[arg(long = "for", value_name = "GPU")]
    gpus: Vec<String>,
    /// End with status 1 if a PATH is larger than this, such as 100MB or 1.5GiB; with --for, once it is thinned
    #[arg(long, value_name = "SIZE", value_parser = budget)]
    budget: Option<u64>,
    /// Write a page with a treemap of files, targets, templates and kernels
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print for CI
    #[arg(long, conflicts_with = "json")]
    format: Option<Format>,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
}

fn grouping() -> impl TypedValueParser<Value = Grouping> {
    PossibleValuesParser::new(Grouping::ALL.map(Grouping::name)).try_map(|typed| {
        let mut all = Grouping::ALL.into_iter();
        let named = all.find(|grouping| grouping.name().eq_ignore_ascii_case(&typed));
        named.ok_or("not known")
    })
}

fn budget(typed: &str) -> Result<u64, &'static str> {
    match typed.trim().parse::<ByteSize>() {
        Ok(size) => Ok(size.as_u64()),
        Err(_) => Err("expected bytes, or a number with MB, MiB, GB or GiB"),
    }
}

impl Size {
    fn request(&self) -> Result<SizeRequest> {
        Ok(SizeRequest {
            measure: Measure {
                grouping: self.by,
                for_page: self.html.is_some(),
            },
            thin: Thin {
                gpus: GpuList::parse(&CONTEXT, &self.gpus)?,
                ..Thin::default()
            },
            budget: self.budget,
        })
    }

    fn print(&self, request: &SizeRequest, all: &Measurements) -> Result<()> {
        let sum = &sum(request, all);
        let report = SizeReport { request, all, sum };
        match self.format {
            _ if self.json => console::print_json(&SizeJson::new(all, sum)),
            Some(Format::Github) => console::print(&report.annotations()),
            format => console::print(&report.text(format)),
        }
    }
}

/// Runs the command.
pub fn run(arguments: &Size) -> Result<Status> {
    if let Some(page) = &arguments.html {
        page::require_place(page)?;
    }
    let request = arguments.request()?;
    let all = request.run(&arguments.files)?;

    let mut status = Status::Done;
    for error in all.errors() {
        status.report(error);
    }
    if all.paths.iter().any(|it| it.is_over_budget() == Some(true)) {
        status = status.max(Status::Found);
    }

    // A mistyped path must not cost the user the last page.
    let mut named = all.files.iter().filter(|file| file.found.is_named());
    if let Some(page) = &arguments.html
        && named.all(|file| file.error.is_none())
    {
        page::write(page, &arguments.files, &all)?;
        if page == Path::new("-") {
            return Ok(status);
        }
        console::note(format_args!("wrote {}", Name::of_path(page)));
    }

    if let Err(error) = arguments.print(&request, &all) {
        status.report(&error);
    }
    Ok(status)
}

/// Returns the sum of the files that count, which has no path.
fn sum(request: &SizeRequest, all: &Measurements) -> FileSizes {
    let counted = all.counted();
    let breakdowns: Vec<&Breakdown> = counted.iter().map(|file| &file.breakdown).collect();
    let mut sum = FileSizes {
        breakdown: Breakdown::sum(&breakdowns),
        ..FileSizes::default()
    };
    if request.measure.grouping.is_some() {
        sum.breakdown.rows.get_or_insert_default();
    }
    if !request.thin.gpus.is_empty() {
        let files = all.with_own_bytes();
        sum.saving = Some(files.iter().filter_map(|file| file.saving).sum());
    }
    sum
}
