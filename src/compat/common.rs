//! What several of the tools share.

use crate::process::CONTEXT;
use fatbundle_bundler::output::{self, Content, Inputs};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use fatbundle_bundler::archiver::Settings;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::paths;

use crate::console;

/// Intel's spellings of the option that keeps a MIC companion, on Linux and on Windows.
const OFFLOAD_OPTIONS: [&str; 4] = [
    "-qoffload-build",
    "/qoffload-build",
    "-offload-build",
    "--qoffload-build",
];

/// Prints fatbundle's version, and the name of the tool that it stands in for.
pub fn print_version(original: &str) -> Result<()> {
    let version = env!("CARGO_PKG_VERSION");
    console::print(&format!(
        "fatbundle {version} (compatible with {original})\n"
    ))
}

/// Returns whether `argument` is `-qoffload-build`, in any of its spellings.
pub fn is_offload_option(argument: &OsStr) -> bool {
    OFFLOAD_OPTIONS
        .iter()
        .any(|spelling| argument.eq_ignore_ascii_case(spelling))
}

/// Returns the settings of an archiver that was given no options.
pub fn default_settings() -> Settings {
    Settings {
        on_long_wait: Some(tell_of_wait),
        ..Settings::default()
    }
}

fn tell_of_wait(folder: &Path) {
    console::note(format!(
        "waiting for another process, such as `flock`, to release its lock on the folder {}",
        Name::of_path(folder)
    ));
}

/// Returns the names one to a line, for a script to read.
pub fn name_lines<'a>(names: impl IntoIterator<Item = &'a Name>) -> Vec<u8> {
    let mut text = Vec::new();
    for name in names {
        text.extend(console::exact_unless_terminal(name));
        text.push(b'\n');
    }
    text
}

/// Splits `bytes` at the first `separator`. The second part is `None` if there is no separator.
pub fn split_at_first(bytes: &[u8], separator: u8) -> (&[u8], Option<&[u8]>) {
    match bytes.iter().position(|&byte| byte == separator) {
        Some(at) => (&bytes[..at], Some(&bytes[at + 1..])),
        None => (bytes, None),
    }
}

/// Writes one file, which gets the rights that the original tool would give it.
pub fn write(path: &Path, content: impl Into<Content>) -> Result<()> {
    output::write(&CONTEXT, &Inputs::default(), path, content)
}

/// Refuses outputs of which two are one file, as the second would replace the first.
pub fn require_distinct<'a>(outputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let mut files = HashSet::new();
    for path in outputs {
        let Some(file) = paths::destination(path)? else {
            continue;
        };
        let folder = paths::folder_of(&file.path).canonicalize().ok();
        let name = file.path.file_name().map(OsStr::to_owned);
        if !files.insert((folder, name)) {
            let error = Error::refused("two outputs would be written to this one file");
            return Err(error.in_file(path));
        }
    }
    Ok(())
}
