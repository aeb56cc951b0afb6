//! Options that several commands take.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use fatbundle_bundler::edit::Permissions;
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::Selection;
use fatbundle_unbundler::gpus::parse_driver;
use fatbundle_unbundler::io::system;

/// Returns the parser for a name, which need not be UTF-8.
pub fn name() -> impl TypedValueParser<Value = Name> {
    OsStringValueParser::new().map(Name::of_path)
}

/// Returns the parser for `TARGET=FILE`.
pub fn target_and_file() -> impl TypedValueParser<Value = (Name, PathBuf)> {
    OsStringValueParser::new().try_map(split_at_equals_sign)
}

fn split_at_equals_sign(argument: OsString) -> Result<(Name, PathBuf), &'static str> {
    let mut halves = argument.as_encoded_bytes().splitn(2, |&byte| byte == b'=');
    let target = halves.next().unwrap_or_default();
    let file = halves.next().unwrap_or_default();
    if target.is_empty() || file.is_empty() {
        return Err("expected TARGET=FILE");
    }
    Ok((target.into(), system::path_from_bytes(file)))
}

/// The options that choose images by their code and their place.
#[derive(Args)]
pub struct Filter {
    /// Only this target: a glob on the whole id or the architecture, such as spir64 or 'sm_*'
    #[arg(long, value_name = "PAT")]
    target: Vec<String>,
    /// Only this kernel: its name as any tool prints it, a part of the name, or a glob
    #[arg(long, value_name = "PAT")]
    kernel: Vec<String>,
    #[command(flatten)]
    place: Place,
}

/// The options that choose images by their place.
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
    /// Returns the images that it means.
    pub fn selection(&self) -> Selection {
        Selection {
            member: self.member.clone(),
            index: self.index,
            ..Selection::default()
        }
    }
}

impl Filter {
    /// Returns the images that it means.
    pub fn selection(&self) -> Selection {
        Selection {
            targets: self.target.clone(),
            kernels: self.kernel.clone(),
            ..self.place.selection()
        }
    }
}

/// What a change to a file's images may cost.
#[derive(Args)]
pub struct Costs {
    /// Go on although kernels are lost, the image does not fit its target, or a signature becomes void
    #[arg(long)]
    force: bool,
    /// The CUDA driver that will be there, if the result may need a newer one than the input
    #[arg(long, value_name = "VERSION")]
    cuda_driver: Option<String>,
}

impl Costs {
    /// Returns them as the editor takes them.
    pub fn permissions(&self) -> Result<Permissions> {
        Ok(Permissions {
            force: self.force,
            cuda_driver: self.cuda_driver.as_deref().map(parse_driver).transpose()?,
        })
    }
}
