//! The operations of Microsoft's `lib.exe` and Intel's `xilib`.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::OsString;

use fatbundle_bundler::archiver::{self, Access, Library, Position, Slot};
use fatbundle_format::archive::{self, Machine, base_name};
use fatbundle_format::image::bitcode;
use fatbundle_format::{Error, Name, Result, limits};
use fatbundle_unbundler::io::file_names::FileNames;
use fatbundle_unbundler::io::response::{self, Quoting};
use fatbundle_unbundler::io::{input, output, paths, system};
use fatbundle_unbundler::runtime::mic::companion_of;

use super::common::{lines, print_version};
use super::lib_arguments::{HELP, Request, parse};
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// Windows' names are equal in any letter case and with either slash.
fn key(name: &[u8]) -> String {
    String::from_utf8_lossy(name)
        .to_lowercase()
        .replace('\\', "/")
}

/// Members in the order of the arguments, and `None` where one was taken out.
#[derive(Default)]
struct Members {
    slots: Vec<Option<Slot>>,
    by_name: HashMap<String, VecDeque<usize>>,
    by_last_part: HashMap<String, Vec<usize>>,
}

impl Members {
    fn push(&mut self, slot: Slot) {
        self.by_name
            .entry(key(&slot.member.name))
            .or_default()
            .push_back(self.slots.len());
        self.by_last_part
            .entry(key(base_name(&slot.member.name)))
            .or_default()
            .push(self.slots.len());
        self.slots.push(Some(slot));
    }

    /// A library gives way to its members, also inside another.
    fn push_flat(&mut self, slot: Slot, depth: u32) -> Result<()> {
        if !slot.member.data.starts_with(archive::MAGIC)? {
            self.push(slot);
            return Ok(());
        }
        limits::check(
            "the nesting of libraries",
            depth.into(),
            limits::NESTING.into(),
        )?;
        archive::decode(&slot.member.data)?
            .members
            .into_iter()
            .try_for_each(|inner| self.push_flat(inner.into(), depth + 1))
    }

    /// By its whole name, or else by its last part where only one member has that.
    fn take(&mut self, name: &Name, library: &Library) -> Result<Slot> {
        let mut whole = std::iter::from_fn(|| self.by_name.get_mut(&key(name))?.pop_front());
        if let Some(slot) = whole.find_map(|at| self.slots[at].take()) {
            return Ok(slot);
        }
        let mut left = self
            .by_last_part
            .get(&key(name))
            .into_iter()
            .flatten()
            .filter(|&&at| self.slots[at].is_some());
        match (left.next(), left.next()) {
            (Some(_), Some(_)) => Err(Error::refused(format!("several members are named {name}"))
                .hint("give the whole name, as /LIST shows it")),
            (only, _) => only
                .and_then(|&at| self.slots[at].take())
                .ok_or_else(|| library.no_such_member(&system::path_from_bytes(name))),
        }
    }
}

/// An object replaces the member of its name in a library among the inputs.
fn gather(request: &Request, library: &mut Library) -> Result<Members> {
    let (mut seen, mut objects, mut inputs) = (HashSet::new(), Vec::new(), Vec::new());
    for path in request.inputs.iter().filter(|path| seen.insert(*path)) {
        if library.style.thin || !archive::is_archive(&input::open(&CONTEXT, path)?.head(8)?) {
            if !request.only_reads() && !library.style.thin && paths::same_file(path, &library.path)
            {
                return Err(Error::refused("the library would replace this input")
                    .hint("name another file with /OUT")
                    .in_file(path));
            }
            objects.push(path.clone());
            continue;
        }
        let other = Library::open(&CONTEXT, path, Access::Read, request.settings)?;
        if !request.only_lists() {
            other.require_files(other.slots())?;
        }
        library.style.hybrid |= other.style.hybrid && request.machine.is_none();
        inputs.push((objects.len(), Vec::from_iter(other.slots().cloned())));
        library.inherit_from(other);
    }
    let mut objects: Vec<Option<Slot>> = library
        .read_files(&objects)?
        .into_iter()
        .map(Some)
        .collect();
    let names = objects.iter().flatten().map(|slot| key(&slot.member.name));
    let positions: HashMap<String, usize> = names.zip(0..).collect();
    for slot in inputs.iter_mut().flat_map(|(_, slots)| slots) {
        if let Some(object) = positions
            .get(&key(&slot.member.name))
            .and_then(|&at| objects[at].take())
        {
            *slot = object;
        }
    }
    let (mut members, mut objects) = (
        Members::default(),
        objects.into_iter().enumerate().peekable(),
    );
    for (objects_before, slots) in inputs.into_iter().chain([(usize::MAX, Vec::new())]) {
        let before = std::iter::from_fn(|| objects.next_if(|(at, _)| *at < objects_before));
        for slot in before.filter_map(|(_, object)| object).chain(slots) {
            match request.only_reads() {
                true => members.push(slot),
                false => members.push_flat(slot, 0)?,
            }
        }
    }
    Ok(members)
}

