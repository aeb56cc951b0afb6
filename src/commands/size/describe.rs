//! The sizes in words and tables.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fatbundle_format::{FilePath, Name};
use fatbundle_unbundler::Severity;
use fatbundle_unbundler::report::size::{Amount, Breakdown, Grouping, Remainder, SizeRow};
use fatbundle_unbundler::wording::{bytes, count};

use super::measurements::{FileSizes, MeasuredFile, MeasuredPath, Measurements, SizeRequest};
use super::tables::{self, LargeFile, MainPart, percent};
use crate::commands::report::document::Document;
use crate::commands::report::markup::{self, Format};

/// A table of the largest members, kernels or files has so many rows.
const MOST_ROWS: usize = 10;

/// The kinds of files that the sums leave out, each with the words that follow their number.
const OTHER_FILES: [(Remainder, &str); 3] = [
    (Remainder::WithoutDeviceCode, "without device code"),
    (Remainder::Copies, "copied from others"),
    (Remainder::NotRead, "not read"),
];

/// Puts the measurements into words.
pub struct SizeReport<'a> {
    /// What was asked.
    pub request: &'a SizeRequest,
    /// What was measured.
    pub all: &'a Measurements,
    /// The sum of the files that count.
    pub sum: &'a FileSizes,
}

impl SizeReport<'_> {
    /// Returns the report for a terminal, or in Markdown.
    pub fn text(&self, format: Option<Format>) -> String {
        let mut document = Document::new(format);
        let files: Vec<&MeasuredFile> = self.all.sound_files().collect();
        let is_grouped = self.request.measure.grouping.is_some();
        let has_several = self.all.counted().len() > 1;
        let has_sum = has_several || self.all.other_files.iter().any(|file| file.size > 0);
        let are_all_named = files.iter().all(|file| file.found.is_named());

        let mut originals = files.clone();
        originals.retain(|file| file.found.same_as.is_none());
        if originals.len() == 1 || (are_all_named && !is_grouped) {
            for file in &originals {
                add_heading(&mut document, file);
                if !is_grouped || !has_sum {
                    self.add_file(&mut document, &file.own);
                }
            }
        }
        if has_sum && !(files.is_empty() && self.all.errors().next().is_some()) {
            self.add_sum(&mut document, has_several);
        }
        if has_sum && !are_all_named && !is_grouped {
            let largest = self.largest_files();
            document.table_of_first(&tables::largest_files(), &largest, MOST_ROWS);
        }

        for store in &self.all.stores.rows {
            let path = document.name(&store.path);
            document.line(format_args!("{path}: {}", store.description()));
        }
        self.all.container_images.describe(&mut document);

        for file in &files {
            document.unread(&file.unread);
        }
        for error in self.all.errors() {
            document.error(error);
        }
        if self.all.files.is_empty() {
            document.append("no device code\n");
        }
        for path in &self.all.paths {
            let remark = self.remark_on_thinning(path);
            if path.packed.is_some() || path.budget.is_some() || remark.is_some() {
                let title = document.name(&path.path);
                document.heading(&title, &format!(": {}", size_of_path(path)));
            }
            if let Some(remark) = remark {
                document.line(remark);
            }
        }
        document.finish()
    }

    fn add_file(&self, document: &mut Document, file: &FileSizes) {
        let sizes = &file.breakdown;
        if let Some(grouping) = self.request.measure.grouping {
            let rows = sizes.rows.as_deref().unwrap_or_default();
            document.long_table(&tables::grouped(grouping, rows), rows);
            self.add_remarks(document, file);
            return;
        }

        document.table(&tables::main_parts(sizes.size), &main_parts(sizes));
        self.add_remarks(document, file);
        let device = sizes.device;
        document.table(&tables::images("Target", device.stored), &sizes.targets);
        let members = tables::images("Member", device.stored);
        document.table_of_first(&members, &sizes.members, MOST_ROWS);
        let kernels = &sizes.largest_kernels[..sizes.largest_kernels.len().min(MOST_ROWS)];
        document.table(&tables::largest_kernels(device.decompressed), kernels);
    }

    /// Adds all bytes of all files. Unless it `has_several` that count, their details are shown.
    fn add_sum(&self, document: &mut Document, has_several: bool) {
        let sizes = &self.sum.breakdown;
        let others = &self.all.other_files;
        let whole = sizes.size + others.iter().map(|file| file.size).sum::<u64>();
        let files = count(self.all.counted().len() + others.len(), "file");
        document.heading(&format!("all {files}"), &format!(": {}", bytes(whole)));

        if let Some(grouping) = self.request.measure.grouping {
            let rows = self.rows_of_all_files(grouping);
            document.long_table(&tables::grouped(grouping, &rows), &rows);
            self.add_remarks(document, self.sum);
            return;
        }

        let mut parts = main_parts(sizes);
        for (remainder, words) in OTHER_FILES {
            let (files, size) = self.all.others_in(remainder);
            if files > 0 {
                let name = format!("{} {words}", count(files, "file"));
                parts.push(MainPart { name, size });
            }
        }
        document.table(&tables::main_parts(whole), &parts);
        if has_several {
            self.add_remarks(document, self.sum);
            let table = tables::images("Target", sizes.device.stored);
            document.table(&table, &sizes.targets);
        } else if self.all.with_own_bytes().len() > 1
            && let Some(saving) = self.saving(self.sum)
        {
            document.line(saving);
        }
    }

    fn rows_of_all_files(&self, grouping: Grouping) -> Vec<SizeRow> {
        let mut rows = self.sum.breakdown.rows.clone().unwrap_or_default();
        for file in &self.all.other_files {
            let amount = Amount::plain(file.size);
            rows.push(match grouping {
                Grouping::File => SizeRow::new(file.path.to_name(), amount),
                _ => file.remainder.row(amount),
            });
        }
        SizeRow::merged(rows)
    }

    fn largest_files(&self) -> Vec<LargeFile<'_>> {
        let mut largest = Vec::new();
        let mut stores: BTreeMap<&FilePath, LargeFile> = BTreeMap::new();
        for file in self.all.sound_files() {
            if file.found.same_as.is_some() {
                continue;
            }
            let mut row = LargeFile {
                path: file.found.path(),
                size: file.own.breakdown.size,
                packed: file.found.packed,
                device: Some(file.own.breakdown.device.stored),
            };
            let Some(membership) = &file.store else {
                largest.push(row);
                continue;
            };
            row.path = &membership.store.path;
            let sum = stores.entry(row.path);
            sum.and_modify(|sum| sum.add(&row)).or_insert(row);
        }
        largest.extend(stores.into_values());

        for file in &self.all.other_files {
            largest.push(LargeFile {
                path: &file.path,
                size: file.size,
                packed: file.packed,
                device: None,
            });
        }
        largest.sort_by_key(|file| Reverse(file.size));
        largest
    }

    /// Adds a line for each way in which the device code could be smaller.
    fn add_remarks(&self, document: &mut Document, file: &FileSizes) {
        let sizes = &file.breakdown;
        if sizes.debug > 0 {
            document.line(format_args!(
                "debug data in the images: {}, {} of the device code",
                bytes(sizes.debug),
                percent(sizes.debug, sizes.device.stored)
            ));
        }
        if sizes.duplicates.count > 0 {
            document.line(format_args!(
                "duplicates: {}, {} stored",
                count(sizes.duplicates.count, "image"),
                bytes(sizes.duplicates.stored)
            ));
        }
        if sizes.repeated_kernels > 0 {
            document.line(format_args!(
                "stored more than once for a target: {}, whose further copies take {}",
                count(sizes.repeated_kernels, "kernel"),
                bytes(sizes.repeated_bytes)
            ));
        }
        if let Some(saving) = self.saving(file) {
            document.line(saving);
        }
    }

    /// Returns the line on what `thin` would save of one file, or of the sum, which has no path.
    fn saving(&self, file: &FileSizes) -> Option<String> {
        let saving = file.saving?;
        let mut files = vec![file];
        if file.path.is_empty() {
            files = self.all.with_own_bytes();
        }
        let size = files.iter().map(|file| file.breakdown.size).sum();

        let mut line = format!(
            "thinning for {} would save {} of {} ({})",
            Name::list(&self.request.thin.gpus.gpus),
            bytes(saving),
            bytes(size),
            percent(saving, size)
        );
        if files.iter().any(|file| file.path.package().is_some()) {
            line += ", unpacked";
        }
        Some(line)
    }

    /// Returns why `thin` would not make `path` smaller by the saving of its files.
    fn remark_on_thinning(&self, path: &MeasuredPath) -> Option<String> {
        let gpus = &self.request.thin.gpus;
        if path.is_refused_by_thin() {
            let gpus = Name::list(&gpus.gpus);
            return Some(format!(
                "`thin` would refuse it: none of its device code runs on {gpus}"
            ));
        }
        if !gpus.is_empty() && path.packed.is_some() && path.thinned.is_none() {
            return Some("for the packed figure, add `--budget`, or run `thin --dry-run`".into());
        }
        None
    }

    /// Returns the report as annotations for GitHub Actions.
    pub fn annotations(&self) -> String {
        let mut text = String::new();
        for file in &self.all.files {
            let path = Some(file.found.path());
            if let Some(error) = &file.error {
                text += &markup::annotation(Severity::Error, path, "not read", &error.to_string());
            }
            for part in &file.unread {
                text += &markup::annotation(Severity::Warning, path, "not read", &part.to_string());
            }
        }

        for given in &self.all.paths {
            let path = Some(&given.path);
            let mut message = format!("{}: {}", given.path, size_of_path(given));
            if let Some(remark) = self.remark_on_thinning(given) {
                message += &format!("\n{remark}");
            }
            if given.is_over_budget() == Some(true) {
                text += &markup::annotation(Severity::Error, path, "over budget", &message);
            } else {
                text += &markup::annotation(Severity::Note, path, "size", &message);
            }
        }
        text + &markup::annotation(Severity::Note, None, "device code", &self.gist())
    }

    /// Returns a few lines on the device code of all files.
    fn gist(&self) -> String {
        let sizes = &self.sum.breakdown;
        let mut lines = vec![format!("{} of device code", bytes(sizes.device.stored))];
        lines.extend(self.saving(self.sum));

        let largest: Vec<(&Name, Amount)> = match &sizes.rows {
            Some(rows) => rows.iter().map(|it| (&it.name, it.amount)).collect(),
            None => sizes
                .targets
                .iter()
                .map(|it| (&it.name, it.amount))
                .collect(),
        };
        for (name, amount) in largest.into_iter().take(MOST_ROWS) {
            lines.push(format!("{name}: {}", bytes(amount.stored)));
        }
        lines.join("\n")
    }
}

