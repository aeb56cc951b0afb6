//! `fatbundle extract`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::slice;

use clap::Args;
use fatbundle_bundler::extract::{Extracted, Extraction, Subfolders};
use fatbundle_format::{Error, ErrorKind, Kind, Name, Result};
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
    /// Replace files in the folder although no extraction wrote them, or they were changed since
    #[arg(long)]
    force: bool,
}

/// Runs the command.
pub fn run(arguments: &Extract) -> Result<Status> {
    let extraction = Extraction {
        selection: arguments.filter.selection(),
        host: arguments.host,
        disassemble: arguments.disassemble,
        force: arguments.force,
    };
    let paths = slice::from_ref(&arguments.file);
    let mut files = Walk::new(&CONTEXT, paths, Links::Follow).peekable();
    match files.next_if(|found| is_whole_argument(found, &arguments.file)) {
        Some(found) => extract_file(arguments, &extraction, &found),
        None => extract_tree(arguments, &extraction, files),
    }
}

/// Returns whether `found` is the file at `path`, or the one file that is compressed in it.
fn is_whole_argument(found: &Found, path: &Path) -> bool {
    let package = found.file.package();
    found.is_named() || package.is_some_and(|it| it.is_lone() && it.path.name() == path)
}

fn extract_file(arguments: &Extract, extraction: &Extraction, found: &Found) -> Result<Status> {
    let inventory = found.open(&CONTEXT)?;
    let extracted = extraction.run(&inventory, &arguments.output)?;
    show_warnings(&inventory, &extracted);

    let besides = if arguments.host {
        ", the host code and manifest.json"
    } else {
        " and manifest.json"
    };
    print_result(arguments, &extracted.images, besides)?;
    Ok(Status::Done)
}

/// Gives each file of a folder or package a folder of its own. One that fails stops no other.
fn extract_tree(
    arguments: &Extract,
    extraction: &Extraction,
    files: impl Iterator<Item = Found>,
) -> Result<Status> {
    let mut subfolders = Subfolders::new(&arguments.file, &arguments.output);
    let mut status = Status::Done;
    let mut images = Vec::new();
    let mut sources = HashSet::new();
    for found in files {
        if !found.is_binary() {
            continue;
        }
        if let Some(original) = &found.same_as {
            if sources.contains(original) {
                let copy = found.path();
                console::note(format_args!(
                    "{copy} is the same as {original}, and gets no folder"
                ));
            }
            continue;
        }
        let written = extract_from_tree(extraction, &found, &mut subfolders);
        CONTEXT.check()?;
        match written {
            Ok(written) if written.is_empty() => {}
            Ok(written) => {
                sources.insert(found.path().clone());
                images.extend(written);
            }
            Err(error) if error.kind() == ErrorKind::NoMatch => {}
            Err(error) => status.report(&error),
        }
    }

    if images.is_empty() && status == Status::Done {
        let cause = "none of its files has device code that matches";
        let error = Error::new(ErrorKind::NoMatch, cause).hint("`fatbundle list` shows all");
        return Err(error.in_file(&arguments.file));
    }
    let sources = count(sources.len(), "file");
    let besides = format!(" of {sources}, each in a folder with its manifest.json,");
    print_result(arguments, &images, &besides)?;
    Ok(status)
}

/// Returns the images' files. A side file is found by the walk, and so gets its own folder.
fn extract_from_tree(
    extraction: &Extraction,
    found: &Found,
    subfolders: &mut Subfolders,
) -> Result<Vec<PathBuf>> {
    let inventory = found.open(&CONTEXT)?;
    inventory.require_whole()?;
    if !inventory.has_device_code() {
        warn_of_unread(&inventory);
        return Ok(Vec::new());
    }
    let extracted = extraction.run_in_tree(&inventory, subfolders)?;
    show_warnings(&inventory, &extracted);
    Ok(extracted.images)
}

fn warn_of_unread(inventory: &Inventory) {
    console::warn(inventory.unread().iter().map(|unread| &unread.reason));
}

fn show_warnings(inventory: &Inventory, extracted: &Extracted) {
    console::warn(&extracted.damage);
    warn_of_unread(inventory);
    if !extracted.stale.is_empty() {
        console::warn([format!(
            "the folder still holds {} of an earlier extraction: {}",
            count(extracted.stale.len(), "file"),
            Name::list(extracted.stale.iter().map(Name::of_path))
        )]);
    }
}

fn print_result(arguments: &Extract, images: &[PathBuf], besides: &str) -> Result<()> {
    console::print(&format!(
        "wrote {}{besides} to {}\n",
        count(images.len(), "image"),
        Name::of_path(&arguments.output)
    ))?;

    let spirv = Some(Kind::Spirv.extension().as_ref());
    if arguments.disassemble && !images.iter().any(|file| file.extension() == spirv) {
        let warning = "no image is SPIR-V, so nothing was disassembled; `llvm-dis` reads bitcode";
        console::warn([warning]);
    }
    Ok(())
}
