//! The operations of Microsoft's `lib.exe` and Intel's `xilib`.

mod arguments;
mod members;

use crate::compat::common::write;
use fatbundle_unbundler::finding::codes;
use std::ffi::OsString;
use std::path::Path;

use fatbundle_bundler::archiver::{self, Access, Library, Position, Slot};
use fatbundle_bundler::output::{Attributes, Outputs};
use fatbundle_format::archive::{Machine, Member};
use fatbundle_format::image::bitcode;
use fatbundle_format::{Error, Result};
use fatbundle_unbundler::io::file_names::FileNames;
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::runtime::mic::companion_of;

pub use self::arguments::HELP;
use self::arguments::Request;
use self::members::Members;
use super::common::name_lines;
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// Runs `lib` with these arguments.
pub fn run(arguments: &[OsString]) -> Result<Status> {
    let Some(request) = Request::parse(arguments)? else {
        return Ok(Status::Done);
    };
    let Some(path) = request.library_path() else {
        if request.may_do_nothing {
            return Ok(Status::Done);
        }
        return Err(Error::refused("there is no input file")
            .hint("/OUT and /LLVMLIBEMPTY write an empty library"));
    };
    require_place_for_listing(&request, &path)?;

    let access = if request.only_reads() {
        Access::Scratch
    } else {
        Access::Overwrite
    };
    let mut library = Library::open(&CONTEXT, &path, access, request.settings)?;
    for warning in &request.warnings {
        library.warnings.push(codes::CHECK_THE_INPUT.says(warning));
    }
    let mut members = Members::gather(&request, &mut library)?;
    for name in &request.remove {
        members.take(name, &library)?;
    }
    if request.warnings_are_errors
        && let Some(warning) = library.warnings.first()
    {
        return Err(Error::refused(warning.to_string()).hint("/WX makes this an error"));
    }

    let mut slots = members.remaining();
    if let Some(name) = &request.extract {
        extract(&request, &members.take(name, &library)?)?;
    } else if !request.only_reads() {
        save(&request, &mut library, &mut slots)?;
    }
    console::warn(&library.warnings);

    if let Some(file) = &request.list {
        list(file, &slots)?;
    }
    Ok(Status::Done)
}

fn is_an_input(request: &Request, path: &Path) -> bool {
    request
        .inputs
        .iter()
        .any(|input| paths::same_file(input, path))
}

fn require_place_for_listing(request: &Request, library: &Path) -> Result<()> {
    let Some(file) = &request.list else {
        return Ok(());
    };
    let is_library = file == library || paths::same_file(file, library);
    if is_library || is_an_input(request, file) {
        let error = Error::refused("the listing would replace an input or the library");
        return Err(error.in_file(file));
    }
    Ok(())
}

/// Writes the library, and leaves the `slots` in the order in which they are stored.
fn save(request: &Request, library: &mut Library, slots: &mut [Slot]) -> Result<()> {
    let machine = common_machine(slots, request.machine, library.style.hybrid)?;
    library.style.hybrid = machine.is_some_and(Machine::is_hybrid);

    // lib.exe stores the last input first, and that decides which of two definitions a linker
    // takes. Removing a member must not turn the others around.
    if request.remove.is_empty() || request.inputs.len() > 1 {
        slots.reverse();
    }
    for slot in slots {
        library.insert(slot.clone(), &Position::End);
    }
    library.save()
}

/// Returns the library's machine, and refuses a member that does not suit it.
///
/// Unless the machine is `named`, it is ARM64EC where a member needs that, or else the first
/// object's.
fn common_machine(
    slots: &[Slot],
    named: Option<Machine>,
    is_hybrid: bool,
) -> Result<Option<Machine>> {
    let mut machines = Vec::new();
    for machine in CONTEXT.map(slots, |slot| Machine::of(&slot.member.data)) {
        machines.push(machine?);
    }

    let wanted = if named.is_some() {
        named
    } else if is_hybrid || machines.contains(&Some(Machine::Arm64Ec)) {
        Some(Machine::Arm64Ec)
    } else {
        machines.iter().find_map(|&machine| machine)
    };

    for (slot, own) in slots.iter().zip(machines) {
        let cause = match (own, wanted) {
            (Some(own), Some(wanted)) if !wanted.admits(own) => {
                format!("it is for {own}, but the library is for {wanted}")
            }
            (None, _) if !suits_any_machine(&slot.member)? => {
                "this is no COFF object, bitcode file or library".into()
            }
            _ => continue,
        };
        return Err(Error::refused(cause).in_member(Some(&slot.member.name)));
    }
    Ok(wanted)
}

/// Resources, and objects for no machine in particular, start with zeros.
fn suits_any_machine(member: &Member) -> Result<bool> {
    let head = member.data.head(4)?;
    Ok(head.starts_with(&[0, 0]) || bitcode::is_bitcode(&head))
}

fn extract(request: &Request, slot: &Slot) -> Result<()> {
    let path = match &request.output {
        Some(path) => path.clone(),
        None => FileNames::default().unique(&slot.member.name).into(),
    };
    if is_an_input(request, &path) {
        return Err(Error::refused("the member would replace the library")
            .hint("name another file with /OUT")
            .in_file(&path));
    }

    let mut inputs = request.inputs.iter();
    let attributes = Attributes {
        rights: inputs.find_map(|input| archiver::private_rights(input)),
        ..Attributes::default()
    };
    let mut outputs = Outputs::new(&CONTEXT);
    outputs.stage_with(&path, slot.member.data.clone().into(), attributes.clone())?;
    // Several halves are all in the member itself, and one file cannot hold them.
    if let [half] = &slot.halves[..] {
        outputs.stage_with(&companion_of(&path), half.data.clone().into(), attributes)?;
    }
    outputs.commit()
}

/// Lists the members from the last to the first, and then their halves.
fn list(file: &Path, slots: &[Slot]) -> Result<()> {
    let mut names = Vec::new();
    for slot in slots.iter().rev() {
        names.push(&slot.member.name);
    }
    for slot in slots.iter().rev() {
        names.extend(slot.halves.iter().map(|half| &half.name));
    }
    write(file, name_lines(names))
}
