//! What the archivers' front ends share.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use fatbundle_bundler::archiver::{Library, Settings};
use fatbundle_format::archive::Member;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::{paths, system};

use crate::console::{self, Status};

pub fn print_version(original: &str) -> Result<Status> {
    console::print(&format!(
        "fatbundle {} (compatible with {original})\n",
        env!("CARGO_PKG_VERSION")
    ))
    .map(|()| Status::Done)
}

/// Intel's spellings of the option, on Linux and on Windows.
pub fn is_offload_option(argument: &OsStr) -> bool {
    [
        "-qoffload-build",
        "/qoffload-build",
        "-offload-build",
        "--qoffload-build",
    ]
    .iter()
    .any(|spelling| argument.eq_ignore_ascii_case(spelling))
}

pub(super) fn default_settings() -> Settings {
    let tell = |folder: &Path| {
        let folder = Name::of_path(folder);
        console::note(format!(
            "waiting for another process, such as `flock`, to release its lock on the folder {folder}"
        ))
    };
    Settings {
        on_long_wait: Some(tell),
        ..Settings::default()
    }
}

/// A thin archive's member is shown as the way to its file.
pub(super) fn shown_name(library: &Library, member: &Member) -> Vec<u8> {
    let folder = library
        .path
        .parent()
        .filter(|_| library.style.thin)
        .unwrap_or(Path::new(""));
    console::exact_unless_terminal(&Name::of_path(
        folder.join(system::path_from_bytes(&member.name)),
    ))
}

/// One line of `t`, without its end. Dates are in UTC.
pub(super) fn listing(library: &Library, member: &Member, verbose: bool) -> Vec<u8> {
    let (stamp, mut line) = (member.stamp, String::new());
    if verbose {
        for (shift, special_bit, special) in [
            (6, 0o4000, ['S', 's']),
            (3, 0o2000, ['S', 's']),
            (0, 0o1000, ['T', 't']),
        ] {
            let third = if stamp.mode & special_bit == 0 {
                ['-', 'x']
            } else {
                special
            };
            let letters = [(2, ['-', 'r']), (1, ['-', 'w']), (0, third)];
            line.extend(
                letters.map(|(bit, letters)| letters[(stamp.mode >> (shift + bit) & 1) as usize]),
            );
        }
        let date = jiff::Timestamp::from_second(stamp.date as i64)
            .unwrap_or_default()
            .strftime("%b %e %H:%M %Y");
        line += &format!(
            " {}/{} {:6} {date} ",
            stamp.user,
            stamp.group,
            member.data.len()
        );
    }
    [line.into_bytes(), shown_name(library, member)].concat()
}

pub(super) fn lines(lines: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    lines
        .into_iter()
        .flat_map(|line| line.into_iter().chain(*b"\n"))
        .collect()
}

/// What `v` says of a member.
pub(super) fn step(letter: char, name: &Name) -> Vec<u8> {
    [
        format!("{letter} - ").into_bytes(),
        console::exact_unless_terminal(name),
    ]
    .concat()
}

/// Refuses outputs of which two are one file, as the second would replace the first.
pub(super) fn require_distinct<'a>(outputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let mut files = HashSet::new();
    for path in outputs {
        let Some(file) = paths::destination(path)? else {
            continue;
        };
        let folder = paths::folder_of(&file).canonicalize().ok();
        let name = file.file_name().map(OsStr::to_owned);
        if !files.insert((folder, name)) {
            return Err(
                Error::refused("two outputs would be written to this one file").in_file(path),
            );
        }
    }
    Ok(())
}
