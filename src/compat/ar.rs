//! The operations of GNU `ar`, `xiar`, `xild -lib` and `ranlib`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatbundle_bundler::archiver::{Access, Library, Position};
use fatbundle_format::archive::Member;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::output;

use super::ar_arguments::{Request, usage};
use super::common::{lines, listing, shown_name, step};
use super::mri;
use crate::console::{self, Status};
use crate::process::CONTEXT;

pub fn run(arguments: &[OsString]) -> Result<Status> {
    let Some(request) = Request::parse(arguments, "")? else {
        return Ok(Status::Done);
    };
    if request.has('M') {
        return mri::run(request.settings);
    }
    let key = request.key()?;
    let mut operands = request.operands.iter();
    let mut next = |what: &str| {
        operands
            .next()
            .ok_or_else(|| usage(format!("{what} is missing")))
    };
    let neighbour = request
        .last_of("abi")
        .map(|_| next("the member to put others beside"))
        .transpose()?;
    let count = request
        .has('N')
        .then(|| next("the count for N"))
        .transpose()?;
    let count = count
        .map_or(Some(1), |count| {
            count.to_str()?.parse().ok().filter(|&count| count > 0)
        })
        .ok_or_else(|| usage("the count for N must be above zero"))?;
    let path = request.quoting.path(next("the archive's name")?);
    let names: Vec<PathBuf> = operands.map(|name| request.quoting.path(name)).collect();

    let access = match key {
        'r' | 'q' => Access::Create,
        't' | 'x' | 'p' if !request.has('s') => Access::Read,
        _ => Access::Change,
    };
    let mut library = Library::open(&CONTEXT, &path, access, request.settings)?;
    let beside = if request.last_of("abi") == Some('a') {
        Position::After
    } else {
        Position::Before
    };
    let position = neighbour.map(|name| beside(library.key_of(name.as_ref())));
    let steps = match key {
        'r' | 'q' => add(&request, key, &mut library, &names, position.as_ref())?,
        'd' | 'm' => take_out(
            key,
            &mut library,
            &names,
            count,
            &position.unwrap_or(Position::End),
        )?,
        _ => Vec::new(),
    };
    // As in GNU ar, a library with nothing to change keeps its date.
    let has_companion = request.settings.offload && key != 'd';
    let is_due = !library.existed || library.is_changed() || request.has('s') || has_companion;
    if access != Access::Read && (is_due || (key == 'm' && !names.is_empty())) {
        library.save()?;
        if !library.existed && !request.has('c') {
            console::note(format!("creating {}", Name::of_path(&path)));
        }
    }
    console::warn(&library.warnings);
    // Printing comes last, as its reader may leave.
    match key {
        't' | 'x' | 'p' => read(&request, key, &library, &names, count),
        _ => say(&request, steps).map(|()| Status::Done),
    }
}

fn say(request: &Request, steps: Vec<Vec<u8>>) -> Result<()> {
    if request.has('v') {
        console::print_bytes(&lines(steps))
    } else {
        Ok(())
    }
}

fn add(
    request: &Request,
    key: char,
    library: &mut Library,
    names: &[PathBuf],
    position: Option<&Position>,
) -> Result<Vec<Vec<u8>>> {
    let mut slots = library.read_files(names)?;
    if let Some(options) = &request.dependencies {
        // GNU ar takes the archive's format from the first file, so this comes second.
        slots.insert(
            slots.len().min(1),
            library.dependencies(options.as_encoded_bytes())?,
        );
    }
    // As in GNU ar, a quick append that asks for an index replaces.
    if key == 'r' || request.has('s') {
        let done = library.replace(slots, position, request.has('u'));
        return Ok(done
            .iter()
            .map(|(letter, name)| step(*letter, name))
            .collect());
    }
    let steps = slots.iter().map(|slot| step('a', &slot.origin())).collect();
    slots
        .into_iter()
        .for_each(|slot| library.insert(slot, position.unwrap_or(&Position::End)));
    Ok(steps)
}

