//! A report of headings, lines and tables, as plain text or as Markdown.

use std::fmt::Display;

use fatbundle_format::Name;
use fatbundle_unbundler::kernels::names;

use super::markup;
use crate::console::{self, BOLD};

pub struct Document {
    is_markdown: bool,
    pub text: String,
}

/// The columns of the terminal that standard output is, if it is one.
pub fn terminal_width() -> Option<usize> {
    use std::io::{IsTerminal, stdout};
    let size =
        || terminal_size::terminal_size_of(stdout()).map_or(100, |(width, _)| width.0.into());
    stdout().is_terminal().then(size)
}

/// A figure, or a dash for one that is not known.
pub fn figure(value: Option<u64>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

impl Document {
    pub fn new(is_markdown: bool) -> Self {
        Self {
            is_markdown,
            text: String::new(),
        }
    }

    /// Anything that comes from a file must pass through here.
    pub fn name(&self, name: impl Display) -> String {
        if self.is_markdown {
            markup::code(name)
        } else {
            Name::from(name.to_string()).to_string()
        }
    }

    pub fn heading(&mut self, title: &str, rest: &str) {
        self.text += if self.text.is_empty() { "" } else { "\n" };
        self.text += &if self.is_markdown {
            format!("### {title}{rest}\n\n")
        } else {
            format!("{BOLD}{title}{BOLD:#}{rest}\n")
        };
    }

    pub fn line(&mut self, line: impl Display) {
        self.text += &format!("{} {line}\n", if self.is_markdown { "-" } else { " " });
    }

    /// `columns` are the headings; those that start with `>` align right. At most `most` rows are shown.
    pub fn table(
        &mut self,
        columns: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
        most: usize,
    ) {
        let right =
            Vec::from_iter((0..columns.len()).filter(|&column| columns[column].starts_with('>')));
        let heading = columns.iter().map(|column| column.trim_start_matches('>'));
        let heading = heading
            .map(|word| {
                if self.is_markdown {
                    word.into()
                } else {
                    word.to_uppercase()
                }
            })
            .collect();
        let mut rows = rows.into_iter();
        let shown = Vec::from_iter([heading].into_iter().chain(rows.by_ref().take(most)));
        if shown.len() == 1 {
            return;
        }
        // A line of plain text is enough to set off the first table from its heading.
        let follows_heading = self
            .text
            .lines()
            .next_back()
            .is_none_or(|line| !line.starts_with("  "));
        self.text += if follows_heading && !self.is_markdown || self.text.ends_with("\n\n") {
            ""
        } else {
            "\n"
        };
        self.text += &if self.is_markdown {
            markup::table(&shown, &right) + "\n"
        } else {
            console::table(&shown, &right).concat()
        };
        if let more @ 1.. = rows.count() {
            self.line(format_args!("and {more} more, which --json lists"));
        }
    }

    /// As `table`, where the last cell of each row is a demangled name. Only a terminal gets it shortened.
    pub fn kernel_table(&mut self, columns: &[&str], mut rows: Vec<Vec<String>>, most: usize) {
        const NARROWEST: usize = 30;
        let (last, shown) = (columns.len() - 1, rows.len().min(most));
        let room = terminal_width().filter(|_| !self.is_markdown).map(|width| {
            let cells = |column: usize| {
                rows[..shown]
                    .iter()
                    .map(move |row| row[column].chars().count())
            };
            let taken = |column| {
                cells(column).fold(columns[column].trim_start_matches('>').len(), usize::max) + 2
            };
            width
                .saturating_sub(2 + (0..last).map(taken).sum::<usize>())
                .max(NARROWEST)
        });
        for name in rows[..shown].iter_mut().map(|row| &mut row[last]) {
            match room {
                Some(room) => *name = names::shortened(name, room),
                // A job summary may have 1 MiB.
                None if self.is_markdown => *name = markup::code(names::shortened(name, 1000)),
                None => {}
            }
        }
        self.table(columns, rows, most);
    }

    /// How many rows of a long table to show: all of them to a script.
    pub fn most_rows(&self) -> usize {
        if self.is_markdown || terminal_width().is_some() {
            40
        } else {
            usize::MAX
        }
    }
}
