//! Works out which of the kernels in some files the names of a profile stand for.

use std::collections::{BTreeSet, HashSet};

use aho_corasick::AhoCorasick;
use fatbundle_format::{Error, Name, Result};

use super::Profile;
use super::words::{Words, without_ellipsis};
use crate::Context;
use crate::wording::demangle;

/// The kernels that some profiles name.
pub struct Launched {
    /// Their names as stored.
    pub kernels: HashSet<Name>,
    /// The names that fit no kernel, such as those of kernels that were compiled at run time.
    pub unmatched: BTreeSet<String>,
}

/// How well a name fits a kernel, from worst to best. It stands for all that it fits best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// The kernel's name has the function's name somewhere in it.
    Mention,
    /// The kernel is another instance of the same template.
    Function,
    /// The kernel's name starts so.
    Start,
    /// It is the kernel's name.
    Whole,
}

/// One name of a profile.
struct Wanted<'a> {
    text: &'a str,
    words: Words<'a>,
}

impl Launched {
    /// Works out which of the kernels that are `held` the `profiles` name.
    ///
    /// Fails where no kernel of some profile is among them.
    pub fn among(context: &Context, profiles: &[Profile], held: &[Name]) -> Result<Self> {
        let all_names = profiles.iter().flat_map(|it| &it.names);
        let listed: BTreeSet<&str> = all_names.map(String::as_str).collect();
        let mut names = listed.clone();
        let other_lines = profiles.iter().flat_map(|it| &it.other_lines);
        names.extend(other_lines.map(String::as_str));
        let mut demangled = Vec::new();
        for name in &names {
            demangled.push(demangle(&Name::from(*name)));
        }
        let mut wanted = Vec::new();
        for (text, demangled) in names.iter().zip(&demangled) {
            let words = Words::of(demangled);
            wanted.push(Wanted { text, words });
        }
        let fits = fits(context, &wanted, held)?;

        let mut best = vec![None; wanted.len()];
        for &(position, fit) in fits.iter().flatten() {
            // A line beside a table may be any message, so it must be a kernel's whole name.
            if fit == Fit::Whole || listed.contains(wanted[position].text) {
                best[position] = best[position].max(Some(fit));
            }
        }
        let mut launched = Self {
            kernels: HashSet::new(),
            unmatched: BTreeSet::new(),
        };
        for (kernel, fits) in held.iter().zip(&fits) {
            if fits
                .iter()
                .any(|&(position, fit)| best[position] == Some(fit))
            {
                launched.kernels.insert(kernel.clone());
            }
        }
        for (name, fit) in wanted.iter().zip(best) {
            if fit.is_none() && listed.contains(name.text) {
                launched.unmatched.insert(name.text.into());
            }
        }

        for profile in profiles {
            if profile
                .names
                .iter()
                .all(|name| launched.unmatched.contains(name))
            {
                let refusal = Error::refused("the files hold none of this profile's kernels");
                let hint = "record it with these very files, on a GPU that is named here";
                return Err(refusal.hint(hint).in_file(&profile.path));
            }
        }
        Ok(launched)
    }
}

/// Returns for each kernel the positions of the names that fit it, and how well they do.
fn fits(context: &Context, wanted: &[Wanted], held: &[Name]) -> Result<Vec<Vec<(usize, Fit)>>> {
    // A mangled name holds its function's name as it is, so most kernels need not be demangled.
    let search = AhoCorasick::new(wanted.iter().map(Wanted::function));
    let search = search.map_err(|_| Error::unsupported("the profiles have too many names"))?;
    Ok(context.map(held, |kernel| {
        let found = search.find_overlapping_iter(kernel.as_bytes());
        let candidates: BTreeSet<usize> = found.map(|it| it.pattern().as_usize()).collect();
        if candidates.is_empty() {
            return Vec::new();
        }
        let stored = kernel.text();
        let demangled = demangle(kernel);
        let words = Words::of(&demangled);
        let mut fits = Vec::new();
        for position in candidates {
            if let Some(fit) = wanted[position].fit(&stored, &demangled, &words) {
                fits.push((position, fit));
            }
        }
        fits
    }))
}

