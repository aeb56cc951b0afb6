//! The note by which a thinned file says for which GPUs it was thinned.
//!
//! It lies in one of the file's own containers, so `strip` and linkers keep it. It is one line:
//!
//! ```text
//! thinned by fatbundle for sm_80; whole on sm_80 sm_86 sm_89
//! ```
//!
//! Where kernels were hollowed, `; hollowed` ends it.

use std::fmt;

use fatbundle_format::container::Container;
use fatbundle_format::gpu::Gpu;

const START: &str = "thinned by fatbundle for ";
const SEPARATOR: &str = "; whole on";
const HOLLOWED: &str = "; hollowed";

/// Stands for the GPUs that no table knows yet.
const LATER: &str = "later";

/// What `thin --for` has noted about the code for one maker's GPUs.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ThinMark {
    /// The GPUs that the user named.
    pub thinned_for: Vec<Gpu>,
    /// The GPUs for which the file had no gap, and lost no module.
    pub whole_on: Vec<Gpu>,
    /// Whether that holds for the GPUs that no table knows yet.
    pub is_whole_on_later: bool,
    /// Whether `--used` has made traps of some kernels.
    pub is_hollowed: bool,
}

impl ThinMark {
    /// Returns the mark in `container`, if it has one.
    pub fn of(container: &Container) -> Option<Self> {
        Self::parse(container.options.note.as_deref()?)
    }

    fn parse(note: &str) -> Option<Self> {
        let lists = note.strip_prefix(START)?.trim_end_matches(HOLLOWED);
        let (thinned_for, whole_on) = lists.split_once(SEPARATOR)?;
        Some(Self {
            thinned_for: parse_gpus(thinned_for),
            whole_on: parse_gpus(whole_on),
            is_whole_on_later: whole_on.split_whitespace().any(|word| word == LATER),
            is_hollowed: note.ends_with(HOLLOWED),
        })
    }

    /// Returns whether it is about the maker of `gpu`.
    pub fn is_about(&self, gpu: &Gpu) -> bool {
        self.thinned_for.iter().any(|own| own.has_maker_of(gpu))
    }
}

fn parse_gpus(list: &str) -> Vec<Gpu> {
    let mut gpus = Vec::new();
    for word in list.split_whitespace() {
        let fields: Vec<&str> = word.split(':').collect();
        gpus.extend(Gpu::of_id(fields[0], &fields[1..]));
    }
    gpus
}

impl fmt::Display for ThinMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named: Vec<String> = self.thinned_for.iter().map(Gpu::to_string).collect();
        write!(f, "{START}{}{SEPARATOR}", named.join(" "))?;
        for gpu in &self.whole_on {
            write!(f, " {gpu}")?;
        }
        if self.is_whole_on_later {
            write!(f, " {LATER}")?;
        }
        if self.is_hollowed {
            f.write_str(HOLLOWED)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_marks_are_read_and_written_alike() {
        for note in [
            "thinned by fatbundle for sm_80 sm_90; whole on sm_80 sm_86 later",
            "thinned by fatbundle for gfx90a; whole on gfx90a:sramecc+:xnack-",
            "thinned by fatbundle for sm_75; whole on",
            "thinned by fatbundle for sm_90; whole on sm_90; hollowed",
        ] {
            assert_eq!(ThinMark::parse(note).unwrap().to_string(), note);
        }
    }
}
