//! The images of one file, for a terminal.

use std::collections::{BTreeMap, BTreeSet};

use fatbundle_format::{FilePath, Name};
use fatbundle_unbundler::wording::{bytes, count, demangle};

use super::read::{ImageList, ListRow};
use crate::commands::report::document::Document;
use crate::commands::report::markup::one_line;
use crate::commands::report::table::Table;
use crate::console::{CYAN, DIM};

/// Beyond this, a table no longer fits a glance.
const MOST_ROWS: usize = 40;

const HOW_TO_SEE_MORE: &str =
    "--all shows every image, --kernels their kernels too; --target and --kernel narrow the list.";

/// This stands before the lines below an image's row.
const INDENT: &str = "        ";

/// The images for one target, summed up.
#[derive(Default)]
struct TargetRow<'a> {
    target: &'a str,
    images: usize,
    size: u64,
    kinds: BTreeSet<String>,
}

/// Returns the report on one file. Unless it `shows_all`, many images are summed up by target.
pub fn describe(path: &FilePath, list: &ImageList, shows_all: bool) -> String {
    let mut document = Document::new(None);
    document.heading(&path.to_string(), &format!(": {}", headline(list)));

    if let Some(first) = list.images.first() {
        let has_extras = first.kernels.is_some() || first.sha256.is_some();
        if list.images.len() > MOST_ROWS && !shows_all && !has_extras {
            add_targets(&mut document, &list.images);
        } else {
            add_images(&mut document, &list.images);
        }
    }

    document.unread(&list.unread);
    for note in &list.notes {
        document.line(note);
    }
    document.finish()
}

fn headline(list: &ImageList) -> String {
    if !list.images.is_empty() {
        let size = list.images.iter().map(|row| row.size).sum();
        return format!("{}, {}", count(list.images.len(), "image"), bytes(size));
    }
    if list.unread.is_empty() {
        return "no device code".into();
    }
    "not fully read".into()
}

fn kind(row: &ListRow) -> String {
    let mut words = Vec::new();
    if let Some(kind) = row.kind {
        words.push(kind.name());
    }
    if row.compressed {
        words.push("compressed");
    }
    if row.leftover {
        words.push("leftover that does not run");
    }
    words.join(", ")
}

fn add_targets(document: &mut Document, images: &[ListRow]) {
    let mut by_target: BTreeMap<&str, TargetRow> = BTreeMap::new();
    for image in images {
        let row = by_target.entry(&image.target).or_default();
        row.target = &image.target;
        row.images += 1;
        row.size += image.size;
        row.kinds.insert(kind(image));
    }
    let rows: Vec<TargetRow> = by_target.into_values().collect();

    let mut table: Table<TargetRow> = Table::new();
    table.names("Target", |row| row.target.into());
    table.figures("Images", |row| row.images.to_string());
    table.figures("Size", |row| bytes(row.size));
    table.words("Kind", |row| Vec::from_iter(row.kinds.clone()).join("; "));
    document.table(&table, &rows);
    document.line(format_args!("{DIM}{HOW_TO_SEE_MORE}{DIM:#}"));
}

fn add_images(document: &mut Document, images: &[ListRow]) {
    let mut table: Table<ListRow> = Table::new();
    table.figures("#", |row| row.index.to_string());
    if images.iter().any(|row| row.member.is_some()) {
        table.names("Member", |row| {
            row.selector.clone().unwrap_or_default().to_string()
        });
    }
    table.words("Container", |row| row.container.into());
    table.names("Target", |row| row.target.clone());
    table.figures("Size", |row| bytes(row.size));
    table.words("Kind", kind);
    if images.iter().any(|row| row.sha256.is_some()) {
        table.words("SHA-256", |row| row.sha256.clone().unwrap_or_default());
    }

    let mut lines = table.plain_lines(images);
    document.append(&lines.next().unwrap_or_default());
    for (row, line) in images.iter().zip(lines) {
        document.append(&line);
        add_contents(document, row);
    }
}

fn add_contents(document: &mut Document, row: &ListRow) {
    for name in row.kernels.as_deref().unwrap_or_default() {
        let name = demangle(&Name::from(name.as_str()));
        document.append(&format!("{INDENT}{CYAN}{name}{CYAN:#}\n"));
    }
    if row.devices.iter().any(|it| !row.target.contains(it)) {
        add_names(document, "devices", &row.devices);
    }
    if let Some(variables) = &row.variables {
        add_names(document, "variables", variables);
    }
    if let Some(libraries) = &row.libraries {
        add_names(document, "needs", libraries);
    }
}

fn add_names(document: &mut Document, label: &str, names: &[String]) {
    if !names.is_empty() {
        let names = one_line(names.join(", "));
        document.append(&format!("{INDENT}{DIM}{label}:{DIM:#} {names}\n"));
    }
}
