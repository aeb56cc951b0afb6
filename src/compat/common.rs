//! What the archivers' front ends share.

use std::ffi::OsStr;
use std::path::Path;

use fatbundle_bundler::archiver::Library;
use fatbundle_format::archive::Member;
use fatbundle_format::{Name, Result};

use crate::console::{self, Status};

pub fn print_version(original: &str) -> Result<Status> {
    console::print(&format!("fatbundle {} (compatible with {original})\n", env!("CARGO_PKG_VERSION")))
        .map(|()| Status::Done)
}

/// Intel's spellings of the option, on Linux and on Windows.
pub fn is_offload_option(argument: &OsStr) -> bool {
    ["-qoffload-build", "/qoffload-build", "-offload-build", "--qoffload-build"]
        .iter()
        .any(|spelling| argument.eq_ignore_ascii_case(spelling))
}

/// One line of `t`. Dates are in UTC.
pub(super) fn listing(library: &Library, member: &Member, verbose: bool) -> Vec<u8> {
    let folder = library.path.parent().filter(|_| library.is_thin()).unwrap_or(Path::new(""));
    let name = Name::of_path(folder.join(fatbundle_unbundler::io::system::path_from_bytes(&member.name)));
    let mut line = String::new();
    if verbose {
        let stamp = member.stamp;
        line.extend(
            "rwxrwxrwx"
                .chars()
                .enumerate()
                .map(|(place, letter)| if stamp.mode >> (8 - place) & 1 == 1 { letter } else { '-' }),
        );
        let date = jiff::Timestamp::from_second(stamp.date as i64).unwrap_or_default().strftime("%b %e %H:%M %Y");
        line += &format!(" {}/{} {:6} {date} ", stamp.user, stamp.group, member.data.len());
    }
    [line.as_bytes(), &console::exact_unless_terminal(&name), b"\n"].concat()
}
