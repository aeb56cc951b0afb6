//! `fatbundle pack`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum};
use fatbundle_bundler::{Finding, PackFormat, restore};
use fatbundle_format::{Name, Result};

use super::options::{Costs, name, target_and_file};
use crate::process::CONTEXT;

/// The values of `--format`.
#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Clang,
    OffloadBinary,
    Mic,
    Gfx,
    CudaFatbin,
}

/// Add device images to an object, or write a stand-alone container
#[derive(Args)]
#[command(
    after_help = "Examples:\n  fatbundle pack host.o --image sycl-spir64-unknown-unknown=kernel.spv -o \
                            fat.o\n  fatbundle pack --manifest parts/manifest.json -o libscale.a"
)]
#[command(group = ArgGroup::new("source").required(true).args(["image", "manifest"]))]
pub struct Pack {
    /// The object or archive to add to; without one, a stand-alone container is written
    host: Option<PathBuf>,
    /// An image and its target; one for the same target is replaced
    #[arg(long, value_name = "TARGET=FILE", value_parser = target_and_file())]
    image: Vec<(Name, PathBuf)>,
    /// Rebuild what `extract --host` took apart
    #[arg(long, value_name = "FILE", conflicts_with_all = ["host", "format", "member", "compress", "compress_version"])]
    manifest: Option<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The container [default: mic for the target mic, gfx for gfx, cuda-fatbin for sm_90 and the like, else clang]
    #[arg(long)]
    format: Option<FormatName>,
    /// The object in an archive; NAME#2 is the second of that name
    #[arg(long, value_name = "NAME", value_parser = name())]
    member: Option<Name>,
    /// Compress the bundle or fatbin with zstd
    #[arg(long)]
    compress: bool,
    /// The version of the compressed bundle; LLVM 19 reads 1 and 2 [default: 2, or 3 beyond 4 GiB]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=3))]
    compress_version: Option<u16>,
    #[command(flatten)]
    costs: Costs,
}

impl From<FormatName> for PackFormat {
    fn from(name: FormatName) -> Self {
        match name {
            FormatName::Clang => Self::Clang,
            FormatName::OffloadBinary => Self::OffloadBinary,
            FormatName::Mic => Self::Mic,
            FormatName::Gfx => Self::Gfx,
            FormatName::CudaFatbin => Self::CudaFatbin,
        }
    }
}

/// Runs the command, and returns its warnings.
pub fn run(arguments: Pack) -> Result<Vec<Finding>> {
    let permissions = arguments.costs.permissions()?;
    if let Some(manifest) = &arguments.manifest {
        return restore::write(&CONTEXT, manifest, &arguments.output, permissions);
    }

    let mut pack = fatbundle_bundler::Pack::default();
    pack.host = arguments.host;
    pack.member = arguments.member;
    pack.format = arguments.format.map(PackFormat::from);
    pack.compress = arguments.compress;
    pack.compress_version = arguments.compress_version;
    pack.permissions = permissions;
    pack.context = CONTEXT.clone();
    for (target, file) in arguments.image {
        pack.add_image(target, file);
    }
    Ok(pack.write(&arguments.output)?.warnings)
}
