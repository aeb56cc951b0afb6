//! `fatbundle kernels`.

mod disassemble;
mod order;
mod read;
mod table;

use std::path::PathBuf;

use clap::Args;
use fatbundle_format::{Error, ErrorKind, FilePath, Result};
use fatbundle_unbundler::files::Found;
use fatbundle_unbundler::kernels::Kernel;

use self::order::SortKey;
use self::read::KernelList;
use super::options::Filter;
use super::report::{Report, for_each_file};
use crate::console::{self, Status};

/// So many errors are shown for one file, at most.
const MOST_ERRORS: usize = 10;

/// Show what each kernel costs: code, registers, shared memory and stack
#[derive(Args)]
#[command(after_help = "Examples:
  fatbundle kernels libkernels.so --target sm_90 --sort registers
  fatbundle kernels libkernels.so --kernel 'gemm<float, 128>' --disassemble")]
pub struct Kernels {
    /// Files, folders or packages
    #[arg(required = true, value_name = "PATH")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    /// Sort each file's rows by this column; figures go from large to small
    #[arg(long, value_name = "FIELD", ignore_case = true)]
    sort: Option<SortKey>,
    /// Show each argument's offset and size
    #[arg(long)]
    arguments: bool,
    /// Print the code of the one kernel that is selected
    #[arg(long, conflicts_with_all = ["json", "sort", "arguments"])]
    disassemble: bool,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
}

/// Shows the files as they come in, and keeps what is needed at the end.
struct KernelPrinter<'a> {
    arguments: &'a Kernels,
    is_filtered: bool,
    report: Report<KernelList>,
    to_disassemble: Vec<(FilePath, Kernel)>,
    has_kernels: bool,
    has_printed: bool,
    status: Status,
}

/// Runs the command.
pub fn run(arguments: &Kernels) -> Result<Status> {
    let selection = arguments.filter.selection();
    let mut printer = KernelPrinter {
        arguments,
        is_filtered: !selection.is_everything(),
        report: Report::new(),
        to_disassemble: Vec::new(),
        has_kernels: false,
        has_printed: false,
        status: Status::Done,
    };

    let walked = for_each_file(
        &arguments.files,
        |found| KernelList::read(found, &selection),
        |found, list| printer.add(found, list.unwrap_or_else(KernelList::failed)),
    );
    if let Err(error) = walked.and_then(|()| printer.finish()) {
        printer.status.report(&error);
    }
    Ok(printer.status)
}

impl KernelPrinter<'_> {
    fn add(&mut self, found: &Found, mut list: KernelList) -> Result<()> {
        let arguments = self.arguments;
        // Among several files, it is enough that one has the kernel.
        if found.is_named() && arguments.files.len() == 1 && list.errors.is_empty() {
            list.errors.extend(list.mismatch.take());
        }
        for error in list.errors.iter().take(MOST_ERRORS) {
            self.status.report(error);
        }
        self.has_kernels |= !list.kernels.is_empty();
        if let Some(key) = arguments.sort {
            key.sort(&mut list.kernels);
        }

        let error = list.errors.first().cloned();
        if list.is_empty() && error.is_none() && !found.is_named() {
            return Ok(());
        }
        if arguments.json {
            self.report.add_found(found, error.as_ref(), list);
        } else if arguments.disassemble {
            for kernel in list.kernels {
                self.to_disassemble.push((found.path().clone(), kernel));
            }
        } else if !list.is_empty() || (error.is_none() && !self.is_filtered) {
            self.has_printed = true;
            table::print(found.path(), &list, arguments.arguments)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        let arguments = self.arguments;
        if arguments.json {
            console::print_json(&self.report)?;
        }
        if !self.to_disassemble.is_empty() {
            self.status = self.status.max(disassemble::print(&self.to_disassemble)?);
        }
        if self.has_kernels || self.status != Status::Done {
            return Ok(());
        }

        if self.is_filtered || arguments.disassemble {
            let error = Error::new(ErrorKind::NoMatch, "no kernel matches");
            return Err(error.hint("`fatbundle kernels` alone shows them all"));
        }
        if !arguments.json && !self.has_printed {
            console::print("no kernels\n")?;
        }
        Ok(())
    }
}
