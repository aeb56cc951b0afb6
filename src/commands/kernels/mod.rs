//! `fatbundle kernels`.

mod disassemble;
mod table;
mod tools;

use std::cmp::Reverse;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use fatbundle_format::{Error, ErrorKind, Result};
use fatbundle_unbundler::files::Found;
use fatbundle_unbundler::kernels::{Argument, Figures, Kernel, Kernels as Rows};
use serde::{Serialize, Serializer};

use super::options::Filter;
use super::report::{Report, UnreadRow, for_each_file, json_name};
use crate::console::{self, Status};
use crate::process::CONTEXT;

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
    sort: Option<Column>,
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

#[derive(Clone, Copy, ValueEnum)]
enum Column {
    #[value(aliases = ["kernel", "demangled"])]
    Name,
    #[value(alias = "device")]
    Target,
    Member,
    #[value(alias = "image")]
    Index,
    Size,
    Registers,
    #[value(aliases = ["scalar_registers", "scalar-registers"])]
    Scalar,
    Shared,
    Stack,
    Spills,
    #[value(aliases = ["max_threads", "max-threads"])]
    Threads,
    Arguments,
}

impl Column {
    fn sort(self, rows: &mut [Kernel]) {
        let figure: fn(&Kernel) -> Option<u64> = match self {
            Self::Name => return rows.sort_by(|a, b| a.demangled().cmp(b.demangled())),
            Self::Target => {
                return rows.sort_by_cached_key(|row| {
                    (row.image().target.gpu.clone(), row.device().to_owned())
                });
            }
            Self::Member => return rows.sort_by(|a, b| a.member().cmp(&b.member())),
            Self::Index => return rows.sort_by_key(Kernel::index),
            Self::Size => |row| row.figures().size,
            Self::Registers => |row| row.figures().registers,
            Self::Scalar => |row| row.figures().scalar_registers,
            Self::Shared => |row| row.figures().shared,
            Self::Stack => |row| row.figures().stack,
            Self::Spills => |row| row.figures().spills,
            Self::Threads => |row| row.figures().max_threads,
            Self::Arguments => |row| row.arguments().map(|arguments| arguments.len() as u64),
        };
        rows.sort_by_key(|row| Reverse(figure(row)));
    }
}

#[derive(Default, Serialize)]
struct Listed {
    #[serde(serialize_with = "as_json")]
    kernels: Vec<Kernel>,
    unread: Vec<UnreadRow>,
    #[serde(skip)]
    faults: Vec<Error>,
}

fn as_json<S: Serializer>(kernels: &[Kernel], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Row<'a> {
        name: String,
        demangled: &'a str,
        target: String,
        device: &'a str,
        member: Option<String>,
        index: usize,
        #[serde(flatten)]
        figures: Figures,
        arguments: Option<&'a [Argument]>,
    }
    serializer.collect_seq(kernels.iter().map(|kernel| Row {
        name: json_name(kernel.name()),
        demangled: kernel.demangled(),
        target: json_name(kernel.target()),
        device: kernel.device(),
        member: kernel.member().map(json_name),
        index: kernel.index(),
        figures: kernel.figures(),
        arguments: kernel.arguments(),
    }))
}

fn list(found: &Found, arguments: &Kernels) -> Result<Listed> {
    let inventory = found.open(&CONTEXT)?;
    inventory
        .require_known()
        .or_else(|error| if found.is_named() { Err(error) } else { Ok(()) })?;

    let mut faults = Vec::from_iter(inventory.problems());
    let Rows {
        mut rows, unread, ..
    } = match Rows::of(&inventory, &arguments.filter.selection()) {
        // Among several files, it is enough that one has the kernel.
        Err(error)
            if error.kind() == ErrorKind::NoMatch
                && !(found.is_named() && arguments.files.len() == 1 && faults.is_empty()) =>
        {
            Rows::default()
        }
        result => result?,
    };
    arguments.sort.inspect(|column| column.sort(&mut rows));
    let passed_by = UnreadRow::all(&inventory)
        .into_iter()
        .chain(unread.iter().map(UnreadRow::of))
        .collect();
    faults.extend(
        unread
            .into_iter()
            .filter(|error| error.kind() != ErrorKind::Unsupported),
    );
    Ok(Listed {
        kernels: rows,
        unread: passed_by,
        faults,
    })
}

pub fn run(arguments: &Kernels) -> Result<Status> {
    let (mut report, mut status, mut chosen, mut count) =
        (Report::new(), Status::Done, Vec::new(), 0);
    let is_filtered = !arguments.filter.selection().is_everything();
    let show = |found: &Found, listed: Result<Listed>| {
        let listed = listed.unwrap_or_else(|error| Listed {
            faults: vec![error],
            ..Listed::default()
        });
        let (fault, is_empty) = (
            listed.faults.first().cloned(),
            listed.kernels.is_empty() && listed.unread.is_empty(),
        );
        status = listed
            .faults
            .iter()
            .take(10)
            .map(console::report)
            .fold(status, Status::max);
        count += listed.kernels.len();
        match () {
            () if is_empty && fault.is_none() && !found.is_named() => {}
            () if arguments.json => report.add_found(found, fault.as_ref(), listed),
            () if arguments.disassemble => chosen.extend(
                listed
                    .kernels
                    .into_iter()
                    .map(|row| (found.path().clone(), row)),
            ),
            () if is_empty && (fault.is_some() || is_filtered) => {}
            () => {
                let table = table::describe(found, &listed.kernels, arguments.arguments);
                console::print(&(table + &UnreadRow::lines(&listed.unread)))?;
            }
        }
        Ok(())
    };
    let printed = for_each_file(&arguments.files, |found| list(found, arguments), show);
    let printed = printed.and_then(|()| {
        if arguments.json {
            console::print_json(&report)
        } else {
            Ok(())
        }
    });
    let finished = printed.and_then(|()| match count {
        0 if status == Status::Done && (is_filtered || arguments.disassemble) => {
            Err(Error::new(ErrorKind::NoMatch, "no kernel matches")
                .hint("`fatbundle kernels` alone shows them all"))
        }
        0 if status == Status::Done
            && !arguments.json
            && !arguments.files.iter().any(|path| path.is_file()) =>
        {
            console::print("no kernels\n").map(|()| Status::Done)
        }
        1.. if arguments.disassemble => disassemble::print(&chosen),
        _ => Ok(Status::Done),
    });
    Ok(status.max(finished.unwrap_or_else(|error| console::report(&error))))
}
