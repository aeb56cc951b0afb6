//! The parts of a demangled name, and shorter forms of it.

const ANONYMOUS: &str = "(anonymous namespace)";

/// Without the return type, which is `void` for every kernel, and without the parameters.
pub fn function(demangled: &str) -> &str {
    let name = demangled.strip_prefix("void ").unwrap_or(demangled);
    let mut depth = 0;
    let opens_parameters = |&(_, byte): &(usize, u8)| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    };
    let start = name
        .ends_with(')')
        .then(|| name.bytes().enumerate().rev().find(opens_parameters))
        .flatten();
    start
        .filter(|&(start, _)| start > 0)
        .map_or(name, |(start, _)| &name[..start])
}

/// The name that all instances of a template share.
pub fn template(demangled: &str) -> String {
    let name = folded(function(demangled), 0)
        .replace("<…>", "")
        .replace("(…)", "()");
    // A bracket that never closes is a part of the name.
    if name.is_empty() || name.contains('…') {
        demangled.into()
    } else {
        name
    }
}

/// With `…` for all that lies inside more than `deepest` brackets.
fn folded(name: &str, deepest: usize) -> String {
    let (mut text, mut open, mut kept_until) = (String::new(), Vec::new(), 0);
    for (at, letter) in name.char_indices() {
        if letter == '(' && name[at..].starts_with(ANONYMOUS) {
            kept_until = at + ANONYMOUS.len();
        }
        let depth = open.len();
        match (letter, open.last()) {
            _ if at < kept_until => {}
            // Between parentheses, angle brackets may be operators.
            ('(', _) | ('<', None | Some('<'))
                if letter == '(' || !name[..at].ends_with("operator") =>
            {
                open.push(letter)
            }
            (')', Some('(')) | ('>', Some('<')) => _ = open.pop(),
            _ => {}
        }
        if depth.min(open.len()) <= deepest {
            text.push(letter);
            text.extend(
                (open.len() > deepest && !name[at + 1..].starts_with([')', '>'])).then_some('…'),
            );
        }
    }
    text
}

/// At most `width` characters. The parameters go first, then the innermost template arguments, then namespaces.
pub fn shortened(demangled: &str, width: usize) -> String {
    let fits = |text: &String| text.chars().count() <= width;
    let name = function(demangled);
    let forms = [demangled, name]
        .map(String::from)
        .into_iter()
        .chain([3, 2, 1].into_iter().map(|depth| folded(name, depth)));
    if let Some(form) = forms.into_iter().find(fits) {
        return form;
    }
    // The first arguments often tell instances apart.
    let (outline, bare) = (folded(name, 1), folded(name, 0));
    match bare.chars().count().checked_sub(width) {
        Some(excess @ 1..) => "…".chars().chain(bare.chars().skip(excess + 1)).collect(),
        _ if bare
            .strip_suffix("<…>")
            .is_some_and(|start| outline.starts_with(start)) =>
        {
            outline
                .chars()
                .take(width - 2)
                .chain("…>".chars())
                .collect()
        }
        _ => bare,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: &str = "void at::(anonymous namespace)::fill<float, pair<int, vec<4> >, (3>2)>(float*, int (*)(int))";

    #[test]
    fn instances_share_their_templates_name() {
        assert_eq!(template(LONG), "at::(anonymous namespace)::fill");
        assert_eq!(
            template("Outer<int>::run(int*)::{lambda(id<1>)#1}"),
            "Outer::run()::{lambda()#1}"
        );
        assert_eq!(template("scale"), "scale");
    }

    #[test]
    fn a_long_name_loses_its_least_telling_parts_first() {
        assert_eq!(shortened(LONG, 200), LONG);
        assert_eq!(
            shortened(LONG, 70),
            "at::(anonymous namespace)::fill<float, pair<int, vec<4> >, (3>2)>"
        );
        assert_eq!(
            shortened(LONG, 55),
            "at::(anonymous namespace)::fill<float, pair<…>, (…)>"
        );
        assert_eq!(
            shortened(LONG, 40),
            "at::(anonymous namespace)::fill<float,…>"
        );
        assert_eq!(shortened(LONG, 12), "…e)::fill<…>");
    }
}
