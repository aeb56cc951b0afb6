//! The tools that fatbundle stands in for. Each module reads one tool's arguments and calls the libraries.

mod ar;
mod ar_arguments;
mod bundler;
mod common;
mod dialect;
mod extract;
mod lib_arguments;
mod librarian;
mod llvm_options;
mod mri;
mod packager;

use std::ffi::{OsStr, OsString};
use std::path::Path;

use fatbundle_format::{Error, ErrorKind, Name, Result};
use fatbundle_unbundler::io::system;

pub use self::ar_arguments::HELP as AR_HELP;
pub use self::lib_arguments::HELP as LIB_HELP;
use crate::console::{self, Status};
use crate::process::CONTEXT;

struct Tool {
    name: &'static str,
    run: fn(&[OsString]) -> Result<Status>,
    /// Its original fails with 1, whatever the cause. `ar` and `lib` are fatbundle's own commands.
    is_stand_in: bool,
}

const TOOLS: &[Tool] = &[
    Tool {
        name: "ar",
        run: ar::run,
        is_stand_in: false,
    },
    Tool {
        name: "lib",
        run: librarian::run,
        is_stand_in: false,
    },
    Tool {
        name: "xiar",
        run: ar::run,
        is_stand_in: true,
    },
    Tool {
        name: "xild",
        run: ar::run_as_xild,
        is_stand_in: true,
    },
    Tool {
        name: "xilib",
        run: librarian::run,
        is_stand_in: true,
    },
    Tool {
        name: "ranlib",
        run: ar::run_as_ranlib,
        is_stand_in: true,
    },
    Tool {
        name: "clang-offload-bundler",
        run: bundler::run,
        is_stand_in: true,
    },
    Tool {
        name: "clang-offload-packager",
        run: packager::run,
        is_stand_in: true,
    },
    Tool {
        name: "llvm-offload-binary",
        run: packager::run,
        is_stand_in: true,
    },
    Tool {
        name: "clang-offload-extract",
        run: extract::run,
        is_stand_in: true,
    },
];

pub fn linked_names() -> impl Iterator<Item = &'static str> {
    TOOLS
        .iter()
        .filter(|tool| tool.is_stand_in)
        .map(|tool| tool.name)
}

/// A program's name may have a triple before it and a version behind it.
fn by_program_name(program: &OsStr) -> Option<&'static Tool> {
    let name = Path::new(program)
        .file_name()?
        .to_string_lossy()
        .to_lowercase();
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
    let is_likely = error.kind() == ErrorKind::Io
        && !system::WINDOWS
        && error
            .file()
            .is_some_and(|file| Name::of_path(file).contains("\\") && !file.exists());
    if !is_likely {
        return error;
    }
    error.hint(
        "a backslash separates no folders on this system; write `/`, or give `ar` the option \
         --rsp-quoting=windows",
    )
}

/// The exit status, where the program's name or its first argument names one of the tools.
pub fn run(arguments: &[OsString]) -> Option<u8> {
    let (tool, skipped) = match by_program_name(arguments.first()?) {
        Some(tool) => (tool, 1),
        None => (
            TOOLS
                .iter()
                .find(|tool| arguments.get(1).is_some_and(|first| first == tool.name))?,
            2,
        ),
    };
    if tool.is_stand_in {
        console::PROGRAM.get_or_init(|| tool.name);
        CONTEXT.never_sync();
    }
    let _bar = console::ProgressBar::start();
    let status = (tool.run)(&arguments[skipped..])
        .unwrap_or_else(|error| console::report(&explain_backslash(error)));
    Some(if tool.is_stand_in || skipped == 1 {
        status.min(Status::Found)
    } else {
        status
    } as u8)
}
