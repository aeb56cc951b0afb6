//! The syntax of GNU `ar`'s command line.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use fatbundle_bundler::archiver::Settings;
use fatbundle_format::archive::Flavor;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::response::{self, Quoting};
use fatbundle_unbundler::io::system;

use super::common::{default_settings, is_offload_option, print_version};
use crate::console;
use crate::process::CONTEXT;

// Build systems search this text for [D], [T] and @<file> to learn what an archiver can do.
pub const HELP: &str = "Create and change static libraries, as GNU ar and xiar do

Usage: fatbundle ar [-qoffload-build] [-]KEY[MODIFIERS] [POSITION] [COUNT] ARCHIVE [MEMBER]...
       fatbundle ar [-qoffload-build] -M < SCRIPT

Keys:
  r    add or replace members       q    append members
  d    delete members               m    move members
  t    list members                 x    extract members
  p    print members                s    write the index

Modifiers:
  [a] [b] [i]  put members after, or before, the member POSITION
  [c]  do not say that the archive is created
  [D]  zero dates and owners (default)      [U]  real dates and owners
  [N]  use the COUNT-th member of a name    [o]  keep dates when extracting
  [P]  name members by their paths          [u]  replace only with newer files
  [s]  write an index (default)             [S]  write none
  [T]  make a thin archive                  [v]  say what is done
  [O]  list offsets too                     [f]  cut names to 15 bytes
  [l <text>]  as --record-libdeps

Options:
  -qoffload-build   keep libXMIC.a, with the members' MIC device halves, in step with libX.a
  --thin            make a thin archive
  --format=FORMAT   gnu (default), bsd or coff
  --output=DIR      extract into DIR
  --record-libdeps=TEXT  store the linker options that the library needs, such as '-L/opt/x -lm'
  --rsp-quoting=STYLE  posix or windows
  @<file>           read arguments from a file
  -M                read an MRI script from standard input
  --version

Example:
  fatbundle ar -qoffload-build rcs libsolver.a solver.o grid.o
";

const KEYS: &str = "rqdtxpm";
const MODIFIERS: &str = "abicuvsSDUNoOPTlMf";
const LONG_OPTIONS: [&str; 9] = [
    "--help",
    "--version",
    "--thin",
    "--output",
    "--plugin",
    "--target",
    "--rsp-quoting",
    "--format",
    "--record-libdeps",
];

#[derive(Default)]
pub(super) struct Request {
    pub letters: String,
    pub quoting: Quoting,
    pub settings: Settings,
    pub folder: Option<PathBuf>,
    pub dependencies: Option<OsString>,
    pub operands: Vec<OsString>,
}

pub(super) fn usage(cause: impl Into<String>) -> Error {
    Error::refused(cause).hint("see `fatbundle ar --help`")
}

/// A long option may be cut short while it stays the only one that starts so.
fn spelled_out(option: &str) -> &str {
    match LONG_OPTIONS
        .iter()
        .filter(|long| option.len() > 2 && long.starts_with(option))
        .collect::<Vec<_>>()[..]
    {
        [only] => only,
        _ => option,
    }
}

/// Before binutils 2.36, and in llvm-ar, `l` takes no text. Old makefiles still say `ar clq libx.a`.
fn is_dependencies(argument: &OsStr) -> bool {
    let (path, text) = (
        Path::new(argument),
        argument.as_encoded_bytes().trim_ascii(),
    );
    let is_library = path
        .extension()
        .is_some_and(|extension| extension == "a" || extension == "lib");
    text.starts_with(b"-") || !is_library
}

