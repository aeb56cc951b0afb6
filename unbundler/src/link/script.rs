//! Linker scripts, as far as the files that they name.

use std::path::Path;

use crate::Context;
use crate::io::input;

/// No linker script is this long.
const MOST_BYTES: u64 = 1 << 20;

/// The commands whose arguments are files.
const INPUT_COMMANDS: [&str; 3] = ["INPUT", "GROUP", "STARTUP"];

/// Other commands by which a script is recognised.
const OTHER_COMMANDS: [&str; 4] = ["SECTIONS", "OUTPUT_FORMAT", "VERSION", "INSERT"];

/// Returns the files and `-l` options that the script at `path` names, or `None` if the file is no
/// linker script.
pub(super) fn inputs(context: &Context, path: &Path) -> Option<Vec<String>> {
    let words = words(&without_comments(&read_text(context, path)?));
    if !words.iter().any(|word| is_command(word)) {
        return None;
    }

    let mut names = Vec::new();
    // This counts the open brackets from that of an input command on.
    let mut depth = 0_u32;
    for (previous, word) in words.iter().zip(&words[1..]) {
        match word.as_str() {
            "(" if depth > 0 || INPUT_COMMANDS.contains(&previous.as_str()) => depth += 1,
            ")" => depth = depth.saturating_sub(1),
            "AS_NEEDED" => {}
            _ if depth > 0 => names.push(word.clone()),
            _ => {}
        }
    }
    Some(names)
}

fn is_command(word: &str) -> bool {
    INPUT_COMMANDS.contains(&word) || OTHER_COMMANDS.contains(&word)
}

/// Returns `None` for a file that is long or binary, and for an archive, which may be all text.
fn read_text(context: &Context, path: &Path) -> Option<String> {
    let data = input::open(context, path).ok()?;
    if data.len() >= MOST_BYTES {
        return None;
    }
    let text = String::from_utf8(data.read_all().ok()?).ok()?;
    if text.contains('\0') || text.starts_with("!<") {
        return None;
    }
    Some(text)
}

fn without_comments(text: &str) -> String {
    let mut code = String::new();
    let mut rest = text;
    while let Some((before, comment)) = rest.split_once("/*") {
        code.push_str(before);
        code.push(' ');
        rest = comment.split_once("*/").map_or("", |(_, after)| after);
    }
    code + rest
}

/// A bracket is a word, and so is all that stands between quotes.
fn words(code: &str) -> Vec<String> {
    let mut words = Vec::new();
    for (index, piece) in code.split('"').enumerate() {
        let is_quoted = index % 2 == 1;
        if is_quoted {
            words.push(piece.into());
            continue;
        }
        let spaced = piece
            .replace('(', " ( ")
            .replace(')', " ) ")
            .replace([',', ';', '{', '\u{feff}'], " ");
        words.extend(spaced.split_whitespace().map(String::from));
    }
    words
}
