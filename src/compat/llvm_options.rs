//! LLVM's option syntax: one or two dashes, and a value behind `=` or in the next argument.

use std::ffi::OsString;
use std::path::PathBuf;

use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::response::{self, Quoting};
use fatbundle_unbundler::io::system;

use crate::console;
use crate::process::CONTEXT;

pub struct Syntax {
    pub help: &'static str,
    pub original: &'static str,
    pub flags: &'static [&'static str],
    pub with_value: &'static [&'static str],
}

#[derive(Default)]
pub struct Options {
    given: Vec<(&'static str, Name)>,
    pub positional: Vec<PathBuf>,
}

impl Syntax {
    /// `None` where help or the version was asked for and printed.
    pub fn parse(&self, arguments: &[OsString]) -> Result<Option<Options>> {
        let (mut options, mut arguments) = (
            Options::default(),
            response::expand(&CONTEXT, arguments.iter().cloned(), Quoting::NATIVE)?.into_iter(),
        );
        while let Some(argument) = arguments.next() {
            let bytes = argument.as_encoded_bytes();
            let option = match bytes.strip_prefix(b"--").or(bytes.strip_prefix(b"-")) {
                Some([]) if bytes.len() == 2 => {
                    options
                        .positional
                        .extend(arguments.by_ref().map(PathBuf::from));
                    break;
                }
                None | Some([]) => {
                    options.positional.push(argument.into());
                    continue;
                }
                Some(option) => option,
            };
            let mut parts = option.splitn(2, |&byte| byte == b'=');
            let (key, value) = (
                Name::from(parts.next().unwrap_or_default()),
                parts.next().map(Name::from),
            );
            let refused =
                |cause: &str| Error::refused(format!("-{key} {cause}")).hint("see --help");
            let find = |names: &[&'static str]| names.iter().copied().find(|name| key == *name);
            if find(&["h", "help", "help-hidden", "help-list", "help-list-hidden"]).is_some() {
                return console::print(self.help).map(|()| None);
            } else if key == "version" {
                return super::common::print_version(self.original).map(|_| None);
            } else if let Some(flag) = find(self.flags) {
                options.given.push(
                    match value.unwrap_or_default().text().to_lowercase().as_str() {
                        "" | "1" | "true" => (flag, "true".into()),
                        "0" | "false" => (flag, "false".into()),
                        _ => return Err(refused("takes only true or false")),
                    },
                );
            } else {
                let name = find(self.with_value).ok_or_else(|| refused("is no option"))?;
                options.given.push((
                    name,
                    value
                        .or_else(|| arguments.next().map(Name::of_path))
                        .ok_or_else(|| refused("needs a value"))?,
                ));
            }
        }
        Ok(Some(options))
    }
}

impl Options {
    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &Name> {
        self.given
            .iter()
            .filter(move |(given, _)| *given == name)
            .map(|(_, value)| value)
    }

    pub fn last(&self, name: &'static str) -> Option<&Name> {
        self.all(name).last()
    }

    pub fn setting(&self, name: &'static str) -> Option<bool> {
        self.last(name).map(|value| *value == "true")
    }

    pub fn has(&self, name: &'static str) -> bool {
        self.setting(name) == Some(true)
    }

    /// The values of an option that takes them with commas between.
    pub fn list(&self, name: &'static str) -> Vec<Name> {
        self.all(name)
            .flat_map(|value| value.split(|&byte| byte == b','))
            .map(Name::from)
            .collect()
    }

    pub fn number<T: std::str::FromStr>(&self, name: &'static str) -> Result<Option<T>> {
        self.last(name)
            .map(|value| {
                value
                    .text()
                    .parse()
                    .map_err(|_| Error::refused(format!("-{name} takes a number, not `{value}`")))
            })
            .transpose()
    }
}

pub fn path(value: &Name) -> PathBuf {
    system::path_from_bytes(value)
}
