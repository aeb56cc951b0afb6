//! A static library being changed, with GNU `ar`'s rules for what goes where.

mod reading;

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use fatbundle_format::archive::{self, Flavor, Member, Stamp, Style};
use fatbundle_format::{Error, ErrorKind, Name, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::paths::{self, folder_of};
use fatbundle_unbundler::io::text::quote;
use fatbundle_unbundler::io::{input, output, system};
use fatbundle_unbundler::runtime::mic::companion_of;
use fatbundle_unbundler::tree::read_archive;

pub use self::reading::extract;
use crate::{Warnings, companion, library};

#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// Whether the MIC companion is kept in step.
    pub offload: bool,
    pub thin: bool,
    pub flavor: Option<Flavor>,
    pub without_index: bool,
    /// Whether members get their files' dates, owners and modes.
    pub real_stamps: bool,
    /// Whether members are named by their paths.
    pub full_paths: bool,
}

/// A member, and the MIC objects that belong to it.
#[derive(Clone)]
pub struct Slot {
    pub member: Member,
    pub halves: Vec<Member>,
    modified: u64,
}

#[derive(Clone)]
pub enum Position {
    Before(Name),
    After(Name),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Change,
    /// As `Change`, but a library that does not exist is empty.
    Create,
    /// As `Create`, and what the library holds is dropped.
    Overwrite,
    /// Starts empty, and is never saved.
    Scratch,
}

pub struct Library {
    pub context: Context,
    pub path: PathBuf,
    pub slots: Vec<Slot>,
    pub existed: bool,
    pub warnings: Warnings,
    settings: Settings,
    style: Style,
    original: Vec<Member>,
    /// Held from reading to renaming, so that two archivers cannot lose each other's members.
    _lock: Option<File>,
}

impl Library {
    pub fn open(context: &Context, path: &Path, access: Access, settings: Settings) -> Result<Self> {
        let folder =
            paths::destination(path).map_err(|error| error.in_file(path))?.map(|path| folder_of(&path).to_owned());
        // Some file systems have no locks. Readers need none, as a library is replaced in one step.
        let lock = folder
            .filter(|_| !matches!(access, Access::Read | Access::Scratch))
            .and_then(|folder| system::lock_handle(&folder).ok())
            .filter(|lock| lock.lock().is_ok());
        let style = Style {
            flavor: settings.flavor.unwrap_or_default(),
            thin: settings.thin,
            indexed: !settings.without_index,
        };
        let mut library = Self {
            context: context.clone(),
            path: path.into(),
            slots: Vec::new(),
            existed: false,
            warnings: Vec::new(),
            settings,
            style,
            original: Vec::new(),
            _lock: lock,
        };
        if access == Access::Scratch {
            return Ok(library);
        }
        library.complete_interrupted_update(access)?;
        library.existed = path.exists();
        if access == Access::Overwrite || (access == Access::Create && !library.existed) {
            return Ok(library);
        }
        let data = input::open(context, path)?;
        if data.is_empty() && access == Access::Create {
            return Ok(library);
        }
        if !archive::is_archive(&data.head(8)?) {
            return Err(Error::refused("this is no archive")
                .hint("the library's name comes before its members")
                .in_file(path));
        }
        let found = read_archive(context, path, &data).or_else(|fault| {
            if fault.kind() == ErrorKind::Io { without_missing_files(context, path, &data) } else { Err(fault) }
        })?;
        if settings.thin && !found.style.thin && !found.members.is_empty() && access != Access::Read {
            return Err(Error::refused("an ordinary archive cannot become a thin one")
                .hint("delete it first")
                .in_file(path));
        }
        library.style = Style {
            flavor: settings.flavor.unwrap_or(found.style.flavor),
            thin: found.style.thin || settings.thin,
            ..style
        };
        let halves = match settings.offload {
            true => companion::halves_of_members(context, path, &found.members, &mut library.warnings)?,
            false => vec![Vec::new(); found.members.len()],
        };
        let slot =
            |(member, halves): (&Member, _)| Slot { modified: member.stamp.date, member: member.clone(), halves };
        library.slots = found.members.iter().zip(halves).map(slot).collect();
        Ok(Self { original: found.members, ..library })
    }

