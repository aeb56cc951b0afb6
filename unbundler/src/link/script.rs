//! Linker scripts, as far as the files that they name.

use std::path::Path;

use crate::Context;
use crate::io::input;

const MOST_BYTES: u64 = 1 << 20;
const COMMANDS: [&str; 7] = [
    "INPUT",
    "GROUP",
    "STARTUP",
    "SECTIONS",
    "OUTPUT_FORMAT",
    "VERSION",
    "INSERT",
];

/// `None` where the file is no linker script.
pub(super) fn inputs(context: &Context, path: &Path) -> Option<Vec<String>> {
    let data = input::open(context, path)
        .ok()
        .filter(|data| data.len() < MOST_BYTES)?;
    let text = String::from_utf8(data.read_all().ok()?)
        .ok()
        .filter(|text| !text.contains('\0') && !text.starts_with("!<"))?;
    let mut pieces = text.split("/*");
    let code = pieces
        .next()
        .into_iter()
        .chain(pieces.filter_map(|piece| Some(piece.split_once("*/")?.1)));
    let words = words(&Vec::from_iter(code).join(" "));
    words
        .iter()
        .find(|word| COMMANDS.contains(&word.as_str()))?;
    let (mut names, mut depth) = (Vec::new(), 0_u32);
    for (before, word) in words.iter().zip(&words[1..]) {
        match word.as_str() {
            "(" if depth > 0 || COMMANDS[..3].contains(&before.as_str()) => depth += 1,
            ")" => depth = depth.saturating_sub(1),
            name if depth > 0 && name != "AS_NEEDED" => names.push(name.to_owned()),
            _ => {}
        }
    }
    Some(names)
}

/// Every second piece between quotes is one name.
fn words(code: &str) -> Vec<String> {
    let split = |piece: &str| {
        let spaced = piece
            .replace('(', " ( ")
            .replace(')', " ) ")
            .replace([',', ';', '{', '\u{feff}'], " ");
        Vec::from_iter(spaced.split_whitespace().map(String::from))
    };
    code.split('"')
        .enumerate()
        .flat_map(|(at, piece)| {
            if at % 2 == 1 {
                vec![piece.into()]
            } else {
                split(piece)
            }
        })
        .collect()
}
