//! What PTX states about a kernel. Its registers are virtual, and its memory is laid out only by the assembler.

use std::collections::HashMap;

use memchr::memmem;
use xxhash_rust::xxh3::Xxh3;

use super::sections::Section;
use super::types::{Argument, Kernel, Reading, Wanted, threads};
use crate::image::ptx::{self, Entry};
use crate::{Region, Result};

pub(super) fn read(data: &Region, wanted: Wanted) -> Result<Reading> {
    let text = data.read_all()?;
    let kernels: Vec<Kernel> = ptx::entries(data, &text)?
        .iter()
        .map(|entry| kernel(entry, wanted))
        .collect();
    let mut sections = Vec::new();
    if wanted.sections {
        let code: u64 = kernels.iter().map(|kernel| kernel.own_bytes).sum();
        // The only sections are those of the debug data, which come last.
        let debug = memmem::find(&text, b".section")
            .map_or(0, |start| data.len() - start as u64)
            .min(data.len() - code);
        let parts = [
            ("PTX kernels", code),
            ("PTX debug data", debug),
            ("PTX functions and data", data.len() - code - debug),
        ];
        sections.extend(parts.map(|(name, size)| Section::new(name, size)));
    }
    Ok(Reading { kernels, sections })
}

fn lines_without_comments(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
        .map(|line| &line[..memmem::find(line, b"//").unwrap_or(line.len())])
}

fn kernel(entry: &Entry, wanted: Wanted) -> Kernel {
    let mut kernel = Kernel::new(entry.name.clone(), Some(entry.text.len() as u64));
    let header = match memchr::memchr(b'/', entry.header) {
        Some(_) => lines_without_comments(entry.header)
            .collect::<Vec<_>>()
            .join(&b' '),
        None => entry.header.to_vec(),
    };
    let header = str::from_utf8(&header).unwrap_or_default();
    let (parameters, directives) = header
        .split_once('(')
        .and_then(|(_, rest)| rest.split_once(')'))
        .unwrap_or(("", header));
    kernel.arguments = arguments(parameters);
    let limit = [".reqntid", ".maxntid"]
        .iter()
        .find_map(|directive| directives.split_once(directive));
    let dimensions = limit
        .and_then(|(_, rest)| rest.split('.').next())
        .unwrap_or_default();
    kernel.figures.max_threads = threads(
        dimensions
            .split(',')
            .filter_map(|number| number.trim().parse().ok()),
    );
    kernel.digest = wanted.digests.then(|| digest(entry));
    kernel
}

/// Each follows the last at its own alignment. `None` where one has a type without a size.
fn arguments(parameters: &str) -> Option<Vec<Argument>> {
    let mut end = 0_u64;
    let argument = |parameter: &str| {
        let (declaration, count) = parameter.rsplit_once('[').unwrap_or((parameter, "1"));
        let mut words = declaration
            .split_ascii_whitespace()
            .take_while(|word| !word.starts_with(".ptr"));
        let bits = |word: &str| {
            word.strip_prefix('.')?
                .strip_prefix(['b', 'u', 's', 'f'])?
                .parse::<u64>()
                .ok()
        };
        let element = words.clone().find_map(bits)? / 8;
        let stated = words
            .find(|word| *word == ".align")
            .and(words.next())
            .and_then(|number| number.parse().ok());
        let size = element.checked_mul(count.trim().trim_end_matches(']').trim().parse().ok()?)?;
        let offset = end.checked_next_multiple_of(stated.unwrap_or(element))?;
        end = offset.checked_add(size)?;
        Some(Argument::at(offset, size))
    };
    parameters
        .split(',')
        .filter(|parameter| !parameter.trim().is_empty())
        .map(argument)
        .collect()
}

/// Source lines are left out, and the names that the compiler numbers through the whole file are numbered anew.
fn digest(entry: &Entry) -> u128 {
    const NUMBERED: [&[u8]; 7] = [
        b"$L__",
        b"BB",
        b"LBB",
        b"__local_depot",
        b"prototype_",
        b"$str",
        b"__unnamed_",
    ];
    let (mut hasher, mut numbers) = (Xxh3::new(), HashMap::new());
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte);
    let is_source_line = |line: &[u8]| {
        line.strip_prefix(b".loc")
            .is_some_and(|rest| !rest.starts_with(b"al"))
    };
    for line in
        lines_without_comments(entry.text).filter(|line| !is_source_line(line.trim_ascii_start()))
    {
        for word in line
            .chunk_by(|a, b| is_in_word(a) && is_in_word(b))
            .filter(|word| !word[0].is_ascii_whitespace())
        {
            let is_private = word.len() > 16 && memmem::find(word, b"_GLOBAL__N_").is_some();
            if is_private || NUMBERED.iter().any(|prefix| word.starts_with(prefix)) {
                let next = numbers.len();
                hasher.update(&numbers.entry(word).or_insert(next).to_le_bytes());
            } else {
                hasher.update(word);
            }
        }
    }
    hasher.digest128()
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
