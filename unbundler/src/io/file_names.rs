//! File names made from names in an input, which may be anything.

use std::collections::HashSet;

use fatbundle_format::Name;

const LONGEST_STEM: usize = 200;
const LONGEST_EXTENSION: usize = 16;

/// Windows takes these characters in no file name. The last stands for bytes that are no UTF-8.
const FORBIDDEN: &str = "<>:\"|?*\u{fffd}";

/// On Windows a file of such a name is a device, whatever its extension.
const DEVICES: [&str; 4] = ["con", "prn", "aux", "nul"];

/// With a digit behind them, these are devices too.
const PORTS: [&str; 2] = ["com", "lpt"];

/// Returns at most `len` bytes of `name`, in letters that mean nothing to any file system or shell.
pub fn safe_part(name: &str, len: usize) -> String {
    let words: Vec<&str> = name
        .split(|letter: char| !letter.is_ascii_alphanumeric() && !"+.-".contains(letter))
        .filter(|word| !word.is_empty())
        .collect();
    let mut joined = words.join("_");
    joined.truncate(len);
    joined.trim_matches(['.', '-', '_']).to_owned()
}

/// Hands out file names that differ even where letter case does not count.
#[derive(Default)]
pub struct FileNames {
    /// The names so far, in lower case.
    taken: HashSet<String>,
}

impl FileNames {
    /// Returns `name` itself where that is a plain, portable and unused file name, and else one
    /// close to it.
    pub fn unique(&mut self, name: &Name) -> String {
        let (stem, extension) = portable_parts(name);
        let mut candidate = format!("{stem}{extension}");
        let mut number = 1;
        while !self.taken.insert(candidate.to_lowercase()) {
            // Counting on from the number of names keeps many equal ones from costing its square.
            if number == 3 {
                number = self.taken.len() + 1;
            }
            number += 1;
            candidate = format!("{stem}~{number}{extension}");
        }
        candidate
    }
}

/// Returns a stem, and an extension with its dot, that together are a file name on every system.
fn portable_parts(name: &Name) -> (String, String) {
    let plain = plain_last_part(name);
    let (stem, extension) = match plain.rsplit_once('.') {
        Some((stem, extension)) if extension.len() <= LONGEST_EXTENSION => (stem, extension),
        _ => (plain.as_str(), ""),
    };

    let stem = &stem[..stem.floor_char_boundary(LONGEST_STEM)];
    let mut stem = stem.trim_end_matches(['.', ' ']).to_owned();
    let mut extension = extension.trim_end().to_owned();
    if is_device(&stem) || (stem.is_empty() && extension.is_empty()) {
        stem.insert(0, '_');
    }
    if !extension.is_empty() {
        extension.insert(0, '.');
    }
    (stem, extension)
}

/// Returns `name` without its folders, and with `_` for what a system or a terminal would not take.
fn plain_last_part(name: &Name) -> String {
    let text = name.text();
    let last = text.rsplit(['/', '\\']).find(|part| !part.is_empty());
    let allowed = last.unwrap_or_default().replace(
        |letter: char| letter.is_control() || FORBIDDEN.contains(letter),
        "_",
    );
    // A name is shown with escapes for the remaining characters that would mislead a reader.
    Name::from(allowed).to_string().replace('\\', "_")
}

fn is_device(stem: &str) -> bool {
    let word = stem.split('.').next().unwrap_or_default().to_lowercase();
    match word.strip_suffix(|last: char| last.is_ascii_digit()) {
        Some(port) => PORTS.contains(&port),
        None => DEVICES.contains(&word.as_str()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_names_become_plain_and_distinct() {
        let mut names = FileNames::default();
        let given = [
            "x.o",
            "X.o",
            "../../x.o",
            "..",
            "NUL.o",
            "com1",
            "a\x1b[2J.o",
            "C:\\y.obj",
            "größe.o",
        ];
        let expected = [
            "x.o",
            "X~2.o",
            "x~3.o",
            "_",
            "_NUL.o",
            "_com1",
            "a_[2J.o",
            "y.obj",
            "größe.o",
        ];
        assert_eq!(given.map(|name| names.unique(&name.into())), expected);
        assert_eq!(names.unique(&"n".repeat(5000).into()).len(), LONGEST_STEM);
    }
}
