//! Finds kernels by a glob, by a part of a name, or by a name as another tool prints it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fatbundle_format::{Image, Name, Result, kernels};
use globset::GlobMatcher;

use super::names;
use crate::{glob, wording};

const QUOTES: [char; 7] = ['"', '\'', '`', '‘', '’', '“', '”'];

/// How well a pattern fits a name, from worst to best. Only the kernels that it fits best are
/// chosen, so `add` is not also `add_one`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// It is the same function, with other parameters.
    OtherParameters,
    /// It is a part of the name, if letter case does not count.
    PartInOtherCase,
    /// It is a part of the name.
    Part,
    /// It is the name of the kernel's template, as `size` prints it.
    Template,
    /// It is the name as another tool prints it.
    OtherSpelling,
    /// It is the name, or a glob that matches it.
    Whole,
    /// It is the name with its parameters, letter for letter.
    Signature,
}

struct Pattern {
    typed: String,
    glob: Option<GlobMatcher>,
    /// The name in the pattern, as [`plain`] spells it.
    plain: String,
    /// The same without the parameters.
    plain_function: String,
}

impl Pattern {
    fn new(typed: &str) -> Self {
        let name = pasted_name(typed);
        Self {
            typed: typed.into(),
            // A name that was shortened to fit a terminal has `…` for what was left out.
            glob: glob::of_name(&typed.replace('…', "*")),
            plain: plain(name),
            plain_function: plain(names::function(name)),
        }
    }

    fn fit(&self, stored: &str, demangled: &str) -> Option<Fit> {
        // As a glob, the star of a pointer would match other overloads too.
        if self.typed == demangled && demangled.ends_with(')') {
            return Some(Fit::Signature);
        }

        let function = names::function(demangled);
        let before_parenthesis = demangled.split('(').next().unwrap_or_default();
        let whole_names = [stored, demangled, before_parenthesis, function];
        if whole_names
            .iter()
            .any(|name| self.glob.iter().any(|glob| glob.is_match(name)))
        {
            return Some(Fit::Whole);
        }
        if self.plain.is_empty() {
            return None;
        }

        let plain_name = plain(demangled);
        let plain_function = plain(function);
        let spellings = [stored, &plain_name, &plain_function];
        if spellings.contains(&self.plain.as_str()) {
            return Some(Fit::OtherSpelling);
        }
        if self.typed == names::template(demangled) {
            return Some(Fit::Template);
        }
        if spellings.iter().any(|name| name.contains(&self.plain))
            || demangled.contains(&self.typed)
        {
            return Some(Fit::Part);
        }

        let lower_case = self.plain.to_lowercase();
        if spellings
            .iter()
            .any(|name| name.to_lowercase().contains(&lower_case))
        {
            return Some(Fit::PartInOtherCase);
        }
        if self.plain_function == plain_function {
            return Some(Fit::OtherParameters);
        }
        None
    }
}

/// Returns the kernel's name in a text that was copied from a profiler or an error message.
fn pasted_name(typed: &str) -> &str {
    let name = typed
        .trim()
        .trim_matches(QUOTES)
        .trim_end_matches(['.', '…'])
        .trim_end_matches(" [clone .kd]")
        .trim_end_matches(".kd")
        .trim_start_matches("typeinfo name for ")
        .trim_start_matches("__global__ ");

    // A message quotes a mangled name among other words.
    name.split(|letter| !is_in_word(letter))
        .find(|word| word.starts_with("_Z"))
        .unwrap_or(name)
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

/// Returns `name` without all that demanglers and profilers disagree on: spaces, the place of
/// `const`, and how they write literals, lambdas and unnamed namespaces.
fn plain(name: &str) -> String {
    let name = name
        .strip_prefix("void ")
        .unwrap_or(name)
        .replace("(anonymous namespace)", "")
        .replace("<unnamed>", "")
        .replace("(void)", "()");

    let mut text = String::new();
    // The last parenthesis in `text` may turn out to open a cast, as in `(bool)0`.
    let mut last_parenthesis = None;
    let mut rest = name.as_str();
    while let Some(token) = take_token(&mut rest) {
        match token {
            "(" if let Some(instance) = rest.strip_prefix("instance ") => {
                let (number, after) = instance.split_once(')').unwrap_or_default();
                text.push_str(number);
                rest = after;
            }
            "(" => {
                last_parenthesis = Some(text.len());
                text.push('(');
            }
            ")" if starts_with_number(rest)
                && let Some(cast) = last_parenthesis.take() =>
            {
                text.truncate(cast);
            }
            "true" => text.push('1'),
            "false" => text.push('0'),
            "const" | "{" | "}" | "[" | "]" | "#" | "'" => {}
            _ if starts_with_number(token) => {
                text.push_str(token.trim_end_matches(['u', 'l', 'U', 'L']));
            }
            _ => text.push_str(token.trim()),
        }
    }
    text
}

/// Takes a word, or else one character, from the start of `rest`.
fn take_token<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let first = rest.chars().next()?;
    let word_len = rest
        .find(|letter| !is_in_word(letter))
        .unwrap_or(rest.len());
    let (token, after) = rest.split_at(word_len.max(first.len_utf8()));
    *rest = after;
    Some(token)
}

fn starts_with_number(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit() || first == '-')
}

