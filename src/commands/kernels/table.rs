//! One file's kernels as a table.

use std::collections::HashSet;

use fatbundle_format::Name;
use fatbundle_unbundler::files::Found;
use fatbundle_unbundler::kernels::Kernel;
use fatbundle_unbundler::wording::count;

use crate::commands::report::document::{Document, figure};

type Column = (&'static str, fn(&Kernel) -> String);

/// As `OFFSET:SIZE`, in their order.
fn arguments(kernel: &Kernel) -> String {
    let Some(arguments) = kernel.arguments() else {
        return figure(None);
    };
    let each = arguments
        .iter()
        .map(|argument| format!("{}:{}", figure(argument.offset), figure(argument.size)));
    if arguments.is_empty() {
        "none".into()
    } else {
        Vec::from_iter(each).join(" ")
    }
}

pub fn describe(found: &Found, kernels: &[Kernel], with_arguments: bool) -> String {
    let has = |holds: fn(&Kernel) -> bool| kernels.iter().any(holds);
    let columns: [(bool, Column); 12] = [
        (true, (">#", |kernel| kernel.index().to_string())),
        (
            true,
            ("Target", |kernel| Name::from(kernel.device()).to_string()),
        ),
        (true, (">Size", |kernel| figure(kernel.figures().size))),
        (
            true,
            (">Registers", |kernel| figure(kernel.figures().registers)),
        ),
        (
            has(|kernel| kernel.figures().scalar_registers.is_some()),
            (">Scalar", |kernel| {
                figure(kernel.figures().scalar_registers)
            }),
        ),
        (true, (">Shared", |kernel| figure(kernel.figures().shared))),
        (true, (">Stack", |kernel| figure(kernel.figures().stack))),
        (true, (">Spills", |kernel| figure(kernel.figures().spills))),
        (
            true,
            (">Threads", |kernel| figure(kernel.figures().max_threads)),
        ),
        (
            has(|kernel| kernel.member().is_some()),
            ("Member", |kernel| {
                kernel.member().map(Name::to_string).unwrap_or_default()
            }),
        ),
        (with_arguments, ("Arguments (offset:size)", arguments)),
        (true, ("Kernel", |kernel| kernel.demangled().into())),
    ];
    let (headings, cells): (Vec<_>, Vec<_>) = columns
        .into_iter()
        .filter_map(|(is_shown, column)| is_shown.then_some(column))
        .unzip();
    let names: HashSet<&Name> = kernels.iter().map(Kernel::name).collect();
    let targets: HashSet<&str> = kernels.iter().map(Kernel::device).collect();
    let summary = match names.len() {
        0 => ": no kernels".into(),
        names => format!(
            ": {} for {}",
            count(names, "kernel"),
            count(targets.len(), "target")
        ),
    };
    let mut document = Document::new(false);
    document.heading(&found.path().to_string(), &summary);
    let rows = kernels
        .iter()
        .map(|kernel| cells.iter().map(|cell| cell(kernel)).collect());
    document.kernel_table(&headings, rows.collect(), usize::MAX);
    document.text
}
