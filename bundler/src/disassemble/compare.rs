//! The instructions that differ between two builds of a kernel.
//!
//! One new instruction moves every later address, and gives every later label, id and virtual
//! register another number. So lines are aligned without those numbers. Two aligned lines are the
//! same if each old number has become the same new number as everywhere else.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, Instant};

use fatbundle_format::Kind;
use similar::{Algorithm, DiffTag};

use super::Assembly;

/// A change is shown with so many lines before and after it.
const CONTEXT_LINES: usize = 3;

/// After so long, a coarser alignment is taken in place of the best one.
const PATIENCE: Duration = Duration::from_secs(2);

/// The names that a compiler numbers through start so.
const NUMBERED_PREFIXES: [&str; 6] = ["%", ".L", "$L", "$__internal", "BB", "__local_depot"];

/// PTX has these registers, whose numbers have a meaning.
const SPECIAL_REGISTERS: [&str; 3] = ["%pm", "%envreg", "%clock"];

/// Some changes that lie close together, with the lines around them.
pub struct Hunk {
    /// The number of its first line among the old instructions.
    pub old_start: usize,
    /// The number of its first line among the new instructions.
    pub new_start: usize,
    /// Its lines.
    pub lines: Vec<HunkLine>,
}

/// One line of a [`Hunk`].
#[derive(Clone)]
pub struct HunkLine {
    /// What has become of it.
    pub change: LineChange,
    /// The instruction, without its address and its encoding.
    pub text: String,
}

/// What has become of a line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LineChange {
    /// Both builds have it.
    Kept,
    /// Only the old build has it.
    Removed,
    /// Only the new build has it.
    Added,
}

impl Hunk {
    /// Returns the line that `diff -u` would put above it.
    pub fn heading(&self) -> String {
        format!(
            "@@ -{},{} +{},{} @@",
            self.old_start,
            count_without(&self.lines, LineChange::Added),
            self.new_start,
            count_without(&self.lines, LineChange::Removed)
        )
    }
}

impl HunkLine {
    fn new(change: LineChange, text: &str) -> Self {
        let text = text.into();
        Self { change, text }
    }
}

impl fmt::Display for HunkLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = match self.change {
            LineChange::Kept => ' ',
            LineChange::Removed => '-',
            LineChange::Added => '+',
        };
        write!(f, "{sign} {}", self.text)
    }
}

fn count_without(lines: &[HunkLine], change: LineChange) -> usize {
    lines.iter().filter(|line| line.change != change).count()
}

/// Returns the changes from the `old` build of a kernel to the `new` one.
pub fn hunks(old: &Assembly, new: &Assembly) -> Vec<Hunk> {
    let lines = align(&instructions(old), &instructions(new));
    let mut is_shown = vec![false; lines.len()];
    for (position, line) in lines.iter().enumerate() {
        if line.change != LineChange::Kept {
            let end = lines.len().min(position + CONTEXT_LINES + 1);
            is_shown[position.saturating_sub(CONTEXT_LINES)..end].fill(true);
        }
    }

    let mut hunks = Vec::new();
    let mut old_start = 1;
    let mut new_start = 1;
    let mut rest = &lines[..];
    for run in is_shown.chunk_by(|a, b| a == b) {
        let (own, later) = rest.split_at(run.len());
        if run[0] {
            hunks.push(Hunk {
                old_start,
                new_start,
                lines: own.to_vec(),
            });
        }
        old_start += count_without(own, LineChange::Added);
        new_start += count_without(own, LineChange::Removed);
        rest = later;
    }
    hunks
}

/// Returns the lines without addresses, encodings, comments and the lines of the source.
fn instructions(assembly: &Assembly) -> Vec<String> {
    let mut instructions = Vec::new();
    for line in &assembly.lines {
        let mut line = line.trim();
        if assembly.kind != Kind::Spirv {
            line = without_address(line.split("//").next().unwrap_or_default());
        }
        let words: Vec<&str> = line.split_whitespace().collect();
        if !matches!(words.first(), None | Some(&(".loc" | "OpLine"))) {
            instructions.push(words.join(" "));
        }
    }
    instructions
}

/// `nvdisasm` starts an instruction with `/*0010*/`. `llvm-objdump` starts a label, and an
/// instruction for a CPU, with the bare digits.
fn without_address(line: &str) -> &str {
    if let Some(rest) = line.strip_prefix("/*")
        && let Some((_, instruction)) = rest.split_once("*/")
    {
        return instruction;
    }
    let rest = line.trim_start_matches(|letter: char| letter.is_ascii_hexdigit());
    match rest.split_once('\t') {
        _ if rest.starts_with(" <") => rest,
        Some((encoding, instruction)) if encoding.starts_with(": ") => instruction,
        _ => line,
    }
}

