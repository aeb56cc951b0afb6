//! Opens a library, and saves it.

use std::fs::File;
use std::path::{Path, PathBuf};

use fatbundle_format::archive::{self, Flavor, Member, Style};
use fatbundle_format::{Error, ErrorKind, Name, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::paths::{self, folder_of};
use fatbundle_unbundler::io::text::quote;
use fatbundle_unbundler::io::{input, output, system};
use fatbundle_unbundler::runtime::mic::companion_of;

use super::naming::Naming;
use super::roster::{Position, Roster};
use super::{halves, index, lock};
use crate::{Warnings, companion};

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
    /// Whether names are cut to what fits in a header.
    pub short_names: bool,
    /// Hears of the folder whose lock another process has held for long.
    pub on_long_wait: Option<fn(&Path)>,
}

/// A member, and the MIC objects that belong to it.
#[derive(Clone)]
pub struct Slot {
    pub member: Member,
    pub halves: Vec<Member>,
    /// The file that it was just read from.
    file: Option<PathBuf>,
    pub(super) modified: u64,
    /// A thin archive can still be listed, and a member deleted, once that member's file is gone.
    is_missing: bool,
}

impl From<Member> for Slot {
    fn from(member: Member) -> Self {
        Self {
            modified: member.stamp.date,
            member,
            halves: Vec::new(),
            file: None,
            is_missing: false,
        }
    }
}

impl Slot {
    /// The file as the user named it, or else the member's name.
    pub fn origin(&self) -> Name {
        self.file
            .as_ref()
            .map_or_else(|| self.member.name.clone(), Name::of_path)
    }

    pub(super) fn of_file(path: &Path, member: Member, halves: Vec<Member>, modified: u64) -> Self {
        Self {
            halves,
            modified,
            file: Some(path.into()),
            ..member.into()
        }
    }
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
    pub existed: bool,
    pub warnings: Warnings,
    pub style: Style,
    pub(super) settings: Settings,
    pub(super) naming: Naming,
    pub(super) roster: Roster<Slot>,
    original: Vec<Member>,
    /// The halves in the companion that belong to no member.
    pub(super) orphans: Vec<Name>,
    /// Held from reading to renaming. Readers need none, as a library is replaced in one step.
    _lock: Option<File>,
}

impl Library {
    pub fn open(
        context: &Context,
        path: &Path,
        access: Access,
        settings: Settings,
    ) -> Result<Self> {
        let destination = paths::destination(path).map_err(|error| error.in_file(path))?;
        let lock = destination
            .filter(|_| !matches!(access, Access::Read | Access::Scratch))
            .and_then(|path| lock::take(folder_of(&path), settings.on_long_wait));
        let naming = match settings {
            Settings { thin: true, .. } => Naming::thin(paths::real_folder_of(path)),
            Settings {
                full_paths: true, ..
            } => Naming::Whole,
            Settings {
                short_names: true, ..
            } => Naming::Short,
            _ => Naming::LastPart,
        };
        let (flavor, thin) = (settings.flavor.unwrap_or_default(), settings.thin);
        let mut library = Self {
            context: context.clone(),
            path: path.into(),
            existed: false,
            warnings: Vec::new(),
            style: Style {
                flavor,
                thin,
                indexed: !settings.without_index,
                hybrid: false,
            },
            settings,
            naming,
            roster: Roster::default(),
            original: Vec::new(),
            orphans: Vec::new(),
            _lock: lock,
        };
        if access != Access::Scratch {
            library.complete_interrupted_update(access)?;
            library.existed = path.exists();
        }
        if matches!(access, Access::Read | Access::Change)
            || (access == Access::Create && library.existed)
        {
            library.load(access)?;
        }
        Ok(library)
    }

