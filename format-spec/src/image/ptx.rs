//! NVIDIA's PTX text.

use super::{Details, Kernel};
use crate::{Name, Region, Result};

/// PTX starts with comments and then its version.
pub(super) fn is_ptx(head: &[u8]) -> bool {
    let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    lines
        .find(|line| !line.is_empty() && !line.starts_with(b"//"))
        .is_some_and(|line| line.starts_with(b".version"))
}

/// Where the block that opens at `start` ends. Braces in comments do not count.
fn block_end(text: &[u8], start: usize) -> Option<usize> {
    let (mut depth, mut position) = (0, start);
    loop {
        position += memchr::memchr3(b'{', b'}', b'/', &text[position..])? + 1;
        match text[position - 1] {
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(position),
            b'}' => depth -= 1,
            _ if text.get(position) == Some(&b'/') => {
                position += memchr::memchr(b'\n', &text[position..])?
            }
            _ => {}
        }
    }
}

/// The text of one kernel.
pub struct Entry<'a> {
    pub name: Name,
    /// From `.entry` to the body: the parameters and the directives.
    pub header: &'a [u8],
    pub text: &'a [u8],
    /// With what precedes it on its first line, such as `.visible`.
    pub lines: &'a [u8],
}

pub(super) fn inspect(data: &Region) -> Result<Details> {
    let text = data.read_all()?;
    let kernels = entries(data, &text)?.into_iter().map(|entry| Kernel {
        name: entry.name,
        size: entry.text.len() as u64,
    });
    Ok(Details {
        arch: Some("nvptx64".into()),
        kernels: kernels.collect(),
        ..Details::default()
    })
}

/// `text` is the bytes of `data`.
pub fn entries<'a>(data: &Region, text: &'a [u8]) -> Result<Vec<Entry<'a>>> {
    const ENTRY: &[u8] = b".entry";
    let (mut entries, mut done) = (Vec::new(), 0);
    let finder = memchr::memmem::Finder::new(ENTRY);
    while let Some(start) = finder.find(&text[done..]).map(|found| done + found) {
        let line = &text
            [memchr::memrchr(b'\n', &text[done..start]).map_or(done, |at| done + at + 1)..start];
        done = start + ENTRY.len();
        if memchr::memmem::find(line, b"//").is_some()
            || !text.get(done).is_some_and(u8::is_ascii_whitespace)
        {
            continue;
        }
        let name = text[done..]
            .trim_ascii_start()
            .split(|byte| byte.is_ascii_whitespace() || b"({;".contains(byte))
            .next();
        let name = Name::from(name.unwrap_or_default());
        data.check_name(start as u64, name.len() as u64, "a kernel's name")?;
        let cut_short = || {
            data.damaged(
                data.len(),
                format!("the PTX text ends inside the kernel {name}"),
            )
        };
        done += memchr::memchr2(b'{', b';', &text[done..]).ok_or_else(cut_short)?;
        // A declaration has no body.
        if text[done] == b'{' {
            let header = &text[start..done];
            done = block_end(text, done).ok_or_else(cut_short)?;
            entries.push(Entry {
                name,
                header,
                text: &text[start..done],
                lines: &text[start - line.len()..done],
            });
        }
    }
    Ok(entries)
}
