//! The lines in which `ar` tells of members.

use std::path::PathBuf;

use fatbundle_bundler::archiver::Library;
use fatbundle_format::Name;
use fatbundle_format::archive::Member;
use fatbundle_unbundler::io::system;

use crate::console;

const S_ISUID: u64 = 0o4000;
const S_ISGID: u64 = 0o2000;
const S_ISVTX: u64 = 0o1000;

/// What a line of `t` shows besides the member's name.
#[derive(Clone, Copy, Default)]
pub struct Columns {
    /// Whether it shows the mode, owner, size and date. Dates are in UTC.
    pub details: bool,
    /// Whether it shows where the member starts in the archive.
    pub offset: bool,
}

/// Returns the line that `t` prints for `member`.
pub fn line(library: &Library, member: &Member, columns: Columns) -> Vec<u8> {
    let mut line = Vec::new();
    if columns.details {
        line.extend(details(member).into_bytes());
    }
    line.extend(shown_name(library, member));
    if columns.offset && !library.style.thin {
        line.extend(format!(" {:#x}", member.data.start()).into_bytes());
    }
    line.push(b'\n');
    line
}

/// Returns the name of `member` for printing. In a thin archive that is the way to its file.
pub fn shown_name(library: &Library, member: &Member) -> Vec<u8> {
    let mut path = system::path_from_bytes(&member.name);
    if library.style.thin
        && let Some(folder) = library.path.parent()
    {
        path = folder.join(path);
    }
    console::exact_unless_terminal(&Name::of_path(path))
}

/// Returns the line in which `v` says what was done with a member, such as `a - x.o`.
pub fn step(letter: char, name: &Name) -> Vec<u8> {
    let mut line = format!("{letter} - ").into_bytes();
    line.extend(console::exact_unless_terminal(name));
    line.push(b'\n');
    line
}

/// Returns the lines in which `v` names the extracted files.
pub fn extraction_steps(files: &[PathBuf]) -> Vec<u8> {
    let mut text = Vec::new();
    for file in files {
        text.extend(step('x', &Name::of_path(file)));
    }
    text
}

fn details(member: &Member) -> String {
    let stamp = member.stamp;
    let date = jiff::Timestamp::from_second(stamp.date as i64).unwrap_or_default();
    format!(
        "{}{}{} {}/{} {:6} {} ",
        permissions(stamp.mode >> 6, stamp.mode & S_ISUID != 0, 's'),
        permissions(stamp.mode >> 3, stamp.mode & S_ISGID != 0, 's'),
        permissions(stamp.mode, stamp.mode & S_ISVTX != 0, 't'),
        stamp.user,
        stamp.group,
        member.data.len(),
        date.strftime("%b %e %H:%M %Y")
    )
}

/// Spells the lowest three `bits` as `ls -l` does. A set-ID or sticky bit shows as `special`.
fn permissions(bits: u64, is_special: bool, special: char) -> String {
    let read = if bits & 0o4 != 0 { 'r' } else { '-' };
    let write = if bits & 0o2 != 0 { 'w' } else { '-' };
    let is_executable = bits & 0o1 != 0;
    let execute = if is_special && is_executable {
        special
    } else if is_special {
        special.to_ascii_uppercase()
    } else if is_executable {
        'x'
    } else {
        '-'
    };
    format!("{read}{write}{execute}")
}
