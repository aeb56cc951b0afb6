//! The sizes in words and tables.

use std::cmp::Reverse;

use fatbundle_format::Name;
use fatbundle_unbundler::Severity;
use fatbundle_unbundler::report::size::{By, Detail, Row, Share, Sizes};
use fatbundle_unbundler::wording::count;

use super::survey::{Given, Survey};
use crate::commands::report::document::Document;
use crate::commands::report::markup;
use crate::console::bytes;

const MOST_ROWS: usize = 10;
const BAR_WIDTH: u64 = 10;

fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", part as f64 * 100.0 / whole.max(1) as f64)
}

fn bar(part: u64, whole: u64) -> String {
    let filled =
        ((part as f64 / whole.max(1) as f64 * BAR_WIDTH as f64).round() as u64).min(BAR_WIDTH);
    format!(
        "{:>6} {}",
        percent(part, whole),
        "█".repeat(filled as usize)
    )
    .trim_end()
    .into()
}

pub fn report(survey: &Survey, total: &Sizes, detail: Detail, is_markdown: bool) -> String {
    let (mut document, counted) = (Document::new(is_markdown), Vec::from_iter(survey.counted()));
    let files = Vec::from_iter(survey.files.iter().filter(|(_, file)| file.error.is_none()));
    let shows_each = files.len() == 1
        || (detail.by.is_none() && files.iter().all(|(found, _)| found.is_named()));
    for (found, file) in files.iter().filter(|_| shows_each) {
        let title = document.name(found.path());
        let packed = file.packed.map_or(String::new(), |packed| {
            format!(", {} in the package", bytes(packed))
        });
        document.heading(&title, &format!(": {}{packed}", bytes(file.sizes.size)));
        for side in &file.side_files {
            let (name, size) = (document.name(&side.path), bytes(side.sizes.size));
            document.line(format_args!(
                "with {name} beside it: {size}, of which {} is device code",
                bytes(side.sizes.device)
            ));
        }
        if detail.by.is_none() || counted.len() == 1 {
            describe(&mut document, &file.sizes, detail);
        }
    }
    if counted.len() > 1 {
        document.heading(
            &format!("all {} files", counted.len()),
            &format!(": {}", bytes(total.size)),
        );
        describe(&mut document, total, detail);
    }
    if !shows_each && detail.by.is_none() {
        let mut largest = Vec::from_iter(files.iter().filter(|(found, _)| found.same_as.is_none()));
        largest.sort_by_key(|(_, file)| Reverse(file.sizes.size));
        let rows = Vec::from_iter(largest.iter().map(|(found, file)| {
            let (sizes, name) = (&file.sizes, document.name(found.path()));
            vec![
                bytes(sizes.size),
                file.packed.map_or("-".into(), bytes),
                bytes(sizes.device),
                name,
            ]
        }));
        document.table(
            &[">On disk", ">In package", ">Device", "File"],
            rows,
            MOST_ROWS,
        );
    }
    for row in files.iter().flat_map(|(_, file)| &file.unread) {
        document.line(format_args!("not read: {}", document.name(row)));
    }
    for error in survey
        .files
        .iter()
        .filter_map(|(_, file)| file.error.as_ref())
        .filter(|_| is_markdown)
    {
        document.line(format_args!("**error:** {}", document.name(error)));
    }
    if survey.files.is_empty() {
        document.text += "no device code\n";
    }
    for given in survey
        .given
        .iter()
        .filter(|given| given.packed.is_some() || given.budget.is_some())
    {
        document.heading(
            &document.name(&given.path),
            &format!(": {}", as_given(given)),
        );
    }
    document.text
}

fn as_given(given: &Given) -> String {
    let size = match given.packed {
        Some(_) => format!(
            "{} packed, {} on disk",
            bytes(given.size),
            bytes(given.on_disk)
        ),
        None => bytes(given.size),
    };
    match given.budget {
        Some(budget) if given.size > budget => {
            format!(
                "{size}; {} over the budget of {}",
                bytes(given.size - budget),
                bytes(budget)
            )
        }
        Some(budget) => format!(
            "{size}; {} below the budget of {}",
            bytes(budget - given.size),
            bytes(budget)
        ),
        None => size,
    }
}

fn saving(sizes: &Sizes) -> Option<String> {
    let (gpus, size) = (Name::list(&sizes.saving_for), sizes.size);
    sizes.saving.map(|saving| {
        format!(
            "thinning for {gpus} would save {} of {} ({})",
            bytes(saving),
            bytes(size),
            percent(saving, size)
        )
    })
}

