//! Makes the device code of a file, a folder or a package smaller.
//!
//! `file` thins one file: `choice` says which images go, `mark` notes that in the file, `shrink`
//! stores the rest in fewer bytes, and `check` reads the result. `intel` goes into Intel's archives,
//! and `stores` removes a store's files whole. `used` hollows the kernels that no profile names.
//! `tally` sums up over all files, and judges each `scope`.

mod check;
mod choice;
mod facts;
mod file;
mod intel;
mod mark;
mod options;
mod patterns;
#[cfg(test)]
mod policy_tests;
mod scope;
mod shrink;
mod stores;
mod tally;
mod unmatched;
mod used;

use std::path::Path;

use fatbundle_format::Result;
use fatbundle_unbundler::files::{Exclusions, FileRef};
use fatbundle_unbundler::model::{SideFile, SideRole};
use fatbundle_unbundler::{Context, Inventory, Selection, package};

use self::facts::Facts;
use self::file::Thinned;
pub use self::options::{Preview, Saving, Service, Thin, ThinReport};
use self::stores::Fate;
use self::tally::Tally;
use self::unmatched::Unmatched;
pub use self::used::{Hollowing, Used, UsedRequest, WhyNotHollowed};
use crate::edit::wheel::LocalVersion;
use crate::edit::{self, Changes, FileEdit, FileOutput, Provenance, Rewrite, Rewritten};
use crate::output::{Content, Inputs};

impl Thin {
    /// Thins the file, folder or package at `path`, and writes all of the result or nothing.
    ///
    /// Without an `output`, this only works out the saving.
    pub fn run(&self, context: &Context, path: &Path, output: Option<&Path>) -> Result<ThinReport> {
        let (root, image) = edit::open_input(context, path)?;
        if root.is_folder() || image.is_some() || is_package(context, &root)? {
            let exclusions = Exclusions::new(&self.excluded)?;
            return self.thin_tree(&Rewrite {
                output,
                container_image: image.as_ref(),
                ..self.rewrite(context, path, &root, &exclusions)
            });
        }
        if self.local_version.is_some() {
            return Err(LocalVersion::no_wheel().in_file(path));
        }
        let inventory = Inventory::of(context, &root, root.data(context)?)?.with_side_files();
        self.thin_named_file(&inventory, output)
    }

    /// Returns the size that the file, folder or package `root` would get, packed as it is now.
    ///
    /// A signature or a wrong record, which would keep it from being written, does not count here.
    pub fn weigh(&self, context: &Context, path: &Path, root: &FileRef) -> Result<u64> {
        if !root.is_folder() && !is_package(context, root)? {
            let inventory = Inventory::of(context, root, root.data(context)?)?;
            return Ok(self.preview(&inventory)?.size);
        }

        let exclusions = Exclusions::new(&self.excluded)?;
        let mut rewrite = self.rewrite(context, path, root, &exclusions);
        rewrite.permissions.force = true;
        let mut report = self.thin_tree(&rewrite)?;
        match report.failures.pop() {
            Some(failure) => Err(failure),
            None => Ok(report.total.after),
        }
    }

    /// Returns what would become of the file itself, and of none of its side files.
    pub fn preview(&self, inventory: &Inventory) -> Result<Preview> {
        let mut size = inventory.root.data.len();
        if inventory.root.split.is_some() {
            let service = file::leave_split(self, inventory)?.service();
            return Ok(Preview { size, service });
        }

        let mut facts = Facts::default();
        match stores::fate(self, inventory, &mut facts) {
            Some(Fate::Goes) => size = 0,
            Some(Fate::Stays) => {}
            None => {
                if let Some(new) = file::preview(self, inventory, &mut facts)? {
                    size = new.len();
                }
            }
        }
        let service = facts.service();
        Ok(Preview { size, service })
    }

