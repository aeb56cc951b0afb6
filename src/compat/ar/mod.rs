//! The operations of GNU `ar`, `xiar` and `ranlib`.

mod arguments;
mod listing;
mod mri;
mod mri_syntax;

use crate::compat::common::write;
use fatbundle_unbundler::finding::codes;
use std::ffi::OsString;
use std::path::Path;

use fatbundle_bundler::archiver::{Access, Library, Position, Settings, Slot};
use fatbundle_format::archive::Member;
use fatbundle_format::{Error, Name, Result};

pub use self::arguments::HELP;
use self::arguments::{Operands, Operation, Request};
use self::listing::{Columns, step};
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// One operation on one library.
struct Job {
    request: Request,
    operation: Operation,
    operands: Operands,
    library: Library,
}

/// Runs `ar` with these arguments.
pub fn run(arguments: &[OsString]) -> Result<Status> {
    let Some(request) = Request::parse(arguments, "")? else {
        return Ok(Status::Done);
    };
    if request.has('M') {
        mri::run(request.settings)?;
        return Ok(Status::Done);
    }

    let operation = request.operation()?;
    let operands = request.named_operands()?;
    let only_reads = matches!(
        operation,
        Operation::List | Operation::Extract | Operation::Print
    );
    let access = if matches!(operation, Operation::Replace | Operation::Append) {
        Access::Create
    } else if only_reads && !request.has('s') {
        Access::Read
    } else {
        Access::Change
    };
    let library = Library::open(&CONTEXT, &operands.archive, access, request.settings)?;
    let mut job = Job {
        request,
        operation,
        operands,
        library,
    };

    let steps = job.edit()?;
    if access != Access::Read && job.must_save() {
        job.save()?;
    }
    console::warn(&job.library.warnings);

    // Printing comes last, as its reader may leave.
    if only_reads {
        return Ok(job.read());
    }
    job.print_steps(&steps)?;
    Ok(Status::Done)
}

impl Job {
    /// Changes the library in memory, and returns what `v` says about that.
    fn edit(&mut self) -> Result<Vec<u8>> {
        match self.operation {
            // As in GNU ar, a quick append that asks for an index replaces.
            Operation::Append if !self.request.has('s') => self.append(),
            Operation::Append | Operation::Replace => self.replace(),
            Operation::Delete => Ok(self.delete()),
            Operation::Move => self.move_members(),
            Operation::List | Operation::Extract | Operation::Print | Operation::Index => {
                Ok(Vec::new())
            }
        }
    }

    fn position(&self) -> Option<Position> {
        let key = self.library.key_of(self.operands.neighbour.as_ref()?);
        if self.request.last_of("abi") == Some('a') {
            Some(Position::After(key))
        } else {
            Some(Position::Before(key))
        }
    }

    fn new_slots(&mut self) -> Result<Vec<Slot>> {
        let mut slots = self.library.read_files(&self.operands.names)?;
        if let Some(options) = &self.request.dependencies {
            let slot = self.library.dependencies(options.as_encoded_bytes())?;
            // GNU ar takes the archive's format from the first file, so this comes second.
            slots.insert(slots.len().min(1), slot);
        }
        Ok(slots)
    }

    fn append(&mut self) -> Result<Vec<u8>> {
        let position = self.position().unwrap_or(Position::End);
        let mut steps = Vec::new();
        for slot in self.new_slots()? {
            steps.extend(step('a', &slot.origin()));
            self.library.insert(slot, &position);
        }
        Ok(steps)
    }

    fn replace(&mut self) -> Result<Vec<u8>> {
        let position = self.position();
        let slots = self.new_slots()?;
        let only_newer = self.request.has('u');

        let mut steps = Vec::new();
        for addition in self.library.replace(slots, position.as_ref(), only_newer) {
            let letter = if addition.replaces { 'r' } else { 'a' };
            steps.extend(step(letter, &addition.origin));
        }
        Ok(steps)
    }

    fn delete(&mut self) -> Vec<u8> {
        let mut steps = Vec::new();
        for name in &self.operands.names {
            if self.library.remove(name, self.operands.count).is_some() {
                steps.extend(step('d', &Name::of_path(name)));
                continue;
            }
            let warning = self.library.no_such_member(name).to_string();
            self.library
                .warnings
                .push(codes::CHECK_THE_INPUT.says(warning));
            steps.extend(format!("No member named `{}'\n", Name::of_path(name)).into_bytes());
        }
        steps
    }

