//! LLVM's option syntax: one or two dashes, and a value behind `=` or in the next argument.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::response::{self, Quoting};

use super::common::{print_version, split_at_first};
use crate::console;
use crate::process::CONTEXT;

const HELP_OPTIONS: [&str; 5] = ["h", "help", "help-hidden", "help-list", "help-list-hidden"];

/// The options that one of LLVM's tools takes.
pub struct Syntax {
    /// The text of `--help`.
    pub help: &'static str,
    /// The tool's name, for `--version`.
    pub original: &'static str,
    /// The options that are either on or off.
    pub flags: &'static [&'static str],
    /// The options that need a value.
    pub with_value: &'static [&'static str],
}

/// The arguments that one of LLVM's tools was given.
#[derive(Default)]
pub struct Options {
    flags: Vec<(&'static str, bool)>,
    values: Vec<(&'static str, Name)>,
    /// The arguments that are no options.
    pub positional: Vec<PathBuf>,
}

impl Syntax {
    /// Reads the `arguments`. Returns `None` if they ask for help or the version, which is then
    /// printed.
    pub fn parse(&self, arguments: &[OsString]) -> Result<Option<Options>> {
        let expanded = response::expand(&CONTEXT, arguments.iter().cloned(), Quoting::NATIVE)?;
        let mut arguments = expanded.into_iter();
        let mut options = Options::default();
        while let Some(argument) = arguments.next() {
            if argument == "--" {
                options.positional.extend(arguments.map(PathBuf::from));
                break;
            }
            let Some(option) = without_dashes(argument.as_encoded_bytes()) else {
                options.positional.push(argument.into());
                continue;
            };

            let (key, attached) = split_at_first(option, b'=');
            if find(&HELP_OPTIONS, key).is_some() {
                console::print(self.help)?;
                return Ok(None);
            }
            if key == b"version" {
                print_version(self.original)?;
                return Ok(None);
            }
            if let Some(flag) = find(self.flags, key) {
                options.flags.push((flag, is_on(key, attached)?));
                continue;
            }

            let name = find(self.with_value, key).ok_or_else(|| misuse(key, "is no option"))?;
            let value = match attached {
                Some(value) => Some(Name::from(value)),
                None => arguments.next().map(Name::of_path),
            };
            let value = value.ok_or_else(|| misuse(key, "needs a value"))?;
            options.values.push((name, value));
        }
        Ok(Some(options))
    }
}

/// Returns `None` for an argument that is no option, as a lone dash is not.
fn without_dashes(argument: &[u8]) -> Option<&[u8]> {
    match argument {
        b"-" => None,
        [b'-', b'-', option @ ..] | [b'-', option @ ..] => Some(option),
        _ => None,
    }
}

fn find(names: &[&'static str], key: &[u8]) -> Option<&'static str> {
    names.iter().copied().find(|name| name.as_bytes() == key)
}

fn is_on(key: &[u8], value: Option<&[u8]>) -> Result<bool> {
    match &value.unwrap_or_default().to_ascii_lowercase()[..] {
        b"" | b"1" | b"true" => Ok(true),
        b"0" | b"false" => Ok(false),
        _ => Err(misuse(key, "takes only true or false")),
    }
}

fn misuse(key: &[u8], cause: &str) -> Error {
    usage(format!("-{} {cause}", Name::from(key)))
}

/// Returns the error for arguments that a tool does not take.
pub fn usage(cause: impl Into<String>) -> Error {
    Error::refused(cause).hint("see --help")
}

impl Options {
    /// Returns every value that the option `name` was given.
    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &Name> {
        self.values
            .iter()
            .filter(move |(given, _)| *given == name)
            .map(|(_, value)| value)
    }

    /// Returns the last value that the option `name` was given.
    pub fn last(&self, name: &'static str) -> Option<&Name> {
        self.all(name).last()
    }

    /// Returns whether the flag `name` was last turned on or off, if it was given.
    pub fn setting(&self, name: &'static str) -> Option<bool> {
        let (_, is_on) = self.flags.iter().rfind(|(given, _)| *given == name)?;
        Some(*is_on)
    }

    /// Returns whether the flag `name` is on.
    pub fn has(&self, name: &'static str) -> bool {
        self.setting(name) == Some(true)
    }

    /// Returns the values of an option that takes them with commas between.
    pub fn list(&self, name: &'static str) -> Vec<Name> {
        self.all(name)
            .flat_map(|value| value.split(|&byte| byte == b','))
            .map(Name::from)
            .collect()
    }

    /// Returns the last value of the option `name`, which must be a number.
    pub fn number<T: FromStr>(&self, name: &'static str) -> Result<Option<T>> {
        let Some(value) = self.last(name) else {
            return Ok(None);
        };
        match value.text().parse() {
            Ok(number) => Ok(Some(number)),
            Err(_) => Err(Error::refused(format!(
                "-{name} takes a number, not `{value}`"
            ))),
        }
    }
}