/// Returns all lines of both builds, each marked with what has become of it.
fn align(old: &[String], new: &[String]) -> Vec<HunkLine> {
    let old_shapes: Vec<String> = old.iter().map(|line| without_numbers(line)).collect();
    let new_shapes: Vec<String> = new.iter().map(|line| without_numbers(line)).collect();
    let deadline = Some(Instant::now() + PATIENCE);
    let steps =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old_shapes, &new_shapes, deadline);

    let mut renumbering = Renumbering::default();
    let mut lines = Vec::new();
    for step in steps {
        let old = &old[step.old_range()];
        let new = &new[step.new_range()];
        if step.tag() != DiffTag::Equal {
            lines.extend(old.iter().map(|it| HunkLine::new(LineChange::Removed, it)));
            lines.extend(new.iter().map(|it| HunkLine::new(LineChange::Added, it)));
            continue;
        }
        for (old, new) in old.iter().zip(new) {
            if renumbering.explains(old, new) {
                lines.push(HunkLine::new(LineChange::Kept, new));
            } else {
                lines.push(HunkLine::new(LineChange::Removed, old));
                lines.push(HunkLine::new(LineChange::Added, new));
            }
        }
    }

    // Within a run of changes, the old lines come first.
    for run in lines.split_mut(|line| line.change == LineChange::Kept) {
        run.sort_by_key(|line| line.change);
    }
    lines
}

/// Which number each label, id and virtual register has got in the new build.
#[derive(Default)]
struct Renumbering<'a> {
    new_of: HashMap<&'a str, &'a str>,
    old_of: HashMap<&'a str, &'a str>,
}

impl<'a> Renumbering<'a> {
    /// Returns whether two lines of one shape agree with the earlier ones. If so, it learns from them.
    fn explains(&mut self, old: &'a str, new: &'a str) -> bool {
        let mut learnt = Vec::new();
        for (old, new) in numbered_names(old).zip(numbered_names(new)) {
            if self.new_of.get(old) == Some(&new) {
                continue;
            }
            if self.new_of.contains_key(old) || self.old_of.contains_key(new) {
                self.forget(&learnt);
                return false;
            }
            self.new_of.insert(old, new);
            self.old_of.insert(new, old);
            learnt.push(old);
        }
        true
    }

    fn forget(&mut self, old_names: &[&'a str]) {
        for old in old_names {
            if let Some(new) = self.new_of.remove(old) {
                self.old_of.remove(new);
            }
        }
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_$%.".contains(letter)
}

fn is_numbered(name: &str) -> bool {
    NUMBERED_PREFIXES.iter().any(|it| name.starts_with(it))
        && !SPECIAL_REGISTERS.iter().any(|it| name.starts_with(it))
}

fn numbered_names(line: &str) -> impl Iterator<Item = &str> {
    let names = line.split(|letter| !is_in_name(letter));
    names.filter(|name| is_numbered(name))
}

fn without_numbers(line: &str) -> String {
    let mut shape = String::new();
    for word in line.split_inclusive(|letter| !is_in_name(letter)) {
        if is_numbered(word) {
            shape.extend(word.chars().filter(|letter| !letter.is_ascii_digit()));
        } else {
            shape += word;
        }
    }
    shape
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assembly(kind: Kind, text: &str) -> Assembly {
        let lines = text.split('|').map(String::from).collect();
        Assembly { kind, lines }
    }

    /// Returns the lines that are not kept. In the texts, a bar ends a line.
    fn changes(kind: Kind, old: &str, new: &str) -> Vec<String> {
        let hunks = hunks(&assembly(kind, old), &assembly(kind, new));
        let lines = hunks.iter().flat_map(|hunk| &hunk.lines);
        let changed = lines.filter(|line| line.change != LineChange::Kept);
        changed.map(ToString::to_string).collect()
    }

    #[test]
    fn addresses_and_new_numbers_are_no_change() {
        let old = "/*0000*/ MOV R1, R2 ;|.L_x_7:|/*0010*/ BRA `(.L_x_7);";
        let new = "/*0000*/ NOP;|/*0010*/ MOV R1, R2 ;|.L_x_9:|/*0020*/ BRA `(.L_x_9);";
        assert_eq!(changes(Kind::Cubin, old, new), ["+ NOP;"]);

        let old = "0000000000001000 <loop>:|\ts_endpgm  // 000000001000: BF810000";
        let new = "0000000000001200 <loop>:|\ts_endpgm  // 000000001200: BF810000";
        assert!(changes(Kind::AmdCodeObject, old, new).is_empty());
    }

    #[test]
    fn swapped_operands_are_a_change_although_only_numbers_differ() {
        let old = "ld %r1, [a];|ld %r2, [b];|sub %r3, %r1, %r2;|st [c], %r3;";
        let new = "ld %r5, [a];|ld %r6, [b];|sub %r7, %r6, %r5;|st [c], %r7;";
        assert_eq!(
            changes(Kind::Ptx, old, new),
            ["- sub %r3, %r1, %r2;", "+ sub %r7, %r6, %r5;"]
        );
    }

    #[test]
    fn a_hunk_says_where_it_lies() {
        let old = assembly(Kind::Ptx, "a|b|c|d|e|f|g|h|i|j");
        let new = assembly(Kind::Ptx, "a|b|c|d|e|x|y|g|h|i|j");
        assert_eq!(hunks(&old, &new)[0].heading(), "@@ -3,7 +3,8 @@");
    }
}
