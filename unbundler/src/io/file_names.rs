//! File names made from names in an input, which may be anything.

use std::collections::HashSet;

use fatbundle_format::Name;

const LONGEST: usize = 200;
const RESERVED: [&str; 4] = ["con", "prn", "aux", "nul"];

/// At most `len` bytes of `name`, in letters that mean nothing to any file system or shell.
pub fn safe_part(name: &str, len: usize) -> String {
    let words = name
        .split(|letter: char| !letter.is_ascii_alphanumeric() && !"+.-".contains(letter))
        .filter(|word| !word.is_empty());
    let joined = words.collect::<Vec<_>>().join("_");
    joined[..joined.len().min(len)]
        .trim_matches(['.', '-', '_'])
        .to_owned()
}

/// Hands out names that differ even where letter case does not count.
#[derive(Default)]
pub struct FileNames(HashSet<String>);

impl FileNames {
    /// `name` itself where that is a plain, portable and unused file name, and else one close to it.
    pub fn unique(&mut self, name: &Name) -> String {
        let text = name.text();
        let last = text
            .rsplit(['/', '\\'])
            .find(|part| !part.is_empty())
            .unwrap_or_default();
        let unsafe_letter =
            |letter: char| letter.is_control() || "<>:\"|?*\u{fffd}".contains(letter);
        let plain = Name::from(last.replace(unsafe_letter, "_"))
            .to_string()
            .replace('\\', "_");
        let (stem, extension) = plain
            .rsplit_once('.')
            .filter(|(_, extension)| extension.len() <= 16)
            .unwrap_or((&plain, ""));
        let extension = Some(extension.trim_end())
            .filter(|text| !text.is_empty())
            .map_or(String::new(), |text| format!(".{text}"));
        let stem = stem[..stem.floor_char_boundary(LONGEST)].trim_end_matches(['.', ' ']);
        let device = stem.split('.').next().unwrap_or_default().to_lowercase();
        let is_port = device.len() == 4
            && ["com", "lpt"].iter().any(|port| device.starts_with(port))
            && device.ends_with(|last: char| last.is_ascii_digit());
        let prefix = if is_port
            || RESERVED.contains(&device.as_str())
            || (stem.is_empty() && extension.is_empty())
        {
            "_"
        } else {
            ""
        };
        let mut candidate = format!("{prefix}{stem}{extension}");
        // Counting on from the number of names keeps many equal ones from costing the square of it.
        let mut numbers = [2, 3].into_iter().chain(self.0.len() + 2..);
        while !self.0.insert(candidate.to_lowercase()) {
            candidate = format!(
                "{prefix}{stem}~{}{extension}",
                numbers.next().unwrap_or_default()
            );
        }
        candidate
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
        assert_eq!(names.unique(&"n".repeat(5000).into()).len(), LONGEST);
    }
}
