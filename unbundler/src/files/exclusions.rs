//! `--exclude`: the files of a folder or package that are passed over.

use std::path::Path;

use fatbundle_format::{Error, FilePath, Name, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Globs, each for a whole path, or for a run of names such as `tests/*.so`.
#[derive(Clone, Default)]
pub struct Exclusions {
    whole_paths: GlobSet,
    runs_of_names: GlobSet,
}

impl Exclusions {
    /// Reads the patterns as the user typed them. A backslash or `!` parts names as `/` does.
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
        let whole = with_slashes(&file.to_name().text());
        let above = given.parent().unwrap_or(Path::new(""));
        let above = with_slashes(&above.to_string_lossy());
        let below = whole.strip_prefix(&above).unwrap_or(&whole);
        self.whole_paths.is_match(&whole) || self.runs_of_names.is_match(format!("/{below}/"))
    }
}

fn with_slashes(path: &str) -> String {
    path.replace(['!', '\\'], "/")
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
