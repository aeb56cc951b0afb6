//! The tables of `size`.

use fatbundle_format::FilePath;
use fatbundle_unbundler::report::size::{Grouping, LargeKernel, NamedAmount, SizeRow};
use fatbundle_unbundler::wording::{bytes, demangle};

use crate::commands::report::table::Table;

/// The bar for all bytes has so many blocks.
const BAR_WIDTH: f64 = 10.0;

/// One of the few parts that all bytes are first divided into.
pub struct MainPart {
    /// What it is.
    pub name: String,
    /// Its bytes.
    pub size: u64,
}

/// A file or a store among the largest.
pub struct LargeFile<'a> {
    /// The file.
    pub path: &'a FilePath,
    /// Its bytes on disk.
    pub size: u64,
    /// Its bytes in its package.
    pub packed: Option<u64>,
    /// The bytes of its images, if they are counted.
    pub device: Option<u64>,
}

impl LargeFile<'_> {
    /// Adds another file of the same store.
    pub fn add(&mut self, other: &Self) {
        self.size += other.size;
        self.packed = self.packed.zip(other.packed).map(|(a, b)| a + b);
        self.device = self.device.zip(other.device).map(|(a, b)| a + b);
    }
}

fn fraction(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// Returns a share such as `12.5%`.
pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", fraction(part, whole) * 100.0)
}

fn bar(part: u64, whole: u64) -> String {
    let blocks = (fraction(part, whole).min(1.0) * BAR_WIDTH).round() as usize;
    let bar = format!("{:>6} {}", percent(part, whole), "█".repeat(blocks));
    bar.trim_end().into()
}

fn bytes_or_dash(size: Option<u64>) -> String {
    size.map_or("-".into(), bytes)
}

/// Returns the table of the main parts of `whole` bytes.
pub fn main_parts(whole: u64) -> Table<'static, MainPart> {
    let mut table: Table<MainPart> = Table::new();
    table.words("Part", |row| row.name.clone());
    table.figures("Size", |row| bytes(row.size));
    table.words("", move |row| bar(row.size, whole));
    table
}

/// Returns the table of targets or members, whose images have `whole` stored bytes together.
pub fn images(heading: &str, whole: u64) -> Table<'_, NamedAmount> {
    let mut table: Table<NamedAmount> = Table::new();
    table.names(heading, |row| row.name.to_string());
    table.figures("Images", |row| row.amount.count.to_string());
    table.figures("Stored", |row| bytes(row.amount.stored));
    table.figures("Decompressed", |row| bytes(row.amount.decompressed));
    table.words("", move |row| bar(row.amount.stored, whole));
    table
}

/// Returns the table of the largest kernels in `whole` decompressed bytes.
pub fn largest_kernels(whole: u64) -> Table<'static, LargeKernel> {
    let mut table: Table<LargeKernel> = Table::new();
    table.figures("Images", |row| row.images.to_string());
    table.figures("Decompressed", |row| bytes(row.size));
    table.words("", move |row| bar(row.size, whole));
    table.kernels("Largest kernels", |row| demangle(&row.name));
    table
}

/// Returns the table of the largest files.
pub fn largest_files<'a>() -> Table<'static, LargeFile<'a>> {
    let mut table: Table<LargeFile> = Table::new();
    table.figures("On disk", |row| bytes(row.size));
    table.figures("In package", |row| bytes_or_dash(row.packed));
    table.figures("Device", |row| bytes_or_dash(row.device));
    table.names("File", |row| row.path.to_string());
    table
}

/// Returns the table for the `rows` of `--by`, without the columns that would say nothing.
pub fn grouped(grouping: Grouping, rows: &[SizeRow]) -> Table<'static, SizeRow> {
    let whole = rows.iter().map(|row| row.amount.stored).sum();
    let mut amounts = rows.iter().map(|row| row.amount);
    let is_compressed = amounts.any(|amount| amount.stored != amount.decompressed);

    let mut table: Table<SizeRow> = Table::new();
    table.figures("Size", |row| bytes(row.amount.stored));
    table.words("", move |row| bar(row.amount.stored, whole));
    if is_compressed {
        table.figures("Decompressed", |row| bytes(row.amount.decompressed));
    }
    let counted = match grouping {
        Grouping::Template => "Instances",
        _ => "Images",
    };
    table.figures(counted, |row| match row.amount.count {
        0 => String::new(),
        count => count.to_string(),
    });
    if rows.iter().any(|row| row.repeated > 0) {
        table.figures("Repeated", |row| match row.repeated {
            0 => String::new(),
            repeated => bytes(repeated),
        });
    }

    match grouping {
        Grouping::Target => table.names("Target", name),
        Grouping::File => table.names("File", name),
        Grouping::Member => table.names("Member", name),
        Grouping::Section => table.names("Section", name),
        Grouping::Kernel => table.kernels("Kernel", name),
        Grouping::Template => table.kernels("Template", name),
    }
    table
}

fn name(row: &SizeRow) -> String {
    row.name.to_string()
}
