//! `fatbundle list`.

mod read;
mod text;

use std::path::PathBuf;

use clap::Args;
use fatbundle_format::{Error, ErrorKind, Result};
use fatbundle_unbundler::files::Found;

use self::read::{Extras, ImageList};
use super::options::Filter;
use super::report::{Report, for_each_file};
use crate::console::{self, Status};

/// Show the device images in files
#[derive(Args)]
#[command(after_help = "Example:\n  fatbundle list --kernels libscale.a")]
pub struct List {
    /// Objects, libraries, programs, containers, or folders to walk
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// Show each image's kernels
    #[arg(long)]
    kernels: bool,
    /// Show each image's SHA-256 digest
    #[arg(long)]
    hash: bool,
    /// Show every image, however many there are
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filter: Filter,
}

/// Shows the files as they come in, and keeps what is needed at the end.
struct ListPrinter<'a> {
    arguments: &'a List,
    report: Report<ImageList>,
    status: Status,
    has_images: bool,
    /// For each named file in which the selection matched nothing, what it holds instead.
    mismatches: Vec<Error>,
}

/// Runs the command.
pub fn run(arguments: &List) -> Result<Status> {
    let selection = arguments.filter.selection();
    let extras = Extras {
        kernels: arguments.kernels,
        hash: arguments.hash,
    };
    let mut printer = ListPrinter {
        arguments,
        report: Report::new(),
        status: Status::Done,
        has_images: false,
        mismatches: Vec::new(),
    };
    for_each_file(
        &arguments.files,
        |found| ImageList::read(found, &selection, extras),
        |found, list| printer.add(found, list.unwrap_or_else(ImageList::failed)),
    )?;

    if arguments.json {
        console::print_json(&printer.report)?;
    }
    if !printer.has_images && !selection.is_everything() {
        printer.report_mismatches();
    }
    Ok(printer.status)
}

impl ListPrinter<'_> {
    fn add(&mut self, found: &Found, list: ImageList) -> Result<()> {
        self.has_images |= !list.images.is_empty();
        if found.is_named() {
            self.mismatches.extend(list.mismatch.clone());
        }

        let is_shown = is_worth_showing(found, &list);
        if is_shown && !self.arguments.json {
            console::print(&text::describe(found.path(), &list, self.arguments.all))?;
        }
        for error in &list.errors {
            self.status.report(error);
        }

        let error = list.errors.first().cloned();
        if self.arguments.json && (is_shown || found.is_named() || error.is_some()) {
            self.report.add_found(found, error.as_ref(), list);
        }
        Ok(())
    }

    fn report_mismatches(&mut self) {
        if self.mismatches.is_empty() {
            let error = Error::new(ErrorKind::NoMatch, "no image matches");
            self.status.report(&error);
        }
        for error in &self.mismatches {
            self.status.report(error);
        }
    }
}

fn is_worth_showing(found: &Found, list: &ImageList) -> bool {
    if !list.images.is_empty() || !list.notes.is_empty() {
        return true;
    }
    if !list.errors.is_empty() {
        return false;
    }
    !list.unread.is_empty() || (found.is_named() && list.mismatch.is_none())
}
