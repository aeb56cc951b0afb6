//! `fatbundle verify`.

mod arguments;
mod baseline;
mod grouping;
mod item;
mod json;
mod markup;
mod outline;
mod text;

use fatbundle_format::Result;
use fatbundle_unbundler::verify::Verdict;

pub use self::arguments::Verify;
use self::item::Detail;
use self::outline::Outline;
use super::report::markup::Format;
use crate::console::{self, Status};

impl Verify {
    fn judge(&self) -> Result<Verdict> {
        if self.link {
            return Ok(self.checks().judge_link(&self.command));
        }
        self.checks().judge(&self.files)
    }

    fn print(&self, verdict: &Verdict, is_verbose: bool) -> Result<()> {
        if self.json {
            return console::print_json(&json::report(verdict));
        }
        let detail = if is_verbose {
            Detail::All
        } else {
            Detail::Fitting
        };
        let mut outline = Outline::of(verdict, detail);
        outline.footer.extend(baseline::advice(self, verdict));
        console::print(&match self.format {
            Some(Format::Github) => markup::annotations(&outline),
            Some(Format::Markdown) => markup::summary(&outline),
            None => text::describe(&outline),
        })
    }
}

/// Runs the command. With `is_verbose`, it shows every finding in full.
pub fn run(arguments: &Verify, is_verbose: bool) -> Result<Status> {
    let baseline = baseline::read(arguments)?;
    let mut verdict = arguments.judge()?;

    let mut status = Status::Done;
    for error in verdict.files().filter_map(|file| file.error.as_ref()) {
        status = status.max(console::report(error));
    }
    if let Some(baseline) = baseline {
        baseline::apply(arguments, baseline, &mut verdict)?;
    }
    if !verdict.passed() {
        status = status.max(Status::Found);
    }
    arguments.print(&verdict, is_verbose)?;
    Ok(status)
}
