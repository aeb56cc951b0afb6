//! `fatbundle thin`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use fatbundle_bundler::{Warnings, thin};
use fatbundle_format::Result;

use crate::process::CONTEXT;

/// Drop targets from an object, static library or container
#[derive(Args)]
#[command(after_help = "Example:\n  fatbundle thin libkernels.a --keep sm_90 -o libkernels-sm90.a")]
#[command(group = ArgGroup::new("patterns").required(true).multiple(true).args(["keep", "drop"]))]
pub struct Thin {
    /// An object, static library or container
    file: PathBuf,
    /// Keep this target, and drop all that no --keep names
    #[arg(long, value_name = "PAT")]
    keep: Vec<String>,
    /// Drop this target
    #[arg(long, value_name = "PAT")]
    drop: Vec<String>,
    /// Drop even a kernel's last image
    #[arg(long)]
    force: bool,
    /// The file to write; it may be FILE
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(Thin { file, keep, drop, force, output }: Thin) -> Result<Warnings> {
    thin::Thin { keep, drop, force }.write(&CONTEXT, &file, &output)
}