    fn complete_interrupted_update(&mut self, access: Access) -> Result<()> {
        if access != Access::Read && output::finish_pair(&companion_of(&self.path), &self.path)? {
            let warning =
                "an earlier update of this library and its companion was killed half-way, and is now complete";
            self.warnings.push(warning.into());
        } else if access == Access::Read && paths::pending_path(&self.path).exists() {
            let command = format!("fatbundle ar -qoffload-build s {}", quote(&self.path));
            self.warnings.push(format!("an update of this library was killed half-way; complete it with `{command}`"));
        }
        Ok(())
    }

    pub fn is_thin(&self) -> bool {
        self.style.thin
    }

    /// The name that the file at `path` has, or would have, as a member.
    pub fn member_name(&self, path: &Path) -> Name {
        match path.file_name() {
            _ if self.style.thin && path.is_relative() => {
                Name::of_path(relative_to(&paths::real_folder_of(&self.path), path))
            }
            Some(name) if !self.style.thin && !self.settings.full_paths => Name::of_path(name),
            _ => Name::of_path(path),
        }
    }

    /// Opens the files as members. A thin archive takes another archive's members in its place.
    pub fn read_files(&mut self, paths: &[PathBuf]) -> Result<Vec<Slot>> {
        let (context, offload, mut slots) = (&self.context.clone(), self.settings.offload, Vec::new());
        let paths =
            if offload { companion::without_halves(context, paths, &mut self.warnings)? } else { paths.to_vec() };
        for path in &paths {
            let (data, metadata) = input::open_with_metadata(context, path)?;
            if self.style.thin && archive::is_archive(&data.head(8)?) {
                let inner = read_archive(context, path, &data)?;
                if !inner.style.thin {
                    return Err(Error::unsupported("a thin archive cannot refer into an ordinary one")
                        .hint("add its objects instead")
                        .in_file(path));
                }
                let files: Vec<PathBuf> = inner
                    .members
                    .iter()
                    .map(|member| paths::real_folder_of(path).join(system::path_from_bytes(&member.name)))
                    .collect();
                slots.extend(self.read_files(&files)?);
                continue;
            }
            let modified = metadata
                .modified()
                .ok()
                .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
                .map_or(0, |time| time.as_secs());
            let [user, group, mode] = system::ownership(&metadata);
            let stamp =
                if self.settings.real_stamps { Stamp { date: modified, user, group, mode } } else { Stamp::default() };
            let member = Member { name: self.member_name(path), data, stamp };
            let halves = if offload {
                companion::halves_of_file(context, path, &member, &mut self.warnings)?
            } else {
                Vec::new()
            };
            slots.push(Slot { member, halves, modified });
        }
        companion::warn_of_halves(context, if offload { &[] } else { &paths }, &mut self.warnings);
        Ok(slots)
    }

    /// The position of the `count`-th member of that name, from 1.
    pub fn find(&self, name: &Name, count: usize) -> Option<usize> {
        let key = self.key(name);
        (0..self.slots.len())
            .filter(|&at| self.slots[at].member.name.ends_with(key) && self.key(&self.slots[at].member.name) == key)
            .nth(count.saturating_sub(1))
    }