fn add_heading(document: &mut Document, file: &MeasuredFile) {
    let mut size = format!(": {}", bytes(file.own.breakdown.size));
    if let Some(packed) = file.found.packed {
        size += &format!(", {} in the package", bytes(packed));
    }
    document.heading(&document.name(file.found.path()), &size);

    for side in &file.side_files {
        document.line(format_args!(
            "with {} beside it: {}, of which {} is device code",
            document.name(&side.path),
            bytes(side.breakdown.size),
            bytes(side.breakdown.device.stored)
        ));
    }
}

fn main_parts(sizes: &Breakdown) -> Vec<MainPart> {
    let mut parts = Vec::new();
    for (name, size) in [
        ("host", sizes.host),
        ("device", sizes.device.stored),
        ("padding", sizes.padding),
    ] {
        let name = name.into();
        parts.push(MainPart { name, size });
    }
    parts
}

fn size_of_path(path: &MeasuredPath) -> String {
    let mut text = bytes(path.size);
    if path.packed.is_some() {
        text += &format!(" packed, {} on disk", bytes(path.on_disk));
    }
    if let Some(thinned) = path.thinned {
        text += &format!("; thinned, it would be {}", bytes(thinned));
    }
    if let Some(budget) = path.budget {
        let size = path.judged_size();
        let side = if size > budget { "over" } else { "below" };
        let distance = bytes(size.abs_diff(budget));
        text += &format!("; {distance} {side} the budget of {}", bytes(budget));
    }
    text
}
