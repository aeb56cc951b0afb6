//! The arguments of `clang-offload-packager`, which LLVM 22 calls `llvm-offload-binary`.

mod description;
mod package;
mod unpackage;

use std::ffi::OsString;

use fatbundle_format::Result;
use fatbundle_unbundler::io::system;

use self::description::Description;
use super::llvm_options::{Syntax, usage};
use crate::console::{self, Status};

const SYNTAX: Syntax = Syntax {
    original: "clang-offload-packager and llvm-offload-binary",
    flags: &["archive"],
    with_value: &["image", "o"],
    help: "Package device images as LLVM's offload binary, or take them out again

Usage: llvm-offload-binary -o OUT --image=file=FILE,triple=TRIPLE[,arch=ARCH][,kind=KIND][,KEY=VALUE]...
       llvm-offload-binary INPUT [--image=[file=OUT][,KEY=VALUE]...]... [--archive]

  -o OUT       the package to write
  --image=...  an image to package; with an INPUT, the values that the images to extract must have
  --archive    write the images that match to the static library that file= names

Example:
  llvm-offload-binary -o kernels.bin --image=file=add.spv,triple=spirv64-intel,kind=openmp
",
};

/// Runs the packager with these arguments.
pub fn run(arguments: &[OsString]) -> Result<Status> {
    let Some(options) = SYNTAX.parse(arguments)? else {
        return Ok(Status::Done);
    };
    let descriptions: Vec<Description> = options.all("image").map(Description::parse).collect();
    match (&options.positional[..], options.last("o")) {
        ([], Some(output)) => package::run(&descriptions, &system::path_from_bytes(output))?,
        ([input], None) => unpackage::run(input, descriptions, options.has("archive"))?,
        ([], None) => console::print(SYNTAX.help)?,
        _ => {
            return Err(usage(
                "give either -o to package, or one input file to extract from",
            ));
        }
    }
    Ok(Status::Done)
}
