//! Opens a library.

use crate::output::{self, lock};
use fatbundle_unbundler::files::FileRef;
use std::fs::File;
use std::path::{Path, PathBuf};

use fatbundle_format::archive::{self, Member, Style};
use fatbundle_format::{Error, ErrorKind, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::{input, paths, system};
use fatbundle_unbundler::runtime::mic::companion_of;
use fatbundle_unbundler::wording::quote;

use super::naming::Naming;
use super::roster::{Position, Roster};
use super::{Access, Settings, Slot, halves};
use crate::{Finding, companion};

/// A static library, whose members can be read and changed before it is saved.
pub struct Library {
    /// The path of the library, as the user gave it.
    pub path: PathBuf,
    /// Whether the file was there when the library was opened.
    pub existed: bool,
    /// What the user should know about the work so far.
    pub warnings: Vec<Finding>,
    /// The form in which the library is saved.
    pub style: Style,
    pub(super) context: Context,
    pub(super) settings: Settings,
    pub(super) naming: Naming,
    pub(super) roster: Roster,
    /// The names of the halves in the companion that belong to no member.
    pub(super) orphans: Vec<Name>,
    /// The members that the library had when it was opened.
    original: Vec<Member>,
    /// The lock is held from reading to renaming. Readers need none, as a library is replaced in
    /// one step.
    _lock: Option<File>,
}

impl Library {
    /// Opens the library at `path`. For a change, this first waits for other archivers that write
    /// to its folder.
    pub fn open(
        context: &Context,
        path: &Path,
        access: Access,
        settings: Settings,
    ) -> Result<Self> {
        let destination = paths::destination(path).map_err(|error| error.in_file(path))?;
        let mut lock = None;
        if access.writes()
            && let Some(destination) = destination
        {
            lock = lock::take(paths::folder_of(&destination.path), settings.on_long_wait);
        }

        let mut library = Self {
            path: path.into(),
            existed: false,
            warnings: Vec::new(),
            style: Style {
                flavor: settings.flavor.unwrap_or_default(),
                thin: settings.thin,
                indexed: !settings.without_index,
                hybrid: false,
            },
            context: context.clone(),
            settings,
            naming: Naming::new(path, settings.thin, settings),
            roster: Roster::default(),
            orphans: Vec::new(),
            original: Vec::new(),
            _lock: lock,
        };
        if access == Access::Scratch {
            return Ok(library);
        }

        library.handle_interrupted_update(access)?;
        library.existed = path.exists();
        let starts_empty =
            access == Access::Overwrite || (access == Access::Create && !library.existed);
        if !starts_empty {
            library.load(access)?;
        }
        Ok(library)
    }

    /// Completes an update that was killed between its renames. A reader can only tell of it.
    fn handle_interrupted_update(&mut self, access: Access) -> Result<()> {
        if access.writes() {
            if output::finish_pair(&companion_of(&self.path), &self.path)? {
                let warning = "an earlier update of this library and its companion was killed \
                               half-way, and is now complete";
                self.warnings.push(codes::ARCHIVE_CHANGED.says(warning));
            }
            return Ok(());
        }
        if !paths::pending_path(&self.path).exists() {
            return Ok(());
        }

        let cause = "an update of this library was killed half-way";
        let path = quote(&Name::of_path(&self.path));
        let hint = format!("complete it with `fatbundle ar -qoffload-build s {path}`");
        // The host's archive is whole, but the halves may be those of other members.
        if self.settings.offload {
            return Err(Error::refused(cause).hint(hint).in_file(&self.path));
        }
        self.warnings
            .push(codes::ARCHIVE_CHANGED.says(format!("{cause}; {hint}")));
        Ok(())
    }

    fn load(&mut self, access: Access) -> Result<()> {
        let data = input::open(&self.context, &self.path)?;
        if data.is_empty() && access == Access::Create {
            return Ok(());
        }
        if !archive::is_archive(&data.head(archive::MAGIC.len() as u64)?) {
            return Err(Error::refused("this is no archive")
                .hint("the library's name comes before its members")
                .in_file(&self.path));
        }
        let archive = archive::decode(&data).map_err(|error| error.in_file(&self.path))?;
        self.adopt_style(&archive, access)?;

        let mut slots = Vec::new();
        for member in archive.members {
            let mut slot = Slot::from(member);
            if archive.style.thin {
                self.open_thin_member(&mut slot)?;
            }
            self.original.push(slot.member.clone());
            slots.push(slot);
        }
        if self.settings.offload {
            self.load_halves(&mut slots, access)?;
        }
        for slot in slots {
            self.insert(slot, &Position::End);
        }
        Ok(())
    }

    /// Keeps the form of the existing `archive`, as far as the settings ask for no other.
    fn adopt_style(&mut self, archive: &archive::Archive, access: Access) -> Result<()> {
        let may_be_thin = archive.style.thin || archive.members.is_empty();
        if self.settings.thin && !may_be_thin && access.writes() {
            return Err(
                Error::refused("an ordinary archive cannot become a thin one")
                    .hint("delete it first")
                    .in_file(&self.path),
            );
        }

        self.style.flavor = self.settings.flavor.unwrap_or(archive.style.flavor);
        self.style.thin = archive.style.thin || (self.settings.thin && may_be_thin);
        self.style.hybrid = archive.style.hybrid;
        self.naming = Naming::new(&self.path, self.style.thin, self.settings);
        Ok(())
    }

    fn open_thin_member(&self, slot: &mut Slot) -> Result<()> {
        let name = system::path_from_bytes(&slot.member.name);
        let file = FileRef::on_disk(&self.path).beside(&name);
        // A name in a stranger's archive could be a pipe or a device, which would never end.
        if file.is_file() {
            slot.member.data = file.data(&self.context)?;
            return Ok(());
        }

        slot.is_missing = true;
        // The halves are paired by reading the members, and this one must pass for empty.
        if self.settings.offload {
            slot.member.data = Region::default();
        }
        Ok(())
    }

    fn load_halves(&mut self, slots: &mut [Slot], access: Access) -> Result<()> {
        let stored = companion::read(&self.context, &companion_of(&self.path))?;
        let assignment = halves::assign(&self.original, &stored)?;
        for (slot, halves) in slots.iter_mut().zip(assignment.of_members) {
            slot.halves = halves;
        }

        self.orphans = assignment.orphans;
        if access == Access::Read && !self.orphans.is_empty() {
            self.warnings.push(codes::ARCHIVE_CHANGED.says(format!(
                "these halves in the companion belong to no member, and are passed over: {}",
                Name::list(&self.orphans)
            )));
        }
        Ok(())
    }

    /// Returns the members in their order.
    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.roster.slots()
    }

    /// Returns the error for a `name` that no member has.
    pub fn no_such_member(&self, name: &Path) -> Error {
        let cause = format!("there is no member {}", Name::of_path(name));
        Error::new(ErrorKind::NoMatch, cause).in_file(&self.path)
    }

    /// Fails if one of these members of a thin archive has lost its file.
    pub fn require_files<'a>(&self, slots: impl IntoIterator<Item = &'a Slot>) -> Result<()> {
        let Some(slot) = slots.into_iter().find(|slot| slot.is_missing) else {
            return Ok(());
        };
        Err(Error::refused("this member's file is missing")
            .hint("delete the member, or build it again")
            .in_file(&self.path)
            .in_member(Some(&slot.member.name)))
    }

    /// Returns whether the library holds other members than when it was opened.
    pub fn is_changed(&self) -> bool {
        if self.slots().count() != self.original.len() {
            return true;
        }
        for (slot, before) in self.slots().zip(&self.original) {
            let now = &slot.member.data;
            if !now.same_source(&before.data) || now.start() != before.data.start() {
                return true;
            }
        }
        false
    }
}