fn take_out(
    key: char,
    library: &mut Library,
    names: &[PathBuf],
    count: usize,
    to: &Position,
) -> Result<Vec<Vec<u8>>> {
    let mut steps = Vec::new();
    for name in names {
        match (library.remove(name, count), key) {
            (Some(slot), 'm') => library.insert(slot, to),
            (Some(_), _) => {}
            (None, 'm') => return Err(library.no_such_member(name)),
            (None, _) => {
                library
                    .warnings
                    .push(library.no_such_member(name).to_string());
                steps.push(format!("No member named `{}'", Name::of_path(name)).into_bytes());
                continue;
            }
        }
        steps.push(step(key, &Name::of_path(name)));
    }
    Ok(steps)
}

fn read(
    request: &Request,
    key: char,
    library: &Library,
    names: &[PathBuf],
    count: usize,
) -> Result<Status> {
    let (slots, missing) = library.select(names, count);
    let members: Vec<&Member> = slots
        .iter()
        .map(|slot| &slot.member)
        .chain(slots.iter().flat_map(|slot| &slot.halves))
        .collect();
    let has_files = library.require_files(slots.iter().copied());
    let printed = match key {
        't' => {
            console::warn(has_files.err());
            let line = |member: &&Member| {
                let offset = (request.has('O') && !library.style.thin)
                    .then(|| format!(" {:#x}", member.data.start()));
                [
                    listing(library, member, request.has('v')),
                    offset.unwrap_or_default().into_bytes(),
                ]
                .concat()
            };
            console::print_bytes(&lines(members.iter().map(line)))
        }
        'x' if !missing.is_empty() => Ok(()),
        'x' => {
            let folder = request.folder.as_deref().unwrap_or(Path::new(""));
            let extraction = library.extract(&members, folder, request.has('o'))?;
            console::warn(extraction.warnings);
            say(
                request,
                extraction
                    .files
                    .iter()
                    .map(|file| step('x', &Name::of_path(file)))
                    .collect(),
            )
        }
        _ => has_files.and_then(|()| {
            members.iter().try_for_each(|member| {
                if request.has('v') {
                    console::print_bytes(
                        &[&b"\n<"[..], &shown_name(library, member), b">\n\n"].concat(),
                    )?;
                }
                output::write(&CONTEXT, Path::new("-"), member.data.clone())
            })
        }),
    };
    let errors = printed
        .err()
        .into_iter()
        .chain(missing.iter().map(|name| library.no_such_member(name)));
    Ok(errors
        .map(|error| console::report(&error))
        .max()
        .unwrap_or(Status::Done))
}

pub fn run_as_xild(arguments: &[OsString]) -> Result<Status> {
    let (library_options, rest): (Vec<OsString>, Vec<OsString>) = arguments
        .iter()
        .cloned()
        .partition(|argument| argument == "-lib" || argument == "/lib");
    let is_windows_style = rest.iter().any(|argument| {
        argument
            .to_string_lossy()
            .get(1..5)
            .is_some_and(|option| option.eq_ignore_ascii_case("out:"))
    });
    match rest
        .iter()
        .any(|argument| argument == "--help" || argument == "--version")
        || !library_options.is_empty()
    {
        true if is_windows_style => super::librarian::run(&rest),
        true => run(&rest),
        false => Err(
            Error::refused("fatbundle stands in for `xild -lib` only, and does not link")
                .hint("add -lib, or use the real linker"),
        ),
    }
}

pub fn run_as_ranlib(arguments: &[OsString]) -> Result<Status> {
    let arguments: Vec<OsString> = arguments
        .iter()
        .map(|argument| {
            if argument == "-v" {
                "--version".into()
            } else {
                argument.clone()
            }
        })
        .collect();
    let Some(request) = Request::parse(&arguments, "s")? else {
        return Ok(Status::Done);
    };
    if request.operands.is_empty() || request.letters.contains(|letter| !"sDUt".contains(letter)) {
        return Err(Error::refused(
            "usage: ranlib [-D] [-U] [-t] [-qoffload-build] ARCHIVE...",
        ));
    }
    let index = |path: &OsString| {
        let mut library = Library::open(&CONTEXT, path.as_ref(), Access::Change, request.settings)?;
        library.save().map(|()| console::warn(&library.warnings))
    };
    Ok(request
        .operands
        .iter()
        .filter_map(|path| index(path).err())
        .map(|error| console::report(&error))
        .max()
        .unwrap_or(Status::Done))
}
