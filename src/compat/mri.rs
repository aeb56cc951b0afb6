//! The script language of `ar -M`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatbundle_bundler::archiver::{Access, Library, Position, Settings, Slot};
use fatbundle_format::archive::Member;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::{output, system, text};

use super::common::{lines, listing, step};
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// A line's words. Commas only separate, a bracket is a word, and `*` or `;` starts a comment.
fn words(line: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    for (number, part) in line.split(|&byte| byte == b'"').enumerate() {
        if number % 2 == 1 {
            words.push(part);
            continue;
        }
        let code = part
            .split(|byte| b"*;".contains(byte))
            .next()
            .unwrap_or_default();
        let spaced = code.split(|byte| byte.is_ascii_whitespace() || *byte == b',');
        words.extend(
            spaced.flat_map(|word| word.chunk_by(|a, b| !b"()".contains(a) && !b"()".contains(b))),
        );
        if code.len() < part.len() {
            break;
        }
    }
    words
        .into_iter()
        .filter(|word| !word.is_empty())
        .map(|word| system::os_string(word.into()))
        .collect()
}

struct Session {
    settings: Settings,
    current: Option<Library>,
    verbose: bool,
    /// The script goes on when the reader of its listing leaves, and reports that at its end.
    printed: Result<()>,
}

pub fn run(settings: Settings) -> Result<Status> {
    let (script, mut command) = (text::read(&CONTEXT, Path::new("-"))?, Vec::new());
    let mut session = Session {
        settings,
        current: None,
        verbose: false,
        printed: Ok(()),
    };
    // An empty line more ends a command that the last one continues.
    for (number, line) in script
        .split(|&byte| byte == b'\n')
        .chain([&[][..]])
        .enumerate()
    {
        command.extend(words(line));
        if command.pop_if(|word| word == "+").is_some() || command.is_empty() {
            continue;
        }
        let name = command.remove(0).to_string_lossy().to_uppercase();
        if name == "END" || name == "QUIT" {
            break;
        }
        session
            .execute(&name, command.drain(..).map(PathBuf::from).collect())
            .map_err(|error| error.context(format_args!("line {} of the script", number + 1)))?;
    }
    session.close();
    session.printed.map(|()| Status::Done)
}

/// All members, or those with the names. GNU ar works through every list from its end.
fn chosen(library: &Library, names: &[PathBuf]) -> Result<Vec<Slot>> {
    if names.is_empty() {
        return Ok(library.slots().cloned().collect());
    }
    let mut slots = Vec::new();
    for name in names.iter().rev() {
        let before = slots.len();
        slots.extend(library.namesakes(name).cloned());
        if slots.len() == before {
            return Err(library.no_such_member(name));
        }
    }
    Ok(slots)
}

impl Session {
    fn close(&mut self) {
        let unsaved = self
            .current
            .take()
            .filter(|library| library.is_changed() || !library.existed);
        console::warn(unsaved.map(|library| {
            format!(
                "the script has no SAVE for {}, which stays as it was",
                Name::of_path(library.path)
            )
        }));
    }

    fn print(&mut self, text: &[u8]) {
        self.printed = self
            .printed
            .clone()
            .and_then(|()| console::print_bytes(text));
    }

