//! `fatbundle extract`.

use std::path::{Path, PathBuf};
use std::slice;

use clap::Args;

use fatbundle_bundler::extract::places::Places;
use fatbundle_bundler::extract::{Extracted, Extraction};
use fatbundle_format::{Error, ErrorKind, Name, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::files::{Found, Links, Walk};
use fatbundle_unbundler::wording::count;

use super::options::Filter;
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// Write a file's device images to a folder, with a manifest
#[derive(Args)]
#[command(
    after_help = "Example:\n  fatbundle extract app --target spir64 --disassemble -o kernels"
)]
pub struct Extract {
    /// An object, library, program, container, package or folder
    #[arg(value_name = "PATH")]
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

pub fn run(arguments: &Extract) -> Result<Status> {
    let mut extraction = Extraction::default();
    (
        extraction.selection,
        extraction.host,
        extraction.disassemble,
    ) = (
        arguments.filter.selection(),
        arguments.host,
        arguments.disassemble,
    );
    let (mut files, output) = (
        Walk::new(&CONTEXT, slice::from_ref(&arguments.file), Links::Follow).peekable(),
        &arguments.output,
    );
    let is_alone = |found: &Found| {
        found.is_named()
            || found
                .file
                .package()
                .is_some_and(|package| package.is_lone() && package.path.name() == arguments.file)
    };
    let (images, summary, status) = match files.next_if(is_alone) {
        Some(found) => {
            let hosts = if arguments.host {
                ", the host code"
            } else {
                ""
            };
            (
                one(&extraction, found.open(&CONTEXT)?, output)?,
                format!("{hosts} and manifest.json"),
                Status::Done,
            )
        }
        None => each(&extraction, files, arguments)?,
    };
    console::print(&format!(
        "wrote {}{summary} to {}\n",
        count(images.len(), "image"),
        Name::of_path(output)
    ))?;
    if arguments.disassemble
        && images
            .iter()
            .all(|file| file.extension().is_none_or(|extension| extension != "spv"))
    {
        console::warn([
            "no image is SPIR-V, so nothing was disassembled; `llvm-dis` reads bitcode",
        ]);
    }
    Ok(status)
}

fn one(extraction: &Extraction, inventory: Inventory, folder: &Path) -> Result<Vec<PathBuf>> {
    let inventory = inventory.with_side_files();
    let Extracted {
        images,
        damage,
        stale,
        ..
    } = extraction.run(&inventory, folder)?;
    console::warn(
        damage
            .iter()
            .chain(inventory.unread().iter().map(|unread| &unread.reason)),
    );
    if !stale.is_empty() {
        let (number, names) = (
            count(stale.len(), "file"),
            Name::list(stale.iter().map(Name::of_path)),
        );
        console::warn([format!(
            "the folder still holds {number} of an earlier extraction: {names}"
        )]);
    }
    Ok(images)
}

/// A file that fails does not stop the others.
fn each(
    extraction: &Extraction,
    files: impl Iterator<Item = Found>,
    arguments: &Extract,
) -> Result<(Vec<PathBuf>, String, Status)> {
    let (mut places, mut images, mut sources, mut status) =
        (Places::default(), Vec::new(), 0, Status::Done);
    for found in files.filter(|found| found.is_binary() && found.same_as.is_none()) {
        let extracted = found.open(&CONTEXT).and_then(|inventory| {
            if inventory.entries().next().is_none() && inventory.problems().next().is_none() {
                console::warn(inventory.unread().iter().map(|unread| &unread.reason));
                return Ok(Vec::new());
            }
            one(
                extraction,
                inventory,
                &arguments
                    .output
                    .join(places.of(&arguments.file, found.path())),
            )
        });
        CONTEXT.check()?;
        match extracted {
            Ok(written) => {
                sources += usize::from(!written.is_empty());
                images.extend(written);
            }
            Err(error) if error.kind() == ErrorKind::NoMatch => {}
            Err(error) => status = console::report(&error),
        }
    }
    if images.is_empty() && status == Status::Done {
        let cause = "none of its files has device code that matches";
        return Err(Error::new(ErrorKind::NoMatch, cause)
            .hint("`fatbundle list` shows all")
            .in_file(&arguments.file));
    }
    Ok((
        images,
        format!(
            " of {}, each in a folder with its manifest.json,",
            count(sources, "file")
        ),
        status,
    ))
}
