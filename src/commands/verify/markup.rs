//! The verdict, for CI.

use fatbundle_unbundler::Severity;
use fatbundle_unbundler::verify::Outcome;

use super::item::Item;
use super::outline::{Outline, Section};
use crate::commands::report::markup::{annotation, code, text};

const TITLE: &str = "fatbundle verify";

/// Returns the lines that GitHub Actions shows as annotations.
pub(super) fn annotations(outline: &Outline) -> String {
    let mut lines = String::new();
    for section in &outline.sections {
        lines += &annotate_subject(section);
        for item in section.blocks.iter().flat_map(|block| &block.items) {
            lines += &annotate_item(item);
        }
    }
    for sentence in &outline.footer {
        lines += &annotation(Severity::Note, None, TITLE, sentence);
    }
    lines
}

fn annotate_subject(section: &Section) -> String {
    let headline = &section.headline;
    let severity = match headline.outcome {
        Outcome::Passed => Severity::Note,
        Outcome::NotFullyChecked | Outcome::Failed => Severity::Error,
    };
    let mut lines = vec![format!(
        "{}: {}{}",
        headline.path,
        headline.word(),
        headline.counts
    )];
    lines.extend(section.omission.clone());
    annotation(severity, None, TITLE, &lines.join("\n"))
}

fn annotate_item(item: &Item) -> String {
    let mut lines = vec![format!("{}: {}", item.file, item.sentence())];
    lines.extend_from_slice(&item.names);
    lines.extend_from_slice(&item.remarks);
    lines.extend(item.fix.iter().map(|fix| format!("fix: {fix}")));
    annotation(
        item.severity,
        Some(&item.file),
        item.code,
        &lines.join("\n"),
    )
}

/// Returns a job summary in Markdown.
pub(super) fn summary(outline: &Outline) -> String {
    let mut page = String::new();
    for section in &outline.sections {
        let headline = &section.headline;
        page += &format!(
            "### {}: {}{}\n\n",
            code(&headline.path),
            headline.word(),
            headline.counts
        );
        for block in &section.blocks {
            if let Some(file) = &block.headline {
                page += &format!("{}\n\n", code(&file.path));
            }
            page.extend(block.items.iter().map(list_item));
            page.push('\n');
        }
        if let Some(omission) = &section.omission {
            page += &format!("{}\n\n", text(omission));
        }
    }
    for sentence in &outline.footer {
        page += &format!("{}\n", text(sentence));
    }
    page
}

fn list_item(item: &Item) -> String {
    let mut lines = format!("- **{}** {} ", item.severity.name(), code(item.code));
    if let Some(place) = &item.place {
        lines += &format!("{}: ", code(place));
    }
    lines += &format!("{}\n", text(&item.message));
    for name in &item.names {
        lines += &format!("  - {}\n", code(name));
    }
    for remark in &item.remarks {
        lines += &format!("  - {}\n", text(remark));
    }
    if let Some(fix) = &item.fix {
        lines += &format!("  - fix: {}\n", text(fix));
    }
    lines
}
