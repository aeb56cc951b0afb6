//! `fatbundle gpus`.

mod answers;
mod describe;
mod json;

use std::path::PathBuf;

use clap::Args;
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::gpus::GpuList;

use self::answers::{AllAnswers, Question};
use self::json::GpusJson;
use super::report::for_each_file;
use super::report::markup::Format;
use crate::console::{self, Status};
use crate::process::CONTEXT;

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

/// Runs the command.
pub fn run(arguments: &Gpus) -> Result<Status> {
    let named = GpuList::parse(&CONTEXT, &arguments.gpu)?.gpus;
    let question = Question {
        names_all_kernels: arguments.json || !named.is_empty(),
        named,
    };

    let mut status = Status::Done;
    let mut all = AllAnswers::new(&question);
    let mut files = Vec::new();
    for_each_file(
        &arguments.files,
        |found| question.ask(found),
        |found, answers| {
            match &answers {
                Ok(_) if found.same_as.is_some() => {}
                Ok(answers) => all.add(found, answers),
                Err(error) => {
                    status.report(error);
                    all.add_unreadable();
                }
            }
            let has_no_code = answers.as_ref().is_ok_and(|it| it.gpus.is_empty());
            if arguments.json && (found.is_named() || !has_no_code) {
                files.push((found.clone(), answers));
            }
            Ok(())
        },
    )?;
    all.drop_unusual_gpus();

    let subject = Name::list(arguments.files.iter().map(Name::of_path));
    match arguments.format {
        _ if arguments.json => console::print_json(&GpusJson::new(&files, &all))?,
        Some(Format::Github) => console::print(&describe::annotation(&subject, &question, &all))?,
        format => console::print(&describe::report(&subject, &question, &all, format))?,
    }
    Ok(status)
}
