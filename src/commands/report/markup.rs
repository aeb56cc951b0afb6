//! Reports for CI: GitHub's annotations, and Markdown for a job summary.
//!
//! Names from files stay text in both.

use std::fmt::Display;

use clap::ValueEnum;
use fatbundle_format::{FilePath, Name};
use fatbundle_unbundler::Severity;

/// The values of `--format`.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Annotations for GitHub Actions
    Github,
    /// A job summary
    Markdown,
}

/// Markdown gives these characters a meaning, unless a backslash precedes them.
const SPECIAL: &str = "\\`*_[]<>&|~#$!";

/// GitHub makes links of `@name`, `#1` and addresses after it has undone escapes. This parts them.
const EMPTY_COMMENT: &str = "<!---->";

/// Returns a line that GitHub Actions shows beside `file`. The message may have several lines.
pub fn annotation(
    severity: Severity,
    file: Option<&FilePath>,
    title: &str,
    message: &str,
) -> String {
    let level = match severity {
        Severity::Error | Severity::Undecided => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let mut properties = format!("title={}", escape_property(title));
    if let Some(file) = file {
        properties = format!("file={},{properties}", escape_property(&file.to_string()));
    }
    format!("::{level} {properties}::{}\n", escape_message(message))
}

fn escape_message(message: &str) -> String {
    let mut lines = Vec::new();
    for line in message.lines() {
        lines.push(one_line(line).replace('%', "%25"));
    }
    lines.join("%0A")
}

fn escape_property(value: &str) -> String {
    escape_message(value)
        .replace(':', "%3A")
        .replace(',', "%2C")
}

/// Returns `text` with its control characters escaped.
pub fn one_line(text: impl Display) -> String {
    Name::from(text.to_string()).to_string()
}

/// Returns words that Markdown shows as they are, in a paragraph or a table's cell.
pub fn text(words: impl Display) -> String {
    let mut escaped = String::new();
    for letter in one_line(words).chars() {
        let continues_address = (letter == '/' && escaped.ends_with(':'))
            || (letter == '.' && escaped.ends_with("www"));
        if continues_address {
            escaped += EMPTY_COMMENT;
        }
        if SPECIAL.contains(letter) {
            escaped.push('\\');
        }
        escaped.push(letter);
        if letter == '@' || letter == '#' {
            escaped += EMPTY_COMMENT;
        }
    }
    escaped
}

/// Returns a name as a code span. In a table, it must go through [`table_row`].
pub fn code(name: impl Display) -> String {
    let name = one_line(name);
    let fence = "`".repeat(longest_run_of_backticks(&name) + 1);
    if name.is_empty() || name.starts_with(['`', ' ']) || name.ends_with(['`', ' ']) {
        return format!("{fence} {name} {fence}");
    }
    format!("{fence}{name}{fence}")
}

/// Returns lines of code as a fenced block, which none of them can end.
pub fn code_block(language: &str, code: &str) -> String {
    let fence = "`".repeat(longest_run_of_backticks(code) + 3);
    format!("{fence}{language}\n{code}\n{fence}\n\n")
}

fn longest_run_of_backticks(text: &str) -> usize {
    let runs = text.split(|letter| letter != '`');
    runs.map(str::len).max().unwrap_or(0)
}

/// Returns a row of a table. Each cell is made of [`text`] and [`code`].
pub fn table_row(cells: impl IntoIterator<Item = String>) -> String {
    let mut row = String::from("|");
    for cell in cells {
        // A bar ends a cell even inside a code span, unless a backslash precedes it.
        row += &format!(" {} |", cell.replace("\\|", "|").replace('|', "\\|"));
    }
    row + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_end_an_annotation_or_start_another() {
        let line = annotation(
            Severity::Error,
            Some(&std::path::Path::new("a,b::c\n.so").into()),
            "x",
            "50%\n::stop-commands::x\rz",
        );
        assert_eq!(line.lines().count(), 1);
        assert!(
            line.starts_with("::error file=a%2Cb%3A%3Ac\\")
                && line.contains("title=x::50%25%0A::stop"),
            "{line}"
        );
        assert!(!line.contains('\r'));
    }

    #[test]
    fn a_name_stays_text_in_markdown() {
        assert_eq!(text("<b>[a](b)*_"), r"\<b\>\[a\](b)\*\_");
        assert_eq!(text("@me http://x"), "@<!---->me http:<!---->//x");
        assert_eq!(code("`a``b"), "``` `a``b ```");
        assert_eq!(
            table_row([code("a|b"), text("c|d")]),
            "| `a\\|b` | c\\|d |\n"
        );
    }
}
