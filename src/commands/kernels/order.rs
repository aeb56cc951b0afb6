//! The orders that `--sort` offers.

use std::cmp::Reverse;

use clap::ValueEnum;
use fatbundle_unbundler::kernels::Kernel;

/// A column that the rows can be sorted by. Its name in JSON is taken too.
#[derive(Clone, Copy, ValueEnum)]
pub enum SortKey {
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

impl SortKey {
    /// Sorts names from first to last, and figures from large to small.
    pub fn sort(self, rows: &mut [Kernel]) {
        match self {
            Self::Name => rows.sort_by(|a, b| a.demangled().cmp(b.demangled())),
            Self::Target => rows.sort_by_cached_key(|row| {
                (row.image().target.gpu.clone(), row.device().to_owned())
            }),
            Self::Member => rows.sort_by(|a, b| a.member().cmp(&b.member())),
            Self::Index => rows.sort_by_key(Kernel::index),
            Self::Size => largest_first(rows, |row| row.figures().size),
            Self::Registers => largest_first(rows, |row| row.figures().registers),
            Self::Scalar => largest_first(rows, |row| row.figures().scalar_registers),
            Self::Shared => largest_first(rows, |row| row.figures().shared),
            Self::Stack => largest_first(rows, |row| row.figures().stack),
            Self::Spills => largest_first(rows, |row| row.figures().spills),
            Self::Threads => largest_first(rows, |row| row.figures().max_threads),
            Self::Arguments => largest_first(rows, |row| Some(row.arguments()?.len() as u64)),
        }
    }
}

fn largest_first(rows: &mut [Kernel], figure: fn(&Kernel) -> Option<u64>) {
    rows.sort_by_key(|row| Reverse(figure(row)));
}
