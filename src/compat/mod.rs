//! The tools that fatbundle stands in for.
//!
//! Each module reads one tool's arguments and calls the libraries.

mod ar;
mod bundler;
mod common;
mod dialect;
mod extract;
mod librarian;
mod llvm_options;
mod packager;

use std::ffi::{OsStr, OsString};
use std::path::Path;

use fatbundle_format::{Error, ErrorKind, Name, Result};
use fatbundle_unbundler::io::system;

pub use self::ar::HELP as AR_HELP;
pub use self::librarian::HELP as LIB_HELP;
use crate::console::{self, Status};
use crate::process::CONTEXT;

type Run = fn(&[OsString]) -> Result<Status>;

struct Tool {
    name: &'static str,
    run: Run,
    /// Whether it has the name of another program, which fails with 1 whatever the cause.
    is_stand_in: bool,
}

const TOOLS: &[Tool] = &[
    Tool::own("ar", ar::run),
    Tool::own("lib", librarian::run),
    Tool::stand_in("xiar", ar::run),
    Tool::stand_in("xild", run_as_xild),
    Tool::stand_in("xilib", librarian::run),
    Tool::stand_in("ranlib", ar::run_as_ranlib),
    Tool::stand_in("clang-offload-bundler", bundler::run),
    Tool::stand_in("clang-offload-packager", packager::run),
    Tool::stand_in("llvm-offload-binary", packager::run),
    Tool::stand_in("clang-offload-extract", extract::run),
];

impl Tool {
    const fn own(name: &'static str, run: Run) -> Self {
        Self {
            name,
            run,
            is_stand_in: false,
        }
    }

    const fn stand_in(name: &'static str, run: Run) -> Self {
        Self {
            name,
            run,
            is_stand_in: true,
        }
    }

    fn execute(&self, arguments: &[OsString]) -> Status {
        if self.is_stand_in {
            console::PROGRAM.get_or_init(|| self.name);
            CONTEXT.never_sync();
        }
        let _bar = console::ProgressBar::start();
        match (self.run)(arguments) {
            Ok(status) => status,
            Err(error) => console::report(&explain_backslash(error)),
        }
    }
}

/// Returns the names under which `fatbundle links` makes the program available.
pub fn linked_names() -> impl Iterator<Item = &'static str> {
    TOOLS
        .iter()
        .filter(|tool| tool.is_stand_in)
        .map(|tool| tool.name)
}

/// Runs the tool that the program's name or its first argument names, and returns the exit status.
/// Returns `None` if neither names one.
pub fn run(arguments: &[OsString]) -> Option<u8> {
    let (program, arguments) = arguments.split_first()?;
    if let Some(tool) = by_program_name(program) {
        return Some(tool.execute(arguments).min(Status::Found) as u8);
    }

    let (name, arguments) = arguments.split_first()?;
    let tool = TOOLS.iter().find(|tool| name == tool.name)?;
    let mut status = tool.execute(arguments);
    if tool.is_stand_in {
        status = status.min(Status::Found);
    }
    Some(status as u8)
}

/// A program's name may have a triple before it and a version behind it.
fn by_program_name(program: &OsStr) -> Option<&'static Tool> {
    let file_name = Path::new(program).file_name()?;
    let name = file_name.to_string_lossy().to_lowercase();
    let name = name
        .trim_end_matches(".exe")
        .trim_end_matches(|letter: char| letter.is_ascii_digit() || "-.".contains(letter));
    TOOLS.iter().find(|tool| {
        name.strip_suffix(tool.name)
            .is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('-'))
    })
}

/// Names the likely cause where a missing file has a backslash in its path.
fn explain_backslash(error: Error) -> Error {
    let Some(file) = error.file().map(|file| file.name()) else {
        return error;
    };
    let is_missing = error.kind() == ErrorKind::Io && !file.exists();
    if system::WINDOWS || !is_missing || !Name::of_path(file).contains("\\") {
        return error;
    }
    error.hint(
        "a backslash separates no folders on this system; write `/`, or give `ar` the option \
         --rsp-quoting=windows",
    )
}

/// `xild -lib` is an archiver, which takes the arguments of either `ar` or `lib`.
fn run_as_xild(arguments: &[OsString]) -> Result<Status> {
    let mut rest = arguments.to_vec();
    rest.retain(|argument| argument != "-lib" && argument != "/lib");

    let is_archiver = rest.len() < arguments.len();
    let asks_for_text = rest
        .iter()
        .any(|argument| argument == "--help" || argument == "--version");
    if !is_archiver && !asks_for_text {
        return Err(
            Error::refused("fatbundle stands in for `xild -lib` only, and does not link")
                .hint("add -lib, or use the real linker"),
        );
    }

    if rest.iter().any(|argument| is_out_option(argument)) {
        librarian::run(&rest)
    } else {
        ar::run(&rest)
    }
}

fn is_out_option(argument: &OsStr) -> bool {
    let text = argument.to_string_lossy().to_lowercase();
    text.starts_with("/out:") || text.starts_with("-out:")
}
