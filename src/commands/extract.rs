//! `fatbundle extract`.

use std::path::PathBuf;

use clap::Args;
use fatbundle_bundler::Warnings;
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::io::text::count;
use fatbundle_unbundler::{Extracted, Extraction, Inventory, runtime};

use super::options::Filter;
use crate::console;
use crate::process::CONTEXT;

/// Write a file's device images to a folder, with a manifest
#[derive(Args)]
#[command(after_help = "Example:\n  fatbundle extract app --target spir64 --disassemble -o kernels")]
pub struct Extract {
    /// An object, library, program or container
    file: PathBuf,
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    filter: Filter,
    /// Also write the host objects, without their device code
    #[arg(long)]
    host: bool,
    /// Also write SPIR-V text beside each module
    #[arg(long)]
    disassemble: bool,
}

pub fn run(arguments: &Extract) -> Result<Warnings> {
    let mut extraction = Extraction::default();
    (extraction.selection, extraction.host, extraction.disassemble) =
        (arguments.filter.selection(), arguments.host, arguments.disassemble);
    let inventory = runtime::with_side_files(Inventory::open_in(&CONTEXT, &arguments.file)?);
    let Extracted { images: files, damage, stale, .. } = extraction.run(&inventory, &arguments.output)?;
    console::warn(damage);
    if !stale.is_empty() {
        let (number, names) = (count(stale.len(), "file"), Name::list(stale.iter().map(Name::of_path)));
        console::warn([format!(
            "the folder still holds {number} of an earlier extraction, not in the new manifest: {names}"
        )]);
    }
    console::warn(inventory.unread().map(|unread| &unread.reason));
    let hosts = if arguments.host { ", the host code" } else { "" };
    console::print(&format!(
        "wrote {}{hosts} and manifest.json to {}\n",
        count(files.len(), "image"),
        Name::of_path(&arguments.output)
    ))?;
    let has_no_text =
        arguments.disassemble && files.iter().all(|file| file.extension().is_none_or(|extension| extension != "spv"));
    Ok(Vec::from_iter(
        has_no_text.then(|| "no image is SPIR-V, so nothing was disassembled; `llvm-dis` reads bitcode".into()),
    ))
}