    fn load(&mut self, access: Access) -> Result<()> {
        let (context, path, settings) = (&self.context.clone(), &self.path.clone(), self.settings);
        let data = input::open(context, path)?;
        if data.is_empty() && access == Access::Create {
            return Ok(());
        }
        if !archive::is_archive(&data.head(8)?) {
            return Err(Error::refused("this is no archive")
                .hint("the library's name comes before its members")
                .in_file(path));
        }
        let archive::Archive { style, mut members } =
            archive::decode(&data).map_err(|error| error.in_file(path))?;
        if settings.thin && !style.thin && !members.is_empty() && access != Access::Read {
            return Err(
                Error::refused("an ordinary archive cannot become a thin one")
                    .hint("delete it first")
                    .in_file(path),
            );
        }
        let (flavor, thin) = (
            settings.flavor.unwrap_or(style.flavor),
            style.thin || (settings.thin && members.is_empty()),
        );
        self.style = Style {
            flavor,
            thin,
            indexed: self.style.indexed,
            ..style
        };
        match (thin, &self.naming) {
            (true, _) => self.naming = Naming::thin(paths::real_folder_of(path)),
            (false, Naming::Thin { .. }) => self.naming = Naming::LastPart,
            _ => {}
        }
        let mut missing = vec![false; members.len()];
        for (member, is_missing) in members.iter_mut().zip(&mut missing).filter(|_| style.thin) {
            let file = input::beside(context, path, &system::path_from_bytes(&member.name));
            // A name in a stranger's archive could be a pipe or a device, which would never end.
            match input::is_file(context, &file) {
                true => member.data = input::open(context, &file)?,
                // The companion's halves are paired by reading the members, and this one must pass for empty.
                false if settings.offload => {
                    (member.data, *is_missing) = (Default::default(), true)
                }
                false => *is_missing = true,
            }
        }
        let mut halves = vec![Vec::new(); members.len()];
        if settings.offload {
            let stored = companion::read(context, &companion_of(path))?;
            let assignment = halves::assign(&members, &stored)?;
            halves = assignment.of_members;
            self.orphans = assignment.orphans;
        }
        if access == Access::Read && !self.orphans.is_empty() {
            self.warnings.push(format!(
                "these halves in the companion belong to no member, and are passed over: {}",
                Name::list(&self.orphans)
            ));
        }
        for ((member, halves), is_missing) in members.iter().zip(halves).zip(missing) {
            self.insert(
                Slot {
                    halves,
                    is_missing,
                    ..member.clone().into()
                },
                &Position::End,
            );
        }
        self.original = members;
        Ok(())
    }

    fn complete_interrupted_update(&mut self, access: Access) -> Result<()> {
        if access != Access::Read && output::finish_pair(&companion_of(&self.path), &self.path)? {
            let warning = "an earlier update of this library and its companion was killed half-way, and is now complete";
            self.warnings.push(warning.into());
        } else if access == Access::Read && paths::pending_path(&self.path).exists() {
            let command = format!("fatbundle ar -qoffload-build s {}", quote(&self.path));
            if self.settings.offload {
                return Err(
                    Error::refused("an update of this library was killed half-way")
                        .hint(format!("complete it with `{command}`"))
                        .in_file(&self.path),
                );
            }
            self.warnings.push(format!(
                "an update of this library was killed half-way; complete it with `{command}`"
            ));
        }
        Ok(())
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.roster.iter()
    }

    pub fn insert(&mut self, slot: Slot, position: &Position) {
        self.roster
            .insert(self.naming.key(&slot.member.name), slot, position);
    }

    pub fn no_such_member(&self, name: &Path) -> Error {
        Error::new(
            ErrorKind::NoMatch,
            format!("there is no member {}", Name::of_path(name)),
        )
        .in_file(&self.path)
    }

