//! Collects the members of the library from the inputs of `lib`.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use fatbundle_bundler::archiver::{Access, Library, Slot};
use fatbundle_format::archive::{self, base_name};
use fatbundle_format::{Error, Name, Result, limits};
use fatbundle_unbundler::io::{input, paths, system};

use super::arguments::Request;
use crate::process::CONTEXT;

/// The members in the order of the arguments, which can be taken out by name.
#[derive(Default)]
pub struct Members {
    /// `None` stands where a member was taken out.
    slots: Vec<Option<Slot>>,
    by_name: HashMap<String, VecDeque<usize>>,
    by_last_part: HashMap<String, Vec<usize>>,
}

/// A library among the inputs.
struct InputLibrary {
    /// How many objects come before it on the command line.
    objects_before: usize,
    slots: Vec<Slot>,
}

impl Members {
    /// Reads the inputs of `request` as members for `library`.
    pub fn gather(request: &Request, library: &mut Library) -> Result<Self> {
        let mut seen = HashSet::new();
        let mut objects: Vec<PathBuf> = Vec::new();
        let mut libraries = Vec::new();
        for path in &request.inputs {
            if !seen.insert(path) {
                continue;
            }
            if !request.only_reads() && paths::same_file(path, &library.path) && !is_archive(path)?
            {
                return Err(Error::refused("the library would replace this input")
                    .hint("name another file with /OUT")
                    .in_file(path));
            }

            // A thin library finds the files of another archive itself.
            if library.style.thin || !is_archive(path)? {
                objects.push(path.clone());
                continue;
            }
            libraries.push(InputLibrary {
                objects_before: objects.len(),
                slots: read_library(path, request, library)?,
            });
        }

        let mut members = Self::default();
        for slot in merge(library.read_files(&objects)?, libraries) {
            if request.only_reads() {
                members.push(slot);
            } else {
                members.push_flat(slot, 0)?;
            }
        }
        Ok(members)
    }

    fn push(&mut self, slot: Slot) {
        let name = &slot.member.name;
        let position = self.slots.len();
        let namesakes = self.by_name.entry(key(name)).or_default();
        namesakes.push_back(position);
        let relatives = self.by_last_part.entry(key(base_name(name))).or_default();
        relatives.push(position);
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
        for inner in archive::decode(&slot.member.data)?.members {
            self.push_flat(inner.into(), depth + 1)?;
        }
        Ok(())
    }

    /// Takes out the first member with this whole name, or else the only one with this last part.
    pub fn take(&mut self, name: &Name, library: &Library) -> Result<Slot> {
        let key = key(name);
        if let Some(namesakes) = self.by_name.get_mut(&key) {
            while let Some(position) = namesakes.pop_front() {
                if let Some(slot) = self.slots[position].take() {
                    return Ok(slot);
                }
            }
        }

        let mut positions = self.by_last_part.get(&key).cloned().unwrap_or_default();
        positions.retain(|&position| self.slots[position].is_some());
        if positions.len() > 1 {
            return Err(Error::refused(format!("several members are named {name}"))
                .hint("give the whole name, as /LIST shows it"));
        }
        positions
            .first()
            .and_then(|&position| self.slots[position].take())
            .ok_or_else(|| library.no_such_member(&system::path_from_bytes(name)))
    }

    /// Returns the members that were not taken out.
    pub fn remaining(&self) -> Vec<Slot> {
        self.slots.iter().flatten().cloned().collect()
    }
}

/// Windows' names are equal in any letter case and with either slash.
fn key(name: &[u8]) -> String {
    String::from_utf8_lossy(name)
        .to_lowercase()
        .replace('\\', "/")
}

fn is_archive(path: &Path) -> Result<bool> {
    let head = input::open(&CONTEXT, path)?.head(archive::MAGIC.len() as u64)?;
    Ok(archive::is_archive(&head))
}

fn read_library(path: &Path, request: &Request, library: &mut Library) -> Result<Vec<Slot>> {
    let source = Library::open(&CONTEXT, path, Access::Read, request.settings)?;
    if !request.only_lists() {
        source.require_files(source.slots())?;
    }
    if source.style.hybrid && request.machine.is_none() {
        library.style.hybrid = true;
    }

    let slots = source.slots().cloned().collect();
    library.inherit_from(source);
    Ok(slots)
}

/// Returns all members in the order of the arguments. An object takes the place of the first
/// member of its name in a library.
fn merge(objects: Vec<Slot>, mut libraries: Vec<InputLibrary>) -> Vec<Slot> {
    let mut positions = HashMap::new();
    for (position, object) in objects.iter().enumerate() {
        positions.insert(key(&object.member.name), position);
    }

    let mut objects: Vec<Option<Slot>> = objects.into_iter().map(Some).collect();
    for slot in libraries.iter_mut().flat_map(|library| &mut library.slots) {
        if let Some(&position) = positions.get(&key(&slot.member.name))
            && let Some(object) = objects[position].take()
        {
            *slot = object;
        }
    }

    let mut slots = Vec::new();
    let mut objects = objects.into_iter().enumerate().peekable();
    for library in libraries {
        while let Some((_, object)) = objects.next_if(|(at, _)| *at < library.objects_before) {
            slots.extend(object);
        }
        slots.extend(library.slots);
    }
    slots.extend(objects.filter_map(|(_, object)| object));
    slots
}
