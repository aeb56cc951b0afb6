//! The arguments of `clang-offload-bundler`: LLVM's, and the additions of Intel's fork.

mod bundle;
mod ids;
mod request;
mod unbundle;

use std::ffi::OsString;

use fatbundle_format::Result;
use fatbundle_format::target::{Model, Target};

use self::request::{Request, require};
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

pub fn run(arguments: &[OsString]) -> Result<Status> {
    let Some(options) = SYNTAX.parse(arguments)? else {
        return Ok(Status::Done);
    };
    let request = Request::new(options)?;
    let Request {
        options,
        targets,
        inputs,
        outputs,
        ..
    } = &request;
    let modes = ["list", "unbundle", "check-section"].map(|mode| options.has(mode));
    require(
        modes.iter().filter(|&&mode| mode).count() <= 1,
        "-list, -unbundle and -check-section exclude each other",
    )?;
    require(
        modes == [false; 3] || inputs.len() == 1,
        "this mode takes exactly one -input",
    )?;
    require(
        options.last("excluded-targets").is_none() || options.has("unbundle"),
        "-excluded-targets needs -unbundle",
    )?;
    if options.has("list") {
        require(
            outputs.is_empty() && targets.is_empty(),
            "-list takes no -output and no -targets",
        )?;
        let lines = unbundle::stored_ids(&request)?
            .into_iter()
            .flat_map(|id| [console::exact_unless_terminal(&id), b"\n".to_vec()]);
        return console::print_bytes(&lines.flatten().collect::<Vec<u8>>()).map(|()| Status::Done);
    }
    require(!targets.is_empty(), "-targets is missing")?;
    ids::check(targets)?;
    let hosts = targets.iter().filter(|id| id.starts_with(b"host-")).count();
    if options.has("check-section") {
        require(
            targets.len() == 1 && outputs.is_empty(),
            "-check-section takes one target, and no -output",
        )?;
        let is_there = unbundle::stored_ids(&request)?
            .iter()
            .any(|stored| ids::is_same(stored, &targets[0]));
        return Ok(if is_there {
            Status::Done
        } else {
            Status::Found
        });
    }
    if options.has("unbundle") {
        require(
            outputs.len() == targets.len() && hosts <= 1,
            "-unbundle takes one -output for each target, and at most one host",
        )?;
        return unbundle::run(&request).map(|()| Status::Done);
    }
    require(!request.takes_archive(), "archives can only be unbundled")?;
    require(
        outputs.len() == 1 && inputs.len() == targets.len(),
        "bundling takes one -input for each target, and one -output",
    )?;
    require(
        hosts == 1
            || (hosts == 0
                && targets
                    .iter()
                    .all(|id| Target::new(id.clone()).model == Model::Hip)),
        "exactly one target must be the host",
    )?;
    bundle::run(&request).map(|()| Status::Done)
}