    /// For those of its slots whose contents are needed.
    pub fn require_files<'a>(&self, slots: impl IntoIterator<Item = &'a Slot>) -> Result<()> {
        let Some(slot) = slots.into_iter().find(|slot| slot.is_missing) else {
            return Ok(());
        };
        let error = Error::refused("this member's file is missing")
            .hint("delete the member, or build it again");
        Err(error.in_file(&self.path).in_member(Some(&slot.member.name)))
    }

    /// Whether it holds other members than when it was opened.
    pub fn is_changed(&self) -> bool {
        let is_kept = |(now, before): (&Slot, &Member)| {
            now.member.data.same_source(&before.data)
                && now.member.data.start() == before.data.start()
        };
        self.slots().count() != self.original.len()
            || !self.slots().zip(&self.original).all(is_kept)
    }

    /// Writes the library, and with offload its companion: both, or neither.
    pub fn save(&mut self) -> Result<()> {
        self.require_files(self.slots())?;
        let mut members: Vec<Member> = self.slots().map(|slot| slot.member.clone()).collect();
        if matches!(self.naming, Naming::Short) {
            members
                .iter_mut()
                .for_each(|member| member.name = self.naming.key(&member.name));
        }
        let archive = index::encode(&self.context, &members, self.style)
            .map_err(|error| error.in_file(&self.path))?;
        if self.settings.offload {
            return self.save_with_companion(archive);
        }
        if self.is_changed() {
            self.require_companion_in_step(&members)?;
        }
        output::write(&self.context, &self.path, archive)
    }

    /// Takes over what is to be said and kept of a library whose members were copied into this one.
    pub fn inherit_from(&mut self, source: Library) {
        self.warnings.extend(source.warnings);
        if paths::same_file(&source.path, &self.path) {
            self.orphans.extend(source.orphans);
        }
    }

    /// Refuses a change without `-qoffload-build` that the companion would have to follow.
    fn require_companion_in_step(&self, members: &[Member]) -> Result<()> {
        let path = companion_of(&self.path);
        // A file of that name with anything else in it is no companion.
        let stored = companion::read(&self.context, &path).unwrap_or_default();
        if stored.is_empty() {
            return Ok(());
        }

        let assignment = halves::assign(members, &stored)?;
        let mut needed = Vec::new();
        for (slot, assigned) in self.slots().zip(assignment.of_members) {
            needed.extend(match &slot.file {
                Some(file) => halves::of_file(&self.context, file, &slot.member, &mut Vec::new())?,
                None => assigned,
            });
        }
        if halves::have_same_contents(&needed, &stored)? {
            return Ok(());
        }

        let cause = format!("its companion {} would be stale", Name::of_path(path));
        Err(Error::refused(cause)
            .hint("add -qoffload-build, or delete the companion first")
            .in_file(&self.path))
    }

    /// Refuses to drop a half of no member, unless one of the `halves` replaces it.
    fn require_no_orphans(&self, halves: &[Member]) -> Result<()> {
        let kept: std::collections::HashSet<&Name> = halves.iter().map(|half| &half.name).collect();
        let lost: Vec<&Name> = self
            .orphans
            .iter()
            .filter(|name| !kept.contains(name))
            .collect();
        if lost.is_empty() {
            return Ok(());
        }

        let path = companion_of(&self.path);
        let cause = format!(
            "these halves belong to no member, and would be lost: {}",
            Name::list(lost)
        );
        let hint = format!(
            "add their hosts, or delete them with `fatbundle ar d {} NAME`",
            quote(&path)
        );
        Err(Error::refused(cause).hint(hint).in_file(&path))
    }

    fn save_with_companion(&mut self, archive: fatbundle_format::Region) -> Result<()> {
        let (context, path) = (&self.context, companion_of(&self.path));
        companion::read(context, &path)?;
        let halves: Vec<Member> = self.slots().flat_map(|slot| slot.halves.clone()).collect();
        self.require_no_orphans(&halves)?;
        if halves.is_empty() {
            self.warnings.push(format!(
                "no member has a device half, so {} is empty; if the library should offload, its sources were \
                 compiled without offload, or the MIC.o files are not beside their objects",
                Name::of_path(&path)
            ));
        }
        let style = Style {
            indexed: self.style.indexed,
            ..Style::default()
        };
        let companion = index::encode(context, &halves, style)?;
        output::write_pair(
            context,
            (&path, companion.into()),
            (&self.path, archive.into()),
        )
    }
}
