//! The parts of a demangled name, and shorter forms of it.

const ANONYMOUS: &str = "(anonymous namespace)";

/// The deepest nesting of brackets that a shortened name is tried with.
const DEEPEST_TRIED: usize = 3;

/// Returns the name without its parameters, and without the return type, which is `void` for every
/// kernel.
pub fn function(demangled: &str) -> &str {
    let name = demangled.strip_prefix("void ").unwrap_or(demangled);
    match parameters_start(name) {
        Some(start) if start > 0 => &name[..start],
        _ => name,
    }
}

/// Returns where the parenthesis opens with which `name` ends.
fn parameters_start(name: &str) -> Option<usize> {
    if !name.ends_with(')') {
        return None;
    }
    let mut depth = 0;
    for (at, byte) in name.bytes().enumerate().rev() {
        match byte {
            b')' => depth += 1,
            b'(' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return Some(at);
        }
    }
    None
}

/// Returns the name that all instances of a template share.
pub fn template(demangled: &str) -> String {
    let name = folded(function(demangled), 0)
        .replace("<…>", "")
        .replace("(…)", "()");
    // A bracket that never closes is a part of the name.
    if name.is_empty() || name.contains('…') {
        return demangled.into();
    }
    name
}

/// Returns `name` with `…` for all that lies inside more than `deepest` brackets.
fn folded(name: &str, deepest: usize) -> String {
    let mut text = String::new();
    let mut open = Vec::new();
    // The parentheses of an anonymous namespace are a part of its name, which ends here.
    let mut namespace_end = 0;
    for (at, letter) in name.char_indices() {
        if letter == '(' && name[at..].starts_with(ANONYMOUS) {
            namespace_end = at + ANONYMOUS.len();
        }

        let depth_before = open.len();
        if at >= namespace_end {
            track_bracket(&mut open, letter, &name[..at]);
        }
        if depth_before.min(open.len()) > deepest {
            continue;
        }

        text.push(letter);
        let opens_fold = open.len() > deepest;
        if opens_fold && !name[at + 1..].starts_with([')', '>']) {
            text.push('…');
        }
    }
    text
}

/// Updates the `open` brackets for a `letter` that follows the text `before`.
fn track_bracket(open: &mut Vec<char>, letter: char, before: &str) {
    let innermost = open.last().copied();
    match letter {
        '(' => open.push(letter),
        // Between parentheses, angle brackets may be operators.
        '<' if innermost != Some('(') && !before.ends_with("operator") => open.push(letter),
        ')' if innermost == Some('(') => {
            open.pop();
        }
        '>' if innermost == Some('<') => {
            open.pop();
        }
        _ => {}
    }
}

/// Returns the name in at most `width` characters. The parameters go first, then the innermost
/// template arguments, and then the namespaces.
pub fn shortened(demangled: &str, width: usize) -> String {
    let name = function(demangled);
    for form in [demangled, name] {
        if form.chars().count() <= width {
            return form.into();
        }
    }
    for depth in (1..=DEEPEST_TRIED).rev() {
        let form = folded(name, depth);
        if form.chars().count() <= width {
            return form;
        }
    }

    let bare = folded(name, 0);
    let excess = bare.chars().count().saturating_sub(width);
    if excess > 0 {
        let end: String = bare.chars().skip(excess + 1).collect();
        return format!("…{end}");
    }

    // The first arguments often tell instances apart.
    let outline = folded(name, 1);
    if let Some(template) = bare.strip_suffix("<…>")
        && outline.starts_with(template)
    {
        let start: String = outline.chars().take(width - 2).collect();
        return format!("{start}…>");
    }
    bare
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
