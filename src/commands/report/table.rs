//! A table, for a terminal or in Markdown.

use anstyle::Style;
use fatbundle_unbundler::kernels::names;
use unicode_width::UnicodeWidthStr;

use super::markup;
use crate::console::{self, DIM};

/// This stands before each column of plain text.
const GAP: &str = "  ";

/// A cell that is wider than this pushes the rest of its own row aside, and no other row.
const WIDEST_COLUMN: usize = 100;

/// However narrow the terminal is, a kernel's name gets so many columns.
const NARROWEST_KERNEL: usize = 30;

/// A kernel's name is cut to this length in Markdown, as a job summary may have only 1 MiB.
const LONGEST_KERNEL_IN_MARKDOWN: usize = 1000;

/// The columns of a table whose rows are of the type `R`.
///
/// A cell's text is made when it is needed, so a long table takes no memory of its own.
pub struct Table<'a, R> {
    columns: Vec<Column<'a, R>>,
}

struct Column<'a, R> {
    heading: &'a str,
    kind: CellKind,
    cell: Box<dyn Fn(&R) -> String + 'a>,
    style: Option<fn(&R) -> Style>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CellKind {
    Words,
    Figure,
    Name,
    Kernel,
}

/// Returns a figure, or a dash for one that is not known.
pub fn figure(value: Option<u64>) -> String {
    match value {
        Some(value) => value.to_string(),
        None => "-".into(),
    }
}

/// Returns how wide a kernel's name may be after `taken` columns, if the output is a terminal.
pub fn room_for_kernel(taken: usize) -> Option<usize> {
    let room = console::terminal_width()?.saturating_sub(taken);
    Some(room.max(NARROWEST_KERNEL))
}

impl<'a, R> Table<'a, R> {
    /// Returns a table without columns.
    pub fn new() -> Self {
        Self {
            columns: Vec::new(),
        }
    }

    fn add(&mut self, heading: &'a str, kind: CellKind, cell: impl Fn(&R) -> String + 'a) {
        self.columns.push(Column {
            heading,
            kind,
            cell: Box::new(cell),
            style: None,
        });
    }

    /// Adds a column of our own words.
    pub fn words(&mut self, heading: &'a str, cell: impl Fn(&R) -> String + 'a) {
        self.add(heading, CellKind::Words, cell);
    }

    /// Adds a column of figures, which are aligned right.
    pub fn figures(&mut self, heading: &'a str, cell: impl Fn(&R) -> String + 'a) {
        self.add(heading, CellKind::Figure, cell);
    }

    /// Adds a column of names that come from files.
    pub fn names(&mut self, heading: &'a str, cell: impl Fn(&R) -> String + 'a) {
        self.add(heading, CellKind::Name, cell);
    }

    /// Adds the last column, of demangled names. They are shortened to fit a terminal.
    pub fn kernels(&mut self, heading: &'a str, cell: impl Fn(&R) -> String + 'a) {
        self.add(heading, CellKind::Kernel, cell);
    }

    /// Gives each cell of the column that was added last a style, for a terminal.
    pub fn style_last(&mut self, style: fn(&R) -> Style) {
        if let Some(column) = self.columns.last_mut() {
            column.style = Some(style);
        }
    }

    /// Returns the line of headings, and then a line for each row.
    pub fn plain_lines(&self, rows: &[R]) -> impl Iterator<Item = String> {
        let widths = self.widths(rows);
        let taken = widths.iter().map(|width| GAP.len() + width).sum();
        let room = room_for_kernel(taken);

        let mut headings = String::new();
        for (column, &width) in self.columns.iter().zip(&widths) {
            column.append(&mut headings, &column.heading.to_uppercase(), width, None);
        }
        let headings = format!("{GAP}{DIM}{}{DIM:#}\n", headings[GAP.len()..].trim_end());

        let lines = rows
            .iter()
            .map(move |row| self.plain_line(row, &widths, room));
        [headings].into_iter().chain(lines)
    }

    fn widths(&self, rows: &[R]) -> Vec<usize> {
        let mut widths = Vec::new();
        for column in &self.columns {
            // Nothing follows the kernels, so their long names need not be measured.
            if column.kind == CellKind::Kernel {
                widths.push(0);
                continue;
            }
            let cells = rows.iter().map(|row| column.plain_text(row, None).width());
            let widest = cells.fold(column.heading.width(), usize::max);
            widths.push(widest.min(WIDEST_COLUMN));
        }
        widths
    }

    fn plain_line(&self, row: &R, widths: &[usize], room: Option<usize>) -> String {
        let mut line = String::new();
        for (column, &width) in self.columns.iter().zip(widths) {
            let style = column.style.map(|style| style(row));
            column.append(&mut line, &column.plain_text(row, room), width, style);
        }
        line.truncate(line.trim_end().len());
        line + "\n"
    }

    /// Returns the table in Markdown.
    pub fn markdown(&self, rows: &[R]) -> String {
        let columns = &self.columns;
        let mut text = markup::table_row(columns.iter().map(|it| it.heading.into()));
        text += &markup::table_row(columns.iter().map(|it| it.markdown_rule().into()));
        for row in rows {
            text += &markup::table_row(columns.iter().map(|it| it.markdown_text(row)));
        }
        text
    }
}

impl<R> Column<'_, R> {
    fn plain_text(&self, row: &R, room: Option<usize>) -> String {
        let text = (self.cell)(row);
        match (self.kind, room) {
            (CellKind::Name, _) => markup::one_line(text),
            (CellKind::Kernel, Some(room)) => names::shortened(&text, room),
            _ => text,
        }
    }

    /// Appends one of its cells to `line`, padded to `width`.
    fn append(&self, line: &mut String, text: &str, width: usize, style: Option<Style>) {
        let mut padding = String::new();
        if width > 0 {
            padding = " ".repeat(width.saturating_sub(text.width()));
        }

        *line += GAP;
        if self.kind == CellKind::Figure {
            *line += &padding;
        }
        match style {
            Some(style) => *line += &format!("{style}{text}{style:#}"),
            None => *line += text,
        }
        if self.kind != CellKind::Figure {
            *line += &padding;
        }
    }

    fn markdown_rule(&self) -> &'static str {
        match self.kind {
            CellKind::Figure => "--:",
            _ => "---",
        }
    }

    fn markdown_text(&self, row: &R) -> String {
        let text = (self.cell)(row);
        match self.kind {
            _ if text.is_empty() => text,
            CellKind::Words | CellKind::Figure => markup::text(text),
            CellKind::Name => markup::code(text),
            CellKind::Kernel => markup::code(names::shortened(&text, LONGEST_KERNEL_IN_MARKDOWN)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table() -> Table<'static, (&'static str, u64)> {
        let mut table: Table<(&str, u64)> = Table::new();
        table.names("Name", |row| row.0.into());
        table.figures("Size", |row| row.1.to_string());
        table
    }

    #[test]
    fn wide_and_combining_letters_keep_the_columns_straight() {
        let rows = [("核函数.o", 1), ("e\u{301}.o", 22), ("\x1b.o", 333)];
        let lines: Vec<String> = table().plain_lines(&rows).skip(1).collect();
        let expected = [
            "  核函数.o     1\n",
            "  e\u{301}.o         22\n",
            "  \\u{1b}.o   333\n",
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn markdown_aligns_figures_and_quotes_names() {
        assert_eq!(
            table().markdown(&[("a|b", 7)]),
            "| Name | Size |\n| --- | --: |\n| `a\\|b` | 7 |\n"
        );
    }
}