    /// Thins a file that the user named and its libraries of kernels, and writes them to `output`.
    fn thin_named_file(&self, host: &Inventory, output: Option<&Path>) -> Result<ThinReport> {
        edit::require_editable(host)?;
        let mut unmatched = self.patterns();
        patterns::retain_unmatched(&mut unmatched, host);
        if let Some(pattern) = unmatched.first() {
            return Err(patterns::no_match(
                pattern,
                Selection::default().nothing_matches(host),
            ));
        }

        let mut tally = Tally::new(self);
        let mut inputs = Inputs::default();
        let mut new_files = Vec::new();
        let libraries = host
            .side_files
            .iter()
            .filter(|it| it.role == SideRole::KernelLibrary);
        for inventory in [host]
            .into_iter()
            .chain(libraries.filter_map(SideFile::inventory))
        {
            let Thinned { new, facts } = file::thin(self, inventory)?;
            tally.add(facts);
            inputs.add_changed(inventory.path());
            new_files.push((inventory.path(), new));
        }
        let mut report = tally.conclude(host.path())?;

        // A thin archive becomes an ordinary one, also where no image goes.
        let new_host = match new_files[0].1.take() {
            Some(data) => data,
            None => Changes::default()
                .apply(host, &mut report.warnings)?
                .into_region(&host.context)?,
        };
        report.files.retain(|saving| saving.path != *host.path());
        report.total.before = host.root.data.len();
        report.total.after = new_host.len();

        let Some(output) = output else {
            return Ok(report);
        };
        let mut files = FileOutput::new(&host.context, &inputs);
        for side_file in &host.side_files {
            let own = new_files
                .iter()
                .find(|(path, _)| **path == side_file.file.path);
            let new = own.and_then(|(_, new)| new.clone()).map(Content::from);
            files.stage_side_file(host, side_file, new, output)?;
        }
        files.stage(host.path(), &host.root.data, output, new_host.into())?;
        report.kept_by_links = files.kept_by_links();
        files.commit(self.permissions, &mut report.warnings)?;
        Ok(report)
    }

    fn rewrite<'a>(
        &'a self,
        context: &'a Context,
        path: &'a Path,
        root: &'a FileRef,
        exclusions: &'a Exclusions,
    ) -> Rewrite<'a> {
        Rewrite {
            permissions: self.permissions,
            on_long_wait: self.on_long_wait,
            provenance: Some(Provenance {
                command: "fatbundle thin",
                thinned_for: &self.gpus.gpus,
            }),
            local_version: self.local_version.as_ref(),
            ..Rewrite::new(context, path, root, None, exclusions)
        }
    }

    /// Thins each file of a folder, a package or a container image.
    fn thin_tree(&self, rewrite: &Rewrite) -> Result<ThinReport> {
        let Rewrite {
            context,
            path,
            root,
            ..
        } = *rewrite;
        // A container image is read only once, so its patterns are checked at the end.
        let unmatched = Unmatched::new(self.patterns());
        if rewrite.container_image.is_none() && !root.is_container_image_folder(context) {
            unmatched.look_through(context, path, root)?;
        }

        let rewritten = rewrite.run_with_places(
            |_, inventory| {
                unmatched.look_at(inventory);
                let (edit, mut facts) = self.thin_file_of_tree(inventory)?;
                if let Some(member) = inventory.in_store() {
                    facts.in_store = Some((member.store.path.clone(), member.file().label.clone()));
                }
                Ok((edit, facts))
            },
            |notes| {
                unmatched.require_none(path)?;
                let mut tally = Tally::new(self);
                for note in notes {
                    match note.shown_in {
                        Some(images) => tally.add_of_layer(note.content, &images),
                        None => tally.add(note.content),
                    }
                }
                tally.conclude(&root.path)
            },
        )?;

        Ok(match rewritten {
            Rewritten::Failed(failures) => ThinReport {
                failures,
                ..ThinReport::default()
            },
            Rewritten::Done {
                sizes,
                warnings,
                conclusion: mut report,
            } => {
                report.total.before = sizes.before;
                report.total.after = sizes.after;
                report.kept_by_links = sizes.kept_by_links;
                report.warnings.extend(warnings);
                report
            }
        })
    }

    fn thin_file_of_tree(&self, inventory: &Inventory) -> Result<(Option<FileEdit>, Facts)> {
        inventory.require_whole()?;
        if inventory.root.split.is_some() {
            return Ok((None, file::leave_split(self, inventory)?));
        }
        let mut facts = Facts::default();
        match stores::fate(self, inventory, &mut facts) {
            Some(Fate::Goes) => Ok((Some(FileEdit::Remove), facts)),
            Some(Fate::Stays) => Ok((None, facts)),
            None => {
                let Thinned { new, facts } = file::thin(self, inventory)?;
                Ok((new.map(FileEdit::Write), facts))
            }
        }
    }
}

fn is_package(context: &Context, file: &FileRef) -> Result<bool> {
    package::is_package(&file.data(context)?).map_err(|error| error.in_file(&file.path))
}
