//! The arguments of Intel's `clang-offload-extract`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use fatbundle_bundler::output::{Inputs, Outputs};
use fatbundle_format::container::{Format, sycl};
use fatbundle_format::{Error, ErrorKind, Image, Name, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::io::system;

use super::llvm_options::{Syntax, usage};
use crate::console::{self, Status};
use crate::process::{self, CONTEXT};

const SYNTAX: Syntax = Syntax {
    original: "clang-offload-extract",
    flags: &["q"],
    with_value: &["stem"],
    help: "Write each device image of a linked file to a file of its own

Usage: clang-offload-extract [--stem=STEM] [-q] FILE

  --stem=STEM  the files are STEM.0, STEM.1 and so on [default: target.bin]
  -q           do not print their names

Example:
  clang-offload-extract --stem=kernel app
",
};

/// Runs `clang-offload-extract` with these arguments.
pub fn run(arguments: &[OsString]) -> Result<Status> {
    let Some(options) = SYNTAX.parse(arguments)? else {
        return Ok(Status::Done);
    };
    let [input] = &options.positional[..] else {
        return Err(usage("give exactly one input file"));
    };
    let inventory = Inventory::open_declared(&CONTEXT, input)?;
    let images = registered_images(&inventory)?;
    if images.is_empty() {
        return Err(
            Error::new(ErrorKind::NoMatch, "it registers no device image")
                .hint("`fatbundle list` shows device code in any form")
                .in_file(input),
        );
    }

    let stem = options.last("stem").cloned().unwrap_or("target.bin".into());
    let mut paths: Vec<PathBuf> = Vec::new();
    let mut report = String::new();
    for (index, image) in images.iter().enumerate() {
        let mut path = system::os_string(stem.to_vec());
        path.push(format!(".{index}"));
        report += &format!(
            "Section '{}': Image {}'-> File '{}'\n",
            image.target,
            index + 1,
            Name::of_path(&path)
        );
        paths.push(path.into());
    }

    let contents = images.iter().map(|image| image.data.clone());
    let files: Vec<_> = paths.iter().zip(contents).collect();
    let mut inputs = Inputs::default();
    inputs.add(inventory.path());
    let mut outputs = Outputs::from_inputs(&CONTEXT, &inputs).one_by_one();
    outputs.stage_all(&files)?;
    outputs.commit()?;
    process::leave_to_exit(inventory);

    if !options.has("q") {
        console::print(&report)?;
    }
    Ok(Status::Done)
}

/// Returns the images that the file registers, in the order of `.tgtimg`, by which Intel numbers
/// them.
fn registered_images(inventory: &Inventory) -> Result<Vec<&Image>> {
    let mut images = Vec::new();
    for entry in inventory.entries() {
        if [Format::SYCL_REGISTRATION, Format::IMAGE_TABLE].contains(&entry.container.format) {
            images.push(entry.image());
        }
    }
    let Some(object) = inventory.root.object()? else {
        return Ok(Vec::new());
    };
    if images.is_empty() {
        return Ok(images);
    }

    let mut row_by_offset = HashMap::new();
    for (row, start) in sycl::listed_starts(&object)?.into_iter().enumerate() {
        row_by_offset.insert(start, row);
    }
    images.sort_by_key(|image| {
        let row = row_by_offset.get(&image.as_stored().start());
        row.copied().unwrap_or(usize::MAX)
    });
    Ok(images)
}