impl Request {
    /// `None` where help or the version was asked for and printed.
    pub fn parse(arguments: &[OsString], letters: &str) -> Result<Option<Self>> {
        let quoting = match arguments
            .iter()
            .find_map(|argument| argument.to_str()?.strip_prefix("--rsp-quoting="))
        {
            Some("windows") => Quoting::Windows,
            Some(_) => Quoting::Gnu,
            None => Quoting::NATIVE,
        };
        let mut request = Self {
            letters: letters.into(),
            quoting,
            settings: default_settings(),
            ..Self::default()
        };
        let mut arguments = response::expand(&CONTEXT, arguments.iter().cloned(), quoting)?
            .into_iter()
            .peekable();
        while let Some(argument) = arguments.next() {
            let (text, bytes) = (argument.to_string_lossy(), argument.as_encoded_bytes());
            let option = spelled_out(text.split('=').next().unwrap_or_default());
            let mut value = || {
                let attached = bytes
                    .splitn(2, |&byte| byte == b'=')
                    .nth(1)
                    .map(|value| system::os_string(value.into()));
                attached
                    .or_else(|| arguments.next())
                    .ok_or_else(|| usage(format!("{option} needs a value")))
            };
            match option {
                _ if is_offload_option(&argument) => request.settings.offload = true,
                "--" => request.operands.extend(arguments.by_ref()),
                "--help" => request.letters.push('h'),
                "--version" => request.letters.push('V'),
                "--thin" => request.settings.thin = true,
                "--output" => request.folder = Some(value()?.into()),
                "--record-libdeps" => request.record(value()?)?,
                "--plugin" | "--target" | "--rsp-quoting" => _ = value()?,
                "-X32_64" | "-qnoipo" => {}
                "--format" => {
                    request.settings.flavor = Some(match value()?.to_str() {
                        Some("gnu" | "default") => Flavor::Gnu,
                        Some("bsd" | "darwin") => Flavor::Bsd,
                        Some("coff") => Flavor::Coff,
                        _ => return Err(usage("the formats are gnu, bsd and coff")),
                    });
                }
                _ if text.starts_with("--") => {
                    return Err(usage(format!(
                        "unknown option {}",
                        Name::of_path(&argument)
                    )));
                }
                _ if request.takes_as_letters(&argument) => {
                    let (word, is_letter) =
                        (bytes.strip_prefix(b"-").unwrap_or(bytes), |&byte: &u8| {
                            is_known(byte.into())
                        });
                    match word.iter().position(|&byte| byte == b'l') {
                        Some(l)
                            if bytes != word
                                && l + 1 < word.len()
                                && (l == 0 || !word.iter().all(is_letter)) =>
                        {
                            request
                                .letters
                                .push_str(&String::from_utf8_lossy(&word[..l]));
                            request.record(system::os_string(word[l + 1..].into()))?;
                        }
                        l => {
                            request.letters.push_str(&String::from_utf8_lossy(word));
                            let text =
                                arguments.next_if(|next| l.is_some() && is_dependencies(next));
                            text.map_or(Ok(()), |text| request.record(text))?;
                        }
                    }
                }
                _ => request.operands.push(argument),
            }
        }
        let is_well_formed = request
            .letters
            .chars()
            .all(|letter| is_known(letter) || "hV".contains(letter));
        if is_well_formed && request.has('h') {
            return console::print(HELP).map(|()| None);
        } else if is_well_formed && request.has('V') {
            return print_version("GNU ar").map(|_| None);
        }
        request.settings.real_stamps = request.last_of("DU") == Some('U');
        request.settings.without_index = request.last_of("sS") == Some('S');
        request.settings.thin |= request.has('T');
        (request.settings.full_paths, request.settings.short_names) =
            (request.has('P'), request.has('f'));
        Ok(Some(request))
    }

    /// Words are letters until one has named the operation, and after that only with a dash.
    fn takes_as_letters(&self, word: &OsStr) -> bool {
        let bytes = word.as_encoded_bytes();
        let awaits_key = !self
            .letters
            .contains(|letter| KEYS.contains(letter) || "sM".contains(letter));
        self.letters.is_empty()
            || (awaits_key && bytes.iter().all(|&byte| is_known(byte.into())))
            || (bytes.starts_with(b"-") && bytes.len() > 1)
    }

    fn record(&mut self, dependencies: OsString) -> Result<()> {
        match self.dependencies.replace(dependencies) {
            Some(_) => Err(usage("the library's dependencies are given twice")),
            None => Ok(()),
        }
    }

    pub fn last_of(&self, choices: &str) -> Option<char> {
        self.letters
            .chars()
            .rfind(|&letter| choices.contains(letter))
    }

    pub fn has(&self, letter: char) -> bool {
        self.letters.contains(letter)
    }

    pub fn key(&self) -> Result<char> {
        if let Some(unknown) = self.letters.chars().find(|&letter| !is_known(letter)) {
            return Err(usage(format!(
                "`{}` is no key or modifier",
                unknown.escape_default()
            )));
        }
        match KEYS
            .chars()
            .filter(|&key| self.has(key))
            .collect::<Vec<_>>()[..]
        {
            ['r' | 'q'] if self.has('N') => Err(usage(
                "N chooses among members, and has no meaning when adding one",
            )),
            [key] => Ok(key),
            [] if self.has('s') => Ok('s'),
            [] => Err(usage("no operation is given")),
            _ => Err(usage("two different operations are given")),
        }
    }
}

fn is_known(letter: char) -> bool {
    KEYS.contains(letter) || MODIFIERS.contains(letter)
}
