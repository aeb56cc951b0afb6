//! Finds kernels by a glob, by a part of a name, or by a name as another tool prints it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use fatbundle_format::{Image, Name, Result, kernels};
use wildmatch::WildMatch;

use super::names;
use crate::io::text;

/// How well a pattern fits a name. Only the kernels that it fits best are chosen, so `add` is not also `add_one`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    OtherParameters,
    PartInOtherCase,
    Part,
    OtherSpelling,
    Whole,
    Signature,
}

struct Pattern {
    text: String,
    glob: WildMatch,
    plain: String,
    plain_function: String,
}

impl Pattern {
    fn new(typed: &str) -> Self {
        let pasted = typed
            .trim()
            .trim_matches(['"', '\'', '`', '‘', '’', '“', '”'])
            .trim_end_matches(['.', '…']);
        let pasted = pasted
            .trim_end_matches(" [clone .kd]")
            .trim_end_matches(".kd");
        let pasted = pasted
            .trim_start_matches("typeinfo name for ")
            .trim_start_matches("__global__ ");
        // A message quotes a mangled name among other words.
        let mut words = pasted.split(|letter| !is_in_word(letter));
        let pasted = words.find(|word| word.starts_with("_Z")).unwrap_or(pasted);
        let (plain, plain_function) = (plain(pasted), plain(names::function(pasted)));
        Self {
            text: typed.into(),
            glob: WildMatch::new(typed),
            plain,
            plain_function,
        }
    }

    fn fit(&self, stored: &str, demangled: &str) -> Option<Fit> {
        // As a glob, the star of a pointer would match other overloads too.
        if self.text == demangled && demangled.ends_with(')') {
            return Some(Fit::Signature);
        }
        let (function, before_parameters) = (
            names::function(demangled),
            demangled.split('(').next().unwrap_or_default(),
        );
        if [stored, demangled, before_parameters, function]
            .iter()
            .any(|name| self.glob.matches(name))
        {
            return Some(Fit::Whole);
        }
        let (whole, function) = (plain(demangled), plain(function));
        let spellings = [stored, &whole, &function];
        let in_lower_case = |part: String| {
            spellings
                .iter()
                .any(|name| name.to_lowercase().contains(&part))
        };
        match &*self.plain {
            "" => None,
            part if spellings.contains(&part) => Some(Fit::OtherSpelling),
            part if spellings.iter().any(|name| name.contains(part))
                || demangled.contains(&self.text) =>
            {
                Some(Fit::Part)
            }
            part if in_lower_case(part.to_lowercase()) => Some(Fit::PartInOtherCase),
            _ => (self.plain_function == function).then_some(Fit::OtherParameters),
        }
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

/// Without all that demanglers and profilers disagree on: spaces, the place of `const`, and how they write literals,
/// lambdas and unnamed namespaces.
fn plain(name: &str) -> String {
    let name = name.strip_prefix("void ").unwrap_or(name);
    let name = name
        .replace("(anonymous namespace)", "")
        .replace("<unnamed>", "")
        .replace("(void)", "()");
    let (mut text, mut cast, mut rest) = (String::new(), None, &*name);
    while let Some(first) = rest.chars().next() {
        let len = rest
            .find(|letter| !is_in_word(letter))
            .unwrap_or(rest.len())
            .max(first.len_utf8());
        let token;
        (token, rest) = rest.split_at(len);
        match token {
            "(" if rest.starts_with("instance ") => {
                let (number, after) = rest["instance ".len()..]
                    .split_once(')')
                    .unwrap_or_default();
                (text, rest) = (text + number, after);
            }
            "(" => (cast, text) = (Some(text.len()), text + "("),
            ")" if rest.starts_with(|next: char| next.is_ascii_digit() || next == '-')
                && cast.is_some() =>
            {
                text.truncate(cast.take().unwrap_or_default());
            }
            "true" => text.push('1'),
            "false" => text.push('0'),
            "const" | "{" | "}" | "[" | "]" | "#" | "'" => {}
            _ if first.is_ascii_digit() => text += token.trim_end_matches(['u', 'l', 'U', 'L']),
            _ => text += token.trim(),
        }
    }
    text
}

/// A kernel's name, as stored and as its author wrote it.
pub struct Spelling {
    pub name: Name,
    pub demangled: String,
    fits: Vec<Option<Fit>>,
}

impl Spelling {
    pub fn is_candidate(&self) -> bool {
        self.fits.is_empty() || self.fits.iter().any(Option::is_some)
    }
}

/// Demangles and matches each name once, however many targets have it.
pub struct Finder {
    patterns: Vec<Pattern>,
    known: Mutex<HashMap<Name, Arc<Spelling>>>,
}

impl Finder {
    pub fn new(patterns: &[String]) -> Self {
        Self {
            patterns: patterns.iter().map(|typed| Pattern::new(typed)).collect(),
            known: Mutex::default(),
        }
    }

    pub fn spell(&self, name: &Name) -> Arc<Spelling> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(spelling) = known().get(name) {
            return spelling.clone();
        }
        let demangled = text::demangle(name);
        let fits = self
            .patterns
            .iter()
            .map(|pattern| pattern.fit(&name.text(), &demangled))
            .collect();
        known()
            .entry(name.clone())
            .or_insert(Arc::new(Spelling {
                name: name.clone(),
                demangled,
                fits,
            }))
            .clone()
    }

    /// Whether the image must be decompressed, as far as its record or its first bytes tell.
    pub fn may_be_in(&self, image: &Image) -> Result<bool> {
        let names = match image
            .record()
            .filter(|record| record.names().next().is_some())
        {
            _ if self.patterns.is_empty() || !image.is_compressed() => None,
            Some(record) => Some(record.names().cloned().collect()),
            None if image.stored.is_some() => kernels::names_ahead(&image.data)?,
            None => None,
        };
        Ok(names.is_none_or(|names: Vec<Name>| {
            names.iter().any(|name| self.spell(name).is_candidate())
        }))
    }

    /// Tells which of the `candidates` some pattern fits as well as it fits any.
    pub fn best_among(
        &self,
        candidates: &mut dyn Iterator<Item = &Spelling>,
    ) -> impl Fn(&Spelling) -> bool + use<> {
        let mut best = vec![None; self.patterns.len()];
        for spelling in candidates {
            best.iter_mut()
                .zip(&spelling.fits)
                .for_each(|(best, fit)| *best = (*best).max(*fit));
        }
        move |spelling| {
            best.is_empty()
                || best
                    .iter()
                    .zip(&spelling.fits)
                    .any(|(best, fit)| fit.is_some() && fit == best)
        }
    }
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
            ("tile<double>", &[]),
            ("", &[]),
        ] {
            let finder = Finder::new(&[typed.into()]);
            let spellings = NAMES.map(|name| finder.spell(&name.into()));
            let is_best = finder.best_among(&mut spellings.iter().map(|spelling| &**spelling));
            assert_eq!(
                Vec::from_iter((0..NAMES.len()).filter(|&at| is_best(&spellings[at]))),
                expected,
                "{typed}"
            );
        }
    }
}