impl<'a> Wanted<'a> {
    /// Returns the name of its function, or as much of that as it has.
    fn function(&self) -> &'a str {
        self.words.all.first().copied().unwrap_or(self.text)
    }

    /// Returns how well it fits a kernel, whose name is given in three forms.
    fn fit(&self, stored: &str, demangled: &str, words: &Words) -> Option<Fit> {
        if stored == self.text {
            return Some(Fit::Whole);
        }
        let function = self.function();
        let is_mentioned = stored.contains(&format!("{}{function}", function.len()));
        // A name that cannot be demangled may be any instance of a function that it holds.
        if is_mentioned && demangled == stored {
            return Some(Fit::Whole);
        }

        let mut fit = self.fit_of_words(demangled, words);
        let start = without_ellipsis(self.text);
        if stored.starts_with(start) || demangled.starts_with(start) {
            fit = fit.max(Some(Fit::Start));
        }
        if is_mentioned {
            fit = fit.max(Some(Fit::Mention));
        }
        fit
    }

    fn fit_of_words(&self, demangled: &str, words: &Words) -> Option<Fit> {
        let (last, others) = self.words.all.split_last()?;
        let is_same_function = words.all.first() == self.words.all.first();
        if !self.words.is_cut
            && is_same_function
            && (others.is_empty() || words.all == self.words.all)
        {
            return Some(Fit::Whole);
        }
        if others.is_empty() {
            let is_start = self.may_be_cut() && starts_a_part(demangled, last);
            return is_start.then_some(Fit::Start);
        }
        // The last word may be cut short, or be a namespace.
        if self.words.is_cut && words.all.starts_with(others) {
            return Some(Fit::Start);
        }
        is_same_function.then_some(Fit::Function)
    }

    fn may_be_cut(&self) -> bool {
        self.words.is_cut || !self.text.ends_with([')', '>'])
    }
}

/// Returns whether `word` starts the function's name or one of its namespaces.
fn starts_a_part(demangled: &str, word: &str) -> bool {
    let path = demangled.split('<').next().unwrap_or(demangled);
    path.split([' ', ':']).any(|part| part.starts_with(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELD: [&str; 8] = [
        "add",
        "add_one",
        "_ZN2ns4fillILi4EfEEvPT0_",
        "_ZN2ns4fillILi4EiEEvPT0_",
        "_ZN2ns4fillILi8EfEEvPT0_",
        "_ZN5other4sortEPi",
        "__nv_static_18__32115503_4_s_cu_k__Z2stPi",
        "_Z4normIfENSt9enable_ifILb1EvE4typeEPT_",
    ];

    /// Returns the positions of the kernels that `name` stands for.
    fn kept_for(name: &str) -> Vec<usize> {
        let profile = Profile {
            path: "profile".into(),
            names: vec![name.into()],
            other_lines: Vec::new(),
        };
        let held = HELD.map(Name::from);
        let Ok(launched) = Launched::among(&Context::default(), &[profile], &held) else {
            return Vec::new();
        };
        (0..held.len())
            .filter(|&at| launched.kernels.contains(&held[at]))
            .collect()
    }

    #[test]
    fn a_whole_name_stands_for_one_kernel() {
        assert_eq!(kept_for("add"), [0]);
        assert_eq!(kept_for(HELD[3]), [3]);
        assert_eq!(kept_for("void ns::fill<4, float>(float*)"), [2]);
        assert_eq!(kept_for("void fill<(int)8, float>(T2 *)"), [4]);
        assert_eq!(kept_for("other::sort(int *)"), [5]);
        assert_eq!(kept_for("st(int *)"), [6]);
        assert_eq!(kept_for("norm<float>"), [7]);
    }

    #[test]
    fn a_name_that_was_cut_short_stands_for_all_that_start_so() {
        assert_eq!(kept_for("add…"), [0, 1]);
        assert_eq!(kept_for("add_o"), [1]);
        assert_eq!(kept_for("_ZN2ns4fillILi4E"), [2, 3]);
        assert_eq!(kept_for("void ns::fill<4, fl..."), [2, 3]);
        assert_eq!(kept_for("void ns::fi"), [2, 3, 4]);
        assert_eq!(kept_for("void oth…"), [5]);
        assert_eq!(kept_for("fill"), [2, 3, 4]);
        assert_eq!(kept_for("std::enable_if<(bool)1, vo…"), [7]);
    }

    #[test]
    fn an_unknown_instance_stands_for_all_of_its_template() {
        assert_eq!(kept_for("void ns::fill<2, half>(half*)"), [2, 3, 4]);
        assert!(kept_for("triton_fused_add").is_empty());
        assert!(kept_for("so(int*)").is_empty());
    }
}
