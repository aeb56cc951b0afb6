//! Options that several commands take.

use fatbundle_bundler::edit::Permissions;
use fatbundle_format::Result;
use fatbundle_unbundler::gpus::parse_driver;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use fatbundle_format::Name;
use fatbundle_unbundler::Selection;
use fatbundle_unbundler::io::system;

pub fn name() -> impl TypedValueParser<Value = Name> {
    OsStringValueParser::new().map(Name::of_path)
}

pub fn target_and_file() -> impl TypedValueParser<Value = (Name, PathBuf)> {
    OsStringValueParser::new().try_map(|argument| {
        let bytes = argument.as_encoded_bytes();
        let equals = bytes
            .iter()
            .position(|&byte| byte == b'=')
            .filter(|&at| at > 0 && at + 1 < bytes.len());
        equals
            .map(|at| {
                (
                    bytes[..at].into(),
                    system::path_from_bytes(&bytes[at + 1..]),
                )
            })
            .ok_or("expected TARGET=FILE")
    })
}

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