/// A kernel's name, as stored and as its author wrote it.
pub struct Spelling {
    /// The name as the image stores it.
    pub name: Name,
    /// The name as its author wrote it.
    pub demangled: String,
    /// How well each of the finder's patterns fits the name.
    fits: Vec<Option<Fit>>,
}

impl Spelling {
    /// Returns whether some pattern fits the name at all, or there is no pattern.
    pub fn is_candidate(&self) -> bool {
        self.fits.is_empty() || self.fits.iter().any(Option::is_some)
    }
}

/// Demangles and matches each kernel's name once, however many targets have it.
pub struct Finder {
    patterns: Vec<Pattern>,
    known: Mutex<HashMap<Name, Arc<Spelling>>>,
}

impl Finder {
    /// Makes a finder for the `patterns`. Without any, it finds every kernel.
    pub fn new(patterns: &[String]) -> Self {
        Self {
            patterns: patterns.iter().map(|typed| Pattern::new(typed)).collect(),
            known: Mutex::default(),
        }
    }

    /// Demangles `name`, and matches it against the patterns.
    pub fn spell(&self, name: &Name) -> Arc<Spelling> {
        if let Some(spelling) = self.known().get(name) {
            return spelling.clone();
        }

        // Other threads go on while this name is worked on.
        let demangled = wording::demangle(name);
        let mut fits = Vec::new();
        for pattern in &self.patterns {
            fits.push(pattern.fit(&name.text(), &demangled));
        }
        let spelling = Arc::new(Spelling {
            name: name.clone(),
            demangled,
            fits,
        });
        self.known().entry(name.clone()).or_insert(spelling).clone()
    }

    fn known(&self) -> MutexGuard<'_, HashMap<Name, Arc<Spelling>>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether `image` may hold a wanted kernel. A compressed image is not decompressed if
    /// its record or its first bytes tell that it holds none.
    pub fn may_be_in(&self, image: &Image) -> Result<bool> {
        if self.patterns.is_empty() || !image.is_compressed() {
            return Ok(true);
        }
        let Some(names) = announced_names(image)? else {
            return Ok(true);
        };
        Ok(names.iter().any(|name| self.spell(name).is_candidate()))
    }

    /// Returns a test of whether some pattern fits a name as well as it fits any of the
    /// `candidates`.
    pub fn best_among(
        &self,
        candidates: &mut dyn Iterator<Item = &Spelling>,
    ) -> impl Fn(&Spelling) -> bool + use<> {
        let mut best_fits = vec![None; self.patterns.len()];
        for spelling in candidates {
            for (best, &fit) in best_fits.iter_mut().zip(&spelling.fits) {
                *best = fit.max(*best);
            }
        }

        move |spelling| {
            let mut pairs = spelling.fits.iter().zip(&best_fits);
            best_fits.is_empty() || pairs.any(|(fit, best)| fit.is_some() && fit == best)
        }
    }
}

/// Returns the names of the kernels in `image`, if they can be had without decompressing all of it.
fn announced_names(image: &Image) -> Result<Option<Vec<Name>>> {
    if let Some(record) = image.record()
        && record.names().next().is_some()
    {
        return Ok(Some(record.names().cloned().collect()));
    }
    if image.stored.is_some() {
        return kernels::names_ahead(&image.data);
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 7] = [
        "add",
        "add_one",
        "_Z4copyPf",
        "_Z4copyPKf",
        "_ZN12_GLOBAL__N_14tileIfLj16ELb1EEEvPKT_i",
        "_ZN12_GLOBAL__N_14tileIfLj160ELb0EEEvPKT_i",
        "_ZTSZ4mainEUlvE_",
    ];

    #[test]
    fn a_name_is_found_as_each_tool_prints_it() {
        for (typed, expected) in [
            ("add", &[0][..]),
            ("add*", &[0, 1]),
            ("d_on", &[1]),
            ("ADD_ONE", &[1]),
            (" add_one.kd\n", &[1]),
            ("copy", &[2, 3]),
            ("copy(float*)", &[2]),
            ("tile", &[4, 5]),
            ("tile<float, 16u,", &[4]),
            (
                "void (anonymous namespace)::tile<float, 16u, true>(float const*, int)",
                &[4],
            ),
            (
                "void <unnamed>::tile<float, (unsigned int)160, (bool)0>(const T1 *, int)",
                &[5],
            ),
            (
                "void <unnamed>::tile<float, 16, 1>(const float *, in...",
                &[4],
            ),
            ("No kernel named _ZTSZ4mainEUlvE_ was found", &[6]),
            ("typeinfo name for main::{lambda()#1}", &[6]),
            ("main::[lambda() (instance 1)]", &[6]),
            ("…)::tile<…>", &[4, 5]),
            ("(anonymous namespace)::tile", &[4, 5]),
            ("tile<double>", &[]),
            ("", &[]),
        ] {
            let finder = Finder::new(&[typed.into()]);
            let spellings = NAMES.map(|name| finder.spell(&name.into()));
            let is_best = finder.best_among(&mut spellings.iter().map(|spelling| &**spelling));
            let found: Vec<usize> = (0..NAMES.len())
                .filter(|&at| is_best(&spellings[at]))
                .collect();
            assert_eq!(found, expected, "{typed}");
        }
    }
}
