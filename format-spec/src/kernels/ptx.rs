//! What PTX states about a kernel. Its registers are virtual, and its memory is laid out only by the assembler.

use std::collections::HashMap;

use memchr::memmem;
use xxhash_rust::xxh3::Xxh3;

use super::sections::Section;
use super::types::{Argument, Kernel, Reading, Wanted, threads};
use crate::image::ptx::{self, KernelText};
use crate::{Region, Result};

/// The names that the compiler numbers through the whole file start so.
const NUMBERED_PREFIXES: [&[u8]; 7] = [
    b"$L__",
    b"BB",
    b"LBB",
    b"__local_depot",
    b"prototype_",
    b"$str",
    b"__unnamed_",
];
/// A name in an anonymous namespace has this in it, and goes on with a hash of its file.
const ANONYMOUS_MARK: &[u8] = b"_GLOBAL__N_";
/// Most words are too short for such a name, and are not searched for the mark.
const SHORTEST_ANONYMOUS_NAME: usize = 17;

/// Reads the kernels of a PTX module.
pub(super) fn read(data: &Region, wanted: Wanted) -> Result<Reading> {
    let text = data.bytes()?;
    let mut reading = Reading::default();
    for entry in ptx::entries(data, &text)? {
        reading.kernels.push(kernel(&entry, wanted));
    }
    if wanted.sections {
        reading.sections = sections(&text, &reading.kernels);
    }
    Ok(reading)
}

fn sections(text: &[u8], kernels: &[Kernel]) -> Vec<Section> {
    let code: u64 = kernels.iter().map(|kernel| kernel.own_bytes).sum();
    let other = text.len() as u64 - code;
    // The only sections are those of the debug data, which come last.
    let debug_start = memmem::find(text, b".section").unwrap_or(text.len());
    let debug = other.min((text.len() - debug_start) as u64);
    vec![
        Section::new("PTX kernels", code),
        Section::new("PTX debug data", debug),
        Section::new("PTX functions and data", other - debug),
    ]
}

fn lines_without_comments(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n').map(|line| {
        let comment = memmem::find(line, b"//").unwrap_or(line.len());
        &line[..comment]
    })
}

fn without_comments(text: &[u8]) -> Vec<u8> {
    if !text.contains(&b'/') {
        return text.to_vec();
    }
    let lines: Vec<&[u8]> = lines_without_comments(text).collect();
    lines.join(&b' ')
}

fn kernel(entry: &KernelText, wanted: Wanted) -> Kernel {
    let header = without_comments(entry.header);
    let header = str::from_utf8(&header).unwrap_or_default();
    let (parameters, directives) = split_header(header).unwrap_or(("", header));

    let mut kernel = Kernel::new(entry.name.clone(), Some(entry.text.len() as u64));
    kernel.arguments = arguments(parameters);
    kernel.figures.max_threads = max_threads(directives);
    if wanted.digests {
        kernel.digest = Some(digest(entry));
    }
    kernel
}

/// Returns what stands between the parentheses, and what follows them.
fn split_header(header: &str) -> Option<(&str, &str)> {
    let (_name, rest) = header.split_once('(')?;
    rest.split_once(')')
}

fn max_threads(directives: &str) -> Option<u64> {
    let (_, rest) = directives
        .split_once(".reqntid")
        .or_else(|| directives.split_once(".maxntid"))?;
    let dimensions = rest.split('.').next()?;
    let numbers = dimensions.split(',');
    threads(numbers.filter_map(|number| number.trim().parse().ok()))
}

/// Each follows the last at its own alignment. Returns `None` where one has a type without a size.
fn arguments(parameters: &str) -> Option<Vec<Argument>> {
    let mut arguments = Vec::new();
    let mut end: u64 = 0;
    for parameter in parameters.split(',') {
        if parameter.trim().is_empty() {
            continue;
        }
        let (size, alignment) = size_and_alignment(parameter)?;
        let offset = end.checked_next_multiple_of(alignment)?;
        end = offset.checked_add(size)?;
        arguments.push(Argument::at(offset, size));
    }
    Some(arguments)
}

/// Reads a parameter such as `.param .align 16 .b8 name[48]`.
fn size_and_alignment(parameter: &str) -> Option<(u64, u64)> {
    let (declaration, count) = parameter.rsplit_once('[').unwrap_or((parameter, "1"));
    let count: u64 = count.trim().trim_end_matches(']').trim().parse().ok()?;

    // What follows `.ptr` describes the memory that the parameter points at.
    let mut words = declaration
        .split_ascii_whitespace()
        .take_while(|word| !word.starts_with(".ptr"));
    let element_size = words.clone().find_map(bits_of_type)? / 8;
    let mut alignment = element_size;
    if words.any(|word| word == ".align")
        && let Some(Ok(stated)) = words.next().map(str::parse)
    {
        alignment = stated;
    }
    Some((element_size.checked_mul(count)?, alignment))
}

/// Returns the width of a type such as `.u32`.
fn bits_of_type(word: &str) -> Option<u64> {
    let digits = word.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?;
    digits.parse().ok()
}

/// Source lines are left out, and the names that the compiler numbers through the whole file are numbered anew.
fn digest(entry: &KernelText) -> u128 {
    let mut hasher = Xxh3::new();
    let mut numbers = HashMap::new();
    for line in lines_without_comments(entry.text) {
        if is_source_line(line) {
            continue;
        }
        for token in line.chunk_by(|&a, &b| is_in_word(a) && is_in_word(b)) {
            if token[0].is_ascii_whitespace() {
                continue;
            }
            if is_numbered(token) {
                let next = numbers.len();
                hasher.update(&numbers.entry(token).or_insert(next).to_le_bytes());
            } else {
                hasher.update(token);
            }
        }
    }
    hasher.digest128()
}

fn is_source_line(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    line.starts_with(b".loc") && !line.starts_with(b".local")
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

fn is_numbered(word: &[u8]) -> bool {
    let is_anonymous =
        word.len() >= SHORTEST_ANONYMOUS_NAME && memmem::find(word, ANONYMOUS_MARK).is_some();
    is_anonymous
        || NUMBERED_PREFIXES
            .iter()
            .any(|prefix| word.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_alignment_of_what_a_pointer_points_at_does_not_move_it() {
        let found = arguments(
            ".param .u8 a, .param .u64 .ptr .align 1 b, .param .u8 c, .param .align 16 .b8 d[48]",
        );
        assert_eq!(
            found.unwrap(),
            [(0, 1), (8, 8), (16, 1), (32, 48)].map(|(offset, size)| Argument::at(offset, size))
        );
        assert_eq!(arguments(".param .texref t"), None);
    }
}
