//! Requirements that no longer hold once the required wheel gains a local version.
//!
//! `b==2.0` takes any local version of 2.0. `b==2.0+rocm6` and `b===2.0` take only that very one.

use std::ops::Range;

/// Returns the name in `requirement`, in the form in which installers compare it.
pub(super) fn distribution_in(requirement: &str) -> String {
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || "._-".contains(it);
    let name = requirement.split(|it| !is_in_name(it)).next();
    parts_of(name.unwrap_or_default()).join("-")
}

/// Returns where `requirement` states a version that no other local version matches.
pub(super) fn exact_version_in(requirement: &str) -> Option<Range<usize>> {
    let specifiers = requirement.split([';', '@']).next()?;
    let (_, behind) = specifiers.split_once("==")?;
    let is_arbitrary = behind.starts_with('=');
    let rest = behind.trim_start_matches('=').trim_start();
    let version = rest.split([',', ')', ' ', '\t']).next()?;
    if !is_arbitrary && !version.contains('+') {
        return None;
    }
    let start = specifiers.len() - rest.len();
    Some(start..start + version.len())
}

/// Returns `version` without what installers ignore: case, kinds of separators, and needless zeros.
pub(super) fn comparable(version: &str) -> String {
    let (public, local) = version.split_once('+').unwrap_or((version, ""));
    let mut public = parts_of(public.trim_start_matches(['v', 'V']));
    while public.last().is_some_and(|part| part == "0") {
        public.pop();
    }
    format!("{}+{}", public.join("."), parts_of(local).join("."))
}

fn parts_of(text: &str) -> Vec<String> {
    let parts = text.split(['.', '_', '-']).filter(|part| !part.is_empty());
    parts.map(str::to_ascii_lowercase).collect()
}
