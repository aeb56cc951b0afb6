//! NVIDIA's PTX text.

use memchr::memmem;

use super::{Details, Kernel, processor};
use crate::{Error, Name, Region, Result};

const ENTRY: &[u8] = b".entry";
/// Variables matter only in a module without kernels, and as every kernel has code, such a module is shorter than this.
const LARGEST_WITHOUT_KERNELS: usize = 1 << 16;

/// Tells whether `head` is the start of PTX, which has only comments before its version.
pub(super) fn is_ptx(head: &[u8]) -> bool {
    for line in head.split(|&byte| byte == b'\n') {
        let line = line.trim_ascii();
        if !line.is_empty() && !line.starts_with(b"//") {
            return line.starts_with(b".version");
        }
    }
    false
}

/// Returns the GPU, the kernels and the variables of a module.
pub(super) fn inspect(data: &Region) -> Result<Details> {
    let (gpu, _) = processor::of_ptx(data)?;
    let text = data.bytes()?;
    let mut details = Details {
        arch: Some("nvptx64".into()),
        gpu,
        ..Details::default()
    };
    for entry in entries(data, &text)? {
        details
            .kernels
            .push(Kernel::new(entry.name, entry.text.len() as u64));
    }
    if text.len() < LARGEST_WITHOUT_KERNELS {
        let lines = text.split(|&byte| byte == b'\n');
        details.variables = lines.filter_map(defined_variable).collect();
    }
    Ok(details)
}

/// Returns the variable that a line defines for the host to find, as in `.visible .global .align 4 .u32 counter;`.
pub(super) fn defined_variable(line: &[u8]) -> Option<Name> {
    let mut words = line
        .split(|byte| b" \t[=;".contains(byte))
        .take_while(|word| *word != b".extern");
    // The state space is the first word, or follows the linkage.
    if !is_for_host(words.next()?) && !is_for_host(words.next()?) {
        return None;
    }
    Some(words.find(|word| is_identifier(word))?.into())
}

fn is_for_host(state_space: &[u8]) -> bool {
    state_space == b".global" || state_space == b".const"
}

/// Tells whether a word is a name from the source, and no directive, number or name of the compiler's own.
fn is_identifier(word: &[u8]) -> bool {
    word.first()
        .is_some_and(|first| !b".$".contains(first) && !first.is_ascii_digit())
}

/// The text of one kernel.
pub struct KernelText<'a> {
    /// The kernel's name.
    pub name: Name,
    /// The text from `.entry` to the body: the parameters and the directives.
    pub header: &'a [u8],
    /// The text from `.entry` to the end of the body.
    pub text: &'a [u8],
    /// The same with what precedes it on its first line, such as `.visible`.
    pub lines: &'a [u8],
}

/// Returns the kernels that a module defines. `text` is the bytes of `data`.
pub fn entries<'a>(data: &Region, text: &'a [u8]) -> Result<Vec<KernelText<'a>>> {
    let finder = memmem::Finder::new(ENTRY);
    let mut entries = Vec::new();
    let mut done = 0;
    while let Some(distance) = finder.find(&text[done..]) {
        let start = done + distance;
        let line_start = match memchr::memrchr(b'\n', &text[done..start]) {
            Some(line_break) => done + line_break + 1,
            None => done,
        };
        done = start + ENTRY.len();
        let is_in_comment = memmem::find(&text[line_start..start], b"//").is_some();
        let is_whole_word = text.get(done).is_some_and(u8::is_ascii_whitespace);
        if is_in_comment || !is_whole_word {
            continue;
        }

        let name = first_word(&text[done..]);
        data.check_name(start as u64, name.len() as u64, "a kernel's name")?;
        let name = Name::from(name);
        done += memchr::memchr2(b'{', b';', &text[done..]).ok_or_else(|| cut_short(data, &name))?;
        // A declaration has no body.
        if text[done] == b';' {
            continue;
        }

        let body_start = done;
        done = block_end(text, body_start).ok_or_else(|| cut_short(data, &name))?;
        entries.push(KernelText {
            name,
            header: &text[start..body_start],
            text: &text[start..done],
            lines: &text[line_start..done],
        });
    }
    Ok(entries)
}

fn first_word(text: &[u8]) -> &[u8] {
    let mut words = text
        .trim_ascii_start()
        .split(|byte| byte.is_ascii_whitespace() || b"({;".contains(byte));
    words.next().unwrap_or_default()
}

fn cut_short(data: &Region, kernel: &Name) -> Error {
    data.damaged(
        data.len(),
        format!("the PTX text ends inside the kernel {kernel}"),
    )
}

/// Returns where the block that opens at `start` ends. Braces in comments do not count.
fn block_end(text: &[u8], start: usize) -> Option<usize> {
    let mut depth = 0;
    let mut position = start;
    loop {
        position += memchr::memchr3(b'{', b'}', b'/', &text[position..])?;
        match text[position..] {
            [b'{', ..] => depth += 1,
            [b'}', ..] if depth == 1 => return Some(position + 1),
            [b'}', ..] => depth -= 1,
            [b'/', b'/', ..] => position += memchr::memchr(b'\n', &text[position..])?,
            _ => {}
        }
        position += 1;
    }
}
