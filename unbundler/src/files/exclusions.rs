//! `--exclude`: the files of a folder or package that are passed over.

use std::path::Path;

use fatbundle_format::{Error, FilePath, Name, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::io::paths;

/// Globs, each for a whole path, or for a run of names such as `tests/*.so`.
#[derive(Clone, Default)]
pub struct Exclusions {
    whole_paths: GlobSet,
    runs_of_names: GlobSet,
}

impl Exclusions {
    /// Reads the patterns as the user typed them. A backslash parts names as `/` does.
    ///
    /// Either `/` or `!` leads into a package. Anywhere else, `!` is part of a name.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let mut whole_paths = Vec::new();
        let mut runs_of_names = Vec::new();
        for pattern in patterns {
            let pattern = with_slashes(pattern);
            let run = pattern.replace("**/", "");
            let run = run.trim_start_matches("./").trim_matches('/');
            runs_of_names.push(format!("*/{run}/*"));
            whole_paths.push(pattern);
        }
        Ok(Self {
            whole_paths: glob_set(&whole_paths)?,
            runs_of_names: glob_set(&runs_of_names)?,
        })
    }

    /// Returns whether there is no pattern.
    pub fn is_empty(&self) -> bool {
        self.whole_paths.is_empty()
    }

    /// Returns whether `file` is excluded. It was found under the user's argument `given`.
    ///
    /// The folders above that argument do not count as names.
    pub fn contains(&self, given: &Path, file: &FilePath) -> bool {
        if self.is_empty() {
            return false;
        }
        let mut whole = spellings(&file.steps()).into_iter();
        if whole.any(|path| self.whole_paths.is_match(path)) {
            return true;
        }

        let above = given.parent().unwrap_or(Path::new(""));
        let mut below = spellings(&paths::steps_below(above, file)).into_iter();
        below.any(|path| self.runs_of_names.is_match(format!("/{path}/")))
    }
}

/// Returns each way to write these steps of a path, with `/` or `!` between two of them.
fn spellings(steps: &[&Path]) -> Vec<String> {
    let mut spellings = vec![with_slashes(&steps[0].to_string_lossy())];
    for step in &steps[1..] {
        let name = with_slashes(&step.to_string_lossy());
        for start in std::mem::take(&mut spellings) {
            spellings.push(format!("{start}/{name}"));
            spellings.push(format!("{start}!{name}"));
        }
    }
    spellings
}

fn with_slashes(path: &str) -> String {
    path.replace('\\', "/")
}

fn glob_set(patterns: &[String]) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let glob = GlobBuilder::new(pattern).allow_unclosed_class(true).build();
        set.add(glob.map_err(invalid)?);
    }
    set.build().map_err(invalid)
}

fn invalid(error: globset::Error) -> Error {
    let cause = Name::from(error.kind().to_string());
    Error::refused(format!("a pattern of --exclude is no valid glob: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excludes(pattern: &str) -> bool {
        let given = Path::new("build/x.whl");
        let file = FilePath::from(given).inside("demo/tests/liba.so");
        let exclusions = Exclusions::new(&[pattern.into()]).unwrap();
        exclusions.contains(given, &file)
    }

    #[test]
    fn a_mark_in_a_name_parts_nothing() {
        let excludes = |pattern: &str, file: &str| {
            let exclusions = Exclusions::new(&[pattern.into()]).unwrap();
            exclusions.contains(Path::new("e"), &Path::new(file).into())
        };
        assert!(excludes("a!b.o", "e/a!b.o"));
        assert!(excludes("[!x].o", "e/b.o"));
        assert!(!excludes("a!b.o", "e/a/b.o"));
        for pattern in ["a", "b.o", "a/b.o"] {
            assert!(!excludes(pattern, "e/a!b.o"), "{pattern}");
        }
    }

    #[test]
    fn a_pattern_names_whole_names_below_the_argument() {
        for pattern in [
            "tests",
            "liba.so",
            "tests/*.so",
            r"demo\tests\",
            "x.whl!demo",
        ] {
            assert!(excludes(pattern), "{pattern}");
        }
        for pattern in ["test", "a.so", "build", "demo/liba.so"] {
            assert!(!excludes(pattern), "{pattern}");
        }
    }
}
