//! Reports for CI: GitHub's annotations, and Markdown for a job summary. Names from files stay text in both.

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

/// One line that GitHub Actions shows beside `file`. The message may have several lines.
pub fn annotation(
    severity: Severity,
    file: Option<&FilePath>,
    title: &str,
    message: &str,
) -> String {
    let level = match severity {
        Severity::Error | Severity::Undecided => "error",
        Severity::Note => "notice",
        _ => "warning",
    };
    let data = |text: &str| {
        Vec::from_iter(text.lines().map(|line| one_line(line).replace('%', "%25"))).join("%0A")
    };
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let file = file.map_or(String::new(), |file| {
        format!("file={},", property(&file.to_string()))
    });
    format!(
        "::{level} {file}title={}::{}\n",
        property(title),
        data(message)
    )
}

fn one_line(text: impl Display) -> String {
    Name::from(text.to_string()).to_string()
}

/// Words that Markdown shows as they are, in a paragraph or a table's cell.
pub fn text(words: impl Display) -> String {
    let mut escaped = String::new();
    for letter in one_line(words).chars() {
        // GitHub makes links of `@name`, `#1` and addresses after it has undone escapes; an empty comment parts them.
        let parts_a_link = "@#".contains(letter)
            || (letter == '/' && escaped.ends_with(':'))
            || (letter == '.' && escaped.ends_with("www"));
        escaped.extend("\\`*_[]<>&|~#$!".contains(letter).then_some('\\'));
        escaped.extend((parts_a_link && "./".contains(letter)).then_some("<!---->"));
        escaped.push(letter);
        escaped.extend((parts_a_link && "@#".contains(letter)).then_some("<!---->"));
    }
    escaped
}

/// A name as a code span. In a table, use it through [`table`].
pub fn code(name: impl Display) -> String {
    let name = one_line(name);
    let fence = "`".repeat(
        name.split(|letter| letter != '`')
            .map(str::len)
            .max()
            .unwrap_or(0)
            + 1,
    );
    let padding = if name.is_empty() || name.starts_with(['`', ' ']) || name.ends_with(['`', ' ']) {
        " "
    } else {
        ""
    };
    format!("{fence}{padding}{name}{padding}{fence}")
}

/// The first row is the heading, and each cell is made of [`text`] and [`code`]. The columns in `right` align right.
pub fn table(rows: &[Vec<String>], right: &[usize]) -> String {
    // A bar ends a cell even inside a code span, unless a backslash precedes it.
    let cell = |cell: &String| cell.replace("\\|", "|").replace('|', "\\|");
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut lines: Vec<String> = rows
        .iter()
        .map(|row| line(row.iter().map(cell).collect()))
        .collect();
    if let Some(heading) = rows.first() {
        let rule = |column| {
            if right.contains(&column) {
                "--:"
            } else {
                "---"
            }
            .to_owned()
        };
        lines.insert(1, line((0..heading.len()).map(rule).collect()));
    }
    lines.concat()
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
        let rows = [vec!["A".into(), "B".into()], vec![code("a|b"), text("c|d")]];
        assert_eq!(
            table(&rows, &[1]),
            "| A | B |\n| --- | --: |\n| `a\\|b` | c\\|d |\n"
        );
    }
}