/// Gives the library's machine. Unless it is named, that is the first object's, or ARM64EC where one needs that.
fn machine_of(slots: &[Slot], named: Option<Machine>, is_hybrid: bool) -> Result<Option<Machine>> {
    let machines = CONTEXT
        .map(slots, |slot| Machine::of(&slot.member.data))
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    let hybrid =
        (is_hybrid || machines.contains(&Some(Machine::Arm64Ec))).then_some(Machine::Arm64Ec);
    let wanted = named
        .or(hybrid)
        .or(machines.iter().find_map(|&machine| machine));
    for (Slot { member, .. }, own) in slots.iter().zip(machines) {
        let refused = |cause: String| Err(Error::refused(cause).in_member(Some(&member.name)));
        match own.zip(wanted) {
            Some((own, wanted)) if !wanted.admits(own) => {
                return refused(format!("it is for {own}, but the library is for {wanted}"));
            }
            Some(_) => {}
            // Resources, and objects for no machine in particular, start with zeros.
            None if member.data.starts_with(&[0, 0])?
                || bitcode::is_bitcode(&member.data.head(4)?) => {}
            None => return refused("this is no COFF object, bitcode file or library".into()),
        }
    }
    Ok(wanted)
}

fn extract(request: &Request, slot: &Slot) -> Result<()> {
    let path = request
        .output
        .clone()
        .unwrap_or_else(|| FileNames::default().unique(&slot.member.name).into());
    if request
        .inputs
        .iter()
        .any(|input| paths::same_file(input, &path))
    {
        return Err(Error::refused("the member would replace the library")
            .hint("name another file with /OUT")
            .in_file(&path));
    }
    let attributes = output::Attributes {
        mode: request
            .inputs
            .iter()
            .find_map(|input| archiver::private_mode(input)),
        ..Default::default()
    };
    let mut outputs = output::Outputs::new(&CONTEXT);
    outputs.stage_with(&path, slot.member.data.clone().into(), attributes)?;
    // Several halves are all in the member itself, and one file cannot hold them.
    if let [half] = &slot.halves[..] {
        outputs.stage_with(&companion_of(&path), half.data.clone().into(), attributes)?;
    }
    outputs.commit()
}

pub fn run(arguments: &[OsString]) -> Result<Status> {
    let is = |words: &[&str]| {
        arguments
            .iter()
            .any(|argument| words.iter().any(|word| argument.eq_ignore_ascii_case(word)))
    };
    if is(&["--version"]) {
        return print_version("lib.exe");
    }
    if is(&["/?", "-?", "/help", "-help", "--help", "-h"]) {
        return console::print(HELP).map(|()| Status::Done);
    }
    let request = parse(response::expand(
        &CONTEXT,
        arguments.iter().cloned(),
        Quoting::Windows,
    )?)?;
    let beside_first = request
        .inputs
        .first()
        .map(|first| first.with_extension("lib"));
    let output = request
        .output
        .clone()
        .filter(|_| !request.only_reads() && (request.writes_empty || beside_first.is_some()));
    let Some(path) = output.or(beside_first) else {
        let error = Error::refused("there is no input file")
            .hint("/OUT and /LLVMLIBEMPTY write an empty library");
        return if request.may_do_nothing {
            Ok(Status::Done)
        } else {
            Err(error)
        };
    };
    let access = if request.only_reads() {
        Access::Scratch
    } else {
        Access::Overwrite
    };
    let mut library = Library::open(&CONTEXT, &path, access, request.settings)?;
    if let Some(list) = &request.list
        && (request
            .inputs
            .iter()
            .any(|input| paths::same_file(input, list))
            || !request.only_reads() && (*list == path || paths::same_file(list, &path)))
    {
        return Err(
            Error::refused("the listing would replace an input or the library").in_file(list),
        );
    }
    library.warnings.extend(request.warnings.iter().cloned());
    let mut members = gather(&request, &mut library)?;
    request
        .remove
        .iter()
        .try_for_each(|name| members.take(name, &library).map(drop))?;
    let mut slots: Vec<Slot> = members.slots.iter().flatten().cloned().collect();
    if let Some(warning) = library
        .warnings
        .first()
        .filter(|_| request.warnings_are_errors)
    {
        return Err(Error::refused(warning.clone()).hint("/WX makes this an error"));
    }
    if let Some(name) = &request.extract {
        extract(&request, &members.take(name, &library)?)?;
    } else if !request.only_reads() {
        library.style.hybrid = machine_of(&slots, request.machine, library.style.hybrid)?
            .is_some_and(Machine::is_hybrid);
        // lib.exe stores the last input first, and that decides which of two definitions a linker takes.
        // Removing a member must not turn the others around.
        if request.remove.is_empty() || request.inputs.len() > 1 {
            slots.reverse();
        }
        slots
            .iter()
            .for_each(|slot| library.insert(slot.clone(), &Position::End));
        library.save()?;
    }
    console::warn(&library.warnings);
    if let Some(file) = &request.list {
        let listed = slots.iter().rev();
        let members = listed
            .clone()
            .map(|slot| &slot.member)
            .chain(listed.flat_map(|slot| &slot.halves));
        output::write(
            &CONTEXT,
            file,
            lines(members.map(|member| console::exact_unless_terminal(&member.name))),
        )?;
    }
    Ok(Status::Done)
}
