//! The `fatbundle` command: arguments, printing and exit statuses. The work is done by the library crates.

mod arguments;
mod commands;
mod compat;
mod console;
mod process;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    process::handle_signals();
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let status = compat::run(&arguments).unwrap_or_else(|| {
        let command = arguments::Arguments::try_parse_from(&arguments)
            .unwrap_or_else(|error| console::usage_error(&error))
            .command;
        let _bar = console::ProgressBar::start();
        command
            .run()
            .unwrap_or_else(|error| console::report(&error)) as u8
    });
    process::raise_caught_signal();
    ExitCode::from(status)
}
