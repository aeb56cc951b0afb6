//! The arguments of `clang-offload-bundler`: LLVM's, and the additions of Intel's fork.

mod bundle;
mod contents;
mod ids;
mod request;
mod unbundle;
mod unbundle_archive;
mod variables;

use std::ffi::OsString;

use fatbundle_format::Result;
use fatbundle_format::gpu::{Model, Target};

use self::request::{Mode, Request, require};
use super::common::name_lines;
use super::llvm_options::Syntax;
use crate::console::{self, Status};

const SYNTAX: Syntax = Syntax {
    original: "clang-offload-bundler of LLVM 19 and 22, and of Intel's DPC++",
    flags: &[
        "###",
        "add-target-symbols-to-bundled-object",
        "allow-missing-bundles",
        "check-input-archive",
        "check-section",
        "compress",
        "hip-openmp-compatible",
        "list",
        "unbundle",
        "verbose",
    ],
    with_value: &[
        "base-temp-dir",
        "bundle-align",
        "compression-level",
        "excluded-targets",
        "input",
        "inputs",
        "output",
        "outputs",
        "targets",
        "type",
    ],
    help: "Bundle the files for several targets into one, or take such a file apart

Usage: clang-offload-bundler -type=TYPE -targets=ID,... -input=FILE... -output=FILE... [OPTIONS]

  -type=TYPE               i, ii, cui, hipi, d, ll, s (text); bc, gch, ast (binary); o (object);
                           a, ao, aoo (an archive, unbundled to an archive, one object, or a list of files)
  -targets=ID,...          one id for each input, or with -unbundle for each output
  -input=FILE, -output=FILE   also -inputs=A,B and -outputs=A,B; `-` is standard input or output
  -unbundle                take the input apart
  -list                    print the ids in the input
  -check-section           succeed only if the input has the target
  -allow-missing-bundles   write an empty file for a target that is not there
  -bundle-align=N          align the entries of a binary bundle
  -compress, -compression-level=N
  -check-input-archive     refuse members whose target ids conflict
  -hip-openmp-compatible   let hip and openmp ids stand for each other
  -excluded-targets=ID,... pass over archive members that have one of these
  -add-target-symbols-to-bundled-object[=false]   write .tgtsym
  -base-temp-dir=DIR       where -type=aoo puts its files
  -verbose, -###, --version

FATBUNDLE_DIALECT=intel, llvm19 or llvm22 says whose spelling of ids to write.

Example:
  clang-offload-bundler -type=o -list -input=scale.o
",
};

/// Runs `clang-offload-bundler` with these arguments.
pub fn run(arguments: &[OsString]) -> Result<Status> {
    let Some(options) = SYNTAX.parse(arguments)? else {
        return Ok(Status::Done);
    };
    let request = Request::new(options)?;
    match request.mode {
        Mode::List => list(&request),
        Mode::CheckSection => check_section(&request),
        Mode::Unbundle => unbundle(&request),
        Mode::Bundle => bundle(&request),
    }
}

fn list(request: &Request) -> Result<Status> {
    require(
        request.outputs.is_empty() && request.targets.is_empty(),
        "-list takes no -output and no -targets",
    )?;

    let ids = contents::stored_ids(&contents::open(request)?);
    console::print_bytes(&name_lines(&ids))?;
    Ok(Status::Done)
}

fn check_section(request: &Request) -> Result<Status> {
    require(
        request.targets.len() == 1 && request.outputs.is_empty(),
        "-check-section takes one target, and no -output",
    )?;

    let stored = contents::stored_ids(&contents::open(request)?);
    if stored
        .iter()
        .any(|id| ids::is_same(id, &request.targets[0]))
    {
        Ok(Status::Done)
    } else {
        Ok(Status::Found)
    }
}

fn unbundle(request: &Request) -> Result<Status> {
    require(
        request.outputs.len() == request.targets.len() && request.host_count() <= 1,
        "-unbundle takes one -output for each target, and at most one host",
    )?;

    unbundle::run(request)?;
    Ok(Status::Done)
}

fn bundle(request: &Request) -> Result<Status> {
    require(!request.takes_archive(), "archives can only be unbundled")?;
    require(
        request.outputs.len() == 1 && request.inputs.len() == request.targets.len(),
        "bundling takes one -input for each target, and one -output",
    )?;
    let is_only_hip = request
        .targets
        .iter()
        .all(|id| Target::new(id.clone()).model == Model::Hip);
    require(
        request.host_count() == 1 || is_only_hip,
        "exactly one target must be the host",
    )?;

    bundle::run(request)?;
    Ok(Status::Done)
}
