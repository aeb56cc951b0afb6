//! What stays the same in a file's path from one release to the next.

use std::path::Path;

/// What may stand beside the digits of a version, or of a tag of Python, CUDA or ROCm.
const TAGS: [&str; 13] = [
    "", "v", "a", "b", "d", "t", "rc", "dev", "post", "cp", "cu", "python", "rocm",
];

/// The lengths of the hashes that `auditwheel` and `delvewheel` add to a library's name.
const HASH_LENGTHS: [usize; 3] = [8, 16, 32];

const SHORTEST_COMMIT: usize = 7;

/// Returns `path` without its versions, tags and hashes, for comparing it with another.
pub fn without_versions(path: &Path) -> String {
    let mut names = Vec::new();
    for name in path {
        let name = name.to_string_lossy();
        let mut words: Vec<&str> = name.split(['.', '-', '_', '+']).collect();
        words.retain(|word| !changes_with_release(word));
        names.push(words.join("."));
    }
    names.join("/")
}

fn changes_with_release(word: &str) -> bool {
    let is_hash =
        HASH_LENGTHS.contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let tag = word.trim_matches(|letter: char| letter.is_ascii_digit());
    let is_version = tag.len() < word.len() && TAGS.contains(&tag);
    is_hash || is_commit(word) || is_version || word.is_empty()
}

/// setuptools-scm names a commit as in `g1a2b3c4`.
fn is_commit(word: &str) -> bool {
    let digits = word.strip_prefix('g').unwrap_or_default();
    digits.len() >= SHORTEST_COMMIT && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}
