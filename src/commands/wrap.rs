//! `fatbundle wrap`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use fatbundle_bundler::Finding;
use fatbundle_bundler::edit::Permissions;
use fatbundle_bundler::wrap::{self, Source};
use fatbundle_format::{Name, Result};

use super::options::target_and_file;
use crate::process::CONTEXT;

/// Write an object that registers SYCL images, for any linker
#[derive(Args)]
#[command(after_help = "Example:\n  fatbundle wrap --from good-app -o kernels.o")]
#[command(group = ArgGroup::new("source").required(true).args(["from", "manifest", "image"]))]
pub struct Wrap {
    /// Take the images from a good program, library or registration object
    #[arg(long, value_name = "DONOR")]
    from: Option<PathBuf>,
    /// Take the images from what `extract` wrote
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// A finished SPIR-V or AOT file, and its target
    #[arg(long, value_name = "TARGET=FILE", value_parser = target_and_file())]
    image: Vec<(Name, PathBuf)>,
    /// x86_64-unknown-linux-gnu or x86_64-pc-windows-msvc [default: the donor's, else by OUT's extension]
    #[arg(long, value_name = "TRIPLE")]
    host: Option<String>,
    /// 2 for the runtimes of 2021 to 2025, 3 from 2026 [default: the donor's, else 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=3))]
    record_version: Option<u16>,
    /// Go on although the host cannot set an image's specialization constants or device globals
    #[arg(long)]
    force: bool,
    /// The object to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

/// Runs the command, and returns its warnings.
pub fn run(arguments: Wrap) -> Result<Vec<Finding>> {
    let source = if let Some(donor) = arguments.from {
        Source::Donor(donor)
    } else if let Some(manifest) = arguments.manifest {
        Source::Manifest(manifest)
    } else {
        Source::Images(arguments.image)
    };
    let wrap = wrap::Wrap {
        source,
        host: arguments.host,
        record_version: arguments.record_version,
        permissions: Permissions {
            force: arguments.force,
            cuda_driver: None,
        },
    };
    wrap.write(&CONTEXT, &arguments.output)
}