    fn execute(&mut self, command: &str, mut words: Vec<PathBuf>) -> Result<()> {
        // What follows the brackets of DIRECTORY, or stands in their place, is the file for the listing.
        let has_report =
            command == "DIRECTORY" && words.len() > 1 && words.last() != Some(&")".into());
        let report = words.pop_if(|_| has_report);
        words.retain(|word| {
            !["(", ")"]
                .iter()
                .any(|bracket| word.as_os_str() == *bracket)
        });
        match (command, &words[..]) {
            ("CREATE" | "CREATETHIN" | "OPEN", [path]) => {
                // The lock of a library that was never saved must go first.
                self.close();
                let access = if command == "OPEN" {
                    Access::Change
                } else {
                    Access::Overwrite
                };
                let settings = Settings {
                    thin: command == "CREATETHIN",
                    ..self.settings
                };
                self.current = Some(Library::open(&CONTEXT, path, access, settings)?);
            }
            ("DIRECTORY", [path, names @ ..]) => {
                let library = Library::open(&CONTEXT, path, Access::Read, self.settings)?;
                let text = lines(
                    chosen(&library, names)?
                        .iter()
                        .map(|slot| listing(&library, &slot.member, self.verbose)),
                );
                match report {
                    Some(report) => {
                        library.require_other_file(&report)?;
                        output::write(&CONTEXT, &report, text)?
                    }
                    None => self.print(&text),
                }
            }
            ("VERBOSE", []) => self.verbose = !self.verbose,
            (
                "ADDMOD" | "ADDLIB" | "REPLACE" | "DELETE" | "EXTRACT" | "LIST" | "CLEAR" | "SAVE",
                _,
            ) => {
                let text = self.on_library(command, &words, &words)?;
                self.print(&text);
            }
            _ => return Err(no_command(command)),
        }
        Ok(())
    }

    /// Gives what is to be printed.
    fn on_library(
        &mut self,
        command: &str,
        names: &[PathBuf],
        files: &[PathBuf],
    ) -> Result<Vec<u8>> {
        let not_open = || {
            Error::refused(format!("{command} needs an open archive"))
                .hint("start with CREATE or OPEN")
        };
        let library = self.current.as_mut().ok_or_else(not_open)?;
        match (command, files) {
            // Only llvm-ar makes thin archives by script, and it adds at the end.
            ("ADDMOD", _) | ("ADDLIB", [_]) if library.style.thin => library
                .read_files(files)?
                .into_iter()
                .for_each(|slot| library.insert(slot, &Position::End)),
            ("ADDMOD", _) => library
                .read_files(files)?
                .into_iter()
                .rev()
                .for_each(|slot| library.insert(slot, &Position::Start)),
            ("ADDLIB", [path, ..]) if !library.style.thin => {
                let other = Library::open(&CONTEXT, path, Access::Read, self.settings)?;
                let slots = chosen(&other, &names[1..])?;
                other.require_files(&slots)?;
                library.inherit_from(other);
                for mut slot in slots {
                    let path = system::path_from_bytes(&slot.member.name);
                    slot.member.name = path.file_name().map_or(slot.member.name, Name::of_path);
                    library.insert(slot, &Position::Start);
                }
            }
            ("REPLACE", _) => library
                .read_files(files)?
                .into_iter()
                .rev()
                .for_each(|slot| library.replace_all(slot)),
            ("DELETE", _) => {
                for name in names {
                    if std::iter::from_fn(|| library.remove(name, 1)).count() == 0 {
                        return Err(library.no_such_member(name));
                    }
                }
            }
            ("EXTRACT", [_, ..]) => {
                let (slots, missing) = library.select(names, 1);
                missing
                    .first()
                    .map_or(Ok(()), |name| Err(library.no_such_member(name)))?;
                let members = slots
                    .iter()
                    .rev()
                    .flat_map(|slot| [&slot.member].into_iter().chain(&slot.halves));
                let members: Vec<&Member> = members.collect();
                let extraction = library.extract(&members, Path::new(""), false)?;
                console::warn(extraction.warnings);
                let files = extraction.files;
                return Ok(lines(
                    files
                        .iter()
                        .filter(|_| self.verbose)
                        .map(|file| step('x', &Name::of_path(file))),
                ));
            }
            ("LIST", []) => {
                self.verbose = true;
                let heading = format!("Current open archive is {}", Name::of_path(&library.path))
                    .into_bytes();
                let members = library
                    .slots()
                    .map(|slot| listing(library, &slot.member, true));
                return Ok(lines([heading].into_iter().chain(members)));
            }
            ("CLEAR", []) => library.clear(),
            ("SAVE", []) => {
                library.save()?;
                console::warn(&library.warnings);
                self.current = None;
            }
            _ => return Err(no_command(command)),
        }
        Ok(Vec::new())
    }
}

fn no_command(command: &str) -> Error {
    Error::refused(format!(
        "{} is no command, or has the wrong arguments",
        Name::from(command)
    ))
}
