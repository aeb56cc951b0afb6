//! The comments that people add to a baseline, which an update keeps.

/// The line that starts each entry.
pub(super) const ENTRY_START: &str = "[[accept]]";

/// Returns the comments of each entry of `text`: those right above it, and those within it.
///
/// The lines of `heading` are no entry's.
pub(super) fn by_entry(text: &str, heading: &str) -> Vec<Vec<String>> {
    let mut entries: Vec<Vec<String>> = Vec::new();
    let mut waiting = Vec::new();
    for line in text.lines().map(str::trim) {
        if line.is_empty() || heading.lines().any(|own| own == line) {
            continue;
        }
        if line.starts_with(ENTRY_START) {
            entries.push(Vec::new());
        }
        waiting.extend(comment_in(line).map(String::from));
        if !line.starts_with('#')
            && let Some(comments) = entries.last_mut()
        {
            comments.append(&mut waiting);
        }
    }
    if let Some(comments) = entries.last_mut() {
        comments.append(&mut waiting);
    }
    entries
}

/// A kernel's name in quotes may hold the sign too, as a lambda's does.
fn comment_in(line: &str) -> Option<&str> {
    let mut signs = line.match_indices('#').map(|(position, _)| position);
    let start = signs.find(|&at| line[..at].matches(['"', '\'']).count().is_multiple_of(2))?;
    Some(&line[start..])
}
