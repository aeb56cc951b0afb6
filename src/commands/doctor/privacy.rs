//! Takes out of a bug report what tells who wrote it.

use std::env;
use std::path::PathBuf;

use fatbundle_format::Name;

/// The folders in which each user has one of their own.
const HOMES: [&str; 2] = ["home", "Users"];

/// The variables that hold the user's name, on Linux and on Windows.
const USER_VARIABLES: [&str; 4] = ["USER", "LOGNAME", "SUDO_USER", "USERNAME"];

/// What stands for a user's name.
const SOMEBODY: &str = "USER";

/// What is to be hidden. The default hides nothing.
#[derive(Default)]
pub struct Privacy {
    /// The folders that go, each with what stands for it. The longest comes first.
    folders: Vec<(String, &'static str)>,
    /// The names of the user, if the report is for others.
    users: Option<Vec<String>>,
}

impl Privacy {
    /// Hides the user, and where the examined `subjects` lie.
    pub fn for_bug_report(subjects: &[PathBuf]) -> Self {
        let mut users: Vec<String> = USER_VARIABLES.iter().flat_map(env::var).collect();
        let mut folders = Vec::new();
        if let Some(home) = env::home_dir() {
            users.extend(home.file_name().map(|it| Name::of_path(it).to_string()));
            folders.push((Name::of_path(home).to_string(), "~"));
        }
        for subject in subjects.iter().filter(|subject| subject.is_absolute()) {
            if let Some(parent) = subject.parent()
                && !HOMES.iter().any(|homes| parent.ends_with(homes))
            {
                folders.push((Name::of_path(parent).to_string(), "…"));
            }
        }

        users.retain(|name| !name.is_empty());
        folders.retain(|(folder, _)| folder.contains(char::is_alphanumeric));
        folders.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.len()));
        Self {
            folders,
            users: Some(users),
        }
    }

    /// Returns `text` without what is to be hidden.
    pub fn hide(&self, text: impl ToString) -> String {
        let mut text = text.to_string();
        let Some(users) = &self.users else {
            return text;
        };
        for (folder, mark) in &self.folders {
            for separator in ['/', '\\'] {
                text = text.replace(
                    &format!("{folder}{separator}"),
                    &format!("{mark}{separator}"),
                );
            }
        }
        for user in users {
            text = without_word(&text, user);
        }
        without_homes(&text)
    }
}

/// Replaces `word` wherever it is not a part of a longer word.
fn without_word(text: &str, word: &str) -> String {
    let mut hidden = String::new();
    let mut done = 0;
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        let is_part = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);
        if !is_part {
            hidden += &text[done..start];
            hidden += SOMEBODY;
            done = end;
        }
    }
    hidden + &text[done..]
}

/// An image or a shared environment may lie in the home of another user.
fn without_homes(text: &str) -> String {
    let separators = ['/', '\\', '!'];
    let mut hidden = String::new();
    let mut is_in_homes = false;
    for step in text.split_inclusive(separators) {
        let name = step.trim_end_matches(separators);
        if is_in_homes && !name.is_empty() {
            hidden += SOMEBODY;
            hidden += &step[name.len()..];
        } else {
            hidden += step;
        }
        is_in_homes = HOMES.contains(&name) || (is_in_homes && name.is_empty());
    }
    hidden
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_home_and_no_user_is_left() {
        let privacy = Privacy {
            folders: vec![("/data/ann".into(), "~")],
            users: Some(vec!["ann".into()]),
        };
        for (text, hidden) in [
            ("/data/ann/env/a.so", "~/env/a.so"),
            (
                "/scratch/ann/ann-env/anna.so",
                "/scratch/USER/USER-env/anna.so",
            ),
            ("x.tar!home/bob/a.so", "x.tar!home/USER/a.so"),
            (r"C:\Users\Bob B\a.dll", r"C:\Users\USER\a.dll"),
        ] {
            assert_eq!(privacy.hide(text), hidden);
        }
    }
}
