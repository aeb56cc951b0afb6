//! Prints the code of one kernel.

use std::collections::{BTreeSet, HashSet};

use fatbundle_bundler::disassemble::Assembly;
use fatbundle_format::{Error, FilePath, Name, Result};
use fatbundle_unbundler::kernels::{Kernel, names};

use crate::commands::report::markup::one_line;
use crate::console::{self, DIM, Status};
use crate::process::CONTEXT;

/// In a message, a kernel's name is shortened to this length.
const LONGEST_NAME: usize = 120;

/// Prints each row's code. All rows must be one kernel, for any number of targets.
pub fn print(rows: &[(FilePath, Kernel)]) -> Result<Status> {
    require_one_kernel(rows)?;

    let mut status = Status::Done;
    let mut reported = HashSet::new();
    for (path, kernel) in rows {
        match Assembly::of(&CONTEXT, kernel.image(), kernel.name()) {
            Ok(assembly) => console::print(&with_heading(path, kernel, &assembly))?,
            Err(error) => {
                // A program that is missing is named once, and not for each target.
                if reported.insert(error.to_string()) {
                    status.report(&error.in_file(path));
                }
            }
        }
        CONTEXT.check()?;
    }
    Ok(status)
}

fn require_one_kernel(rows: &[(FilePath, Kernel)]) -> Result<()> {
    let names: BTreeSet<&str> = rows.iter().map(|(_, kernel)| kernel.demangled()).collect();
    if names.len() <= 1 {
        return Ok(());
    }
    let shown = Name::list(names.iter().map(|it| names::shortened(it, LONGEST_NAME)));
    let cause = format!("{} kernels match: {shown}", names.len());
    Err(Error::refused(cause).hint("choose one with --kernel"))
}

fn with_heading(path: &FilePath, kernel: &Kernel, assembly: &Assembly) -> String {
    let heading = one_line(format_args!(
        "{} {} for {}, image {} of {path}",
        assembly.comment_mark(),
        kernel.demangled(),
        kernel.device(),
        kernel.index()
    ));
    format!("{DIM}{heading}{DIM:#}\n{}\n\n", assembly.lines.join("\n"))
}
