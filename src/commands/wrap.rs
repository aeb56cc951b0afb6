//! `fatbundle wrap`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use fatbundle_bundler::Finding;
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
    /// The object to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(
    Wrap {
        from,
        manifest,
        image,
        host,
        record_version,
        output,
    }: Wrap,
) -> Result<Vec<Finding>> {
    let source = from
        .map(Source::Donor)
        .or(manifest.map(Source::Manifest))
        .unwrap_or(Source::Images(image));
    wrap::Wrap {
        source,
        host,
        record_version,
    }
    .write(&CONTEXT, &output)
}