    fn key<'a>(&self, name: &'a Name) -> &'a [u8] {
        if self.style.thin || self.settings.full_paths {
            name
        } else {
            name.rsplit(|&byte| byte == b'/').next().unwrap_or(name)
        }
    }

    /// Without a position, or with one that names no member, that is the end.
    fn place(&self, position: Option<&Position>) -> usize {
        match position {
            Some(Position::Before(name)) => self.find(name, 1),
            Some(Position::After(name)) => self.find(name, 1).map(|at| at + 1),
            None => None,
        }
        .unwrap_or(self.slots.len())
    }

    pub fn insert(&mut self, slot: Slot, position: Option<&Position>) {
        self.slots.insert(self.place(position), slot);
    }

    /// Each old member is replaced at most once. Gives `r` or `a` and the name, for each that was taken.
    pub fn replace(&mut self, new: Vec<Slot>, position: Option<&Position>, only_newer: bool) -> Vec<(char, Name)> {
        let mut old: HashMap<Vec<u8>, VecDeque<usize>> = HashMap::new();
        self.slots
            .iter()
            .enumerate()
            .for_each(|(at, slot)| old.entry(self.key(&slot.member.name).into()).or_default().push_back(at));
        let mut done = Vec::new();
        for slot in new {
            let same_name = old.get_mut(self.key(&slot.member.name));
            let found = same_name.as_ref().and_then(|positions| positions.front().copied());
            // A deterministic archive has no dates, so there every file counts as newer.
            if only_newer
                && found.is_some_and(|at| self.slots[at].modified != 0 && slot.modified <= self.slots[at].modified)
            {
                continue;
            }
            same_name.and_then(VecDeque::pop_front);
            done.push((if found.is_some() { 'r' } else { 'a' }, slot.member.name.clone()));
            match (found, position) {
                (Some(at), None) => self.slots[at] = slot,
                (None, None) => self.slots.push(slot),
                (_, Some(_)) => {
                    let to = self.place(position);
                    self.slots.insert(to, slot);
                    let gone = found.map(|at| at + usize::from(at >= to));
                    gone.into_iter().for_each(|at| _ = self.slots.remove(at));
                    for at in old.values_mut().flatten() {
                        *at += usize::from(*at >= to);
                        *at -= usize::from(gone.is_some_and(|gone| *at > gone));
                    }
                }
            }
        }
        done
    }

    pub fn no_such_member(&self, name: &Name) -> Error {
        Error::new(ErrorKind::NoMatch, format!("there is no member {name}")).in_file(&self.path)
    }

    /// Writes the library, and with offload its companion: both, or neither.
    pub fn save(&mut self) -> Result<()> {
        let members: Vec<Member> = self.slots.iter().map(|slot| slot.member.clone()).collect();
        let file_of = |member: &Member| paths::real_folder_of(&self.path).join(system::path_from_bytes(&member.name));
        if let Some(member) = members.iter().find(|member| self.style.thin && !file_of(member).is_file()) {
            return Err(Error::refused("this member's file is missing")
                .hint("delete the member, or build it again")
                .in_file(&self.path)
                .in_member(Some(&member.name)));
        }
        let archive = library::encode(&self.context, &members, self.style, &mut self.warnings)
            .map_err(|error| error.in_file(&self.path))?;
        if self.settings.offload {
            return self.save_with_companion(archive);
        }
        let is_kept = |(now, before): (&Member, &Member)| {
            now.data.same_source(&before.data) && now.data.start() == before.data.start()
        };
        let is_changed = members.len() != self.original.len() || !members.iter().zip(&self.original).all(is_kept);
        let path = companion_of(&self.path);
        if is_changed && companion::read(&self.context, &path).is_ok_and(|halves| !halves.is_empty()) {
            let name = Name::of_path(path);
            self.warnings
                .push(format!("the companion {name} is not updated, and may now be stale: add -qoffload-build"));
        }
        output::write(&self.context, &self.path, archive)
    }

    fn save_with_companion(&mut self, archive: fatbundle_format::Region) -> Result<()> {
        let (context, path) = (&self.context, companion_of(&self.path));
        companion::read(context, &path)?;
        let halves: Vec<Member> = self.slots.iter().flat_map(|slot| slot.halves.clone()).collect();
        if halves.is_empty() {
            self.warnings.push(format!(
                "no member has a device half, so {} is empty; if the library should offload, its sources were \
                 compiled without offload, or the MIC.o files are not beside their objects",
                Name::of_path(&path)
            ));
        }
        let style = Style { indexed: self.style.indexed, ..Style::default() };
        let companion = library::encode(context, &halves, style, &mut self.warnings)?;
        output::write_pair(context, (&path, companion.into()), (&self.path, archive.into()))
    }
}

/// A thin archive can still be listed, and a member deleted, once that member's file is gone.
fn without_missing_files(context: &Context, path: &Path, data: &fatbundle_format::Region) -> Result<archive::Archive> {
    let mut found = archive::decode(data)?;
    for member in found.members.iter_mut().filter(|_| found.style.thin) {
        let file = paths::real_folder_of(path).join(system::path_from_bytes(&member.name));
        member.data = if file.is_file() { input::open(context, &file)? } else { continue };
    }
    Ok(found)
}

/// The way from `folder` to `path`.
fn relative_to(folder: &Path, path: &Path) -> PathBuf {
    let real = |folder: &Path| folder.canonicalize().unwrap_or(folder.into());
    let (from, to) = (real(folder), real(folder_of(path)).join(path.file_name().unwrap_or_default()));
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    from.components().skip(shared).map(|_| Component::ParentDir).chain(to.components().skip(shared)).collect()
}
