//! The arguments of Intel's `clang-offload-extract`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use fatbundle_format::container::{Format, sycl};
use fatbundle_format::{Error, ErrorKind, Image, Name, Region, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::io::output::Outputs;

use super::llvm_options::{Syntax, path};
use crate::console::{self, Status};
use crate::process::CONTEXT;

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

pub fn run(arguments: &[OsString]) -> Result<Status> {
    let Some(options) = SYNTAX.parse(arguments)? else {
        return Ok(Status::Done);
    };
    let [input] = &options.positional[..] else {
        return Err(Error::refused("give exactly one input file").hint("see --help"));
    };
    let inventory = Inventory::open_declared(&CONTEXT, input)?;
    let registered = inventory.entries().filter(|entry| {
        [Format::SYCL_REGISTRATION, Format::IMAGE_TABLE].contains(&entry.container.format)
    });
    let mut images: Vec<&Image> = registered.map(|entry| entry.image).collect();
    let Some(object) = inventory.root.object()?.filter(|_| !images.is_empty()) else {
        return Err(
            Error::new(ErrorKind::NoMatch, "it registers no device image")
                .hint("`fatbundle list` shows device code in any form")
                .in_file(input),
        );
    };
    // Intel numbers the files in the order of `.tgtimg`.
    let rows: HashMap<u64, usize> = sycl::listed_images(&object)?
        .iter()
        .map(Region::start)
        .zip(0..)
        .collect();
    images.sort_by_key(|image| {
        rows.get(&image.as_stored().start())
            .copied()
            .unwrap_or(usize::MAX)
    });

    let stem = options.last("stem").cloned().unwrap_or("target.bin".into());
    let names: Vec<Name> = (0..images.len())
        .map(|index| {
            [stem.as_bytes(), format!(".{index}").as_bytes()]
                .concat()
                .into()
        })
        .collect();
    let paths: Vec<PathBuf> = names.iter().map(path).collect();
    let mut outputs = Outputs::new(&CONTEXT);
    outputs.stage_all(
        &paths
            .iter()
            .zip(images.iter().map(|image| image.data.clone()))
            .collect::<Vec<_>>(),
    )?;
    outputs.commit()?;
    let lines = images
        .iter()
        .zip(&names)
        .enumerate()
        .map(|(index, (image, name))| {
            format!(
                "Section '{}': Image {}'-> File '{name}'\n",
                image.target,
                index + 1
            )
        });
    console::print(&lines.filter(|_| !options.has("q")).collect::<String>()).map(|()| Status::Done)
}
