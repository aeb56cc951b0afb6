//! One file's kernels as a table.

use std::collections::HashSet;

use fatbundle_format::{FilePath, Name, Result};
use fatbundle_unbundler::kernels::Kernel;
use fatbundle_unbundler::wording::count;

use super::read::KernelList;
use crate::commands::report::document::Document;
use crate::commands::report::table::{Table, figure};
use crate::console::{self, BOLD};

/// Prints the kernels of the file at `path`, line by line, as there may be very many.
pub fn print(path: &FilePath, list: &KernelList, with_arguments: bool) -> Result<()> {
    let kernels = &list.kernels;
    console::print(&format!("{BOLD}{path}{BOLD:#}: {}\n", headline(kernels)))?;
    if !kernels.is_empty() {
        console::print_lines(table(kernels, with_arguments).plain_lines(kernels))?;
    }

    let mut document = Document::new(None);
    document.unread(&list.unread);
    console::print(&document.finish())
}

fn headline(kernels: &[Kernel]) -> String {
    if kernels.is_empty() {
        return "no kernels".into();
    }
    let names: HashSet<&Name> = kernels.iter().map(Kernel::name).collect();
    let targets: HashSet<&str> = kernels.iter().map(Kernel::device).collect();
    format!(
        "{} for {}",
        count(names.len(), "kernel"),
        count(targets.len(), "target")
    )
}

fn table(kernels: &[Kernel], with_arguments: bool) -> Table<'static, Kernel> {
    let mut all_figures = kernels.iter().map(Kernel::figures);
    let has_scalar_registers = all_figures.any(|figures| figures.scalar_registers.is_some());
    let has_members = kernels.iter().any(|kernel| kernel.member().is_some());

    let mut table: Table<Kernel> = Table::new();
    table.figures("#", |row| row.index().to_string());
    table.names("Target", |row| row.device().into());
    table.figures("Size", |row| figure(row.figures().size));
    table.figures("Registers", |row| figure(row.figures().registers));
    if has_scalar_registers {
        table.figures("Scalar", |row| figure(row.figures().scalar_registers));
    }
    table.figures("Shared", |row| figure(row.figures().shared));
    table.figures("Stack", |row| figure(row.figures().stack));
    table.figures("Spills", |row| figure(row.figures().spills));
    table.figures("Threads", |row| figure(row.figures().max_threads));
    if kernels.iter().any(Kernel::is_hollow) {
        table.words("Code", code);
    }
    if has_members {
        table.names("Member", |row| {
            row.member_selector().unwrap_or_default().to_string()
        });
    }
    if with_arguments {
        table.words("Arguments (offset:size)", arguments);
    }
    table.kernels("Kernel", |row| row.demangled().into());
    table
}

fn code(kernel: &Kernel) -> String {
    if kernel.is_hollow() {
        return "hollow".into();
    }
    "whole".into()
}

/// Returns each argument as `OFFSET:SIZE`, in their order.
fn arguments(kernel: &Kernel) -> String {
    let Some(arguments) = kernel.arguments() else {
        return figure(None);
    };
    if arguments.is_empty() {
        return "none".into();
    }

    let mut places = Vec::new();
    for argument in arguments {
        let offset = figure(argument.offset);
        places.push(format!("{offset}:{}", figure(argument.size)));
    }
    places.join(" ")
}
