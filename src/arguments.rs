//! The command line of fatbundle's own commands. Help, man pages and completions are made from it.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use fatbundle_format::Name;
use fatbundle_unbundler::{Selection, system};

use crate::compat;

const OVERVIEW: &str = "Example:
  fatbundle verify app

Started under one of these names, or as `fatbundle NAME ...`, it takes that tool's arguments:
  xiar, xild, xilib, ranlib, clang-offload-bundler, clang-offload-packager, llvm-offload-binary,
  clang-offload-extract

Exit status: 0 done; 1 `verify` or `diff` found something, or a selection matched nothing;
2 the command could not do its job.";

/// Packs, inspects, verifies and repairs binaries that carry accelerator code
#[derive(Parser)]
#[command(name = "fatbundle", version, after_help = OVERVIEW)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the device images in files
    #[command(after_help = "Example:\n  fatbundle list --kernels libscale.a")]
    List(List),
    /// Write a file's device images to a folder, with a manifest
    #[command(after_help = "Example:\n  fatbundle extract app --target spir64 --disassemble -o kernels")]
    Extract(Extract),
    /// Add device images to an object, or write a stand-alone container
    #[command(after_help = "Examples:\n  fatbundle pack host.o --image sycl-spir64-unknown-unknown=kernel.spv -o \
                            fat.o\n  fatbundle pack --manifest parts/manifest.json -o libscale.a")]
    Pack(Pack),
    /// Create and change static libraries, as GNU ar and xiar do
    #[command(override_help = compat::AR_HELP, after_long_help = compat::AR_HELP)]
    Ar(Passed),
    /// Create and change COFF libraries, as lib.exe and xilib do
    #[command(override_help = compat::LIB_HELP, after_long_help = compat::LIB_HELP)]
    Lib(Passed),
    /// Prove, without a GPU, that the kernels are there
    #[command(after_help = "Examples:\n  fatbundle verify app --against libscale.a\n  fatbundle verify --link -- g++ \
                            main.o libscale.a -lsycl")]
    Verify(Verify),
    /// Write an object that registers SYCL images, for any linker
    #[command(after_help = "Example:\n  fatbundle wrap --from good-app -o kernels.o")]
    Wrap(Wrap),
    /// Put lost device code back, or make a library fit for any linker
    #[command(after_help = "Examples:\n  fatbundle repair libscale.a --compiler icpx -o libscale.a\n  fatbundle \
                            repair app --from good-app -o app")]
    Repair(Repair),
    /// Show where the bytes go: by target, member and kernel
    #[command(after_help = "Example:\n  fatbundle size libkernels.so")]
    Size(Size),
    /// Show the targets and kernels that differ between two files
    #[command(after_help = "Example:\n  fatbundle diff old/libscale.a new/libscale.a")]
    Diff(Diff),
    /// Drop targets from an object, static library or container
    #[command(after_help = "Example:\n  fatbundle thin libkernels.a --keep sm_90 -o libkernels-sm90.a")]
    Thin(Thin),
    /// Swap one device image for another
    #[command(after_help = "Example:\n  fatbundle replace scale.o --image spir64=edited.spv -o scale.o")]
    Replace(Replace),
    /// Create links to this program under the names of the tools that it stands in for
    #[command(after_help = "Example:\n  fatbundle links tools && icpx -fsycl -B tools -c scale.cpp")]
    Links {
        /// The folder for the links
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  fatbundle completions bash > ~/.local/share/bash-completion/completions/fatbundle"
    )]
    Completions { shell: clap_complete::Shell },
    /// Write the man pages to a folder
    #[command(after_help = "Example:\n  fatbundle man ~/.local/share/man/man1")]
    Man {
        /// The folder for the pages
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

/// These never reach this parser, and are declared for the help alone.
#[derive(Args)]
pub struct Passed {
    #[arg(allow_hyphen_values = true)]
    pub arguments: Vec<OsString>,
}

fn name() -> impl TypedValueParser<Value = Name> {
    OsStringValueParser::new().map(Name::of_path)
}

fn target_and_file() -> impl TypedValueParser<Value = (Name, PathBuf)> {
    OsStringValueParser::new().try_map(|argument| {
        let bytes = argument.as_encoded_bytes();
        let equals = bytes.iter().position(|&byte| byte == b'=').filter(|&at| at > 0 && at + 1 < bytes.len());
        equals.map(|at| (bytes[..at].into(), system::path_from_bytes(&bytes[at + 1..]))).ok_or("expected TARGET=FILE")
    })
}

#[derive(Args)]
pub struct Filter {
    /// Only this target: a glob on the whole id or the architecture, such as spir64 or 'sm_*'
    #[arg(long, value_name = "PAT")]
    target: Vec<String>,
    /// Only images with this kernel: a glob on the stored or demangled name
    #[arg(long, value_name = "PAT")]
    kernel: Vec<String>,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
pub struct Place {
    /// Only this archive member; NAME#2 is the second of that name
    #[arg(long, value_name = "NAME", value_parser = name())]
    member: Option<Name>,
    /// Only the image with this index, as `list` shows it
    #[arg(long, value_name = "N")]
    index: Option<usize>,
}

impl Place {
    pub fn selection(&self) -> Selection {
        let mut selection = Selection::default();
        (selection.member, selection.index) = (self.member.clone(), self.index);
        selection
    }
}

impl Filter {
    pub fn selection(&self) -> Selection {
        let mut selection = self.place.selection();
        (selection.targets, selection.kernels) = (self.target.clone(), self.kernel.clone());
        selection
    }
}

#[derive(Args)]
pub struct List {
    /// Objects, libraries, programs, containers, or folders to walk
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Print everything as JSON
    #[arg(long)]
    pub json: bool,
    /// Show each image's kernels
    #[arg(long)]
    pub kernels: bool,
    /// Show each image's SHA-256 digest
    #[arg(long)]
    pub hash: bool,
    /// Show every image, however many there are
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub filter: Filter,
}

#[derive(Args)]
pub struct Extract {
    /// An object, library, program or container
    pub file: PathBuf,
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    #[command(flatten)]
    pub filter: Filter,
    /// Also write the host objects, without their device code
    #[arg(long)]
    pub host: bool,
    /// Also write SPIR-V text beside each module
    #[arg(long)]
    pub disassemble: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Clang,
    OffloadBinary,
    Mic,
    Gfx,
}

#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true).args(["image", "manifest"]))]
pub struct Pack {
    /// The object or archive to add to; without one, a stand-alone container is written
    pub host: Option<PathBuf>,
    /// An image and its target; one for the same target is replaced
    #[arg(long, value_name = "TARGET=FILE", value_parser = target_and_file())]
    pub image: Vec<(Name, PathBuf)>,
    /// Rebuild what `extract --host` took apart
    #[arg(long, value_name = "FILE", conflicts_with_all = ["host", "format", "member", "compress", "compress_version"])]
    pub manifest: Option<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// The container [default: mic for the target mic, gfx for gfx, else clang]
    #[arg(long)]
    pub format: Option<Format>,
    /// The object in an archive; NAME#2 is the second of that name
    #[arg(long, value_name = "NAME", value_parser = name())]
    pub member: Option<Name>,
    /// Compress the bundle with zstd, on all cores
    #[arg(long)]
    pub compress: bool,
    /// The version of the compressed bundle; LLVM 19 reads 1 and 2 [default: 2, or 3 beyond 4 GiB]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=3))]
    pub compress_version: Option<u16>,
}

#[derive(Args)]
pub struct Verify {
    /// Programs, libraries, objects, containers, or folders to walk
    #[arg(required_unless_present = "link", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// An object or library that went into the link
    #[arg(long, value_name = "INPUT")]
    pub against: Vec<PathBuf>,
    /// A library that may supply kernels or device symbols
    #[arg(long, value_name = "LIBRARY")]
    pub with: Vec<PathBuf>,
    /// Fail unless this target has code for every kernel
    #[arg(long, value_name = "PAT")]
    pub require_target: Vec<String>,
    /// Compare the images with the digests in a manifest
    #[arg(long, value_name = "FILE")]
    pub manifest: Option<PathBuf>,
    /// Count warnings as errors, and list MIC symbols that nothing known defines
    #[arg(long)]
    pub strict: bool,
    /// Print the findings as JSON
    #[arg(long)]
    pub json: bool,
    /// Read the link command behind `--`, without running it, and say what it will lose
    #[arg(long, requires = "command", conflicts_with_all = ["files", "against", "with", "require_target", "manifest"])]
    pub link: bool,
    /// The link command
    #[arg(last = true, requires = "link")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true).args(["from", "manifest", "image"]))]
pub struct Wrap {
    /// Take the images from a good program, library or registration object
    #[arg(long, value_name = "DONOR")]
    pub from: Option<PathBuf>,
    /// Take the images from what `extract` wrote
    #[arg(long, value_name = "FILE")]
    pub manifest: Option<PathBuf>,
    /// A finished SPIR-V or AOT file, and its target
    #[arg(long, value_name = "TARGET=FILE", value_parser = target_and_file())]
    pub image: Vec<(Name, PathBuf)>,
    /// x86_64-unknown-linux-gnu or x86_64-pc-windows-msvc [default: the donor's, else by OUT's extension]
    #[arg(long, value_name = "TRIPLE")]
    pub host: Option<String>,
    /// 2 for the runtimes of 2021 to 2025, 3 from 2026 [default: the donor's, else 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=3))]
    pub record_version: Option<u16>,
    /// The object to write
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct Repair {
    /// A static library, object, program or shared library
    pub file: PathBuf,
    /// A good binary, a manifest, the original objects or library, or a folder of them
    #[arg(long, value_name = "DONOR")]
    pub from: Vec<PathBuf>,
    /// The compiler for the device link, with its own flags [default: found on PATH]
    #[arg(long, value_name = "COMMAND")]
    pub compiler: Option<String>,
    /// Say what would be done, and stop
    #[arg(long)]
    pub dry_run: bool,
    /// The file to write; it may be FILE
    #[arg(short, long, value_name = "OUT", required_unless_present = "dry_run")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Size {
    /// Objects, libraries, programs, containers, or folders to walk
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Print everything as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Diff {
    /// The earlier file
    pub old: PathBuf,
    /// The later file
    pub new: PathBuf,
    /// Print the differences as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("patterns").required(true).multiple(true).args(["keep", "drop"]))]
pub struct Thin {
    /// An object, static library or container
    pub file: PathBuf,
    /// Keep this target, and drop all that no --keep names
    #[arg(long, value_name = "PAT")]
    pub keep: Vec<String>,
    /// Drop this target
    #[arg(long, value_name = "PAT")]
    pub drop: Vec<String>,
    /// Drop even a kernel's last image
    #[arg(long)]
    pub force: bool,
    /// The file to write; it may be FILE
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct Replace {
    /// An object, static library or container
    pub file: PathBuf,
    /// The target whose image is swapped, and the new image
    #[arg(long, value_name = "TARGET=FILE", value_parser = target_and_file())]
    pub image: (Name, PathBuf),
    #[command(flatten)]
    pub place: Place,
    /// The file to write; it may be FILE
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
}
