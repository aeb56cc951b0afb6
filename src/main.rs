//! The `fatbundle` command: arguments, printing and exit statuses. The work is done by the library crates.

mod allocator;
mod arguments;
mod commands;
mod compat;
mod console;
mod process;
mod verbose;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use crate::arguments::Arguments;
use crate::console::Status;

fn main() -> ExitCode {
    allocator::tune();
    process::handle_signals();
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let status = compat::run(&arguments).unwrap_or_else(|| run(&arguments) as u8);
    process::raise_caught_signal();
    ExitCode::from(status)
}

/// Runs one of fatbundle's own commands.
fn run(arguments: &[OsString]) -> Status {
    let parsed = Arguments::try_parse_from(arguments);
    let arguments = parsed.unwrap_or_else(|error| console::usage_error(&error));

    // The lines of --verbose would run through the bar.
    let mut _bar = None;
    if arguments.verbose {
        verbose::start();
    } else {
        _bar = Some(console::ProgressBar::start());
    }
    let result = arguments.command.run(arguments.verbose);
    result.unwrap_or_else(|error| console::report(&error))
}
