//! Carries out the commands of a script for `ar -M`.

use crate::compat::common::write;
use std::path::{Path, PathBuf};

use fatbundle_bundler::archiver::{Access, Library, Position, Settings, Slot};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::{system, text_file};

use super::listing::{self, Columns};
use super::mri_syntax::{self, Command};
use crate::console;
use crate::process::CONTEXT;

/// The state of a running script.
struct Session {
    settings: Settings,
    /// The library that `CREATE` or `OPEN` named, until `SAVE`.
    current: Option<Library>,
    verbose: bool,
    /// The script goes on when its listing cannot be printed, and reports that at its end.
    printed: Result<()>,
}

/// Runs the script on standard input.
pub fn run(settings: Settings) -> Result<()> {
    let script = text_file::read(&CONTEXT, Path::new("-"))?;
    let mut session = Session {
        settings,
        current: None,
        verbose: false,
        printed: Ok(()),
    };
    for command in mri_syntax::commands(&script) {
        session
            .execute(&command)
            .map_err(|error| error.context(format!("line {} of the script", command.line)))?;
    }
    session.close();
    session.printed
}

impl Session {
    fn execute(&mut self, command: &Command) -> Result<()> {
        match (command.name.as_str(), &command.arguments[..]) {
            ("CREATE", [path]) => self.open(path, Access::Overwrite, false),
            ("CREATETHIN", [path]) => self.open(path, Access::Overwrite, true),
            ("OPEN", [path]) => self.open(path, Access::Change, false),
            ("ADDMOD", files) => add_files(self.library(command)?, files),
            ("ADDLIB", [path, names @ ..]) => self.add_library(command, path, names),
            ("REPLACE", files) => replace(self.library(command)?, files),
            ("DELETE", names) => delete(self.library(command)?, names),
            ("EXTRACT", [_, ..]) => self.extract(command),
            ("DIRECTORY", [path, rest @ ..]) => self.directory(command, path, rest),
            ("LIST", []) => self.list(command),
            ("SAVE", []) => self.save(command),
            ("CLEAR", []) => {
                self.library(command)?.clear();
                Ok(())
            }
            ("VERBOSE", []) => {
                self.verbose = !self.verbose;
                Ok(())
            }
            _ => Err(no_such_command(command)),
        }
    }

    /// Returns the open library, which `command` needs.
    fn library(&mut self, command: &Command) -> Result<&mut Library> {
        self.current.as_mut().ok_or_else(|| {
            Error::refused(format!("{} needs an open archive", command.name))
                .hint("start with CREATE or OPEN")
        })
    }

    fn open(&mut self, path: &Path, access: Access, thin: bool) -> Result<()> {
        // The lock of a library that was never saved must go first.
        self.close();
        let settings = Settings {
            thin,
            ..self.settings
        };
        self.current = Some(Library::open(&CONTEXT, path, access, settings)?);
        Ok(())
    }

    fn save(&mut self, command: &Command) -> Result<()> {
        let library = self.library(command)?;
        library.save()?;
        console::warn(&library.warnings);
        self.current = None;
        Ok(())
    }

    fn close(&mut self) {
        if let Some(library) = self.current.take()
            && (library.is_changed() || !library.existed)
        {
            console::warn([format!(
                "the script has no SAVE for {}, which stays as it was",
                Name::of_path(library.path)
            )]);
        }
    }

    fn print(&mut self, text: &[u8]) {
        if self.printed.is_ok() {
            self.printed = console::print_bytes(text);
        }
    }

    fn add_library(&mut self, command: &Command, path: &Path, names: &[PathBuf]) -> Result<()> {
        let settings = self.settings;
        let library = self.library(command)?;
        if library.style.thin {
            if !names.is_empty() {
                return Err(no_such_command(command));
            }
            return add_files(library, &[path.into()]);
        }

        let source = Library::open(&CONTEXT, path, Access::Read, settings)?;
        let slots = named_slots(&source, names)?;
        source.require_files(&slots)?;
        library.inherit_from(source);
        for mut slot in slots {
            if let Some(name) = system::path_from_bytes(&slot.member.name).file_name() {
                slot.member.name = Name::of_path(name);
            }
            library.insert(slot, &Position::Start);
        }
        Ok(())
    }

