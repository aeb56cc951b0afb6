//! Writes errors, warnings and notes to standard error, and says which exit status they mean.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::OnceLock;

use anstyle::Style;
use fatbundle_format::{Error, ErrorKind, Name, Result};
use fatbundle_unbundler::io::paths;

use super::styles::{RED, YELLOW};
use super::{progress, results};

/// The name that messages start with, where the program stands in for another.
pub static PROGRAM: OnceLock<&str> = OnceLock::new();

/// The exit status. Where several apply, the greatest wins.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// The job is done, and nothing is wrong.
    #[default]
    Done = 0,
    /// A fault or a change was found, or a selection matched nothing.
    Found = 1,
    /// The command could not do its job.
    Failed = 2,
}

impl Status {
    /// Shows `error`, and rises to the status that it means.
    pub fn report(&mut self, error: &Error) {
        *self = report(error).max(*self);
    }
}

fn say(style: Style, label: &str, message: impl Display) {
    let program = PROGRAM.get().unwrap_or(&"fatbundle");
    let line = format!("{program}: {style}{label}{style:#}{message}\n");
    // There is nowhere left to report a failure of standard error.
    let _ = progress::suspend(|| anstream::stderr().write_all(line.as_bytes()));
}

/// Shows a message that is no result, warning or error.
pub fn note(message: impl Display) {
    say(Style::new(), "", message);
}

/// Prints a line about work on `output`. Where that may be standard output, the line is a note.
pub fn tell(output: Option<&Path>, line: String) -> Result<()> {
    if output.is_some_and(is_stream) {
        note(line);
        return Ok(());
    }
    results::print(&(line + "\n"))
}

/// Returns whether `output` is a pipe or a device, which may be standard output.
pub fn is_stream(output: &Path) -> bool {
    paths::destination(output).is_ok_and(|file| file.is_none())
        || paths::same_file(output, "/dev/stdout".as_ref())
}

/// Shows each of the warnings.
pub fn warn(warnings: impl IntoIterator<Item = impl Display>) {
    for warning in warnings {
        say(YELLOW, "warning: ", warning);
    }
}

/// Shows `error`, and returns the status that it means.
pub fn report(error: &Error) -> Status {
    let is_about_standard_output = error.file() == Some(&Path::new("-").into());
    if error.kind() != ErrorKind::ClosedPipe || !is_about_standard_output {
        say(RED, "error: ", error);
    }
    match error.kind() {
        ErrorKind::NoMatch => Status::Found,
        _ => Status::Failed,
    }
}

/// Shows what is wrong with the command line, or the help, and ends the process.
pub fn usage_error(error: &clap::Error) -> ! {
    // The message may quote an argument, and that may be a file's name.
    let mut arguments = std::env::args_os();
    let has_controls = arguments.any(|it| it.to_string_lossy().contains(char::is_control));
    if !has_controls || !error.use_stderr() {
        error.exit();
    }

    for line in error.render().to_string().lines() {
        let _ = writeln!(io::stderr(), "{}", Name::from(line));
    }
    std::process::exit(error.exit_code());
}
