//! NVIDIA's PTX text.

use super::{Details, Kernel};
use crate::{Region, Result};

/// PTX starts with comments and then its version.
pub(super) fn is_ptx(head: &[u8]) -> bool {
    let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    lines.find(|line| !line.is_empty() && !line.starts_with(b"//")).is_some_and(|line| line.starts_with(b".version"))
}

pub(super) fn inspect(data: &Region) -> Result<Details> {
    let text = data.read_all()?;
    let mut details = Details { arch: Some("nvptx64".into()), ..Details::default() };
    let (mut open, mut depth): (Option<Kernel>, usize) = (None, 0);
    for whole_line in text.split_inclusive(|&byte| byte == b'\n') {
        let line = &whole_line[..memchr::memmem::find(whole_line, b"//").unwrap_or(whole_line.len())];
        if depth == 0 {
            let mut words =
                line.split(|byte| byte.is_ascii_whitespace() || b"({;,".contains(byte)).filter(|word| !word.is_empty());
            if let Some(name) = words.find(|word| *word == b".entry").and_then(|_| words.next()) {
                open = Some(Kernel { name: name.into(), size: 0 });
            }
        }
        open.iter_mut().for_each(|kernel| kernel.size += whole_line.len() as u64);
        for at in memchr::memchr3_iter(b'{', b'}', b';', line) {
            match (line[at], depth) {
                (b'{', _) => depth += 1,
                (b'}', 1) => (depth, _) = (0, details.kernels.extend(open.take())),
                (b'}', _) => depth = depth.saturating_sub(1),
                // A declaration, without a body.
                (_, 0) => open = None,
                _ => {}
            }
        }
    }
    match open {
        Some(kernel) => Err(data.damaged(data.len(), format!("the PTX text ends inside the kernel {}", kernel.name))),
        None => Ok(details),
    }
}
