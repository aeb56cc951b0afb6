//! `fatbundle replace`.

use std::path::PathBuf;

use clap::Args;
use fatbundle_bundler::{Warnings, replace};
use fatbundle_format::{Name, Result};

use super::options::{Place, target_and_file};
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
    /// Remove a signature that the change voids
    #[arg(long)]
    force: bool,
    /// The file to write; it may be FILE
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(
    Replace {
        file,
        image: (target, image),
        place,
        force,
        output,
    }: Replace,
) -> Result<Warnings> {
    let mut selection = place.selection();
    selection.targets.push(target.text().into());
    replace::write(&CONTEXT, &file, &selection, &image, force, &output)
}