fn describe(document: &mut Document, sizes: &Sizes, detail: Detail) {
    if let (Some(by), Some(rows)) = (detail.by, &sizes.rows) {
        rows_table(document, by, rows, sizes.size);
    } else {
        let parts = [
            ("host", sizes.host),
            ("device", sizes.device),
            ("padding", sizes.padding),
        ];
        let parts = parts.map(|(name, size)| vec![name.into(), bytes(size), bar(size, sizes.size)]);
        document.table(&["Part", ">Size", ""], parts, usize::MAX);
    }
    if sizes.debug > 0 {
        let share = percent(sizes.debug, sizes.device);
        document.line(format_args!(
            "debug data in the images: {}, {share} of the device code",
            bytes(sizes.debug)
        ));
    }
    if let Share {
        images: images @ 1..,
        stored,
        ..
    } = sizes.duplicates
    {
        document.line(format_args!(
            "duplicates: {}, {} stored",
            count(images, "image"),
            bytes(stored)
        ));
    }
    if sizes.repeated.kernels > 0 {
        let (kernels, stored) = (
            count(sizes.repeated.kernels, "kernel"),
            bytes(sizes.repeated.stored),
        );
        document.line(format_args!(
            "stored more than once for a target: {kernels}, whose further copies take {stored}"
        ));
    }
    saving(sizes).inspect(|saving| document.line(saving));
    if detail.by.is_none() {
        shares(document, "Target", &sizes.targets, sizes.device, usize::MAX);
        shares(document, "Member", &sizes.members, sizes.device, MOST_ROWS);
        let kernels = sizes.kernels.iter().take(MOST_ROWS).map(|kernel| {
            vec![
                kernel.images.to_string(),
                bytes(kernel.size),
                bar(kernel.size, sizes.decompressed),
                kernel.demangled.clone(),
            ]
        });
        document.kernel_table(
            &[">Images", ">Decompressed", "", "Largest kernels"],
            kernels.collect(),
            MOST_ROWS,
        );
    }
}

fn shares(document: &mut Document, heading: &str, shares: &[Share], whole: u64, most: usize) {
    let rows = Vec::from_iter(shares.iter().map(|share| {
        let (name, images) = (document.name(&share.name), share.images.to_string());
        vec![
            name,
            images,
            bytes(share.stored),
            bytes(share.decompressed),
            bar(share.stored, whole),
        ]
    }));
    document.table(
        &[heading, ">Images", ">Stored", ">Decompressed", ""],
        rows,
        most,
    );
}

fn rows_table(document: &mut Document, by: By, rows: &[Row], whole: u64) {
    let is_of_kernels = [By::Kernel, By::Template].contains(&by);
    let is_shown = [
        true,
        true,
        rows.iter().any(|row| row.size != row.decompressed),
        true,
        rows.iter().any(|row| row.repeated > 0),
        true,
    ];
    let counted = if by == By::Template {
        ">Instances"
    } else {
        ">Images"
    };
    let name = by.name()[..1].to_uppercase() + &by.name()[1..];
    let columns = [">Size", "", ">Decompressed", counted, ">Repeated", &name]
        .into_iter()
        .zip(is_shown);
    let columns =
        Vec::from_iter(columns.filter_map(|(column, is_shown)| is_shown.then_some(column)));
    let rows = Vec::from_iter(rows.iter().map(|row| {
        let unless_zero =
            |number: u64, text: String| if number == 0 { String::new() } else { text };
        let cells = [
            bytes(row.size),
            bar(row.size, whole),
            bytes(row.decompressed),
            unless_zero(row.count as u64, row.count.to_string()),
            unless_zero(row.repeated, bytes(row.repeated)),
            if is_of_kernels {
                row.name.clone()
            } else {
                document.name(&row.name)
            },
        ];
        cells
            .into_iter()
            .zip(is_shown)
            .filter_map(|(cell, is_shown)| is_shown.then_some(cell))
            .collect()
    }));
    let most = document.most_rows();
    if is_of_kernels {
        document.kernel_table(&columns, rows, most)
    } else {
        document.table(&columns, rows, most)
    }
}

pub fn annotations(survey: &Survey, total: &Sizes) -> String {
    let mut text = String::new();
    for (found, file) in &survey.files {
        let faults = file
            .error
            .iter()
            .map(|error| (Severity::Error, error.to_string()));
        for (severity, message) in faults.chain(
            file.unread
                .iter()
                .map(|row| (Severity::Warning, row.to_string())),
        ) {
            text += &markup::annotation(severity, Some(found.path()), "not read", &message);
        }
    }
    for given in &survey.given {
        let (severity, title) = if given.over_budget == Some(true) {
            (Severity::Error, "over budget")
        } else {
            (Severity::Note, "size")
        };
        let message = format!("{}: {}", &given.path, as_given(given));
        text += &markup::annotation(severity, Some(&given.path), title, &message);
    }
    let rows = total.rows.iter().flatten().map(|row| (&row.name, row.size));
    let largest = rows.chain(
        total
            .targets
            .iter()
            .filter(|_| total.rows.is_none())
            .map(|share| (&share.name, share.stored)),
    );
    let largest = largest
        .take(MOST_ROWS)
        .map(|(name, size)| format!("{}: {}", Name::from(&**name), bytes(size)));
    let lines = [format!("{} of device code", bytes(total.device))]
        .into_iter()
        .chain(saving(total))
        .chain(largest);
    text + &markup::annotation(
        Severity::Note,
        None,
        "device code",
        &Vec::from_iter(lines).join("\n"),
    )
}
