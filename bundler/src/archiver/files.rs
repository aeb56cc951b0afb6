//! Opens the files that are to become members.

use fatbundle_unbundler::files::FileRef;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use fatbundle_format::archive::{self, Member, Stamp};
use fatbundle_format::{Error, Region, Result, limits};
use fatbundle_unbundler::io::{input, paths, system};
use fatbundle_unbundler::model::read_archive;

use super::{Library, Slot, halves};

/// The member in which GNU `ld`'s plugin looks for the libraries that this one needs.
const DEPENDENCIES: &str = "__.LIBDEP";

impl Library {
    /// Reads the files as members for this library, without adding them.
    ///
    /// For a thin library, a file that is an archive gives way to its members.
    pub fn read_files(&mut self, paths: &[PathBuf]) -> Result<Vec<Slot>> {
        let mut paths = paths.to_vec();
        if self.style.thin {
            paths = self.flattened(paths)?;
        }
        if self.settings.offload {
            paths = halves::hosts_among(&self.context, &paths, &mut self.warnings)?;
        }

        let context = &self.context;
        let opened = context.map(&paths, |path| input::open_with_metadata(context, path));
        let mut slots = Vec::new();
        for (path, file) in paths.iter().zip(opened) {
            let (data, metadata) = file?;
            slots.push(self.slot_of_file(path, data, &metadata)?);
        }
        if !self.settings.offload {
            halves::warn_of_unused(&self.context, &paths, &mut self.warnings);
        }
        Ok(slots)
    }

    fn slot_of_file(&mut self, path: &Path, data: Region, metadata: &Metadata) -> Result<Slot> {
        let modified = metadata.modified().map_or(0, seconds_since_1970);

        let mut member = Member::new(self.naming.name_of_file(path), data);
        if self.settings.real_stamps {
            let ownership = system::ownership(metadata);
            member.stamp = Stamp {
                date: modified,
                user: ownership.user.into(),
                group: ownership.group.into(),
                mode: ownership.mode.into(),
            };
        }

        let mut slot = Slot::from(member);
        slot.modified = modified;
        slot.file = Some(path.into());
        if self.settings.offload {
            slot.halves = halves::of_file(&self.context, path, &slot.member, &mut self.warnings)?;
        }
        Ok(slot)
    }

    /// Makes the member that records the linker `options` which this library needs.
    pub fn dependencies(&self, options: &[u8]) -> Result<Slot> {
        if self.style.thin {
            let error = Error::refused("a thin archive has no room for its dependencies");
            return Err(error.in_file(&self.path));
        }

        let data = [options, b"\0"].concat();
        let mut slot = Slot::from(Member::new(DEPENDENCIES.into(), data.into()));
        slot.modified = seconds_since_1970(SystemTime::now());
        if self.settings.real_stamps {
            slot.member.stamp.date = slot.modified;
        }
        Ok(slot)
    }

    /// Replaces each thin archive among `paths` by its members' files, at any depth.
    fn flattened(&self, paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let mut pending: Vec<(PathBuf, u32)> = Vec::new();
        for path in paths.into_iter().rev() {
            pending.push((path, 0));
        }

        let mut files = Vec::new();
        let mut inner_count = 0;
        while let Some((path, depth)) = pending.pop() {
            let Some(inner) = self.files_in_archive(&path)? else {
                files.push(path);
                continue;
            };
            inner_count += inner.len() as u64;
            if depth >= limits::NESTING || inner_count > limits::ENTRIES {
                let cause =
                    "this thin archive holds itself, or others that are nested past the limits";
                return Err(Error::refused(cause)
                    .hint("create it again from its objects")
                    .in_file(&path));
            }
            for file in inner.into_iter().rev() {
                pending.push((file, depth + 1));
            }
        }
        Ok(files)
    }

    /// Returns the files that the thin archive at `path` refers to, or `None` if it is no archive.
    fn files_in_archive(&self, path: &Path) -> Result<Option<Vec<PathBuf>>> {
        if !path.is_file() {
            return Ok(None);
        }
        let data = input::open(&self.context, path)?;
        if !archive::is_archive(&data.head(archive::MAGIC.len() as u64)?) {
            return Ok(None);
        }

        let inner = read_archive(&self.context, &FileRef::on_disk(path), &data)?;
        if !inner.style.thin {
            return Err(
                Error::unsupported("a thin archive cannot refer into an ordinary one")
                    .hint("add its objects instead")
                    .in_file(path),
            );
        }

        let folder = paths::real_folder_of(path);
        let mut files = Vec::new();
        for member in &inner.members {
            files.push(folder.join(system::path_from_bytes(&member.name)));
        }
        Ok(Some(files))
    }
}

fn seconds_since_1970(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .map_or(0, |age| age.as_secs())
}
