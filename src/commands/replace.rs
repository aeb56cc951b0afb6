//! `fatbundle replace`.

use std::path::PathBuf;

use clap::Args;
use fatbundle_bundler::{Finding, replace};
use fatbundle_format::{Name, Result};

use super::options::{Costs, Place, target_and_file};
use crate::process::CONTEXT;

/// Swap one device image for another
#[derive(Args)]
#[command(
    after_help = "Example:\n  fatbundle replace scale.o --image spir64=edited.spv -o scale.o"
)]
pub struct Replace {
    /// An object, library, program or container
    file: PathBuf,
    /// The target whose image is swapped, and the new image
    #[arg(long, value_name = "TARGET=FILE", value_parser = target_and_file())]
    image: (Name, PathBuf),
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    costs: Costs,
    /// The file to write; it may be FILE
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

/// Runs the command, and returns its warnings.
pub fn run(arguments: Replace) -> Result<Vec<Finding>> {
    let (target, image) = &arguments.image;
    let mut selection = arguments.place.selection();
    selection.targets.push(target.text().into());
    let replace = replace::Replace {
        selection: &selection,
        image,
        permissions: arguments.costs.permissions()?,
    };
    replace.write(&CONTEXT, &arguments.file, &arguments.output)
}
