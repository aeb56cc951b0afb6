//! Globs on the names of targets and kernels.

use globset::{GlobBuilder, GlobMatcher};

/// Returns a glob in which only `*` and `?` are special, as C++ names hold brackets and braces.
///
/// It is `None` for a pattern that is too large to be compiled, which then matches nothing.
pub fn of_name(pattern: &str) -> Option<GlobMatcher> {
    let mut escaped = String::new();
    for letter in pattern.chars() {
        // Two stars would stand for folders.
        if letter == '*' && escaped.ends_with('*') {
            continue;
        }
        if "[]{},\\".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    let glob = GlobBuilder::new(&escaped).backslash_escape(true).build();
    Some(glob.ok()?.compile_matcher())
}