    fn move_members(&mut self) -> Result<Vec<u8>> {
        let position = self.position().unwrap_or(Position::End);
        let mut steps = Vec::new();
        for name in &self.operands.names {
            let Some(slot) = self.library.remove(name, self.operands.count) else {
                return Err(self.library.no_such_member(name));
            };
            self.library.insert(slot, &position);
            steps.extend(step('m', &Name::of_path(name)));
        }
        Ok(steps)
    }

    /// As in GNU ar, a library with nothing to change keeps its date.
    fn must_save(&self) -> bool {
        let renews_companion = self.request.settings.offload && self.operation != Operation::Delete;
        let has_moved = self.operation == Operation::Move && !self.operands.names.is_empty();
        !self.library.existed
            || self.library.is_changed()
            || self.request.has('s')
            || renews_companion
            || has_moved
    }

    fn save(&mut self) -> Result<()> {
        self.library.save()?;
        if !self.library.existed && !self.request.has('c') {
            console::note(format!("creating {}", Name::of_path(&self.library.path)));
        }
        Ok(())
    }

    fn print_steps(&self, steps: &[u8]) -> Result<()> {
        if self.request.has('v') {
            console::print_bytes(steps)?;
        }
        Ok(())
    }

    /// Lists, extracts or prints the host's members and then their halves, and reports each error.
    fn read(&self) -> Status {
        let chosen = self
            .library
            .select(&self.operands.names, self.operands.count);
        let mut members: Vec<&Member> = chosen.slots.iter().map(|slot| &slot.member).collect();
        members.extend(chosen.slots.iter().flat_map(|slot| &slot.halves));
        let has_files = self.library.require_files(chosen.slots);

        let result = match self.operation {
            Operation::List => {
                console::warn(has_files.err());
                self.list(&members)
            }
            // A command that fails writes no files.
            Operation::Extract if !chosen.missing.is_empty() => Ok(()),
            Operation::Extract => self.extract(&members),
            _ => has_files.and_then(|()| self.print(&members)),
        };

        let mut status = Status::Done;
        if let Err(error) = result {
            status = console::report(&error);
        }
        for name in chosen.missing {
            status = status.max(console::report(&self.library.no_such_member(name)));
        }
        status
    }

    fn list(&self, members: &[&Member]) -> Result<()> {
        let columns = Columns {
            details: self.request.has('v'),
            offset: self.request.has('O'),
        };
        let mut text = Vec::new();
        for member in members {
            text.extend(listing::line(&self.library, member, columns));
        }
        console::print_bytes(&text)
    }

    fn extract(&self, members: &[&Member]) -> Result<()> {
        let keep_dates = self.request.has('o');
        let extraction = self
            .library
            .extract(members, &self.request.folder, keep_dates)?;
        console::warn(extraction.warnings);
        self.print_steps(&listing::extraction_steps(&extraction.files))
    }

    fn print(&self, members: &[&Member]) -> Result<()> {
        for member in members {
            if self.request.has('v') {
                let mut heading = b"\n<".to_vec();
                heading.extend(listing::shown_name(&self.library, member));
                heading.extend(b">\n\n");
                console::print_bytes(&heading)?;
            }
            write(Path::new("-"), member.data.clone())?;
        }
        Ok(())
    }
}

/// Runs `ranlib`, which writes the index of each archive among its arguments.
pub fn run_as_ranlib(arguments: &[OsString]) -> Result<Status> {
    let mut arguments = arguments.to_vec();
    for argument in &mut arguments {
        if argument == "-v" {
            *argument = "--version".into();
        }
    }
    let Some(request) = Request::parse(&arguments, "s")? else {
        return Ok(Status::Done);
    };
    if request.operands.is_empty() || request.letters.contains(|letter| !"sDUt".contains(letter)) {
        return Err(Error::refused(
            "usage: ranlib [-D] [-U] [-t] [-qoffload-build] ARCHIVE...",
        ));
    }

    let mut status = Status::Done;
    for path in &request.operands {
        if let Err(error) = write_index(path.as_ref(), request.settings) {
            status = status.max(console::report(&error));
        }
    }
    Ok(status)
}

fn write_index(path: &Path, settings: Settings) -> Result<()> {
    let mut library = Library::open(&CONTEXT, path, Access::Change, settings)?;
    library.save()?;
    console::warn(&library.warnings);
    Ok(())
}
