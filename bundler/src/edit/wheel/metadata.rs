//! A wheel's `METADATA`: fields as in an e-mail, and then perhaps a description.

use std::ops::Range;

/// The text of a `METADATA` file. What is not changed keeps its bytes.
#[derive(Clone)]
pub struct Metadata {
    text: Vec<u8>,
}

impl From<Vec<u8>> for Metadata {
    fn from(text: Vec<u8>) -> Self {
        Self { text }
    }
}

impl Metadata {
    /// Returns the least that a distribution must state.
    pub fn new(name: &str, version: &str) -> Self {
        let mut metadata = Self::from(Vec::new());
        metadata.add("Metadata-Version", "2.1");
        metadata.add("Name", name);
        metadata.add("Version", version);
        metadata
    }

    /// Returns the text.
    pub fn into_bytes(self) -> Vec<u8> {
        self.text
    }

    /// Returns the first line of each field called `key`, in any letter case.
    pub fn values(&self, key: &str) -> Vec<String> {
        let mut values = Vec::new();
        for range in self.value_ranges(key) {
            values.push(String::from_utf8_lossy(self.text[range].trim_ascii()).into());
        }
        values
    }

    /// Gives the first field called `key` this `value` of one line, or adds such a field.
    pub fn set(&mut self, key: &str, value: &str) {
        match self.value_ranges(key).into_iter().next() {
            Some(range) => {
                self.text.splice(range, format!(" {value}").into_bytes());
            }
            None => self.add(key, value),
        }
    }

    /// Gives each field called `key` the first line that `revised` returns for its own, if any.
    pub fn revise(&mut self, key: &str, revised: impl Fn(&str) -> Option<String>) {
        for range in self.value_ranges(key).into_iter().rev() {
            let old = String::from_utf8_lossy(self.text[range.clone()].trim_ascii());
            if let Some(new) = revised(&old) {
                self.text.splice(range, format!(" {new}").into_bytes());
            }
        }
    }

    /// Adds a field of one line behind the others.
    pub fn add(&mut self, key: &str, value: &str) {
        let end = self.field_lines().last().map_or(0, |line| line.end);
        let fields = &self.text[..end];
        let line_end = if fields.ends_with(b"\r\n") {
            "\r\n"
        } else {
            "\n"
        };

        let mut line = format!("{key}: {value}{line_end}");
        if !fields.is_empty() && !fields.ends_with(b"\n") {
            line.insert_str(0, line_end);
        }
        self.text.splice(end..end, line.into_bytes());
    }

    /// Keeps only the fields for whose key and first line `keeps` holds.
    pub fn retain(&mut self, mut keeps: impl FnMut(&str, &str) -> bool) {
        let mut text = Vec::new();
        let mut is_kept = true;
        let mut end = 0;
        for range in self.field_lines() {
            end = range.end;
            let line = &self.text[range];
            // A line that starts with a space goes on with the field before it.
            if !line[0].is_ascii_whitespace() {
                let line = String::from_utf8_lossy(line);
                let (key, value) = line.split_once(':').unwrap_or_default();
                is_kept = keeps(key, value.trim());
            }
            if is_kept {
                text.extend_from_slice(line);
            }
        }
        self.text.splice(..end, text);
    }

    /// Returns it with another description behind the fields, of which the last must end its line.
    pub fn with_description(mut self, description: &str) -> Self {
        let end = self.field_lines().last().map_or(0, |line| line.end);
        self.text
            .splice(end.., format!("\n{description}").into_bytes());
        self
    }

    /// Returns the lines before the first empty one, each with its line end.
    fn field_lines(&self) -> Vec<Range<usize>> {
        let mut lines = Vec::new();
        let mut start = 0;
        for line in self.text.split_inclusive(|&byte| byte == b'\n') {
            if line == b"\n" || line == b"\r\n" {
                break;
            }
            lines.push(start..start + line.len());
            start += line.len();
        }
        lines
    }

    /// Returns what follows the colon in each line that starts a field called `key`.
    fn value_ranges(&self, key: &str) -> Vec<Range<usize>> {
        let start = format!("{key}:");
        let mut ranges = Vec::new();
        for range in self.field_lines() {
            let line = self.text[range.clone()].trim_ascii_end();
            let own_start = line.get(..start.len()).unwrap_or_default();
            if own_start.eq_ignore_ascii_case(start.as_bytes()) {
                ranges.push(range.start + start.len()..range.start + line.len());
            }
        }
        ranges
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_description_and_the_line_ends_stay() {
        let text =
            "Metadata-Version: 2.1\r\nversion:1\r\nLicense: a\r\n \r\n b\r\n\r\nVersion: x\r\n";
        let mut metadata = Metadata::from(text.as_bytes().to_vec());
        assert_eq!(metadata.values("Version"), ["1"]);

        metadata.set("Version", "1+a");
        metadata.add("Requires-Dist", "b");
        assert_eq!(
            String::from_utf8(metadata.into_bytes()).unwrap(),
            "Metadata-Version: 2.1\r\nversion: 1+a\r\nLicense: a\r\n \r\n b\r\n\
             Requires-Dist: b\r\n\r\nVersion: x\r\n"
        );
    }
}
