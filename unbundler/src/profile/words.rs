//! The words of a demangled name on which all demanglers and profilers agree.
//!
//! They disagree on parameters, casts, literals and lambdas, and Nsight Compute leaves out
//! namespaces. What is left is the function's own name, followed by its template arguments.

/// Words that one tool prints and another does not.
const OPTIONAL_WORDS: [&str; 6] = ["void", "const", "volatile", "unnamed", "abi", "cxx11"];

/// Nsight's tools number a lambda as in `[lambda(int) (instance 2)]`.
const LAMBDA_NUMBER: &str = "(instance ";

const ELLIPSES: [&str; 2] = ["…", "..."];

/// A name in the form in which it is compared.
#[derive(Debug, PartialEq)]
pub(super) struct Words<'a> {
    /// The function's name, and then the words of its template arguments.
    pub all: Vec<&'a str>,
    /// Whether it was cut short before its parameters.
    pub is_cut: bool,
}

/// Returns `name` without the dots that show that it was cut short.
pub(super) fn without_ellipsis(name: &str) -> &str {
    let mut shorter = ELLIPSES.iter().filter_map(|dots| name.strip_suffix(dots));
    shorter.next().unwrap_or(name)
}

impl<'a> Words<'a> {
    pub(super) fn of(name: &'a str) -> Self {
        let mut rest = without_ellipsis(name);
        let has_ellipsis = rest.len() < name.len();
        let mut all = Vec::new();
        let mut depth = 0_usize;
        while let Some(first) = rest.chars().next() {
            if is_in_word(first) {
                let word = take_word(&mut rest);
                // What stands before the function's own name is its return type or its class.
                if depth == 0 && word.is_some() {
                    all.clear();
                }
                all.extend(word);
                continue;
            }
            if let Some(number) = rest.strip_prefix(LAMBDA_NUMBER) {
                rest = number;
                continue;
            }
            if first == '(' {
                let after = behind_parentheses(rest);
                // The kernel's own parameters end it, and may be cut short without harm.
                if depth == 0 && !all.is_empty() && after.is_none_or(|it| !it.starts_with("::")) {
                    return Self { all, is_cut: false };
                }
                let Some(after) = after else {
                    return Self { all, is_cut: true };
                };
                rest = after;
                continue;
            }
            match first {
                '<' => depth += 1,
                '>' => depth = depth.saturating_sub(1),
                _ => {}
            }
            rest = &rest[first.len_utf8()..];
        }
        Self {
            all,
            is_cut: has_ellipsis || depth > 0,
        }
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

/// Takes the word that `rest` starts with, and returns it unless the tools disagree on it.
fn take_word<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let end = rest
        .find(|letter| !is_in_word(letter))
        .unwrap_or(rest.len());
    let (word, after) = rest.split_at(end);
    *rest = after;
    if after.starts_with("::") || OPTIONAL_WORDS.contains(&word) {
        return None;
    }
    Some(match word {
        "true" => "1",
        "false" => "0",
        _ if word.starts_with(|first: char| first.is_ascii_digit()) => {
            word.trim_end_matches(['u', 'l', 'U', 'L'])
        }
        _ => word,
    })
}

/// Returns what follows the parenthesis that closes the one with which `text` starts.
fn behind_parentheses(text: &str) -> Option<&str> {
    let mut depth = 0;
    for (position, byte) in text.bytes().enumerate() {
        match byte {
            b'(' => depth += 1,
            b')' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return Some(&text[position + 1..]);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::Words;

    #[test]
    fn every_tool_gives_the_same_words() {
        let spellings = [
            "void at::native::(anonymous namespace)::fill<4u, true, at::native::run(int const&)::{lambda(float)#2}>(int, float*)",
            "void at::native::<unnamed>::fill<(unsigned int)4, (bool)1, void at::native::run(const int &)::[lambda(float) (instance 2)]>(int, T3)",
            "void at::fill<4, 1, at::run(const int &)::[lambda(float) (instance 2)]>(int, T3)",
            "std::enable_if<(4>(0)), void>::type at::fill<4, 1, run()::{lambda()#2}>(int)",
            "fill<4, 1, run()::[lambda() (instance 2)]>(in…",
        ];
        for name in spellings {
            let words = Words::of(name);
            assert_eq!(
                words.all,
                ["fill", "4", "1", "run", "lambda", "2"],
                "{name}"
            );
            assert!(!words.is_cut, "{name}");
        }
    }

    #[test]
    fn a_name_shows_where_it_was_cut() {
        for name in [
            "void fill<4, at::na",
            "void fill<4, (unsigned",
            "sm90_xmma_gemm...",
            "at::fi…",
        ] {
            assert!(Words::of(name).is_cut, "{name}");
        }
        assert!(!Words::of("sm90_xmma_gemm").is_cut);
    }
}
