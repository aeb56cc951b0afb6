//! `fatbundle doctor`.

mod describe;
mod json;
mod privacy;

use std::io::Read;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use fatbundle_format::{Error, Result};
use fatbundle_unbundler::doctor::{self, Diagnosis};

use super::report::markup::Format;
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// Of a log on standard input, so many bytes are taken.
const LONGEST_ERROR: u64 = 16 << 20;

/// Say which installed package does not run on this GPU, and what to do
#[derive(Args)]
#[command(after_help = "Examples:
  fatbundle doctor
  fatbundle doctor --error 'No kernel named _ZTS11ScaleKernel was found'
  python train.py 2>&1 | fatbundle doctor --error -
  fatbundle doctor image.tar --gpu 'RTX 5090' --cuda-driver 570.124")]
pub struct Doctor {
    /// Environments, folders, files, packages or container images [default: the active environment]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Another machine's GPU, such as sm_120, 'RTX 5090' or gfx1100 [default: this machine's]
    #[arg(long, value_name = "GPU")]
    gpu: Vec<String>,
    /// Its CUDA driver, such as 12.4 or 550.54 [default: this machine's, unless --gpu is given]
    #[arg(long, value_name = "VERSION")]
    cuda_driver: Option<String>,
    /// An error message or a kernel's name, to be explained; - is standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    error: Option<String>,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// Write for a bug report
    #[arg(long, value_name = "FORM", conflicts_with = "json")]
    format: Option<BugReport>,
}

/// The values of `--format`.
#[derive(Clone, Copy, ValueEnum)]
enum BugReport {
    /// Markdown without any home folder or user name
    Markdown,
}

impl Doctor {
    fn error_text(&self) -> Result<Option<String>> {
        let Some(mut text) = self.error.clone() else {
            return Ok(None);
        };
        if text == "-" {
            text = standard_input()?;
        }
        if text.trim().is_empty() {
            let hint = "give the message, or the name of a kernel";
            return Err(Error::refused("the text for --error is empty").hint(hint));
        }
        Ok(Some(text))
    }
}

fn standard_input() -> Result<String> {
    let mut bytes = Vec::new();
    let read = std::io::stdin()
        .take(LONGEST_ERROR + 1)
        .read_to_end(&mut bytes);
    read.map_err(|error| Error::io("read standard input", &error))?;
    if bytes.len() as u64 > LONGEST_ERROR {
        let refusal = Error::refused("the text for --error has more than 16 MiB");
        return Err(refusal.hint("give only its end, as `tail` prints it"));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Runs the command.
pub fn run(arguments: &Doctor) -> Result<Status> {
    let request = doctor::Doctor {
        paths: arguments.paths.clone(),
        gpus: arguments.gpu.clone(),
        cuda_driver: arguments.cuda_driver.clone(),
        error: arguments.error_text()?,
        context: CONTEXT.clone(),
    };
    let diagnosis = request.run()?;

    if arguments.json {
        console::print_json(&json::report(&diagnosis))?;
    } else {
        let format = arguments.format.map(|_| Format::Markdown);
        console::print(&describe::report(&diagnosis, format))?;
    }
    Ok(status(&diagnosis))
}

fn status(diagnosis: &Diagnosis) -> Status {
    let error = diagnosis.error.as_ref();
    let matches_nothing =
        diagnosis.holders.is_empty() && error.is_some_and(|it| it.symptom.is_none());
    if diagnosis.passed() && !matches_nothing {
        return Status::Done;
    }
    Status::Found
}