    fn extract(&mut self, command: &Command) -> Result<()> {
        let library = self.library(command)?;
        let chosen = library.select(&command.arguments, 1);
        if let Some(name) = chosen.missing.first() {
            return Err(library.no_such_member(name));
        }

        let mut members = Vec::new();
        for slot in chosen.slots.iter().rev() {
            members.push(&slot.member);
            members.extend(&slot.halves);
        }
        let extraction = library.extract(&members, Path::new(""), false)?;
        console::warn(extraction.warnings);
        if self.verbose {
            self.print(&listing::extraction_steps(&extraction.files));
        }
        Ok(())
    }

    fn directory(&mut self, command: &Command, path: &Path, rest: &[PathBuf]) -> Result<()> {
        // What follows the brackets, or stands in their place, is the file for the listing.
        let mut names = rest.to_vec();
        let mut report = None;
        if !command.ends_with_bracket {
            report = names.pop();
        }

        let library = Library::open(&CONTEXT, path, Access::Read, self.settings)?;
        let slots = named_slots(&library, &names)?;
        let text = lines(&library, &slots, self.verbose);
        let Some(report) = report else {
            self.print(&text);
            return Ok(());
        };
        library.require_other_file(&report)?;
        write(&report, text)
    }

    fn list(&mut self, command: &Command) -> Result<()> {
        let library = self.library(command)?;
        let name = Name::of_path(&library.path);
        let mut text = format!("Current open archive is {name}\n").into_bytes();
        text.extend(lines(library, library.slots(), true));

        // As in GNU ar, all later commands are verbose too.
        self.verbose = true;
        self.print(&text);
        Ok(())
    }
}

/// GNU ar works through every list from its end, and adds at the start.
fn add_files(library: &mut Library, files: &[PathBuf]) -> Result<()> {
    let mut slots = library.read_files(files)?;
    // Only llvm-ar makes thin archives by script, and it adds at the end.
    let mut position = Position::End;
    if !library.style.thin {
        position = Position::Start;
        slots.reverse();
    }
    for slot in slots {
        library.insert(slot, &position);
    }
    Ok(())
}

fn replace(library: &mut Library, files: &[PathBuf]) -> Result<()> {
    for slot in library.read_files(files)?.into_iter().rev() {
        library.replace_all(slot);
    }
    Ok(())
}

/// Deletes all members of each name.
fn delete(library: &mut Library, names: &[PathBuf]) -> Result<()> {
    for name in names {
        if library.remove(name, 1).is_none() {
            return Err(library.no_such_member(name));
        }
        while library.remove(name, 1).is_some() {}
    }
    Ok(())
}

/// Returns the members with these names, from the last name to the first, or else all members.
fn named_slots(library: &Library, names: &[PathBuf]) -> Result<Vec<Slot>> {
    if names.is_empty() {
        return Ok(library.slots().cloned().collect());
    }

    let mut slots = Vec::new();
    for name in names.iter().rev() {
        let namesakes = library.namesakes(name);
        if namesakes.is_empty() {
            return Err(library.no_such_member(name));
        }
        slots.extend(namesakes.into_iter().cloned());
    }
    Ok(slots)
}

fn lines<'a>(
    library: &Library,
    slots: impl IntoIterator<Item = &'a Slot>,
    details: bool,
) -> Vec<u8> {
    let columns = Columns {
        details,
        offset: false,
    };
    let mut text = Vec::new();
    for slot in slots {
        text.extend(listing::line(library, &slot.member, columns));
    }
    text
}

fn no_such_command(command: &Command) -> Error {
    let name = Name::from(command.name.as_str());
    Error::refused(format!("{name} is no command, or has the wrong arguments"))
}
