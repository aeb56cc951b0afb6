//! The verdict, for a terminal.

use fatbundle_unbundler::Severity;
use fatbundle_unbundler::verify::Outcome;

use super::item::Item;
use super::outline::{Headline, Outline};
use crate::console::{BOLD, CYAN, DIM, GREEN, RED, YELLOW};

pub(super) fn describe(outline: &Outline) -> String {
    let mut text = String::new();
    for section in &outline.sections {
        text += &headline(&section.headline);
        for block in &section.blocks {
            text.extend(block.headline.iter().map(headline));
            text.extend(block.items.iter().map(item));
        }
        if let Some(omission) = &section.omission {
            text += &format!("  {omission}\n");
        }
    }
    for sentence in &outline.footer {
        text += &format!("{sentence}\n");
    }
    text
}

fn headline(headline: &Headline) -> String {
    let style = match headline.outcome {
        Outcome::Passed => GREEN,
        Outcome::NotFullyChecked => YELLOW,
        Outcome::Failed => RED,
    };
    let Headline { path, counts, .. } = headline;
    format!(
        "{BOLD}{path}{BOLD:#}: {style}{}{style:#}{counts}\n",
        headline.word()
    )
}

fn item(item: &Item) -> String {
    let style = match item.severity {
        Severity::Error => RED,
        Severity::Undecided | Severity::Warning => YELLOW,
        Severity::Note => DIM,
    };
    let label = format!("{}[{}]", item.severity.name(), item.code);
    let mut text = format!("  {style}{label}{style:#} {}\n", item.sentence());
    for name in &item.names {
        text += &format!("      {CYAN}{name}{CYAN:#}\n");
    }
    for remark in &item.remarks {
        text += &format!("      {remark}\n");
    }
    if let Some(fix) = &item.fix {
        text += &format!("    {BOLD}fix:{BOLD:#} {fix}\n");
    }
    text
}
