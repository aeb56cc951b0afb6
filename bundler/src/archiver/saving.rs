//! Writes a library, and keeps its MIC companion in step.

use std::collections::HashSet;

use crate::output::{self, Inputs};
use fatbundle_format::archive::{Member, Style};
use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::runtime::mic::companion_of;
use fatbundle_unbundler::wording::quote;

use super::naming::Naming;
use super::{Library, halves, index};
use crate::companion;

impl Library {
    /// Writes the library and, with offload, its companion: both, or neither.
    pub fn save(&mut self) -> Result<()> {
        self.require_files(self.slots())?;

        let mut members: Vec<Member> = self.slots().map(|slot| slot.member.clone()).collect();
        if matches!(self.naming, Naming::Short) {
            for member in &mut members {
                member.name = self.naming.key(&member.name);
            }
        }
        let archive = index::encode(&self.context, &members, self.style)
            .map_err(|error| error.in_file(&self.path))?;

        if self.settings.offload {
            return self.save_with_companion(archive);
        }
        if self.is_changed() {
            self.require_companion_in_step(&members)?;
        }
        output::write(&self.context, &Inputs::default(), &self.path, archive)
    }

    fn save_with_companion(&mut self, archive: Region) -> Result<()> {
        let path = companion_of(&self.path);
        // A file of that name with anything but halves in it is not ours to replace.
        companion::read(&self.context, &path)?;

        let halves: Vec<Member> = self.slots().flat_map(|slot| slot.halves.clone()).collect();
        self.require_no_orphans(&halves)?;
        if halves.is_empty() {
            self.warnings.push(codes::MIC_HALVES.says(format!(
                "no member has a device half, so {} is empty; if the library should offload, its \
                 sources were compiled without offload, or the MIC.o files are not beside their \
                 objects",
                Name::of_path(&path)
            )));
        }

        let style = Style {
            indexed: self.style.indexed,
            ..Style::default()
        };
        let companion = index::encode(&self.context, &halves, style)?;
        output::write_pair(
            &self.context,
            &Inputs::default(),
            (&path, companion.into()),
            (&self.path, archive.into()),
        )
    }

    /// Refuses to drop a half of no member, unless one of the `halves` replaces it.
    fn require_no_orphans(&self, halves: &[Member]) -> Result<()> {
        let kept: HashSet<&Name> = halves.iter().map(|half| &half.name).collect();
        let mut lost = self.orphans.clone();
        lost.retain(|name| !kept.contains(name));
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
            quote(&Name::of_path(&path))
        );
        Err(Error::refused(cause).hint(hint).in_file(&path))
    }

    /// Refuses a change without `-qoffload-build` that the companion would have to follow.
    fn require_companion_in_step(&self, members: &[Member]) -> Result<()> {
        let path = companion_of(&self.path);
        // A file of that name with anything but halves in it is no companion.
        let stored = companion::read(&self.context, &path).unwrap_or_default();
        if stored.is_empty() {
            return Ok(());
        }

        let assignment = halves::assign(members, &stored)?;
        let mut needed = Vec::new();
        for (slot, assigned) in self.slots().zip(assignment.of_members) {
            let Some(file) = &slot.file else {
                needed.extend(assigned);
                continue;
            };
            let own = halves::of_file(&self.context, file, &slot.member, &mut Vec::new())?;
            needed.extend(own);
        }
        if halves::have_same_contents(&needed, &stored)? {
            return Ok(());
        }

        let cause = format!("its companion {} would be stale", Name::of_path(path));
        Err(Error::refused(cause)
            .hint("add -qoffload-build, or delete the companion first")
            .in_file(&self.path))
    }
}
