//! A report of headings, lines and tables, as plain text or as Markdown.

use std::fmt::Display;

use super::markup::{self, Format};
use super::table::Table;
use super::unread::UnreadRow;
use crate::console::{self, BOLD, CYAN};

/// People get so many rows of a long table.
const MOST_ROWS_FOR_PEOPLE: usize = 40;

/// A report that is being written.
///
/// All text from files must pass through [`Self::name`], [`Self::words`] or a table.
pub struct Document {
    is_markdown: bool,
    text: String,
    ends_with_heading: bool,
}

impl Document {
    /// Starts a report in the form that `--format` asks for, or else for a terminal.
    pub fn new(format: Option<Format>) -> Self {
        Self {
            is_markdown: format == Some(Format::Markdown),
            text: String::new(),
            ends_with_heading: false,
        }
    }

    /// Returns whether it is written in Markdown.
    pub fn is_markdown(&self) -> bool {
        self.is_markdown
    }

    /// Returns the report.
    pub fn finish(self) -> String {
        self.text
    }

    /// Returns a name from a file as it must be written here.
    pub fn name(&self, name: impl Display) -> String {
        if self.is_markdown {
            return markup::code(name);
        }
        markup::one_line(name)
    }

    /// Returns a sentence that may quote names as it must be written here.
    pub fn words(&self, words: impl Display) -> String {
        if self.is_markdown {
            return markup::text(words);
        }
        markup::one_line(words)
    }

    /// Adds text that is laid out already.
    pub fn append(&mut self, text: &str) {
        self.text += text;
        self.ends_with_heading = false;
    }

    fn end_with_blank_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Adds a heading. On a terminal, the `title` is bold and the `rest` is not.
    pub fn heading(&mut self, title: &str, rest: &str) {
        self.end_with_blank_line();
        if self.is_markdown {
            self.append(&format!("### {title}{rest}\n\n"));
        } else {
            self.append(&format!("{BOLD}{title}{BOLD:#}{rest}\n"));
        }
        self.ends_with_heading = true;
    }

    /// Adds a line below the heading.
    pub fn line(&mut self, line: impl Display) {
        let mark = if self.is_markdown { '-' } else { ' ' };
        self.append(&format!("{mark} {line}\n"));
    }

    /// Adds a name that the last line is about.
    pub fn detail(&mut self, name: impl Display) {
        let name = self.name(name);
        if self.is_markdown {
            self.append(&format!("  - {name}\n"));
        } else {
            self.append(&format!("      {CYAN}{name}{CYAN:#}\n"));
        }
    }

    /// Adds lines of code to a report in Markdown.
    pub fn code_block(&mut self, language: &str, code: &str) {
        self.end_with_blank_line();
        self.append(&markup::code_block(language, code));
    }

    /// Adds a line for each part that was not read.
    pub fn unread(&mut self, rows: &[UnreadRow]) {
        for row in rows {
            self.line(format_args!("not read: {}", self.name(row)));
        }
    }

    /// Adds an error to a job summary. On a terminal, it has been shown on standard error.
    pub fn error(&mut self, error: impl Display) {
        if self.is_markdown {
            self.line(format_args!("**error:** {}", self.name(error)));
        }
    }

    /// Adds a table of all `rows`, unless there are none.
    pub fn table<R>(&mut self, table: &Table<R>, rows: &[R]) {
        if rows.is_empty() {
            return;
        }
        if !self.ends_with_heading {
            self.end_with_blank_line();
        }

        if self.is_markdown {
            self.append(&(table.markdown(rows) + "\n"));
            return;
        }
        for line in table.plain_lines(rows) {
            self.append(&line);
        }
    }

    /// Adds a table of the first `most` rows, and says how many are left out.
    pub fn table_of_first<R>(&mut self, table: &Table<R>, rows: &[R], most: usize) {
        let (shown, rest) = rows.split_at(most.min(rows.len()));
        self.table(table, shown);
        if !rest.is_empty() {
            self.line(format_args!("and {} more, which --json lists", rest.len()));
        }
    }

    /// Adds a table that a script gets in full, and people only the start of.
    pub fn long_table<R>(&mut self, table: &Table<R>, rows: &[R]) {
        if self.is_markdown || console::terminal_width().is_some() {
            self.table_of_first(table, rows, MOST_ROWS_FOR_PEOPLE);
        } else {
            self.table(table, rows);
        }
    }
}
