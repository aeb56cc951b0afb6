//! Opens the files that are to become members.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use fatbundle_format::archive::{self, Member, Stamp};
use fatbundle_format::{Error, Region, Result, limits};
use fatbundle_unbundler::io::{input, paths, system};
use fatbundle_unbundler::tree::read_archive;

use super::halves;
use super::library::{Library, Slot};

impl Library {
    /// A thin archive takes another archive's members in its place.
    pub fn read_files(&mut self, paths: &[PathBuf]) -> Result<Vec<Slot>> {
        let (context, offload, mut slots) =
            (&self.context.clone(), self.settings.offload, Vec::new());
        let mut paths = paths.to_vec();
        if self.style.thin {
            paths = self.flattened(paths)?;
        }
        if offload {
            paths = halves::hosts_among(context, &paths, &mut self.warnings)?;
        }
        for path in &paths {
            let (data, metadata) = input::open_with_metadata(context, path)?;
            let age = metadata
                .modified()
                .ok()
                .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            let (modified, [user, group, mode]) = (
                age.map_or(0, |age| age.as_secs()),
                system::ownership(&metadata),
            );
            let stamp = if self.settings.real_stamps {
                Stamp {
                    date: modified,
                    user,
                    group,
                    mode,
                }
            } else {
                Stamp::default()
            };
            let member = Member {
                name: self.naming.name_of_file(path),
                data,
                stamp,
            };
            let halves = match offload {
                true => halves::of_file(context, path, &member, &mut self.warnings)?,
                false => Vec::new(),
            };
            slots.push(Slot::of_file(path, member, halves, modified));
        }
        halves::warn_of_unused(
            context,
            if offload { &[] } else { &paths },
            &mut self.warnings,
        );
        Ok(slots)
    }

    /// The member in which GNU `ld`'s plugin looks for the libraries that this one needs.
    pub fn dependencies(&self, options: &[u8]) -> Result<Slot> {
        if self.style.thin {
            return Err(
                Error::refused("a thin archive has no room for its dependencies")
                    .in_file(&self.path),
            );
        }
        let mut slot = Slot::from(Member::new(
            "__.LIBDEP".into(),
            [options, b"\0"].concat().into(),
        ));
        slot.modified = UNIX_EPOCH.elapsed().map_or(0, |age| age.as_secs());
        slot.member.stamp.date = if self.settings.real_stamps {
            slot.modified
        } else {
            0
        };
        Ok(slot)
    }

    fn flattened(&self, paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let (mut files, mut inner_files) = (Vec::new(), 0);
        let mut pending: Vec<(PathBuf, u32)> =
            paths.into_iter().rev().map(|path| (path, 0)).collect();
        while let Some((path, depth)) = pending.pop() {
            let data = if path.is_file() {
                input::open(&self.context, &path)?
            } else {
                Region::default()
            };
            if !archive::is_archive(&data.head(8)?) {
                files.push(path);
                continue;
            }
            let inner = self.files_of(&path, &data)?;
            inner_files += inner.len() as u64;
            if depth >= limits::NESTING || inner_files > limits::ENTRIES {
                let cause =
                    "this thin archive holds itself, or others that are nested past the limits";
                return Err(Error::refused(cause)
                    .hint("create it again from its objects")
                    .in_file(&path));
            }
            pending.extend(inner.into_iter().rev().map(|file| (file, depth + 1)));
        }
        Ok(files)
    }

    fn files_of(&self, path: &Path, data: &Region) -> Result<Vec<PathBuf>> {
        let (inner, folder) = (
            read_archive(&self.context, path, data)?,
            paths::real_folder_of(path),
        );
        if !inner.style.thin {
            return Err(
                Error::unsupported("a thin archive cannot refer into an ordinary one")
                    .hint("add its objects instead")
                    .in_file(path),
            );
        }
        Ok(inner
            .members
            .iter()
            .map(|member| folder.join(system::path_from_bytes(&member.name)))
            .collect())
    }
}
