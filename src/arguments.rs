//! The command line of fatbundle's own commands. Help, man pages and completions are made from it.

use fatbundle_unbundler::Finding;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand};
use fatbundle_format::{Error, Result};

use crate::commands::{
    diff, doctor, extract, gpus, install, kernels, list, pack, repair, replace, size, split, thin,
    verify, wrap,
};
use crate::compat;
use crate::console::{self, Status};

const OVERVIEW: &str = "Example:
  fatbundle verify app

Started under one of these names, or as `fatbundle NAME ...`, it takes that tool's arguments:
  xiar, xild, xilib, ranlib, clang-offload-bundler, clang-offload-packager, llvm-offload-binary,
  clang-offload-extract

Exit status: 0 done; 1 a check found a fault, `diff` found a change, either could not read all, or a
selection matched nothing; 2 the command could not do its job.";

/// Packs, inspects, verifies and repairs binaries that carry accelerator code
#[derive(Parser)]
#[command(name = "fatbundle", version, after_help = OVERVIEW)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Show what is read and which programs are started, with timings; `verify` shows every finding
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    List(list::List),
    Extract(extract::Extract),
    Pack(pack::Pack),
    /// Create and change static libraries, as GNU ar and xiar do
    #[command(override_help = compat::AR_HELP, after_long_help = compat::AR_HELP)]
    Ar(Passed),
    /// Create and change COFF libraries, as lib.exe and xilib do
    #[command(override_help = compat::LIB_HELP, after_long_help = compat::LIB_HELP)]
    Lib(Passed),
    Verify(verify::Verify),
    Doctor(doctor::Doctor),
    Gpus(gpus::Gpus),
    Wrap(wrap::Wrap),
    Repair(repair::Repair),
    Kernels(kernels::Kernels),
    Size(size::Size),
    Diff(diff::Diff),
    Thin(thin::Thin),
    Split(split::Split),
    Replace(replace::Replace),
    /// Create links to this program under the names of the tools that it stands in for
    #[command(
        after_help = "Example:\n  fatbundle links tools && icpx -fsycl -B tools -c scale.cpp"
    )]
    Links {
        /// The folder for the links
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  fatbundle completions bash > ~/.local/share/bash-completion/completions/fatbundle"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Write the man pages to a folder
    #[command(after_help = "Example:\n  fatbundle man ~/.local/share/man/man1")]
    Man {
        /// The folder for the pages
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

/// These never reach this parser, and are declared for the help alone.
#[derive(Args)]
pub struct Passed {
    #[arg(allow_hyphen_values = true)]
    pub arguments: Vec<OsString>,
}

impl Command {
    /// Runs it, and returns the exit status.
    pub fn run(self, is_verbose: bool) -> Result<Status> {
        match self {
            Self::List(arguments) => list::run(&arguments),
            Self::Extract(arguments) => extract::run(&arguments),
            Self::Pack(arguments) => pack::run(arguments).map(warn),
            Self::Verify(arguments) => verify::run(&arguments, is_verbose),
            Self::Doctor(arguments) => doctor::run(&arguments),
            Self::Gpus(arguments) => gpus::run(&arguments),
            Self::Wrap(arguments) => wrap::run(arguments).map(warn),
            Self::Repair(arguments) => repair::run(arguments),
            Self::Kernels(arguments) => kernels::run(&arguments),
            Self::Size(arguments) => size::run(&arguments),
            Self::Diff(arguments) => diff::run(&arguments),
            Self::Thin(arguments) => thin::run(arguments),
            Self::Split(arguments) => split::run(arguments),
            Self::Replace(arguments) => replace::run(arguments).map(warn),
            Self::Links { folder } => install::links(&folder),
            Self::Completions { shell } => install::completions(Arguments::command(), shell),
            Self::Man { folder } => install::man_pages(Arguments::command(), &folder),
            Self::Ar(_) | Self::Lib(_) => {
                Err(Error::refused("`ar` and `lib` must be the first argument"))
            }
        }
    }
}

/// Shows the warnings of a command that has done its job.
fn warn(warnings: Vec<Finding>) -> Status {
    console::warn(warnings);
    Status::Done
}
