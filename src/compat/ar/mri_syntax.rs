//! Splits a script of `ar -M` into commands.

use std::path::PathBuf;

use fatbundle_unbundler::io::system;

/// One command of a script.
pub struct Command {
    /// The number of the line on which it ends, counted from 1.
    pub line: usize,
    /// Its first word, in upper case.
    pub name: String,
    /// The words behind the name, without the brackets.
    pub arguments: Vec<PathBuf>,
    /// Whether the last word is a closing bracket.
    pub ends_with_bracket: bool,
}

/// Returns the commands of `script`, up to its `END`. A `+` at the end of a line continues it.
pub fn commands(script: &[u8]) -> Vec<Command> {
    let mut lines: Vec<&[u8]> = script.split(|&byte| byte == b'\n').collect();
    // One more empty line ends a command that the last line continues.
    lines.push(b"");

    let mut commands = Vec::new();
    let mut pending: Vec<&[u8]> = Vec::new();
    for (index, line) in lines.into_iter().enumerate() {
        pending.extend(words(line));
        if pending.pop_if(|word| *word == b"+").is_some() {
            continue;
        }
        let Some((name, rest)) = pending.split_first() else {
            continue;
        };

        let name = String::from_utf8_lossy(name).to_uppercase();
        if name == "END" || name == "QUIT" {
            break;
        }
        let arguments = rest.iter().filter(|word| !matches!(**word, b"(" | b")"));
        commands.push(Command {
            line: index + 1,
            name,
            arguments: arguments
                .map(|word| system::path_from_bytes(word))
                .collect(),
            ends_with_bracket: rest.last().is_some_and(|word| *word == b")"),
        });
        pending.clear();
    }
    commands
}

/// Returns a line's words. Commas only separate, a bracket is a word, `*` or `;` starts a comment,
/// and all that stands between double quotes is one word.
fn words(line: &[u8]) -> Vec<&[u8]> {
    let mut words = Vec::new();
    for (index, part) in line.split(|&byte| byte == b'"').enumerate() {
        let is_quoted = index % 2 == 1;
        if is_quoted {
            words.push(part);
            continue;
        }

        let comment = part.iter().position(|byte| b"*;".contains(byte));
        let code = &part[..comment.unwrap_or(part.len())];
        for piece in code.split(|byte| byte.is_ascii_whitespace() || *byte == b',') {
            words.extend(piece.chunk_by(|left, right| !is_bracket(*left) && !is_bracket(*right)));
        }
        if comment.is_some() {
            break;
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

fn is_bracket(byte: u8) -> bool {
    byte == b'(' || byte == b')'
}
