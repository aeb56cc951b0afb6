//! `fatbundle size`.

mod describe;
mod survey;

use fatbundle_bundler::output::{self, Inputs};
use fatbundle_bundler::thin::Thin;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::gpus::GpuList;
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::report::size::{self, By, Detail, Sizes};
use serde::Serialize;

use self::survey::{Given, Measured, Survey};
use super::report::Report;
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
    #[arg(long, value_name = "WHAT", value_parser = by(), ignore_case = true)]
    by: Option<By>,
    /// Say what `thin --for` would save, if only these GPUs were served
    #[arg(long = "for", value_name = "GPU")]
    gpus: Vec<String>,
    /// End with status 1 if a PATH is larger than this, such as 100MB or 1.5GiB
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

fn by() -> impl TypedValueParser<Value = By> {
    PossibleValuesParser::new(By::ALL.map(By::name)).try_map(|typed| {
        By::ALL
            .into_iter()
            .find(|by| by.name().eq_ignore_ascii_case(&typed))
            .ok_or("not known")
    })
}

fn budget(typed: &str) -> Result<u64, &'static str> {
    let size = typed.trim().parse::<bytesize::ByteSize>();
    size.map(|size| size.as_u64())
        .map_err(|_| "expected bytes, or a number with MB, MiB, GB or GiB")
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    report: Report<&'a Measured>,
    total: Total<'a>,
    paths: &'a [Given],
}

#[derive(Serialize)]
struct Total<'a> {
    #[serde(flatten)]
    sizes: &'a Sizes,
    on_disk: u64,
    packed: Option<u64>,
}

/// A page replaces only a page: in `size --html dist/*.whl`, the first wheel is taken for its name.
fn require_place_for_page(page: &Path) -> Result<()> {
    if !page.is_file() {
        return Ok(());
    }
    let head = input::open(&CONTEXT, page)?.head(64)?;
    let start = head.trim_ascii_start().to_ascii_lowercase();
    if start.is_empty() || start.starts_with(b"<!doctype html") || start.starts_with(b"<html") {
        return Ok(());
    }
    let refusal = Error::refused("the page would replace this file, which is no page");
    Err(refusal
        .hint("name the page right after --html")
        .in_file(page))
}

pub fn run(arguments: &Size) -> Result<Status> {
    if let Some(page) = &arguments.html {
        require_place_for_page(page)?;
    }
    let thin = Thin {
        gpus: GpuList::parse(&CONTEXT, &arguments.gpus)?,
        ..Thin::default()
    };
    let gpus = &thin.gpus.gpus;
    let detail = Detail {
        by: arguments.by,
        tiles: arguments.html.is_some(),
    };
    let survey = Survey::of(&arguments.files, detail, &thin, arguments.budget)?;
    let over = survey
        .given
        .iter()
        .any(|given| given.over_budget == Some(true));
    let status = survey
        .status
        .max(if over { Status::Found } else { Status::Done });
    if let Some(page) = arguments
        .html
        .as_ref()
        .filter(|_| survey.status == Status::Done)
    {
        let mut inputs = Inputs::default();
        for path in &arguments.files {
            inputs.add_named(path);
        }
        let title = Name::list(arguments.files.iter().map(Name::of_path));
        output::write(
            &CONTEXT,
            &inputs,
            page,
            size::page(&title, &Vec::from_iter(survey.counted())).into_bytes(),
        )?;
        if page.as_os_str() == "-" {
            return Ok(status);
        }
        console::note(format_args!("wrote {}", Name::of_path(page)));
    }
    let mut total = Sizes::total(
        &Vec::from_iter(survey.counted().map(|(_, sizes)| sizes)),
        detail,
    );
    if !gpus.is_empty() {
        let savings = survey.counted().filter_map(|(_, sizes)| sizes.saving);
        total.saving = Some(savings.sum());
        total.saving_for = gpus.clone();
    }
    let printed = match arguments.format {
        _ if arguments.json => {
            let mut report = Report::new();
            survey
                .files
                .iter()
                .for_each(|(found, file)| report.add_found(found, file.error.as_ref(), file));
            let on_disk = survey.given.iter().map(|given| given.on_disk).sum();
            let packed = survey
                .given
                .iter()
                .filter_map(|given| given.packed)
                .reduce(|a, b| a + b);
            console::print_json(&Json {
                report,
                total: Total {
                    sizes: &total,
                    on_disk,
                    packed,
                },
                paths: &survey.given,
            })
        }
        Some(Format::Github) => console::print(&describe::annotations(&survey, &total)),
        format => console::print(&describe::report(&survey, &total, detail, format.is_some())),
    };
    Ok(printed.map_or_else(|error| status.max(console::report(&error)), |()| status))
}
