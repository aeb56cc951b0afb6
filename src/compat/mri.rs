//! The script language of `ar -M`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatbundle_bundler::archiver::{self, Access, Library, Settings};
use fatbundle_format::archive::Member;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::response::existing_path;
use fatbundle_unbundler::io::{system, text};

use super::common::listing;
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// A line's words. Commas and brackets only separate, and `*` or `;` starts a comment.
fn words(line: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    for (number, part) in line.split(|&byte| byte == b'"').enumerate() {
        let comment = part.iter().position(|byte| b"*;".contains(byte)).filter(|_| number % 2 == 0);
        let separates = |byte: &u8| number % 2 == 0 && (byte.is_ascii_whitespace() || b",()".contains(byte));
        words.extend(
            part[..comment.unwrap_or(part.len())]
                .split(separates)
                .filter(|word| !word.is_empty())
                .map(|word| system::os_string(word.into())),
        );
        if comment.is_some() {
            break;
        }
    }
    words
}

pub fn run(settings: Settings) -> Result<Status> {
    let (script, mut current, mut command) = (text::read(&CONTEXT, Path::new("-"))?, None, Vec::new());
    for (number, line) in script.split(|&byte| byte == b'\n').enumerate() {
        command.extend(words(line));
        if command.pop_if(|word| word == "+").is_some() || command.is_empty() {
            continue;
        }
        let name = command.remove(0).to_string_lossy().to_uppercase();
        if name == "END" {
            break;
        }
        let files: Vec<PathBuf> = command.drain(..).map(|word| existing_path(&word)).collect();
        execute(&name, &files, &mut current, settings)
            .map_err(|error| error.context(format_args!("line {} of the script", number + 1)))?;
    }
    console::warn(
        current.map(|library| {
            format!("the script has no SAVE for {}, which stays as it was", Name::of_path(library.path))
        }),
    );
    Ok(Status::Done)
}

fn execute(command: &str, files: &[PathBuf], current: &mut Option<Library>, settings: Settings) -> Result<()> {
    let names = |library: &Library, files: &[PathBuf]| {
        files.iter().map(|file| library.member_name(file)).collect::<Vec<Name>>()
    };
    let chosen = |library: &Library, files: &[PathBuf]| match library.select(&names(library, files), 1) {
        (slots, missing) if missing.is_empty() => Ok(slots.into_iter().cloned().collect::<Vec<_>>()),
        (_, missing) => Err(library.no_such_member(&missing[0])),
    };
    let list = |library: &Library, files| {
        console::print_bytes(
            &chosen(library, files)?.iter().flat_map(|slot| listing(library, &slot.member, true)).collect::<Vec<u8>>(),
        )
    };
    match (command, files, current.as_mut()) {
        ("CREATE" | "CREATETHIN" | "OPEN", [path], _) => {
            // The lock of a library that was never saved must go first.
            *current = None;
            let access = if command == "OPEN" { Access::Change } else { Access::Overwrite };
            *current =
                Some(Library::open(&CONTEXT, path, access, Settings { thin: command == "CREATETHIN", ..settings })?);
        }
        ("DIRECTORY", [path, members @ ..], _) => {
            list(&Library::open(&CONTEXT, path, Access::Read, settings)?, members)?
        }
        ("VERBOSE", [], _) => {}
        ("ADDMOD" | "ADDLIB" | "REPLACE" | "DELETE" | "EXTRACT" | "LIST" | "CLEAR" | "SAVE", _, None) => {
            return Err(Error::refused(format!("{command} needs an open archive")).hint("start with CREATE or OPEN"));
        }
        ("ADDMOD", _, Some(library)) => {
            library.read_files(files)?.into_iter().for_each(|slot| library.slots.insert(0, slot))
        }
        ("ADDLIB", [path, ..], Some(library)) if library.is_thin() => {
            library.read_files(std::slice::from_ref(path))?.into_iter().for_each(|slot| library.slots.insert(0, slot))
        }
        ("ADDLIB", [path, members @ ..], Some(library)) => {
            let other = Library::open(&CONTEXT, path, Access::Read, settings)?;
            for mut slot in chosen(&other, members)? {
                slot.member.name = fatbundle_format::archive::base_name(&slot.member.name).into();
                library.slots.insert(0, slot);
            }
        }
        ("REPLACE", _, Some(library)) => {
            _ = library.read_files(files).map(|slots| library.replace(slots, None, false))?
        }
        ("DELETE", _, Some(library)) => {
            for name in names(library, files) {
                library.find(&name, 1).ok_or_else(|| library.no_such_member(&name))?;
                library.slots.retain(|slot| slot.member.name != name);
            }
        }
        ("EXTRACT", [_, ..], Some(library)) => {
            let slots = chosen(library, files)?;
            let members: Vec<&Member> =
                slots.iter().flat_map(|slot| [&slot.member].into_iter().chain(&slot.halves)).collect();
            console::warn(archiver::extract(library, &members, Path::new("."), false)?);
        }
        ("LIST", [], Some(library)) => list(library, &[])?,
        ("CLEAR", [], Some(library)) => library.slots.clear(),
        ("SAVE", [], Some(library)) => {
            library.save()?;
            console::warn(&library.warnings);
            *current = None;
        }
        _ => return Err(Error::refused(format!("{} is no command, or has the wrong arguments", Name::from(command)))),
    }
    Ok(())
}
