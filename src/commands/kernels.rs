//! `fatbundle kernels`.

use clap::Args;
use fatbundle_format::{Error, Result};

use crate::console::Status;

/// Show what each kernel costs
#[derive(Args)]
#[command(hide = true)]
pub struct Kernels {}

pub fn run(_: &Kernels) -> Result<Status> {
    Err(Error::unsupported("this command is not built yet"))
}
